"""Trains a job with `longrein train --local`, and keeps what it took."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.sizing.jobs import Trial
from longrein.config.load import load_job
from longrein.frameworks.mlagents.job import MLAgentsJob
from longrein.frameworks.mlagents.sizing.describe import make_workload
from longrein.frameworks.mlagents.sizing.workload import MLAgentsWorkload
from longrein.runner.trainer_env import trainer_python
from longrein.sizing.measurements import Measurements

LONGREIN = [sys.executable, "-c", "from longrein.cli.program import main; main()"]
FITTED_MODES = ("stock", "lean")  # "lean" is the exact path, from whose terms the pipeline's follow
MODES = (*FITTED_MODES, "pipeline")

Measured = dict[str, dict[str, dict[str, float]]]  # by mode, then by trial


def measure(job_file: Path, python: Path) -> dict[str, float]:
    shutil.rmtree(job_file.parent / ".longrein", ignore_errors=True)
    done = subprocess.run(
        [*LONGREIN, "train", "--local", "--json", "--job", str(job_file)],
        env=os.environ | {"LONGREIN_TRAINER_PYTHON": str(python), "OMP_NUM_THREADS": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    if done.returncode:
        raise RuntimeError(f"{job_file} did not finish:\n{done.stderr[-2000:]}")
    status = json.loads(done.stdout)
    behaviors = status["behaviors"].values()
    if status["attempts"] > 1 or not all(behavior["updates"] for behavior in behaviors):
        raise RuntimeError(f"{job_file} was restarted, or made no update:\n{done.stdout}")
    return {
        "peak_memory_mib": status["peak_memory_mib"],
        "trainer_cpu_seconds": status["trainer_cpu_seconds"],
    }


def private_trainer(scratch: Path) -> Path:
    """A copy of the trainer's environment. Another trainer would halve the PSS of torch's code."""
    python, copy = trainer_python(), scratch / "trainer"
    if not copy.exists():
        shutil.copytree(python.parents[1], copy, symlinks=True)
    return copy / python.relative_to(python.parents[1])


def read_measured(path: Path) -> Measured:
    kept = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    return {mode: kept.get(mode, {}) for mode in MODES}


def measure_all(trials: Iterable[Trial], modes: Iterable[str], scratch: Path, path: Path) -> None:
    """Each figure is written as it comes, so that a run that is cut short loses none."""
    python = private_trainer(scratch)
    for trial in trials:
        for mode in modes:
            figures = measure(trial.write(scratch / trial.name, mode), python)
            measured = read_measured(path)
            measured[mode][trial.name] = figures
            path.write_text(json.dumps(measured, indent=1) + "\n", encoding="utf-8")
            print(f"Measured {trial.name} on {mode}.", file=sys.stderr)


def measured_as_asked(
    usage: str, trials: Iterable[Trial], modes: Sequence[str], scratch: Path, path: Path
) -> Measured:
    parser = argparse.ArgumentParser(usage=usage)
    parser.add_argument("--only", choices=modes, help="measure on this trainer alone")
    parser.add_argument("--keep", action="store_true", help="use the kept measurements")
    asked = parser.parse_args()
    if not asked.keep:
        measure_all(trials, [asked.only] if asked.only else modes, scratch, path)
    return read_measured(path)


def workload_for(trial: Trial, mode: str, scratch: Path) -> MLAgentsWorkload:
    """From the files alone, as before a first run."""
    job = load_job(trial.write(scratch / trial.name, mode))
    assert isinstance(job, MLAgentsJob)
    return make_workload(job, Measurements())
