"""Steps a second on the shapes and settings of Unity's examples. The trainers take turns. Linux.

python -m benchmarks.lean.speed [JOB ...] [--repeats 3] [--ways pipeline,exact,stock,bfloat16]
                                [--python310 PYTHON] [--release CHECKOUT] [--max-steps N]
"""

import argparse
import os
import sys
from pathlib import Path

from benchmarks.lean.attempt import Cost, Trainer, attempt
from benchmarks.lean.figures import ratios, spread, table
from benchmarks.lean.jobs import UNITY

WAYS = {
    "pipeline": Trainer(),
    "bfloat16": Trainer(precision="bfloat16"),
    "exact": Trainer("exact"),
    "stock": Trainer("stock"),
}
PARTS = ("trainer", "workers", "players")
HEADING = (
    *("Job", "Trainer", "Steps a second", "The first one's gain"),
    *(f"CPU µs a step: {part}" for part in PARTS),
    "Updates",
)


def rows(name: str, costs: dict[str, list[Cost]]) -> list[list[str]]:
    speeds = {way: [cost.steps_per_second for cost in each] for way, each in costs.items()}
    first = next(iter(speeds.values()))
    return [
        [
            *(name, way, spread(speeds[way]), ratios(first, speeds[way], ".2f")),
            *(spread([cost.microseconds_a_step(part) for cost in each]) for part in PARTS),
            spread([cost.updates for cost in each]),
        ]
        for way, each in costs.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=", ".join(UNITY))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--ways", default="pipeline,exact", help=", ".join(WAYS))
    parser.add_argument("--python310", type=Path, help="with mlagents as Unity supports it")
    parser.add_argument("--release", type=Path, help="a checkout of release 0.1, for its lean")
    parser.add_argument("--max-steps", type=int, help="in place of a few updates' steps")
    asked = parser.parse_args()
    ways = {name: WAYS[name] for name in asked.ways.split(",") if name}
    if asked.release:
        ways["lean 0.1"] = Trainer("exact", checkout=asked.release, module="trainer_image.harness")
    if asked.python310:
        ways["stock, 3.10"] = Trainer("stock", python=asked.python310)
    print(table(HEADING, []))
    for name in asked.jobs or UNITY:
        job = UNITY[name].changed(max_steps=asked.max_steps) if asked.max_steps else UNITY[name]
        costs: dict[str, list[Cost]] = {way: [] for way in ways}
        for repeat in range(asked.repeats):
            for way in list(ways)[:: -1 if repeat % 2 else 1]:
                costs[way].append(cost := attempt(job, ways[way]))
                figures = f"{cost.steps_per_second:.0f} steps/s, load {os.getloadavg()[0]:.1f}"
                print(name, way, figures, file=sys.stderr, flush=True)
        for row in rows(name, costs):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
