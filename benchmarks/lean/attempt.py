"""One attempt of the harness, started as the runner starts it, and measured from outside. Linux.

It needs only psutil, so it also runs in the trainer's own Python.
"""

import json
import os
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from benchmarks.lean.jobs import Job

ROOT = Path(__file__).resolve().parents[2]
MEMORY_SECONDS = 0.25


@dataclass(frozen=True)
class Trainer:
    """`backend` is stock, exact or pipeline."""

    backend: str = "pipeline"
    precision: str = "float32"
    python: Path | None = None  # with mlagents; the kit's trainer Python if None
    player_python: Path | None = None
    checkout: Path = ROOT  # another commit's, to compare with
    module: str = "trainer_image.mlagents"
    gpu: bool = False


@dataclass
class Cost:
    """From the first decision to the last update. Imports and the last export are left out."""

    steps: int = 0
    seconds: float = 0
    cpu_seconds: dict[str, float] = field(default_factory=dict)  # see _Meter.cpu_seconds
    updates: int = 0
    updating_seconds: float = 0
    peak_mib: float = 0  # of the trainer and its workers, with each page counted once
    last_mib: float = 0
    gpu_mib: float = 0
    optimizations: list[str] = field(default_factory=list)
    models: int = 0
    rewards: list[tuple[float, int, float]] = field(default_factory=list)  # seconds, step, reward
    # As each update is seen to end: seconds, updates so far, and the CPU seconds of each part.
    marks: list[tuple[float, int, dict[str, float]]] = field(default_factory=list)
    log: str = ""

    @property
    def steps_per_second(self) -> float:
        return self.steps / self.seconds

    def microseconds_a_step(self, part: str) -> float:
        return 1e6 * self.cpu_seconds[part] / self.steps


def default_python() -> Path:
    from longrein.runner.trainer_env import trainer_python

    return trainer_python()


def attempt(
    job: Job, trainer: Trainer, *, until_reward: float | None = None, with_memory: bool = False
) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_request(folder, job, trainer)
        environ = os.environ | {
            "PYTHONPATH": _python_path(trainer.checkout),
            "no_proxy": "localhost",
        }
        with (
            (folder / "log").open("wb") as log,
            # On leaving, its stdin is closed, at which the harness ends with all its processes.
            subprocess.Popen(
                [trainer.python or default_python(), "-m", trainer.module, "request.json"],
                cwd=folder,
                env=environ | {"TORCH_DISABLE_NATIVE_JIT": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            ) as process,
        ):
            try:
                cost = _follow(process, until_reward, with_memory)
            except RuntimeError as error:
                raise RuntimeError(f"{error}\n{(folder / 'log').read_text()[-4000:]}") from None
        cost.log = (folder / "log").read_text()
        return cost


def _follow(process: Any, until_reward: float | None, with_memory: bool) -> Cost:
    cost, meter, started = Cost(), _Meter(process.pid), None
    if with_memory:
        threading.Thread(target=meter.watch_memory, args=(cost,), daemon=True).start()
    for event in map(json.loads, process.stdout):
        kind, behaviors = event["event"], event.get("behaviors", {}).values()
        if kind in ("failed", "notice"):  # a notice may mean that another backend ran
            raise RuntimeError(event)
        if kind == "progress" and behaviors:
            # Stock counts no step until a trajectory ends, so the steps under way are added.
            if started is None:
                started, cpu_before = time.perf_counter(), meter.cpu_seconds()
                first = sum(each["step"] for each in behaviors) + sum(
                    event.get("pending_steps", {}).values()
                )
            cost.updating_seconds = event.get("updating_seconds", 0)
            cost.optimizations, cost.gpu_mib = (
                event.get("optimizations", []),
                event.get("gpu_mib", 0),
            )
            cpu = meter.cpu_seconds()
        if started is None or not behaviors or event.get("complete"):
            if kind == "saved":
                cost.models = len(event["models"])
                return cost
            continue
        cost.seconds = time.perf_counter() - started
        cost.steps = sum(each["step"] for each in behaviors) - first
        cost.cpu_seconds = {part: cpu[part] - cpu_before.get(part, 0) for part in cpu}
        if (updates := sum(each["updates"] for each in behaviors)) > cost.updates:
            cost.marks.append((cost.seconds, updates, cost.cpu_seconds))
        cost.updates = updates
        if (reward := next(iter(behaviors))["reward"]) is not None:
            cost.rewards.append((cost.seconds, cost.steps + first, reward))
            if until_reward is not None and reward >= until_reward:
                return cost
    raise RuntimeError("The harness ended without a save.")


class _Meter:
    def __init__(self, pid: int) -> None:
        self._trainer = psutil.Process(pid)
        self._workers: list[psutil.Process] = []
        self._players: list[psutil.Process] = []
        self._latest: dict[int, float] = {}

    def cpu_seconds(self) -> dict[str, float]:
        if not self._players:
            self._workers = self._trainer.children()
            self._players = [player for each in self._workers for player in each.children()]
        return {
            "trainer": self._seconds([self._trainer]),
            **{f"thread {t.id}": t.user_time + t.system_time for t in self._trainer.threads()},
            "workers": self._seconds(self._workers),
            "players": self._seconds(self._players),
        }

    def watch_memory(self, cost: Cost) -> None:
        with suppress(psutil.Error, OSError, StopIteration):
            while True:
                pid, workers = self._trainer.pid, self._trainer.children()
                own = sum(
                    _mib(each.pid, "smaps_rollup", "Pss_Anon") for each in (self._trainer, *workers)
                )
                if workers:
                    cost.last_mib = own + _mib(pid, "status", "RssFile")
                    # The trainer's own peak is known exactly, even if it fell between two samples.
                    above = _mib(pid, "status", "VmHWM") - _mib(pid, "status", "VmRSS")
                    cost.peak_mib = max(cost.peak_mib, cost.last_mib + above)
                    Path(f"/proc/{pid}/clear_refs").write_text("5")  # starts a new peak
                time.sleep(MEMORY_SECONDS)

    def _seconds(self, processes: list[psutil.Process]) -> float:
        for process in processes:
            with suppress(psutil.Error):
                self._latest[process.pid] = sum(process.cpu_times()[:2])
        return sum(self._latest.get(process.pid, 0) for process in processes)


def _mib(pid: int, file: str, name: str) -> float:
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:")) / 1024


def _python_path(checkout: Path) -> str:
    return os.pathsep.join(filter(None, [str(checkout), os.environ.get("PYTHONPATH")]))


def _write_request(folder: Path, job: Job, trainer: Trainer) -> None:
    (folder / "logs").mkdir()
    (folder / "trainer.yaml").write_text(json.dumps({"behaviors": job.behaviors, **job.sections}))
    # Every trainer gets this checkout's player.
    python = trainer.player_python or default_python()
    player = [
        "env",
        f"PYTHONPATH={_python_path(ROOT)}",
        str(python),
        "-m",
        "trainer_image.practice",
    ]
    request = {
        "trainer_yaml": "trainer.yaml",
        "results": "results",
        "resume": False,
        "saves": "saves",
        "logs": "logs",
        "player_command": [*player, job.scene, "--trainer", "trainer.yaml"],
        "env_args": job.env_args,
        "no_graphics": False,
        "envs": job.envs,
        "num_areas": 1,
        "seed": job.seed,
        "timeout_seconds": 600,
        "save_every_seconds": 3600,
        "gpu": trainer.gpu,
        "lean": trainer.backend != "stock",
        "deterministic": False,
    }
    if trainer.backend == "pipeline":
        request |= {"pipeline": True, "precision": trainer.precision}
    (folder / "request.json").write_text(json.dumps(request))
