"""Steps to a target reward: the pipeline with 4 and 32 environments, and the exact path with 4.

python -m benchmarks.lean.learning [TASK ...] [--seeds 5] [--ways exact,pipeline,...]
"""

import argparse
import re
import sys
from dataclasses import replace
from statistics import fmean
from typing import Any

from benchmarks.lean.attempt import Trainer, attempt
from benchmarks.lean.figures import spread, table
from benchmarks.lean.jobs import Job

SUMMARY = re.compile(r"Step: (\d+)\. .*?Mean Reward: (-?\d+\.\d+)")
WAYS = {
    "exact": (Trainer("exact"), 4),
    "pipeline": (Trainer(), 4),
    "pipeline-32": (Trainer(), 32),
    "bfloat16": (Trainer(precision="bfloat16"), 4),
}


def task(parameters: dict[str, float], **settings: Any) -> Job:
    usual = {
        "trainer_type": "ppo",
        "max_steps": 150_000,
        "summary_freq": 1024,
        "hyperparameters": {
            "batch_size": 256,
            "buffer_size": 2048,
            "learning_rate": 0.002,
            "learning_rate_schedule": "constant",
        },
        "network_settings": {"hidden_units": 64, "num_layers": 1},
        "reward_signals": {"extrinsic": {"gamma": 0.9}},
    }
    job = Job("practice", {"A": usual}, sections={"environment_parameters": parameters})
    return job.changed(**settings)


def self_play(max_steps: int, **hyperparameters: float) -> Job:
    turns = {"save_steps": 4000, "swap_steps": 2000, "team_change": 12_000}
    job = task({}, trainer_type="poca", max_steps=max_steps, self_play=turns)
    return job.changed(hyperparameters=hyperparameters)


# Each with its target. An episode pays about 0.3 by chance, and 1 at best.
TASKS = {
    "memory": (
        task({"delay": 1}, network_settings={"memory": {"sequence_length": 8, "memory_size": 32}}),
        0.45,
    ),
    "self-play": (self_play(20_000), 0.45),
    # The same in more updates, to tell a fixed delay from slower learning.
    "slow-self-play": (self_play(32_000, epsilon=0.1), 0.45),
    "sparse": (task({"sparse": 1}), 0.45),
}


def steps_to_target(job: Job, trainer: Trainer, target: float) -> float:
    """Where the mean of three summaries in a row first reaches it. max_steps if it never does."""
    # The summaries have an agent's own reward. The one that would end the run adds its group's.
    has_groups = job.behaviors["A"]["trainer_type"] == "poca"
    log = attempt(job, trainer, until_reward=None if has_groups else target + 0.04).log
    points = [(int(step), float(reward)) for step, reward in SUMMARY.findall(log)]
    for three in zip(points, points[1:], points[2:], strict=False):
        if fmean(reward for _, reward in three) >= target:
            return three[1][0]
    return points[-1][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help=", ".join(TASKS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--ways", default="exact,pipeline,pipeline-32", help=", ".join(WAYS))
    asked = parser.parse_args()
    ways = asked.ways.split(",")
    steps: dict[tuple[str, str], list[float]] = {}
    for seed in range(asked.first_seed, asked.first_seed + asked.seeds):
        for name in asked.tasks or TASKS:
            job, target = TASKS[name]
            for way in ways:
                trainer, envs = WAYS[way]
                found = steps_to_target(replace(job, envs=envs, seed=100 * seed), trainer, target)
                steps.setdefault((name, way), []).append(found)
                print(name, way, seed, found, file=sys.stderr, flush=True)
    rows = [
        [name, way, spread(each), f"{fmean(each) / fmean(steps[name, ways[0]]):.2f}"]
        for (name, way), each in steps.items()
    ]
    print(table(["Task", "Way", "Steps to the target", f"Mean over {ways[0]}"], rows))


if __name__ == "__main__":
    main()
