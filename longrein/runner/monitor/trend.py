"""Whether a reward curve has collapsed or levelled off. `goals` says for how long it must be so."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median

from longrein.store.records import TimelinePoint

MIN_POINTS = 12
SMOOTHING_POINTS = 5
# A fall counts if it is past all three.
SHARE_OF_RISE, SHARE_OF_BEST, TIMES_THE_NOISE = 0.5, 0.25, 5
# And it has stayed, if it has lasted for both.
STAY_POINTS, STAY_SHARE = 5, 0.1
# A gain below this share of the curve's whole range looks flat.
FLAT_SHARE = 0.03


@dataclass(frozen=True)
class Curve:
    """Rewards that can be compared: of one behavior, in one lesson."""

    steps: Sequence[int]
    rewards: Sequence[float]
    error: float = 0  # the standard error of one reward, where it is known

    @property
    def noise(self) -> float:
        # A steady climb has no bends. Normal noise has a median bend of 1.65 standard deviations.
        slopes = [later - earlier for earlier, later in pairwise(self.rewards)]
        return max(self.error, median(abs(b - a) for a, b in pairwise(slopes)) / 1.65)


@dataclass(frozen=True)
class Collapse:
    step: int
    best: float
    now: float


def reward_curve(timeline: Sequence[TimelinePoint], behavior: str, error: float = 0) -> Curve:
    """The latest lesson's, without the stretches that a crash undid."""
    steps: list[int] = []
    rewards = []
    for moment in reversed(timeline):
        if moment.lessons != timeline[-1].lessons:
            break
        if behavior in moment.rewards and (not steps or moment.steps[behavior] < steps[-1]):
            steps.append(moment.steps[behavior])
            rewards.append(moment.rewards[behavior])
    return Curve(steps[::-1], rewards[::-1], error)


def find_collapse(curve: Curve, *, earned_after_steps: float) -> Collapse | None:
    """A best counts if the curve rose to it, or held it for `earned_after_steps`.

    Otherwise it may be no more than the first, shortest episodes, or those of an easier lesson.
    """
    steps, rewards = curve.steps, curve.rewards
    if len(rewards) < MIN_POINTS:
        return None
    windows = range(len(rewards) - SMOOTHING_POINTS + 1)
    smooth = [median(rewards[start : start + SMOOTHING_POINTS]) for start in windows]
    best, now, noise = max(smooth), smooth[-1], curve.noise
    past_middle = SMOOTHING_POINTS // 2 + 1  # a window's median stands for its middle point
    rise = best - min(rewards[: smooth.index(best) + past_middle])
    line = best - max(SHARE_OF_RISE * rise, SHARE_OF_BEST * abs(best), TIMES_THE_NOISE * noise)
    fell = max(start for start in windows if smooth[start] >= line) + past_middle
    if max(now, rewards[-1]) >= line or len(steps) - fell < STAY_POINTS:
        return None
    # Some curves swing, and a dip like those that it came back from is no collapse.
    above = [step for step, reward in zip(steps[:fell], rewards, strict=False) if reward >= line]
    longest_dip = max((later - earlier for earlier, later in pairwise(above)), default=0)
    stayed = steps[-1] - steps[fell] >= max(STAY_SHARE * (steps[-1] - steps[0]), 2 * longest_dip)
    rose = rise >= max(TIMES_THE_NOISE * noise, (best - now) / 5)
    held = steps[fell] - steps[0] >= earned_after_steps
    return Collapse(steps[fell], best, now) if stayed and (rose or held) else None


def find_plateau(curve: Curve, for_steps: float) -> int | None:
    """The step since which the reward has not risen, if that is `for_steps` ago or more."""
    steps, rewards = curve.steps, curve.rewards
    starts = [
        index
        for index in range(len(steps) - MIN_POINTS + 1)
        if steps[-1] - steps[index] >= for_steps
    ]
    if not starts:
        return None
    stretch = rewards[starts[-1] :]
    third = len(stretch) // 3
    first, middle, last = map(fmean, (stretch[:third], stretch[third:-third], stretch[-third:]))
    doubt = 2 * curve.noise * (2 / third) ** 0.5
    flat = max(FLAT_SHARE * (max(rewards) - min(rewards)), doubt)
    return steps[starts[-1]] if max(last - min(first, middle), middle - first) <= flat else None
