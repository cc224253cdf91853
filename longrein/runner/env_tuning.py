"""`envs: auto`: decides from measured speeds how many environments the next attempt gets.

No number is tried twice, and going back to an earlier one ends the search. So it can't oscillate.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from longrein.core.speed import Hardware, SpeedSample, Tuning
from longrein.store.records import RunState

MAX_TRIES = 6
AS_FAST = 0.95  # of the best speed. The fewest environments that reach it are kept
MIN_WAITING_SHARE = 0.1  # a trainer that waits less gains little from more environments
FULL_SHARE = 0.9  # of the vCPUs
MIN_GROWTH, MAX_GROWTH = 1.5, 4
SMALLEST_STEP = 1.2  # a smaller change is not worth a restart


def starting_envs(state: RunState, planned: int, hardware: Hardware) -> int:
    """What was found on another kind of machine says little about this one."""
    if state.tuning and state.tuning.hardware.has_same_cpus(hardware):
        return min(state.tuning.envs, max_envs_of(state) or planned)
    return planned


def max_envs_of(state: RunState) -> int:
    """0 if the number is fixed."""
    return state.forecast.outlook.max_envs if state.forecast and state.forecast.outlook else 0


def with_sample(tuning: Tuning | None, sample: SpeedSample, max_envs: int) -> Tuning:
    if tuning is None or not tuning.hardware.has_same_cpus(sample.hardware):
        tuning = Tuning(sample.hardware, sample.envs)
    if tuning.settled:  # this machine may have less memory than the one that it was found on
        return replace(tuning, envs=min(tuning.envs, max(max_envs, sample.envs)))
    tried = (*(each for each in tuning.tried if each.envs != sample.envs), sample)
    fastest = max(each.speed for each in tried)
    best = min((e for e in tried if e.speed >= AS_FAST * fastest), key=lambda each: each.envs)
    untried = _worth_trying(best, tried, max_envs) if len(tried) < MAX_TRIES else None
    return Tuning(sample.hardware, untried or best.envs, settled=untried is None, tried=tried)


def _worth_trying(best: SpeedSample, tried: Sequence[SpeedSample], max_envs: int) -> int | None:
    counts, envs = [each.envs for each in tried], best.envs
    waiting = 1 if best.waiting_share is None else best.waiting_share
    if waiting < MIN_WAITING_SHARE:
        below = max((count for count in counts if count < envs), default=None)
        fewer = round(math.sqrt(below * envs)) if below else envs // 2
        return fewer if (below or 0) < fewer <= envs / SMALLEST_STEP else None
    if best.busy_share >= FULL_SHARE:
        return None
    # The speed can rise until the cores are full. There is more room than it seems, since a step
    # takes less CPU time on cores that need not wake up for it.
    growth = min(max(FULL_SHARE / max(best.busy_share, 0.01), MIN_GROWTH), MAX_GROWTH)
    more = min(math.ceil(envs * growth), max_envs)
    if above := min((count for count in counts if count > envs), default=None):
        more = min(more, round(math.sqrt(above * envs)))
    return more if more >= envs * SMALLEST_STEP and more not in counts else None
