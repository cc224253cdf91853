"""What the pipeline holds in memory, where it differs from the exact path.

The constants follow trainer_image/mlagents/lean/pipeline: store.py and updater.py.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from longrein.frameworks.mlagents.sizing.behavior import MIN_CUT_STEPS, Behavior
from longrein.frameworks.mlagents.sizing.memory import buffered_steps, observation_bytes
from longrein.frameworks.mlagents.sizing.update import estimate_update
from longrein.sizing.workload import MemoryItem
from longrein.units import MIB

ACTOR_MIB = 14  # onnxruntime's own memory in each worker
POLICY_COPIES = (
    3  # in a worker: the model's bytes, its parsed weights, and those laid out for speed
)
CHUNK_COPIES = 2  # the steps as they are recorded, and as they are sent
USUAL_CHUNK_STEPS = 128
DESKTOP_CORES = 16  # which the learner uses, however few the environments are
PIECE_PIXEL_VALUES, GPU_PIECE_PIXEL_VALUES = 2**21, 2**24


def pipelined(
    items: Sequence[MemoryItem], behaviors: Sequence[Behavior], envs: int
) -> Iterator[MemoryItem]:
    """Turns the exact path's items into the pipeline's."""
    by_name = {behavior.name: behavior for behavior in behaviors}
    for item in items:
        behavior = by_name.get(item.behavior)
        if item.part == "workers":
            yield replace(item, mib=item.mib + envs * _acting_mib(behaviors))
        elif behavior is None:
            yield item
        elif item.part == "buffer" and behavior.kind != "sac":
            # One fills while the other is learned from.
            steps = min(2 * buffered_steps(behavior), behavior.max_steps)
            mib = item.mib * steps / buffered_steps(behavior)
            yield replace(item, mib=mib, detail=f"two buffers, each of {item.detail}")
        elif item.part == "trajectories in flight":
            steps = _chunk_steps(behavior, envs)
            mib = CHUNK_COPIES * envs * steps * observation_bytes(behavior, lean=True) / MIB
            yield replace(item, mib=mib, detail=f"{envs} x {steps:,.0f} steps, in the workers")
        elif item.part == "update":
            # A piece for each core. A large host has about a core for each environment.
            cores = max(envs + 1, DESKTOP_CORES)
            share = min(1, cores * _piece_share(behavior, PIECE_PIXEL_VALUES))
            yield replace(item, mib=item.mib * share)
        else:
            yield item


def gpu_bytes(behavior: Behavior) -> float:
    """The buffer that is learned from, and one piece of a minibatch. SAC's buffer stays in RAM."""
    steps = 0 if behavior.kind == "sac" else buffered_steps(behavior)
    minibatch = estimate_update(behavior, lean=True).minibatch_bytes
    piece = minibatch * _piece_share(behavior, GPU_PIECE_PIXEL_VALUES)
    return steps * observation_bytes(behavior, lean=True) + piece


def _acting_mib(behaviors: Sequence[Behavior]) -> float:
    policies = sum(each.teams * estimate_update(each, lean=True).actor_bytes for each in behaviors)
    return ACTOR_MIB + POLICY_COPIES * policies / MIB


def _chunk_steps(behavior: Behavior, envs: int) -> float:
    horizon = int(behavior.settings["time_horizon"])
    share = buffered_steps(behavior) / envs / behavior.learning_agents
    steps = max(min(share, max(horizon, USUAL_CHUNK_STEPS)), min(MIN_CUT_STEPS, horizon))
    return steps * behavior.learning_agents


def _piece_share(behavior: Behavior, pixel_values: int) -> float:
    """Of a minibatch. A piece is never less than one memory sequence."""
    rows = max(pixel_values / max(behavior.pixel_values, 1), behavior.sequence_length)
    return min(1, rows / behavior.batch_size)
