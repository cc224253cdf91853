"""The model against the real trainer. When this fails, calibrate again: docs/sizing.md says how."""

import pytest

from benchmarks.sizing import accuracy
from benchmarks.sizing.jobs import CALIBRATION, VALIDATION
from benchmarks.sizing.measure import FITTED_MODES, measure, read_measured, workload_for
from longrein.runner.trainer_env import trainer_python
from longrein.sizing.needs import compute_needs

QUICK = {("large-update", "lean"), ("frames", "stock")}
SHARED_MIB = 200  # torch's code, which counts less in PSS while other tests run trainers too


@pytest.mark.parametrize(
    ("trial", "mode"),
    [
        pytest.param(
            trial,
            mode,
            id=f"{trial.name}-{mode}",
            marks=() if (trial.name, mode) in QUICK else pytest.mark.slow,
        )
        for trial in CALIBRATION
        for mode in FITTED_MODES
    ],
)
def test_the_trainer_has_not_drifted_from_the_constants(trial, mode, tmp_path):
    job_file = trial.write(tmp_path / trial.name, mode)
    measured_mib = measure(job_file, trainer_python())["peak_memory_mib"]
    predicted_mib = compute_needs(
        workload_for(trial, mode, tmp_path), trial.envs, gpu=False
    ).memory_mib
    assert 0.85 * predicted_mib - SHARED_MIB < measured_mib < 1.15 * predicted_mib


def test_the_model_is_accurate_on_the_kept_measurements(tmp_path):
    assert not {trial.name for trial in CALIBRATION} & {trial.name for trial in VALIDATION}
    comparisons = accuracy.compare(read_measured(accuracy.MEASURED), tmp_path)
    assert len(comparisons) >= 30
    assert accuracy.is_accurate(comparisons), accuracy.report(comparisons)
