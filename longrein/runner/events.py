"""The events that the harness sends to the runner, as one JSON object per line."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from longrein.config.probed_behavior import ProbedBehavior
from longrein.store.learning_records import ActionSpace, SensorSummary, Stretch
from longrein.store.records import Progress, Record


class Started(Record):
    event: Literal["started"] = "started"
    device: str
    backend: str | None = None  # of ML-Agents: stock, exact or pipeline


class Progressed(Record):
    """Sent all the time, so silence means a hang."""

    event: Literal["progress"] = "progress"
    behaviors: dict[str, Progress]
    lessons: dict[str, int]
    waiting_seconds: float | None = None  # for environments, since the attempt began
    updating_seconds: float | None = None
    updating: bool = False  # at this moment
    # By behavior: played, and not yet counted in its step.
    pending_steps: dict[str, int] = Field(default_factory=dict)
    optimizations: tuple[str, ...] = ()  # those that the pipeline's self-check has kept
    absent: tuple[str, ...] = ()  # behaviors of earlier attempts whose agents have not come yet
    waiting: tuple[str, ...] = ()  # in self-play, for their team's turn


class Measured(Stretch):
    """One behavior's statistics since its last such event."""

    event: Literal["measured"] = "measured"
    behavior: str
    sensors: tuple[SensorSummary, ...] = ()  # since the attempt began
    actions: ActionSpace | None = None


class Saved(Record):
    event: Literal["saved"] = "saved"
    folder: str  # never changed again, and the runner's to delete
    # More files, by name: each is its (path, offset, length) joined, of files in the working copy.
    extents: dict[str, tuple[tuple[str, int, int], ...]] = Field(default_factory=dict)
    replay_buffers: tuple[str, ...] = ()  # their file names, even if this save omits them
    complete: bool  # False: only the weights; another follows with the models
    stopping: bool = False  # the machine may be about to go
    essential: tuple[str, ...]
    models: dict[str, str]
    behaviors: dict[str, Progress]
    lessons: dict[str, int]


class Notice(Record):
    event: Literal["notice"] = "notice"
    message: str


class Fault(Record):
    event: Literal["failed", "player_replaced"] = "failed"
    reason: str
    detail: str = ""
    lines: tuple[str, ...] = ()


class Ended(Record):
    event: Literal["ended"] = "ended"


class Played(Record):
    """By behavior, the episodes of an evaluation that have ended so far."""

    event: Literal["played"] = "played"
    rewards: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    lengths: dict[str, tuple[int, ...]] = Field(default_factory=dict)
    games: tuple[tuple[int, int, int], ...] = ()  # in a match, each side's wins, draws and losses


class Probed(Record):
    event: Literal["probed"] = "probed"
    behaviors: dict[str, ProbedBehavior]
    package_version: str
    channels_last: bool
    renderer: str | None
    steps_per_second: float  # of all its agents, acting at random
    memory_mib: int

    @property
    def cameras(self) -> list[str]:
        """The behaviors that have one."""
        return [name for name, b in self.behaviors.items() if any(o.camera for o in b.observations)]

    @property
    def blank_cameras(self) -> list[str]:
        return [name for name, b in self.behaviors.items() if any(o.blank for o in b.observations)]


Event = Probed | Played | Started | Progressed | Measured | Saved | Notice | Fault | Ended
_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="event")])


def parse_event(line: bytes) -> Event:
    return _EVENT.validate_json(line)
