"""Stores a job as a queued sweep: a new one, or an unfinished one to resume."""

import hashlib
import json
import logging
import re
import time
from contextlib import suppress
from itertools import count

from longrein.config.framework import Job
from longrein.config.inputs import make_inputs
from longrein.config.spec import Inputs
from longrein.config.sweep.axes import min_max_steps, require_axes
from longrein.config.sweep.space import initial_trials
from longrein.config.sweep_settings import SweepSettings
from longrein.errors import UserError
from longrein.runner.create import build_manifest, fingerprint, upload_inputs
from longrein.sizing.needs import Needs
from longrein.sizing.sweeps import as_trial, trial_needs
from longrein.store import Backend, NoSuchRun, Run, RunHeld
from longrein.store.names import MAX_RUN_ID_LENGTH
from longrein.store.sweep import Sweep, sweep_states
from longrein.store.sweep_records import PlannedTrial, SweepPlan, SweepState
from longrein.store.transitions import as_requeued
from longrein.store.webhook import store_webhook, webhook_url
from longrein.sweep.trial_runs import create_trial, requeue_trial, trial_inputs

log = logging.getLogger(__name__)

MAX_ID_LENGTH = MAX_RUN_ID_LENGTH - len("-1000")


def create_or_resume_sweep(
    backend: Backend,
    job: Job,
    needs: Needs,
    sweep_id: str | None = None,
    *,
    gpu: bool | None,
    bundle: str | None = None,
) -> Sweep:
    """Without an id, resume the unfinished sweep of the same job, or else create a new one.

    A finished sweep is returned as it is. Raises SweepHeld while it has a driver.
    """
    settings = job.settings.sweep
    assert settings
    inputs, axes = make_inputs(as_trial(job), envs=needs.envs, gpu=gpu), require_axes(job)
    webhook = webhook_url(job.settings.notify, job.source.where("notify"))
    unnamed = SweepPlan(
        settings=settings.model_dump(mode="json"),
        axes=tuple(axis.model_dump(mode="json") for axis in axes),
        trials=(),
        milestones=milestones(settings, min_max_steps(job)),
        inputs=build_manifest(inputs),
        homeward=job.framework.export_changes(job, inputs),
    )
    wanted = _fingerprint(unnamed)
    sweep = Sweep(backend, _choose_id(backend, job.name, wanted) if sweep_id is None else sweep_id)
    if len(sweep.id) > MAX_ID_LENGTH:
        raise UserError("The sweep's id is too long.", fix=f"Use up to {MAX_ID_LENGTH} characters.")
    firsts = enumerate(initial_trials(settings, axes, job.settings.seed), 1)
    trials = [PlannedTrial(run=f"{sweep.id}-{n:03}", seed=s, values=v) for n, (s, v) in firsts]
    plan, now = unnamed.replace(trials=tuple(trials)), time.time()
    state = SweepState(
        sweep=sweep.id,
        name=job.name,
        created_at=now,
        updated_at=now,
        plan=sweep.plans.name_for(plan.model_dump_json().encode()),
        fingerprint=wanted,
        bundle=bundle,
        needs=trial_needs(needs),
        trials=len(trials),
        unended=len(trials),
        at_once=None if settings.at_once == "auto" else settings.at_once,
        budget_usd=job.settings.budget,
    )
    if sweep.exists():
        state = _resume(sweep, state, plan)
    else:
        _create(sweep, state, plan)
    if not state.ended:
        store_webhook(backend, sweep.folder, webhook)
        _queue_trials(sweep, state, plan, inputs)
    return sweep


def _fingerprint(plan: SweepPlan) -> str:
    """A digest of what decides the trials. `at_once` and the budget do not."""
    settings = {k: v for k, v in plan.settings.items() if k not in ("at_once", "settings")}
    deciding = [fingerprint(plan.inputs), settings, plan.axes]
    return hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()


def _choose_id(backend: Backend, name: str, wanted: str) -> str:
    for state in reversed(sweep_states(backend)):
        if state.state != "finished" and state.fingerprint == wanted:
            return state.sweep
    stem = re.sub(r"[^\w-]+", "-", name).strip("-")[:40] or "job"
    taken = {each.id.casefold() for each in Sweep.all(backend)}
    taken |= {run.id.casefold() for run in Run.all(backend)}
    names = (f"{stem}-sweep-{number}" for number in count(1))
    return next(name for name in names if name.casefold() not in taken)


def _create(sweep: Sweep, state: SweepState, plan: SweepPlan) -> None:
    taken = {run.id.casefold() for run in Run.all(sweep.backend)}
    if clash := next((trial.run for trial in plan.trials if trial.run.casefold() in taken), None):
        message = f'There is a run "{clash}" already, and a trial of this sweep needs that id.'
        raise UserError(message, fix="Give --sweep another id.")
    sweep.plans.put(plan.model_dump_json().encode())
    if not sweep.create(state):
        raise UserError(
            f'Sweep "{sweep.id}" was just started by another process.', fix="Try again."
        )
    log.info(f'Starting sweep "{sweep.id}" of {state.trials:,} trials.')


def _resume(sweep: Sweep, fresh: SweepState, plan: SweepPlan) -> SweepState:
    def queued(state: SweepState) -> SweepState:
        sweep.require_free(state)
        taken_over = ("plan", "bundle", "needs", "at_once", "budget_usd")
        return as_requeued(state).replace(**{key: getattr(fresh, key) for key in taken_over})

    state = sweep.state()
    if state.fingerprint != fresh.fingerprint:
        raise UserError(
            f'Sweep "{sweep.id}" began with other settings or files, so its trials would no '
            "longer be comparable.",
            fix="Undo the change, or leave out --sweep to start a new sweep.",
        )
    if state.state == "finished":
        log.info(f'Sweep "{sweep.id}" is finished.')
        return state
    sweep.plans.put(plan.model_dump_json().encode())
    state = sweep.change_state(queued)
    log.info(f'Resuming sweep "{sweep.id}".')
    return state


def _queue_trials(sweep: Sweep, state: SweepState, plan: SweepPlan, inputs: Inputs) -> None:
    first = plan.trials[0]
    upload_inputs(Run(sweep.backend, first.run), inputs, trial_inputs(plan, first))
    unended = len(plan.trials)
    for trial in plan.trials:
        run = Run(sweep.backend, trial.run)
        try:
            finished = run.state().state == "finished"
        except NoSuchRun:
            create_trial(run, state, plan, trial)
            continue
        record = sweep.record(run.id)
        if finished or record.outranked:
            unended -= plan.settings["method"] != "pbt"  # it stays in PBT's population
        else:
            with suppress(RunHeld):  # by a trial whose driver is gone; it stays as it is
                requeue_trial(
                    run, state, plan, trial.replace(values=record.values_after(trial.values))
                )
    # With none unended, no host would come to end the sweep.
    sweep.change_state(lambda state: state.replace(unended=max(unended, 1)))


def milestones(settings: SweepSettings, max_steps: int) -> tuple[int, ...]:
    """The steps at which a trial is compared with the others. The last step is not one."""
    shares: list[float] = []
    if settings.method == "pbt":
        shares = [number / settings.rounds for number in range(1, settings.rounds)]
    elif settings.method == "asha":
        shares = settings.cuts
    return tuple(max(round(share * max_steps), 1) for share in shares)
