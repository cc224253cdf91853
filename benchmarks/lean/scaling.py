"""What would limit the pipeline on a large host, measured with load players on Crawler's shape.

python -m benchmarks.lean.scaling [sleeping] [serial]

Figures are from the end of the first update to the end of the last, so they leave out the start.
"""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.lean.attempt import Cost, Trainer, attempt, default_python
from benchmarks.lean.jobs import UNITY, with_load_players

BUFFER, EPOCHS, AGENTS, STEP_MS = 20_480, 3, 10, 25


def steady(cost: Cost) -> tuple[float, dict[str, float]]:
    """Steps a second, and each part's CPU microseconds for a step."""
    (began, updates_before, before), (ended, updates, after) = cost.marks[0], cost.marks[-1]
    steps = (updates - updates_before) * BUFFER
    return steps / (ended - began), {p: 1e6 * (after[p] - before.get(p, 0)) / steps for p in after}


def sleeping(envs: int = 6) -> None:
    job = with_load_players(UNITY["crawler"], envs, STEP_MS).changed(max_steps=3 * BUFFER + 12_000)
    cost = attempt(job, Trainer())
    speed, _ = steady(cost)
    players, learner = envs * AGENTS * 1000 / STEP_MS, cost.updates * BUFFER / cost.updating_seconds
    print(
        f"{envs} sleeping players: {speed:,.0f} steps/s. They could give {players:,.0f}, and the "
        f"learner took {learner:,.0f}. Over the lesser: {speed / min(players, learner):.2f}"
    )


def serial(envs: int = 32) -> None:
    job = with_load_players(UNITY["crawler"], envs, 0).changed(max_steps=5 * BUFFER + 1_000)
    speed, cpu = steady(attempt(job, Trainer()))
    # The busiest threads are the learner's pool: one for each core.
    threads = sorted(microseconds for part, microseconds in cpu.items() if "thread" in part)
    outside = cpu["trainer"] - sum(threads[-len(os.sched_getaffinity(0)) :])
    floor = [default_python(), Path(__file__).with_name("floor.py")]
    bare = 1e6 * EPOCHS * float(subprocess.check_output(floor))
    print(
        f"{envs} load players: {speed:,.0f} steps/s. CPU µs a step outside the learner's pool and "
        f"the workers: {outside:.1f}. The whole trainer: {cpu['trainer']:.0f}, which is "
        f"{cpu['trainer'] / bare:.2f} of the bare passes ({bare:.0f})"
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("sleeping", "serial") * 3:
        {"sleeping": sleeping, "serial": serial}[name]()
