"""The rollout store of one behavior: which worker may play, and which chunks an update takes.

Pure: it has no clock, lock or pipe. A worker plays only under a grant, which names the version of
the weights at that time. An update waits for the grants of the version before its own, so no data
is ever more than one update old.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

MIN_CUT_STEPS = 32
# Steps and rewards are counted when a chunk arrives, so a chunk is kept to this or time_horizon.
USUAL_CHUNK_STEPS = 128


@dataclass(frozen=True)
class Sizes:
    rows: int  # of an update: buffer_size. Off-policy, how far collection may run ahead
    envs: int
    time_horizon: int
    sequence_length: int = 1
    on_policy: bool = True

    @property
    def min_cut(self) -> int:
        return min(MIN_CUT_STEPS, self.time_horizon)

    def chunk_steps(self, agents: int, rollout_steps: float) -> int:
        """For each agent. The environments get equal shares of a rollout, in equal chunks."""
        share = rollout_steps / self.envs / agents
        chunks = max(1, math.ceil(share / max(self.time_horizon, USUAL_CHUNK_STEPS)))
        steps = max(math.ceil(share / chunks), self.min_cut)
        sequence = min(self.sequence_length, self.time_horizon)
        return math.ceil(steps / sequence) * sequence


class _Entry(NamedTuple):
    version: int
    rows: float
    steps: int
    chunk: Any = None  # None until it has arrived


class RolloutStore:
    def __init__(self, sizes: Sizes, steps_left: int) -> None:
        self.sizes, self.steps_left = sizes, steps_left
        self.version = 0  # the number of updates
        self.waiting: dict[int, int] = {}  # by worker, its agents. The longest wait is first
        self.granted: dict[int, _Entry] = {}
        self._arrived: list[_Entry] = []
        self._taken: list[_Entry] = []  # for the next update
        self._updating = False
        self._steps_a_row = 1.0  # less where sequences are padded

    @property
    def arrived_steps(self) -> int:
        return sum(each.steps for each in self._arrived)

    @property
    def has_work(self) -> bool:
        oldest = min(self._arrived, key=lambda each: each.version, default=None)
        return self.is_ready or (oldest is not None and self._belongs_to_next_update(oldest))

    @property
    def is_ready(self) -> bool:
        """Whether an update may start."""
        if not self.sizes.on_policy:
            return bool(self._taken)
        return self._taken_rows() >= self.sizes.rows and not self._old_rows()

    def request(self, worker: int, agents: int) -> None:
        self.waiting[worker] = max(agents, 1)

    def grants(self) -> list[tuple[int, int]]:
        """The workers that may play now, each with its steps."""
        granted = []
        while self.waiting and self._has_room():
            worker = next(iter(self.waiting))
            granted.append((worker, self.grant(worker)))
        return granted

    def grant(self, worker: int) -> int:
        agents = self.waiting.pop(worker)
        steps = agents * self.sizes.chunk_steps(agents, self._rollout_steps())
        self.granted[worker] = _Entry(self.version, steps / self._steps_a_row, steps)
        return steps

    def add(self, worker: int, chunk: Any) -> None:
        version = self.granted.pop(worker).version
        if chunk is not None:
            rows = chunk.padded_rows(self.sizes.sequence_length)
            self._arrived.append(_Entry(version, rows, chunk.steps, chunk))
            self._steps_a_row = chunk.steps / rows

    def forget(self, worker: int) -> None:
        self.waiting.pop(worker, None)
        self.granted.pop(worker, None)

    def take(self) -> list[Any]:
        """The chunks that have arrived for the next update. Each worker's stay in their order."""
        taken = []
        for entry in sorted(self._arrived, key=lambda each: each.version):
            if not self._belongs_to_next_update(entry):
                break
            self._arrived = [each for each in self._arrived if each is not entry]
            self._taken.append(entry._replace(chunk=None))
            self.steps_left -= entry.steps
            taken.append(entry.chunk)
        return taken

    def begin_update(self) -> float:
        """Returns the policy lag: by how many updates the data is old, on average."""
        taken, self._taken, self._updating = self._taken, [], True
        lag = sum((self.version - each.version) * each.steps for each in taken)
        return lag / sum(each.steps for each in taken)

    def end_update(self) -> None:
        """The new weights must be published first."""
        self.version, self._updating = self.version + 1, False

    def _rollout_steps(self) -> float:
        """Of the rollout that a new grant is for. The steps after the last update are fewer."""
        whole = self.sizes.rows * self._steps_a_row
        taken = sum(each.steps for each in self._taken)
        coming = sum(each.steps for each in (*self.granted.values(), *self._arrived))
        return min(whole, taken + self.steps_left - (taken + coming) // whole * whole)

    def _taken_rows(self) -> float:
        return sum(each.rows for each in self._taken)

    def _is_old(self, entry: _Entry) -> bool:
        """Whether the next update is its last chance."""
        return self.sizes.on_policy and entry.version < self.version

    def _old_rows(self) -> float:
        """Of the chunks that the next update must still take."""
        return sum(e.rows for e in (*self.granted.values(), *self._arrived) if self._is_old(e))

    def _belongs_to_next_update(self, entry: _Entry) -> bool:
        if self.steps_left <= 0:
            return False
        return self._is_old(entry) or self._taken_rows() + self._old_rows() < self.sizes.rows

    def _has_room(self) -> bool:
        coming = [*self.granted.values(), *self._arrived]
        if sum(each.steps for each in coming) >= self.steps_left:
            return False
        rows = self._taken_rows() + sum(each.rows for each in coming)
        if self._updating:  # what is played now is for the update after this one
            return rows < self.sizes.rows
        if self.sizes.on_policy:  # the next update, and the one after it
            # The steps after the last update wait for it to begin, or they could get into its
            # buffer and take that past max_steps.
            is_whole = self._rollout_steps() >= self.sizes.rows * self._steps_a_row
            return rows < (2 if is_whole else 1) * self.sizes.rows
        return rows < self.sizes.rows or not (self._arrived or self._taken)


def deadlocked(stores: dict[str, RolloutStore]) -> tuple[str, int] | None:
    """A behavior and a worker that must get a grant although there is no room.

    An environment needs a grant for each of its behaviors. So two may each hold the grant that
    the other's wait depends on.
    """
    waiting = {worker for store in stores.values() for worker in store.waiting}
    holders = {worker for store in stores.values() for worker in store.granted}
    if not holders <= waiting or any(store.has_work for store in stores.values()):
        return None
    blocked = [(name, w) for name, store in stores.items() for w in store.waiting if w in holders]
    return next((each for each in blocked if stores[each[0]].steps_left > 0), None)
