import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longrein.core.speed import Hardware, SpeedSample, Tuning
from longrein.runner import speed_monitor
from longrein.runner.env_tuning import MAX_TRIES, with_sample
from longrein.runner.events import Progressed
from longrein.runner.monitor import speed_meter
from longrein.runner.monitor.resources import ProcessUse
from longrein.runner.monitor.speed_meter import SpeedMeter
from longrein.store.records import Progress
from tests.support.cli import FOR_EVER, LocalJob, behavior
from tests.support.webhook import listening

MACHINE = Hardware(4, 4)


def search(measure, envs, max_envs=128):
    """The numbers that the attempts get, until one is kept."""
    tuning, path = None, [envs]
    while True:
        tuning = with_sample(tuning, measure(path[-1]), max_envs)
        if tuning.envs == path[-1]:
            assert tuning.settled
            return path
        path.append(tuning.envs)


def machine(env_speed, trainer_speed, env_cores):
    """Environments that each make `env_speed` while they keep `env_cores` busy."""

    def measure(envs, noise=1):
        speed = min(envs * env_speed, trainer_speed, 3 / env_cores * env_speed)
        speed /= 1 + envs / 1000  # each costs the others a little
        return SpeedSample(
            hardware=MACHINE,
            envs=envs,
            seconds=12,
            steps_per_second={"B": speed * noise},
            trainer_cores=speed / trainer_speed,
            env_cores=speed / env_speed * env_cores,
            waiting_share=1 - speed / trainer_speed,
        )

    return measure


@given(st.floats(1, 100), st.floats(0.01, 1), st.integers(1, 12), st.integers(0, 99))
def test_it_comes_near_the_best_fixed_number(trainer_speed, env_cores, first, seed):
    measure, noise = machine(1, trainer_speed, env_cores), random.Random(seed).uniform
    path = search(lambda envs: measure(envs, noise(0.98, 1.02)), first)
    assert measure(path[-1]).speed >= 0.8 * max(measure(envs).speed for envs in range(1, 129))


@given(st.integers(1, 40), st.integers(1, 40), st.randoms(use_true_random=False))
def test_whatever_it_measures_it_settles_and_never_oscillates(first, max_envs, rng):
    def measure(envs):
        return machine(1, rng.uniform(1, 50), rng.uniform(0.01, 1))(envs, rng.uniform(0.1, 10))

    path = search(measure, min(first, max_envs), max_envs)
    assert len(path) <= MAX_TRIES + 1
    assert len(set(path[:-1])) == len(path[:-1])
    assert 1 <= min(path) <= max(path) <= max_envs


def test_it_drops_environments_that_give_nothing():
    assert search(machine(1, 4, 0.1), 32)[-1] in (4, 5)


def test_a_settled_number_is_lowered_on_a_machine_with_less_memory():
    settled = Tuning(MACHINE, 16, settled=True)
    assert with_sample(settled, machine(1, 50, 0.1)(8), max_envs=8).envs == 8


def test_it_tries_more_while_the_cores_are_nearly_full():
    sample = machine(1, 50, 0.19)(16)
    assert 0.8 < sample.busy_share < 0.9
    assert with_sample(None, sample, max_envs=32).envs == 24


def test_it_stays_when_the_cores_are_full():
    assert search(machine(1, 4.5, 1), 3) == [3]


def test_the_speed_is_measured_over_whole_updates():
    meter = SpeedMeter(MACHINE, envs=2, began_at=-4)
    for now in range(38):  # it plays 100 steps a second for 5 s, and then updates for 5 s
        updates, second = divmod(now, 10)
        progress = Progress(step=500 * updates, max_steps=9000, updates=updates)
        event = Progressed(
            behaviors={"B": progress},
            lessons={},
            pending_steps={"B": 100 * min(second, 5)},
            waiting_seconds=now / 4,
        )
        use = ProcessUse(trainer_cpu_seconds=now / 2, envs_cpu_seconds=now, at=now)
        meter = meter.with_event(event, use, now)
        assert (meter.sample() is None) == (now < 30)
    sample = meter.sample()
    assert (sample.speed, sample.seconds, sample.starting_seconds) == (50, 20, 4)
    assert (sample.trainer_cores, sample.env_cores, sample.waiting_share) == (0.5, 1, 0.25)


@pytest.fixture
def hurried(monkeypatch):
    monkeypatch.setattr(speed_meter, "MIN_SECONDS", 2)
    monkeypatch.setattr("longrein.sizing.advice.MIN_SAMPLE_SECONDS", 2)
    monkeypatch.setattr("longrein.sizing.hosts.envs_for_cores", lambda *_: 1)


def test_a_run_adds_environments_warns_once_and_the_next_plan_starts_there(
    tmp_path, hurried, monkeypatch
):
    sleepy = behavior(max_steps=FOR_EVER, time_horizon=8)
    sleepy["hyperparameters"] |= {"batch_size": 32, "buffer_size": 64}  # room for two environments
    with listening() as (url, heard):
        job = LocalJob(
            tmp_path,
            {"B": sleepy},
            faults=["--step-ms", 100, "--agents", 4],
            envs="auto",
            within="1h",
            notify=url,
        )
        notify = speed_monitor.SpeedMonitor._notify

        def notify_and_stop(monitor, advice):
            notify(monitor, advice)
            job.run.change_state(lambda state: state.replace(stop_requested=True))

        monkeypatch.setattr(speed_monitor.SpeedMonitor, "_notify", notify_and_stop)
        status = job.train().json
    first, second = status["history"]
    assert (first["envs"], first["cause"]["reason"], second["envs"]) == (1, "envs_tuned", 2)
    assert second["from_steps"]["B"] > 0
    assert status["notes"] == []
    warning, ending = heard
    assert warning["host_advice"]["problem"] == status["host_advice"]["problem"] == "within"
    assert ending["state"] == "stopped"
    plan = job("plan", "--json").json
    assert (plan["envs"], plan["time_basis"]) == (2, 'the speed of run "r"')
