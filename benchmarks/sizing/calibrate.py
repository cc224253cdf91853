"""Measures the calibration jobs, and fits the constants of the model behind `plan` to them.

    python -m benchmarks.sizing.calibrate [--only stock|lean] [--keep]

It writes calibration.json here (the measurements) and in longrein/frameworks/mlagents/sizing
(the constants).
"""

import json
import math
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path

from benchmarks.sizing.jobs import CALIBRATION
from benchmarks.sizing.measure import FITTED_MODES, measured_as_asked, workload_for
from longrein.frameworks.mlagents.sizing import calibration
from longrein.frameworks.mlagents.sizing.calibration import MemoryCosts, TimeCosts
from longrein.frameworks.mlagents.sizing.speed import one_core_seconds, trainer_work
from longrein.sizing.workload import total_mib

MEASURED = Path(__file__).with_name("calibration.json")
Constants = Mapping[str, float]

# The fit starts from what the code suggests, and is drawn toward it where the jobs say little.
MEMORY_GUESS = {
    "stock": MemoryCosts(440, 15, 2200, 1, 4, 1, 0.1, 1, 1000, 32),
    "lean": MemoryCosts(440, 15, 200, 1, 2, 1, 0.1, 1, 40, 32),
}
TIME_GUESS = TimeCosts(4, 1e-3, 1e-4, 3e-7, 2e-8, 3e-3, 0.03)
FLOORS = {"stored_factor": 1}  # less might suit these small buffers, and no large one
MEMORY_PULL, TIME_PULL = 0.002, 0.01


def fit(guess: Constants, ratios: Callable[[Constants], list[float]], pull: float) -> Constants:
    """Least squares of log(predicted / measured), by moving one constant at a time."""

    def loss(constants: Constants) -> float:
        strayed = sum(math.log(constants[name] / guess[name]) ** 2 for name in guess)
        return sum(math.log(ratio) ** 2 for ratio in ratios(constants)) + pull * strayed

    best, least, step = dict(guess), loss(guess), 1.5
    while step > 1.002:
        before = least
        for name in guess:
            for factor in (step, 1 / step):
                tried = best | {name: best[name] * factor}
                if tried[name] >= FLOORS.get(name, 0) and (value := loss(tried)) < least:
                    best, least = tried, value
        if least > before * 0.999:
            step = math.sqrt(step)
    return {name: float(f"{value:.3g}") for name, value in best.items()}


def constants_for(mode: str, measured: Mapping[str, Constants], scratch: Path) -> object:
    trials = [trial for trial in CALIBRATION if trial.name in measured]
    runs = [(workload_for(t, mode, scratch), t.envs, measured[t.name]) for t in trials]

    def memory_ratios(constants: Constants) -> list[float]:
        costs = MemoryCosts(**constants)
        return [
            total_mib(w.memory_items(envs, costs)) / m["peak_memory_mib"] for w, envs, m in runs
        ]

    def time_ratios(constants: Constants) -> list[float]:
        works = [(trainer_work(w.behaviors, w.lean, TimeCosts(**constants)), m) for w, _, m in runs]
        return [one_core_seconds(work) / m["trainer_cpu_seconds"] for work, m in works]

    memory = fit(asdict(MEMORY_GUESS[mode]), memory_ratios, MEMORY_PULL)
    time = fit(
        {name: guess for name, guess in asdict(TIME_GUESS).items() if guess}, time_ratios, TIME_PULL
    )
    for trial, of_memory, of_time in zip(
        trials, memory_ratios(memory), time_ratios(time), strict=True
    ):
        print(f"{mode:<6} {trial.name:<14} memory {of_memory - 1:+4.0%}  time {of_time - 1:+4.0%}")
    return {"memory": memory, "time": time}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        measured = measured_as_asked(__doc__, CALIBRATION, FITTED_MODES, Path(scratch), MEASURED)
        fitted = {mode: constants_for(mode, measured[mode], Path(scratch)) for mode in FITTED_MODES}
    calibration.FILE.write_text(json.dumps(fitted, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
