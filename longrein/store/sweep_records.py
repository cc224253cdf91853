"""What is stored about a sweep: plain JSON. A field is only ever added, with a default.

A new driver replays these into Tune, so nodes share no disk and nothing is unpickled from a store.
"""

import math
import time
from statistics import fmean
from typing import Any, Self

from longrein.store.records import (
    FORMAT,
    InputsManifest,
    Progress,
    Record,
    RunState,
    WorkloadState,
)

Values = dict[str, Any]  # by the setting's name in the job file


def judged_behaviors(state: RunState, behavior: str | None) -> list[Progress]:
    return [each for name, each in state.behaviors.items() if behavior in (None, name)]


class PlannedTrial(Record):
    run: str
    seed: int
    values: Values


class SweepPlan(Record):
    """All that is fixed when a sweep begins."""

    format: int = FORMAT
    settings: dict[str, Any]  # a longrein.config.sweep_settings.SweepSettings
    axes: tuple[dict[str, Any], ...]  # each a longrein.config.sweep.space.Axis
    trials: tuple[PlannedTrial, ...]
    milestones: tuple[int, ...] = ()  # the steps of ASHA's cuts, or at which PBT's rounds end
    inputs: InputsManifest  # the job's own, before any trial's values
    # The user's own values for settings that are stored differently, such as a demo's path.
    homeward: tuple[tuple[tuple[str, ...], Any], ...] = ()


class Report(Record):
    """Where a trial stood at one of ASHA's cuts, or at the end of one of PBT's rounds."""

    at: float
    step: int
    reward: float | None = None
    lessons: int = 0  # passed, over all curricula
    failed: bool = False

    @classmethod
    def of(cls, state: RunState, behavior: str | None) -> Self:
        judged = judged_behaviors(state, behavior)
        rewards = [each.reward for each in judged if each.reward is not None]
        return cls(
            at=time.time(),
            step=min((each.step for each in judged), default=0),
            reward=fmean(rewards) if rewards else None,
            lessons=sum(state.lessons.values()),
            failed=state.state == "failed",
        )

    @property
    def score(self) -> float:
        """One number in the order of lesson, then reward. NaN: there is nothing to judge by."""
        if self.failed:
            return -1
        return math.nan if self.reward is None else self.lessons + math.atan(self.reward) / math.pi


class Exploit(Record):
    """PBT's decision that `run` goes on from the weights of `source`, with these values."""

    run: str
    source: str
    after_round: int
    step: int
    values: Values


class TrialRecord(Record):
    """Written only by the sweep's driver."""

    format: int = FORMAT
    epoch: int = 0  # of the last driver that wrote it
    reports: tuple[Report, ...] = ()
    exploits: tuple[Exploit, ...] = ()
    outranked: bool = False

    def values_after(self, first: Values) -> Values:
        return dict(self.exploits[-1].values if self.exploits else first)


class TrialProgress(Record):
    """A trial that is training now."""

    run: str
    step: int = 0
    max_steps: int = 0
    reward: float | None = None


class TrialNeeds(Record):
    cores: int
    memory_mib: int
    gpu_memory_mib: int = 0  # 0: it uses no GPU


class SweepState(WorkloadState):
    """The one record of a sweep that changes. It names only the trials that are training."""

    kind = "sweep"

    sweep: str
    plan: str
    needs: TrialNeeds
    trials: int
    unended: int
    at_once: int | None = None
    training: tuple[TrialProgress, ...] = ()
    rounds: int = 0  # of PBT, that are over
    exchange: tuple[Exploit, ...] = ()  # decided after the last round, and not yet carried out
    budget_usd: float

    def reset_for_release(self) -> Self:
        return self.replace(training=())

    @property
    def runnable_trials(self) -> int:
        """How many trials could train now, those that do included."""
        return 0 if self.ended else min(self.unended, self.at_once or self.unended)
