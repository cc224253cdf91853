"""What an ML-Agents job needs: the trainer with its behaviors, and the environments."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from longrein.core.speed import Work
from longrein.frameworks.mlagents.sizing import memory, pipeline_memory, speed
from longrein.frameworks.mlagents.sizing.behavior import Behavior
from longrein.frameworks.mlagents.sizing.calibration import MemoryCosts, load_costs, load_time_costs
from longrein.frameworks.mlagents.sizing.update import estimate_update
from longrein.sizing.hosts import DEFAULT_ENVS
from longrein.sizing.needs import CUDA_ALLOCATOR_FACTOR
from longrein.sizing.workload import FLOAT_BYTES, MAX_AUTO_ENVS, MemoryItem, Workload
from longrein.units import MIB

# The private memory of a fresh Python with a worker's imports. Those of mlagents include torch.
# It is RssAnon, measured once on Linux with torch's CPU build. The CUDA build takes more.
# Those imports also take 0.4 s and 2.2 s of CPU time, which no plan counts.
SPAWNED_LEAN_MIB, SPAWNED_STOCK_MIB = 37, 172
SOFTWARE_RENDERING_VCPUS = 2
RENDERING_GPU_MIB = 256  # assumed, and not measured on any GPU


@dataclass(frozen=True)
class Environment:
    """One running copy of the build."""

    memory_mib: float
    steps_per_second: float  # of all its agents
    steps_per_second_with_gpu: float
    renders: bool = False  # on a GPU, or else in software
    memory_is_assumed: bool = False
    speed_is_assumed: bool = False
    idle_share: float = 0  # of a step, in which it uses no core


@dataclass(frozen=True, kw_only=True)
class MLAgentsWorkload(Workload):
    behaviors: tuple[Behavior, ...]
    env: Environment
    lean_is_possible: bool = True
    pipelined: bool = False  # environments play during updates
    bfloat16: bool = False

    @property
    def trainer_name(self) -> str:
        return f"the {'lean' if self.lean else 'stock'} trainer"

    def memory_items(self, envs: int, costs: MemoryCosts | None = None) -> list[MemoryItem]:
        """The PSS of the trainer, its workers and the environments."""
        costs = costs or load_costs(lean=self.lean).memory
        step_mib = sum(b.agents * b.values for b in self.behaviors) * FLOAT_BYTES / MIB
        worker_mib = costs.worker_mib + costs.transit_factor * step_mib
        if self.spawned:
            worker_mib += SPAWNED_LEAN_MIB if self.lean else SPAWNED_STOCK_MIB
        mib, assumed = self.env.memory_mib, self.env.memory_is_assumed
        detail = f"{envs} x {mib:,.0f} MiB, each a running copy of your build"
        items = [
            MemoryItem("trainer", costs.trainer_mib, "Python, torch and mlagents"),
            MemoryItem(
                "environments", envs * mib, detail, "envs", assumed=assumed, json_part="players"
            ),
            MemoryItem("workers", envs * worker_mib, "one for each environment", "envs"),
            *memory.behavior_items(self.behaviors, envs, self.lean, costs),
        ]
        if self.pipelined:
            items = list(pipeline_memory.pipelined(items, self.behaviors, envs))
        return [item for item in items if item.mib > 0]

    def gpu_memory_mib(self, envs: int) -> float:
        updates = [estimate_update(behavior, lean=self.lean) for behavior in self.behaviors]
        minibatches = [update.minibatch_bytes for update in updates]
        threaded = not self.lean and any(each.settings["threaded"] for each in self.behaviors)
        tensors = sum(minibatches) if threaded else max(minibatches, default=0)
        if self.pipelined:  # behaviors update one after another
            tensors = max(map(pipeline_memory.gpu_bytes, self.behaviors), default=0)
        for behavior, update in zip(self.behaviors, updates, strict=True):
            opponents = (behavior.settings["self_play"] or {}).get("window", 0)
            tensors += update.weights_bytes + opponents * update.actor_bytes
        return CUDA_ALLOCATOR_FACTOR * tensors / MIB + envs * RENDERING_GPU_MIB * self.env.renders

    def checkpoint_bytes(self) -> float:
        total = 0.0
        for each in self.behaviors:
            # The numbered checkpoints, the latest, and those that are being uploaded.
            checkpoints = max(each.settings["keep_checkpoints"], 0) + 4
            total += checkpoints * estimate_update(each, lean=self.lean).weights_bytes
            if each.settings["hyperparameters"].get("save_replay_buffer"):
                # The last file and the next, each with a step's observations and its next ones.
                step_bytes = memory.observation_bytes(each, lean=False)
                total += 4 * memory.buffered_steps(each) * step_bytes
        return total

    def vcpus_per_env(self, *, gpu: bool) -> int:
        return SOFTWARE_RENDERING_VCPUS if self.env.renders and not gpu else 1

    def modelled_work(self) -> Work:
        env, costs = self.env, load_time_costs(lean=self.lean, pipelined=self.pipelined)
        decisions = speed.env_steps(self.behaviors) * sum(b.agents for b in self.behaviors)
        playing = decisions / env.steps_per_second_with_gpu
        slowdown = env.steps_per_second_with_gpu / env.steps_per_second
        return replace(
            speed.trainer_work(self.behaviors, self.lean, costs, pipelined=self.pipelined),
            playing=playing,
            playing_cpu=playing * (1 - env.idle_share),
            software_slowdown=slowdown,
            software_cpu_factor=slowdown * self.vcpus_per_env(gpu=False),
            bfloat16=self.bfloat16,
        )

    @property
    def speed_is_guessed(self) -> bool:
        return self.env.speed_is_assumed

    @property
    def max_envs(self) -> int:
        return min([MAX_AUTO_ENVS, *filter(None, (each.max_envs for each in self.behaviors))])

    def why_no_more_envs(self) -> str | None:
        for each in self.behaviors:
            if each.max_envs == self.max_envs:
                return (
                    f"`envs: auto` stops at {each.max_envs}, because more agents would overfill "
                    f"the buffer_size of {each.name} ({each.buffer_size:,}). A larger buffer "
                    "would allow more."
                )
        return None

    def time_basis(self, *, gpu: bool) -> tuple[float, str]:
        assumed = ["the environment's"] * self.env.speed_is_assumed + ["the GPU's"] * gpu
        if assumed:
            return 3, f"the trainer's calibrated speed; {' and '.join(assumed)} speed is assumed"
        return 2, "the trainer's calibrated speed and the environment's own speed"

    def alternatives(self, envs: int) -> Iterator[tuple[str, Workload, int | None]]:
        if not self.lean and self.lean_is_possible:
            yield "Set `lean: true`.", replace(self, lean=True), None
        if envs > 1:
            fewer = DEFAULT_ENVS if envs > DEFAULT_ENVS else 1
            times = math.ceil(envs / fewer)
            advice = f"Put {times} times the agents in the scene, and set `envs: {fewer}`."
            yield advice, self._with_more_agents(times), fewer
        for key in ("buffer_size", "batch_size"):
            behaviors = tuple(_halve(behavior, key) for behavior in self.behaviors)
            yield f"Halve {key}, if it learns as well.", replace(self, behaviors=behaviors), None

    def _with_more_agents(self, times: int) -> Workload:
        """Each camera must still be drawn. Without one, a scene's step is mostly a fixed cost."""
        faster = 1 if self.has_camera else times
        env = replace(
            self.env,
            steps_per_second=self.env.steps_per_second * faster,
            steps_per_second_with_gpu=self.env.steps_per_second_with_gpu * faster,
        )
        behaviors = tuple(replace(each, agents=each.agents * times) for each in self.behaviors)
        return replace(self, behaviors=behaviors, env=env)


def _halve(behavior: Behavior, key: str) -> Behavior:
    if key == "buffer_size" and behavior.buffer_size < 2 * behavior.batch_size:
        return behavior
    half = {key: max(int(behavior.hyperparameter(key)) // 2, 1)}
    hyperparameters = {**behavior.settings["hyperparameters"], **half}
    return replace(behavior, settings={**behavior.settings, "hyperparameters": hyperparameters})
