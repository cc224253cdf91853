from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longrein.config.build import Observation
from longrein.errors import UserError
from longrein.frameworks.mlagents.sizing.behavior import DemoUse
from longrein.sizing.catalog import shipped_catalog
from longrein.sizing.needs import compute_needs
from longrein.sizing.plan import make_plan
from longrein.sizing.workload import total_mib
from tests.support.workloads import CAMERA, behavior, constraints, workload

ENCODERS = ("simple", "nature_cnn", "resnet", "match3", "fully_connected")
MEMORIES = st.none() | st.fixed_dictionaries({"sequence_length": st.integers(1, 128)})
JOBS = st.fixed_dictionaries(
    {
        "trainer": st.sampled_from(["ppo", "sac", "poca"]),
        "lean": st.booleans(),
        "buffer": st.integers(1, 10**6),
        "batch": st.integers(1, 4096),
        "side": st.integers(5, 256),
        "camera": st.booleans(),
        "envs": st.integers(1, 32),
        "agents": st.integers(1, 200),
        "horizon": st.integers(1, 1000),
        "episode": st.none() | st.integers(1, 5000),
        "encoder": st.sampled_from(ENCODERS),
        "memory": MEMORIES,
        "signals": st.sets(st.sampled_from(["gail", "curiosity", "rnd"])),
        "demo": st.integers(0, 10**5),
    }
)


def workload_from(job):
    side = job["side"]
    seen = (
        Observation("camera", (3, side, side)) if job["camera"] else Observation("vector", (side,))
    )
    settings = {
        "time_horizon": job["horizon"],
        "network_settings": {"vis_encode_type": job["encoder"], "memory": job["memory"]},
        "reward_signals": {name: {} for name in ("extrinsic", *job["signals"])},
    }
    demos = (DemoUse("a", job["demo"], 3000 * job["demo"]),)
    facts = {"agents": job["agents"], "episode_steps": job["episode"], "demos": demos}
    sizes = {"buffer_size": job["buffer"], "batch_size": job["batch"]}
    made = behavior(seen, trainer=job["trainer"], settings=settings, facts=facts, **sizes)
    return workload(made, lean=job["lean"])


def mib_of(part, made, envs=1):
    return sum(item.mib for item in made.memory_items(envs) if item.part == part)


@pytest.mark.parametrize("more", ["buffer", "envs", "side", "batch", "agents", "demo"])
@given(job=JOBS, by=st.integers(1, 500))
def test_more_never_predicts_less(more, job, by):
    larger = job | {more: job[more] + by}
    before, after = (compute_needs(workload_from(j), j["envs"], gpu=True) for j in (job, larger))
    assert after.memory_mib >= before.memory_mib
    assert after.gpu_memory_mib >= before.gpu_memory_mib


@given(job=JOBS, auto=st.booleans(), gpu=st.sampled_from(["auto", True, False]))
def test_a_chosen_type_always_fits(job, auto, gpu):
    made, catalog = workload_from(job), shipped_catalog()
    try:
        choice = make_plan(
            made, constraints(None if auto else job["envs"], gpu=gpu), catalog
        ).choice
    except UserError:
        least = compute_needs(made, 1 if auto else job["envs"], gpu=gpu is True)
        for each in catalog.types.values():
            if bool(each.gpu) == (gpu is True):
                assert (
                    least.asked_mib > each.usable_mib or least.gpu_memory_mib > each.gpu_memory_mib
                )
        return
    needs = compute_needs(made, choice.envs, gpu=choice.gpu)
    assert auto or choice.envs == job["envs"]
    assert gpu in ("auto", choice.gpu)
    for each in map(catalog.types.get, choice.instances):
        assert each.memory_mib > needs.asked_mib > needs.memory_mib
        assert each.gpu_memory_mib >= needs.gpu_memory_mib
        assert bool(each.gpu) == choice.gpu


def test_padding_takes_the_place_of_real_steps():
    memory = {"network_settings": {"memory": {"sequence_length": 64}}}
    plain = workload(behavior(CAMERA, facts={"episode_steps": 16}))
    padded = workload(behavior(CAMERA, settings=memory, facts={"episode_steps": 16}))
    assert mib_of("buffer", padded) == pytest.approx(mib_of("buffer", plain) / 4, rel=0.02)
    assert mib_of("sequence padding", padded) > mib_of("sequence padding", plain) == 0


def test_a_replay_buffer_holds_no_more_than_max_steps():
    def buffer_mib(size):
        short = behavior(CAMERA, trainer="sac", settings={"max_steps": 1000}, buffer_size=size)
        return mib_of("buffer", workload(short))

    assert buffer_mib(10**6) == buffer_mib(1000) > buffer_mib(500)


def test_lean_holds_a_shared_demo_once_and_stock_for_each_use():
    use = DemoUse("expert.demo", 10_000, 10**6)
    once, twice = (behavior(facts={"demos": uses}) for uses in ((use,), (use, use)))
    assert mib_of("demos", workload(twice)) == 2 * mib_of("demos", workload(once))
    assert mib_of("demos", workload(twice, lean=True)) == mib_of("demos", workload(once, lean=True))


def test_updates_add_up_only_when_they_have_threads():
    one, threaded = behavior(CAMERA), behavior(CAMERA, settings={"threaded": True})
    alone = mib_of("update", workload(one))
    assert mib_of("update", workload(one, replace(one, name="C"))) == alone
    assert mib_of("update", workload(threaded, replace(threaded, name="C"))) == 2 * alone


def test_on_the_pipeline_few_environments_do_not_shrink_the_update():
    job = replace(workload(behavior(CAMERA, batch_size=4096), lean=True), pipelined=True)
    assert mib_of("update", job, envs=2) == mib_of("update", job, envs=12)


def test_the_items_add_up_to_the_prediction():
    needs = compute_needs(workload(behavior(CAMERA)), 3, gpu=False)
    assert 0 <= needs.memory_mib - total_mib(needs.items) < 1


def test_a_saved_replay_buffer_gets_its_disk():
    def disk_gib(saved):
        sac = behavior(CAMERA, trainer="sac", buffer_size=200_000, save_replay_buffer=saved)
        return compute_needs(workload(sac), 1, gpu=False).disk_gib

    assert disk_gib(True) - disk_gib(False) >= 2 * 200_000 * 84 * 84 * 3 * 4 / 2**30
