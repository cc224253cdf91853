"""Measures the pipeline's CPU time in its workers and in its learner, and fits `plan`'s constants.

    python -m benchmarks.sizing.pipeline [--keep | JOB ...]

It writes pipeline.json here (the measurements) and pipeline_time.json in
longrein/frameworks/mlagents/sizing (the constants). It times one thread in CPU time.
"""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from benchmarks.lean.attempt import Trainer, attempt
from benchmarks.lean.jobs import UNITY, Job
from benchmarks.sizing.calibrate import TIME_PULL, Constants, fit
from longrein.config.build import Observation
from longrein.frameworks.mlagents.config.behavior_settings import with_all_defaults
from longrein.frameworks.mlagents.sizing import calibration
from longrein.frameworks.mlagents.sizing.behavior import Behavior
from longrein.frameworks.mlagents.sizing.calibration import TimeCosts
from longrein.frameworks.mlagents.sizing.speed import trainer_work
from trainer_image.practice.scenes.shapes import SHAPES

MEASURED = Path(__file__).with_name("pipeline.json")
LONG_RUN = 10**8  # steps, of which the model's cost for one is taken


def _sized(job: Job, buffer: int, updates: int, **hyperparameters: int) -> Job:
    sizes = {"buffer_size": buffer, **hyperparameters}
    return replace(job, envs=2).changed(max_steps=buffer * updates + 200, hyperparameters=sizes)


JOBS = {
    "crawler": _sized(UNITY["crawler"], 4096, 4),
    "3dball": _sized(UNITY["3dball"], 4608, 5),
    "3dball-large-batch": _sized(UNITY["3dball"], 12_288, 6, batch_size=2048),
    "3dball-one-agent": replace(_sized(UNITY["3dball"], 1024, 5), env_args=("--agents", "1")),
    "pyramids": _sized(UNITY["pyramids"], 2048, 4),
    "soccertwos": _sized(UNITY["soccertwos"], 2048, 3),
    "gridworld": _sized(UNITY["gridworld"], 270, 8),
    "sac": replace(UNITY["sac"], envs=2).changed(max_steps=6000),
}
# The fit starts from the exact path's constants, and is drawn toward them where jobs say little.
GUESS = {"tick": 5e-4, "step": 2e-5, "float_value": 5e-8, "pixel_value": 6e-9, "minibatch": 2e-3}
GUESS |= {"gigaflop": 0.03, "acting_gigaflop": 0.06, "learned_step": 1e-5, "dense_minibatch": 1e-3}


def measure(job: Job) -> dict[str, float]:
    """Microseconds a step. The learner's first update is left out, since it has the self-check."""
    cost = attempt(job, Trainer("pipeline"))
    (_, first, before), (_, last, after) = cost.marks[0], cost.marks[-1]
    steps = cost.steps * (last - first) / cost.updates
    return {
        "workers": round(1e6 * cost.cpu_seconds["workers"] / cost.steps, 1),
        "learner": round(1e6 * (after["trainer"] - before["trainer"]) / steps, 1),
    }


def modelled(job: Job, costs: TimeCosts) -> dict[str, float]:
    shape = SHAPES[job.scene.partition(":")[2]]
    ((name, settings),), seen = job.behaviors.items(), shape.behavior
    behavior = Behavior(
        name=name,
        settings=with_all_defaults(settings | {"max_steps": LONG_RUN}),
        observations=tuple(
            Observation("camera" if each.is_image else "vector", each.shape)
            for each in seen.sensors
        ),
        continuous_actions=seen.continuous_actions,
        discrete_branches=seen.discrete_branches,
        agents=int(job.env_args[1]) if job.env_args else seen.agents,
        teams=len(seen.teams),
        episode_steps=sum(shape.episode_steps) // 2,
        group_size=2 if shape.grouped else 1,
    )
    work = trainer_work([behavior], True, costs, pipelined=True)
    learner = work.stepping + work.minibatches * work.min_pieces + work.arithmetic
    return {"workers": 1e6 * work.acting / LONG_RUN, "learner": 1e6 * learner / LONG_RUN}


def ratios(measured: Mapping[str, Constants], constants: Constants) -> dict[str, float]:
    costs = TimeCosts(start=0, **constants)
    return {
        f"{name}, {part}": microseconds / figures[part]
        for name, figures in measured.items()
        for part, microseconds in modelled(JOBS[name], costs).items()
    }


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    measured = json.loads(MEASURED.read_text(encoding="utf-8")) if MEASURED.exists() else {}
    for name in [] if "--keep" in sys.argv else sys.argv[1:] or JOBS:
        measured[name] = measure(JOBS[name])  # each is written as it comes
        MEASURED.write_text(json.dumps(measured, indent=1) + "\n", encoding="utf-8")
    constants = fit(GUESS, lambda tried: [*ratios(measured, tried).values()], TIME_PULL)
    for name, ratio in ratios(measured, constants).items():
        print(f"{name:<30}{ratio - 1:+5.0%}")
    fitted = {"start": calibration.load_costs(lean=True).time.start, **constants}
    calibration.PIPELINE_FILE.write_text(json.dumps(fitted, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
