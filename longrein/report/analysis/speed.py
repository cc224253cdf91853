"""A run's speed: what limits it, what to change, and when the run will finish.

The trainer's time has three parts: waiting for environments, updating the network, and the rest,
in which it chooses actions and records experience. The largest part is the bottleneck. On the
pipeline the environments play meanwhile, so a trainer that waits notably is never the limit.
"""

from dataclasses import dataclass, replace
from typing import Literal

from longrein.report.formatting import format_count
from longrein.store.records import MachineUse, Progress, RunState

BUSY_GPU_PERCENT = 60
NOTABLE_SHARE = 0.25
USABLE_SHARE = 0.85  # of cores or memory, beyond which another environment slows the rest
FEWER_UPDATES = "lower num_epoch (for SAC, raise steps_per_update)"


@dataclass(frozen=True)
class Bottleneck:
    by: Literal["players", "trainer", "gpu"]
    message: str
    fix: str


def find_bottleneck(state: RunState) -> Bottleneck | None:
    use = state.use
    if use is None or use.waiting_share is None or use.updating_share is None:
        return None
    if state.behaviors and not any(each.step for each in state.behaviors.values()):
        return None  # it has only waited for its environments to start
    acting, pipelined = 1 - use.waiting_share - use.updating_share, state.backend == "pipeline"
    if use.waiting_share >= (NOTABLE_SHARE if pipelined else max(use.updating_share, acting)):
        message = (
            "The environments (running copies of your build) limit the speed: the trainer waits "
            f"{use.waiting_share:.0%} of its time for them."
        )
        return Bottleneck("players", message, _advise_on_envs(state, use))
    if use.waiting_share >= NOTABLE_SHARE:
        also = f"The trainer also waits {use.waiting_share:.0%} of its time."
        also += f" {_advise_on_envs(state, use)}"
    else:
        also = "More environments would help little."
    if pipelined or use.updating_share >= acting:
        limit = _update_bottleneck(state, use)
        return replace(limit, fix=f"{limit.fix} {also}")
    return Bottleneck(
        "trainer",
        f"The trainer limits the speed: choosing and recording actions takes {acting:.0%} of its"
        " time.",
        "Put more agents in your scene, with copies of the training area, so that one pass of"
        " the network serves more of them. " + also,
    )


def behavior_seconds_left(progress: Progress) -> float | None:
    if not progress.steps_per_second or progress.step >= progress.max_steps:
        return None
    return (progress.max_steps - progress.step) / progress.steps_per_second


def seconds_left(state: RunState) -> float | None:
    """Until the slowest behavior is at its max_steps."""
    known = [*filter(None, map(behavior_seconds_left, state.behaviors.values()))]
    return max(known) if known and state.state == "running" else None


def usd_at_finish(state: RunState) -> float | None:
    """At the speed and the price of the attempt that is under way."""
    samples = [sample for sample in state.timeline if sample.attempt == state.attempts]
    left = seconds_left(state)
    if left is None or len(samples) < 2 or not state.usd:
        return None
    usd, seconds = samples[-1].usd - samples[0].usd, samples[-1].seconds - samples[0].seconds
    return state.usd + usd / seconds * left if seconds > 0 else None


def _advise_on_envs(state: RunState, use: MachineUse) -> str:
    if state.history and state.history[-1].in_editor:
        return "The Unity Editor is one environment. To run several, make a build and train on it."
    envs = max(state.history[-1].envs, 1) if state.history else 1
    free_cores = use.cores * USABLE_SHARE - use.trainer_cores - use.player_cores
    # Each environment brings the trainer more work too.
    by_cores = int(free_cores / max((use.player_cores + use.trainer_cores) / envs, 0.01))
    by_memory = envs
    if use.memory_limit_mib and state.player_memory_mib:
        free_mib = use.memory_limit_mib * USABLE_SHARE - max(state.peak_memory_mib, use.memory_mib)
        by_memory = int(free_mib / state.player_memory_mib)
    more = min(by_cores, by_memory, envs)  # at most twice as many, then look again
    if more >= 1:
        return f"Raise envs from {envs} to {envs + more}: there are enough cores and memory."
    lacking = "cores" if by_cores < 1 else "memory"
    return (
        f"This machine can't run more than {format_count(envs, 'environment')}. Use one with more"
        f" {lacking} and raise envs, or make your scene run faster."
    )


def _update_bottleneck(state: RunState, use: MachineUse) -> Bottleneck:
    takes = f"updates take {use.updating_share:.0%} of"
    if state.device != "cuda":
        return Bottleneck(
            "trainer",
            f"The trainer limits the speed: {takes} its time, on the CPU.",
            f"Use a GPU if there are cameras or wide layers, or {FEWER_UPDATES}.",
        )
    # The GPU's figure is a mean over all the time, and it is idle between updates.
    busy = min((use.gpu_percent or 0) / (use.updating_share or 1), 100)
    if busy >= BUSY_GPU_PERCENT:
        return Bottleneck(
            "gpu",
            f"The GPU limits the speed: {takes} the time, and keep it {busy:.0f}% busy.",
            f"Use a smaller camera or network, or a faster GPU, or {FEWER_UPDATES}.",
        )
    idle = "" if use.gpu_percent is None else f", and keep the GPU only {busy:.0f}% busy"
    return Bottleneck(
        "trainer",
        f"The trainer limits the speed: {takes} its time{idle}.",
        f"Raise batch_size, so that the GPU gets more at once, or {FEWER_UPDATES}.",
    )
