"""What one trial needs, how many hosts a sweep has work for, and how long it takes on them."""

import math
from dataclasses import dataclass, replace

from longrein.config.framework import Job
from longrein.config.sweep.axes import require_axes, with_settings
from longrein.config.sweep.space import trial_count
from longrein.core.speed import Hardware
from longrein.sizing.catalog import USABLE_MEMORY
from longrein.sizing.choice import HostChoice
from longrein.sizing.measurements import make_workload
from longrein.sizing.needs import Needs, compute_needs
from longrein.sizing.workload import Duration, Workload
from longrein.store.sweep_records import SweepState, TrialNeeds


@dataclass(frozen=True)
class SweepSize:
    trials: int
    at_once: int
    share: float = 1  # of max_steps, that a trial trains on average


def sweep_size(job: Job) -> SweepSize:
    settings = job.settings.sweep
    assert settings
    trials, share = trial_count(settings, require_axes(job)), 1.0
    if settings.method == "asha":
        cuts = [*settings.cuts, 1]
        rungs = enumerate(zip([0, *cuts], cuts, strict=False))
        share = sum((end - start) / settings.keep_one_in**rung for rung, (start, end) in rungs)
    at_once = trials if settings.at_once == "auto" else min(settings.at_once, trials)
    return SweepSize(trials, at_once, share)


def as_trial(job: Job) -> Job:
    """With `envs: auto` it has one environment: more trials at once use the cores better."""
    if job.settings.envs != "auto":
        return job
    return replace(job, settings=job.settings.model_copy(update={"envs": 1}))


def heaviest_variant(job: Job) -> Job:
    """A trial with, for each swept setting, the value that takes the most memory."""
    axes, job = require_axes(job), as_trial(job)
    for axis in axes:
        job = max(
            (with_settings(job, {axis.name: value}) for value in axis.extremes), key=_memory_mib
        )
    return job


def trial_needs(needs: Needs) -> TrialNeeds:
    # A single environment and its trainer take turns, so they share a core.
    cores = max(needs.vcpus - 1, 1) if needs.envs == 1 else needs.vcpus
    return TrialNeeds(cores=cores, memory_mib=needs.asked_mib, gpu_memory_mib=needs.gpu_memory_mib)


def _memory_mib(job: Job) -> int:
    return compute_needs(make_workload(job), 1, gpu=False).memory_mib


def hosts_for(state: SweepState, choice: HostChoice) -> int:
    return max(math.ceil(state.runnable_trials / trials_per_host(state.needs, choice)), 1)


def trials_per_host(needs: TrialNeeds, choice: HostChoice) -> int:
    """On the smallest of the types, so that no host leaves while a trial could use it."""
    usable_mib = choice.host_memory_mib * USABLE_MEMORY
    return trials_that_fit(needs, choice.host_vcpus, usable_mib, choice.host_gpu_memory_mib)


def trials_that_fit(needs: TrialNeeds, vcpus: float, usable_mib: float, gpu_mib: float) -> int:
    places = [vcpus // needs.cores, usable_mib // needs.memory_mib]
    if needs.gpu_memory_mib:
        places.append(gpu_mib // needs.gpu_memory_mib)
    return max(int(min(places)), 1)


def sweep_duration(
    workload: Workload,
    size: SweepSize,
    needs: Needs,
    hardware: Hardware,
    *,
    per_host: int,
    max_hosts: int,
    on_aws: bool,
) -> tuple[Duration, int]:
    """Also returns how many hosts it uses."""
    hosts = min(max_hosts, math.ceil(size.at_once / per_host))
    at_once = min(size.at_once, hosts * per_host)
    neighbours = math.ceil(at_once / hosts)
    vcpus = min(trial_needs(needs).cores, hardware.vcpus)
    cores = min(vcpus, hardware.cores / neighbours)
    share = replace(hardware, vcpus=vcpus, cores=cores, gpus=hardware.gpus / neighbours)
    trial = workload.duration(needs.envs, share, on_aws=on_aws)
    if size.share == 1:
        rounds: float = math.ceil(size.trials / at_once)
    else:  # a trial that is stopped frees its place at once, and the best one trains to the end
        rounds = 1 + (size.trials - at_once) * size.share / at_once
    whole = replace(
        trial, seconds=trial.seconds * rounds, steps_per_second=trial.steps_per_second * at_once
    )
    return whole, hosts
