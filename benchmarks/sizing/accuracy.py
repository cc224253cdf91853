"""Measures jobs that had no part in the calibration, and compares `plan` with them.

    python -m benchmarks.sizing.accuracy [--only stock|lean|pipeline] [--keep]

It writes validation.json here and docs/sizing-accuracy.svg, and exits with 1 if it falls short.
"""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.sizing.jobs import VALIDATION
from benchmarks.sizing.measure import FITTED_MODES, MODES, Measured, measured_as_asked, workload_for
from benchmarks.sizing.plot import scatter
from longrein.frameworks.mlagents.sizing.calibration import load_time_costs
from longrein.frameworks.mlagents.sizing.speed import one_core_seconds, trainer_work
from longrein.sizing.needs import compute_needs

MEASURED = Path(__file__).with_name("validation.json")
PLOT = Path(__file__).resolve().parents[2] / "docs" / "sizing-accuracy.svg"
TOLERANCE, MIN_SHARE_WITHIN = 0.15, 0.9


@dataclass(frozen=True)
class Comparison:
    name: str
    mode: str
    measured_mib: float
    predicted_mib: int
    asked_mib: int
    cpu_time_ratio: float

    @property
    def error(self) -> float:
        return self.predicted_mib / self.measured_mib - 1


def compare(measured: Measured, scratch: Path) -> list[Comparison]:
    comparisons = []
    for trial in VALIDATION:
        for mode in MODES:
            if figures := measured[mode].get(trial.name):
                workload = workload_for(trial, mode, scratch)
                needs = compute_needs(workload, trial.envs, gpu=False)
                lean, pipelined = workload.lean, workload.pipelined
                costs = load_time_costs(lean=lean, pipelined=pipelined)
                work = trainer_work(workload.behaviors, lean, costs, pipelined=pipelined)
                comparisons.append(
                    Comparison(
                        name=trial.name,
                        mode=mode,
                        measured_mib=figures["peak_memory_mib"],
                        predicted_mib=needs.memory_mib,
                        asked_mib=needs.asked_mib,
                        cpu_time_ratio=one_core_seconds(work) / figures["trainer_cpu_seconds"],
                    )
                )
    return comparisons


def is_accurate(comparisons: list[Comparison]) -> bool:
    """The pipeline is measured on one core and predicted for many, so it need only have room."""
    fitted = [each for each in comparisons if each.mode in FITTED_MODES]
    within = sum(abs(each.error) <= TOLERANCE for each in fitted)
    never_short = all(each.asked_mib >= each.measured_mib for each in comparisons)
    return never_short and within >= MIN_SHARE_WITHIN * len(fitted) > 0


def report(comparisons: list[Comparison]) -> str:
    lines = [f"{'job':<16}{'trainer':<9}measured predicted  error  with headroom  CPU time"]
    lines += [
        f"{c.name:<16}{c.mode:<9}{c.measured_mib:>8,.0f}{c.predicted_mib:>10,}{c.error:>+7.0%}"
        f"{c.asked_mib:>15,}{c.cpu_time_ratio:>9.2f}x"
        for c in comparisons
    ]
    for mode in MODES:
        if some := [each for each in comparisons if each.mode == mode]:
            errors, times = [c.error for c in some], [c.cpu_time_ratio for c in some]
            lines.append(
                f"{mode}: {sum(abs(e) <= TOLERANCE for e in errors)} of {len(some)} within "
                f"{TOLERANCE:.0%}, from {min(errors):+.0%} to {max(errors):+.0%}; "
                f"{sum(c.asked_mib < c.measured_mib for c in some)} short with headroom; "
                f"CPU time from {min(times):.2f}x to {max(times):.2f}x"
            )
    return "\n".join(lines)


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        measured = measured_as_asked(__doc__, VALIDATION, MODES, Path(scratch), MEASURED)
        comparisons = compare(measured, Path(scratch))
    print(report(comparisons))
    points = [(each.mode, each.measured_mib, each.predicted_mib) for each in comparisons]
    PLOT.write_text(scatter(points, TOLERANCE), encoding="utf-8")
    return 0 if is_accurate(comparisons) else 1


if __name__ == "__main__":
    sys.exit(main())
