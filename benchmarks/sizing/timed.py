"""Checks `plan --probe` against whole runs, and `envs: auto` against fixed numbers.

    python -m benchmarks.sizing.timed probe [JOB ...]    # about 15 minutes for all ten
    python -m benchmarks.sizing.timed envs               # about 7 minutes

Both go by the clock, so they need an idle Linux machine. They exit with 1 if they fall short.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from benchmarks.sizing.measure import LONGREIN
from longrein.store import NoSuchRun, Run, open_store

TOLERANCE, MIN_SHARE_OF_BEST = 0.25, 0.85
RUN_SECONDS, TUNING_SECONDS = 45, 180
ENDLESS = 10**9


@dataclass(frozen=True)
class TimedJob:
    """None is among the jobs that the constants were fitted to."""

    build: str
    behaviors: tuple[str, ...]
    cores: int
    envs: int | str
    step_ms: int = 0
    buffer: int = 2048
    batch: int = 256
    hidden: int = 128
    settings: dict[str, Any] = field(default_factory=dict)

    def write(self, folder: Path, max_steps: int) -> None:
        settings = {
            "trainer_type": "ppo",
            "max_steps": max_steps,
            "time_horizon": 64,
            "hyperparameters": {"buffer_size": self.buffer, "batch_size": self.batch},
            "network_settings": {"hidden_units": self.hidden},
        } | self.settings
        trainer = {
            "behaviors": dict.fromkeys(self.behaviors, settings),
            "env_settings": {"env_args": ["--step-ms", str(self.step_ms)]},
        }
        job = {"trainer": "config.yaml", "build": self.build, "envs": self.envs}
        (folder / "config.yaml").write_text(json.dumps(trainer), encoding="utf-8")
        (folder / "longrein.yaml").write_text(yaml.safe_dump(job), encoding="utf-8")

    def start(self, folder: Path, *arguments: str) -> "subprocess.Popen[str]":
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[: self.cores]))
        command = ["taskset", "-c", cores, *LONGREIN, *arguments, "--local", "--json"]
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(command, cwd=folder, encoding="utf-8", **pipes)

    def run(self, folder: Path, *arguments: str) -> Any:
        return json.loads(self.start(folder, *arguments).communicate()[0])


ARM, DUEL = ("practice:arm", ("arm",)), ("practice:duel", ("Duelist",))
HUNTERS = "practice:hunters", ("PreyAgent", "HunterAgent")
CARTPOLE, SYMBOLS = ("gym:CartPole-v1", ("CartPole",)), ("practice:symbols", ("SymbolFinder",))
SAC = {"trainer_type": "sac", "hyperparameters": {"batch_size": 128, "steps_per_update": 20}}
JOBS = {
    "cartpole": TimedJob(*CARTPOLE, cores=1, envs=1),
    "arm-wide": TimedJob(*ARM, cores=2, envs=2, buffer=10_240, batch=1024, hidden=384),
    "arm-sleeping": TimedJob(*ARM, cores=1, envs=4, step_ms=25),
    "hunters": TimedJob(*HUNTERS, cores=2, envs=3, batch=512),
    "cartpole-sleeping": TimedJob(*CARTPOLE, cores=2, envs=2, step_ms=15, buffer=4096),
    "arm-sac": TimedJob(*ARM, cores=1, envs=2, settings=SAC),
    "duel": TimedJob(*DUEL, cores=1, envs=2, settings={"self_play": {"save_steps": 20_000}}),
    "symbols": TimedJob(*SYMBOLS, cores=2, envs=2, buffer=1024, batch=128),
    "hunters-sleeping": TimedJob(*HUNTERS, cores=1, envs=1, step_ms=10, buffer=1024),
    "duel-sleeping": TimedJob(*DUEL, cores=2, envs=6, step_ms=40, buffer=4096),
}
FIXED_ENVS = (8, 16, 24)


def probe_error(name: str, folder: Path) -> float:
    """Of the whole `train` command. The run is as long as the probe says that 45 s are."""
    job = JOBS[name]
    job.write(folder, ENDLESS)
    speed = job.run(folder, "plan", "--probe")["choices"][0]["steps_per_second"]
    job.write(folder, round(speed * RUN_SECONDS / len(job.behaviors)))
    predicted, started = job.run(folder, "plan")["choices"][0]["seconds"], time.monotonic()
    assert job.run(folder, "train")["state"] == "finished"
    took = time.monotonic() - started
    print(f"{name:<20}{job.cores} cores  predicted {predicted:3} s  took {took:3.0f} s", flush=True)
    return float(predicted / took - 1)


def speed_with(envs: int | str, seconds: float, folder: Path) -> float:
    """`assume` hides that the players sleep, so `auto` starts as it would for an unknown build."""
    job = TimedJob(*ARM, cores=2, envs=envs, step_ms=25, buffer=10_240, batch=1024)
    job.write(folder, ENDLESS)
    run = Run(open_store(str(folder / ".longrein")), str(envs))
    guess = "--set", "assume.player_steps_per_second=100000"
    with job.start(folder, "train", "--run", run.id, *guess) as process:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline or not _has_current_speed(run):
            time.sleep(1)
        state = run.state()
        process.terminate()
    assert state.speed
    path = " -> ".join(str(attempt.envs) for attempt in state.history)
    path += " ..." * bool(state.tuning and not state.tuning.settled)
    print(f"envs: {envs:<5}{state.speed.speed:7,.0f} steps/s  {path}", flush=True)
    for each in state.tuning.tried if state.tuning else ():
        print(f"  {each.envs}: {each.speed:,.0f} steps/s, {each.busy_share:.0%} of the cores")
    return state.speed.speed


def _has_current_speed(run: Run) -> bool:
    try:
        state = run.state()
    except NoSuchRun:
        return False
    assert not state.ended, state.cause
    return bool(state.speed and state.speed.envs == state.history[-1].envs)


def main(what: str = "probe", *names: str) -> int:
    def in_a_folder(measure: Any, *arguments: Any) -> float:
        with tempfile.TemporaryDirectory() as folder:
            return float(measure(*arguments, Path(folder)))

    if what == "envs":
        auto = in_a_folder(speed_with, "auto", TUNING_SECONDS)
        share = auto / max(in_a_folder(speed_with, int(n), 40) for n in names or FIXED_ENVS)
        print(f"auto has {share:.0%} of the best fixed number's speed.")
        return share < MIN_SHARE_OF_BEST
    errors = [in_a_folder(probe_error, name) for name in names or JOBS]
    within = sum(abs(error) <= TOLERANCE for error in errors)
    span = f"{min(errors):+.0%} to {max(errors):+.0%}"
    print(f"{within} of {len(errors)} within {TOLERANCE:.0%}, from {span}.")
    return within < len(errors)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
