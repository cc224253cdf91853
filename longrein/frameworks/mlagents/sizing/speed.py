"""How long the ML-Agents trainer works on a job, from its calibrated costs."""

import math
from collections.abc import Sequence
from dataclasses import replace

from longrein.core.speed import Work
from longrein.frameworks.mlagents.sizing.behavior import Behavior
from longrein.frameworks.mlagents.sizing.calibration import TimeCosts
from longrein.frameworks.mlagents.sizing.update import estimate_update
from longrein.sizing.workload import FLOAT_BYTES

# Assumed, and not measured on any GPU: a quarter of a T4's 8.1 TFLOPS, and slower small operations.
GPU_GIGAFLOPS = 2000
GPU_SMALL_OPERATION_FACTOR = 1.5
GPU_UPLOAD_BYTES_PER_SECOND = 2e9
MAX_TORCH_THREADS = 4  # mlagents gives torch half of the cores, up to this
# As in the pipeline's updater.
MULTIPLICATIONS_FOR_A_THREAD = 15_000_000
MAX_PIECE_ROWS, MIN_PIECE_ROWS, MAX_PIECE_PIXEL_VALUES = 512, 128, 2**21


def trainer_work(
    behaviors: Sequence[Behavior], lean: bool, costs: TimeCosts, *, pipelined: bool = False
) -> Work:
    """Without the environments' own time."""
    starting, ticks = costs.start, env_steps(behaviors)
    collecting = counting = minibatches = gigaflops = on_gpu = 0.0
    for behavior in behaviors:
        update, decisions = estimate_update(behavior, lean=lean), ticks * behavior.agents
        floats = behavior.values - behavior.pixel_values
        reading = floats * costs.float_value + behavior.pixel_values * costs.pixel_value
        if not lean:  # it decodes every step of a demo first
            starting += sum(use.steps for use in behavior.demos) * (costs.step + reading)
        ticking = ticks * costs.tick * behavior.teams
        collecting += ticking + decisions * (costs.step + reading)
        # The actor decides, and the critic values the step. The pipeline's workers act on the CPU.
        deciding = decisions * update.flops_per_decision / 1e9
        gigaflops += deciding + _samples(behavior) * update.flops_per_sample / 1e9
        if pipelined:
            collecting += deciding * costs.acting_gigaflop
            counting += behavior.max_steps * costs.learned_step
        else:
            gigaflops += deciding
            on_gpu += ticking * (GPU_SMALL_OPERATION_FACTOR - 1)
        optimizers = len(behavior.settings["reward_signals"]) + (behavior.kind != "ppo")
        small_calls = optimizers * costs.minibatch
        if pipelined and _is_dense_ppo(behavior):
            small_calls += costs.dense_minibatch - costs.minibatch
        minibatches += _samples(behavior) / behavior.batch_size * small_calls
        uploads = behavior.max_steps if pipelined else _samples(behavior)
        on_gpu += uploads * behavior.values * FLOAT_BYTES / GPU_UPLOAD_BYTES_PER_SECOND
    work = Work(
        steps={each.name: each.max_steps for each in behaviors},
        starting=starting,
        playing=0,
        playing_cpu=0,
        acting=collecting if pipelined else 0,
        stepping=counting if pipelined else collecting,
        minibatches=minibatches,
        arithmetic=gigaflops * costs.gigaflop,
        gpu_updates=on_gpu + GPU_SMALL_OPERATION_FACTOR * minibatches + gigaflops / GPU_GIGAFLOPS,
        max_threads=MAX_TORCH_THREADS,
        pipelined=pipelined,
    )
    return _with_pieces(work, behaviors) if pipelined and behaviors else work


def one_core_seconds(work: Work) -> float:
    """The CPU time of the trainer and its workers."""
    updating = work.minibatches * work.min_pieces + work.arithmetic
    return work.starting + work.acting + work.stepping + updating


def env_steps(behaviors: Sequence[Behavior]) -> float:
    """The steps of all environments together, until the last behavior has its max_steps."""
    return max((b.max_steps / b.learning_agents for b in behaviors), default=0)


def _with_pieces(work: Work, behaviors: Sequence[Behavior]) -> Work:
    """By the behavior with the heaviest minibatch."""

    def multiplications(behavior: Behavior) -> float:
        return behavior.batch_size * estimate_update(behavior, lean=True).flops_per_sample / 6

    heaviest = max(behaviors, key=multiplications)
    threads = max(multiplications(heaviest) / MULTIPLICATIONS_FOR_A_THREAD, 1)
    rows = max(min(MAX_PIECE_ROWS, MAX_PIECE_PIXEL_VALUES // max(heaviest.pixel_values, 1)), 1)
    min_pieces = math.ceil(heaviest.batch_size / rows)
    max_pieces = heaviest.batch_size // MIN_PIECE_ROWS if threads >= 2 else 1
    return replace(work, max_threads=threads, min_pieces=min_pieces, max_pieces=max_pieces)


def _is_dense_ppo(behavior: Behavior) -> bool:
    has_only_vectors = all(len(each.shape) == 1 for each in behavior.observations)
    return behavior.kind == "ppo" and has_only_vectors and not behavior.memory_size


def _samples(behavior: Behavior) -> float:
    if behavior.kind == "sac":
        updates = behavior.max_steps / behavior.hyperparameter("steps_per_update")
        return updates * behavior.batch_size
    updates = behavior.max_steps * behavior.rows_per_step // behavior.buffer_size
    return updates * behavior.buffer_size * behavior.hyperparameter("num_epoch")
