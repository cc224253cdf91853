"""A sweep in the store, before any Ray."""

import json
import subprocess
import sys

import pytest

from longrein.client import planning
from longrein.config.inputs import make_inputs
from longrein.config.load import load_job
from longrein.errors import UserError
from longrein.runner import RunContext
from longrein.runner.create import create_or_resume
from longrein.sizing.sweeps import heaviest_variant
from longrein.store import Damaged
from longrein.store.lease import Fenced
from longrein.store.sweep import SweepHeld
from longrein.store.transitions import with_stop_requested
from longrein.sweep import causes
from longrein.sweep.create import create_or_resume_sweep
from longrein.sweep.driver import drive_sweep
from longrein.sweep.lease import SweepLease
from longrein.sweep.placement import NodeResources, resources_for
from longrein.sweep.trial_runs import stop_trials
from tests.support.sweeps import SweepJob

GRID = {"settings": {"learning_rate": [3e-4, 1e-3]}, "seeds": [1, 2]}


@pytest.fixture
def job(tmp_path):
    return SweepJob(tmp_path, dict(GRID))


def test_each_trial_is_a_queued_run_with_its_own_values(job):
    assert job.create_sweep().state().runnable_trials == 4
    specs = [job.trial(number).inputs().spec for number in (1, 2, 3, 4)]
    rates = [s["trainer"]["behaviors"]["B"]["hyperparameters"]["learning_rate"] for s in specs]
    assert (rates, [s["seed"] for s in specs]) == ([3e-4, 1e-3] * 2, [1, 1, 2, 2])
    status = job("status", "--run", "s-002", "--json").json
    assert (status["state"], status["sweep"]) == ("queued", "s")


@pytest.mark.parametrize(("envs", "pipeline"), [("auto", False), (2, True)])
def test_a_trial_that_is_sized_for_one_core_takes_turns(tmp_path, envs, pipeline):
    job = SweepJob(tmp_path, dict(GRID), envs=envs)
    job.create_sweep()
    assert job.trial(1).inputs().spec["pipeline"] is pipeline


def test_a_plain_train_of_the_same_settings_does_not_take_a_trial(job):
    job.create_sweep()
    inputs = make_inputs(job.loaded(), envs=1, gpu=False)
    assert inputs.spec.trainer == job.trial(1).inputs().spec["trainer"]
    assert create_or_resume(job.backend, inputs).state().sweep is None


def test_the_same_job_resumes_its_sweep_and_another_starts_its_own(job):
    first = job.create_sweep(None)
    job.settings["budget"], job.settings["sweep"]["at_once"] = 20, 1
    state = job.create_sweep(None).state()
    assert (state.sweep, state.budget_usd, state.runnable_trials) == (first.id, 20, 1)
    job.settings["sweep"]["seeds"] = [1, 3]
    assert job.create_sweep(None).id != first.id
    with pytest.raises(UserError, match="other settings"):
        job.create_sweep(first.id)


def test_resuming_queues_all_but_the_finished_and_the_outranked(job):
    sweep = job.create_sweep()
    stop_trials(sweep, sweep.plan(), causes.STOPPED)
    job.trial(1).change_state(lambda state: state.replace(state="finished"))
    sweep.change_record("s-002", 0, lambda record: record.replace(outranked=True))
    job.trial(3).change_state(lambda state: state.replace(state="failed"))
    assert job.create_sweep().state().unended == 2
    assert [state.state for state in job.states()] == ["finished", "stopped", "queued", "queued"]


def test_a_run_of_the_users_is_never_taken_for_a_trial(job):
    create_or_resume(job.backend, make_inputs(job.loaded(), envs=1, gpu=False), "S-003")
    with pytest.raises(UserError, match='a run "s-003" already'):
        job.create_sweep()


def test_a_trial_is_sized_for_the_heaviest_values(tmp_path):
    def needs(name, *sizes):
        sweep = {"settings": {"buffer_size": sizes}}
        return (
            SweepJob(tmp_path / name, sweep, envs="auto", max_steps=10**7)
            .create_sweep()
            .state()
            .needs
        )

    light, heavy = needs("a", 256, 512), needs("b", 256, 4_000_000, 512)
    assert heavy.memory_mib > light.memory_mib + 100
    assert light.cores == 1


def test_a_sweep_has_one_driver_and_a_replaced_one_writes_nothing(job):
    sweep = job.create_sweep()
    old = SweepLease(sweep, RunContext("old"))
    old.end_renewals()
    for attempt in (lambda: SweepLease(sweep, RunContext()), job.create_sweep):
        with pytest.raises(SweepHeld, match="driven by old"):
            attempt()
    sweep.change_state(lambda state: state.replace(lease=state.lease.replace(expires_at=0)))
    new = SweepLease(sweep, RunContext("new"))
    new.end_renewals()
    sweep.change_record("s-001", new.record.epoch, lambda record: record)
    with pytest.raises(Fenced):
        old.finish("failed", causes.STOPPED)
    with pytest.raises(Fenced):
        sweep.change_record(
            "s-001", old.record.epoch, lambda record: record.replace(outranked=True)
        )
    assert sweep.state().lease.holder == "new"


def test_a_driver_that_slept_through_a_stop_takes_the_sweep_back_to_end_it(job):
    sweep = job.create_sweep()
    asleep = SweepLease(sweep, RunContext())
    asleep.end_renewals()
    assert sweep.change_state(
        lambda state: with_stop_requested(state, sweep.backend.now() + 60)
    ).ended
    asleep.renew()
    assert (sweep.state().state, asleep.interruption().cause) == ("running", causes.STOPPED)


def test_a_sweep_whose_budget_is_gone_starts_no_trial(job):
    sweep = job.create_sweep()
    sweep.change_state(lambda state: state.replace(usd=6))
    state = drive_sweep(sweep, "nowhere", RunContext(usd_since_lease=lambda: 4))
    assert (state.state, state.reason, state.usd) == ("stopped", "out_of_budget", 10)
    assert {(each.reason, each.attempts) for each in job.states()} == {("out_of_budget", 0)}


def test_stop_ends_a_sweep_that_has_no_driver(job):
    job.create_sweep()
    assert job("sweep", "--stop", "--json").json["state"] == "stopped"
    assert {state.state for state in job.states()} == {"stopped"}


def test_all_that_is_stored_is_json_and_damage_is_noticed(job):
    sweep = job.create_sweep()
    sweep.change_record("s-001", 1, lambda record: record)
    for entry in job.backend.entries("sweeps/"):
        assert json.loads(job.backend.get(entry.key).data.splitlines()[-1])["format"] == 1
    job.backend.put(sweep.state_key, job.backend.get(sweep.state_key).data[:-9])
    with pytest.raises(Damaged):
        job.create_sweep(None)


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (["--status"], "no sweeps here"),
        (["--status", "--sweep", "x"], 'no sweep "x"'),
        (["--status", "--stop"], "exclude each other"),
        (["--detach"], "on AWS"),
        (["--address", "ray://127.0.0.1:10001"], "not the address of a Ray head"),
        (["--address", "127.0.0.1:99999"], "not the address of a Ray head"),
    ],
)
def test_bad_flags_are_refused_and_nothing_is_stored(job, flags, told):
    done = job("sweep", *flags)
    assert (done.code, told in done.err, job.backend.entries("")) == (2, True, [])


def test_a_job_with_no_block_is_told_how_to_write_one(job):
    del job.settings["sweep"]
    assert "no `sweep:` block" in job("sweep").err


def test_without_the_extra_the_rest_works_and_sweep_says_how_to_install_it(job, stand_in):
    job.create_sweep()
    script = (
        "import json, sys; sys.modules.update(ray=None, pandas=None, pyarrow=None, numpy=None)\n"
        "from tests.support.cli import longrein\n"
        "commands = ['train --run r', 'runs', 'sweep --status', 'sweep']\n"
        "done = [longrein(*c.split(), '--local', '--job', sys.argv[1]) for c in commands]\n"
        "done.insert(0, longrein('check', '--job', sys.argv[1]))\n"
        "print(json.dumps([[each.code for each in done], done[-1].err]))"
    )
    done = subprocess.run([sys.executable, "-c", script, job.file], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    codes, told = json.loads(done.stdout)
    assert codes == [0, 0, 0, 0, 2]
    assert 'pip install ".[ray]"' in told


@pytest.mark.parametrize(
    ("gpu_mib", "nodes", "cores", "gpu"),
    [
        (0, [NodeResources(8, 4000)], 4, None),
        (0, [NodeResources(2, 4000), NodeResources(16, 500)], 2, None),
        (0, [], 4, None),
        (5000, [NodeResources(8, 4000, 1, 15360), NodeResources(8, 4000, 1, 24000)], 4, 0.3333),
        (5000, [NodeResources(8, 4000, 1)], 4, 1),
    ],
)
def test_a_trial_asks_for_what_plan_says(job, gpu_mib, nodes, cores, gpu):
    needs = (
        job.create_sweep().state().needs.replace(cores=4, memory_mib=1000, gpu_memory_mib=gpu_mib)
    )
    asked = resources_for(needs, nodes)
    assert (asked["CPU"], asked["memory"], asked.get("GPU")) == (cores, 1000 * 2**20, gpu)
    for lacking in (needs.replace(memory_mib=5000), needs.replace(gpu_memory_mib=30_000)):
        with pytest.raises(UserError, match="no Ray node has that"):
            resources_for(lacking, [NodeResources(8, 4000, 1, 24000)])


def test_a_named_sweep_keeps_what_it_was_set_to(job):
    path, backend = job.loaded().path, job.backend
    changed = load_job(path, overrides=["beta=0.5"])
    needs = planning.default_needs(heaviest_variant(changed), backend)
    create_or_resume_sweep(backend, changed, needs, "s", gpu=False).change_state(
        lambda h: h.replace(usd=10)
    )
    done = job("sweep", "--sweep", "s")
    assert (done.code, job.sweep.state().reason) == (3, "out_of_budget")
    assert "Still set from before: beta=0.5" in done.err and "--sweep s`" in done.err
    settings = job.trial(1).inputs().spec["trainer"]["behaviors"]["B"]
    assert settings["hyperparameters"]["beta"] == 0.5
    assert "began with other settings" in job("sweep", "--sweep", "s", "--set", "beta=0.1").err
