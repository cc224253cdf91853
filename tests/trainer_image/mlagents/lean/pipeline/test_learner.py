"""The pipeline's actor and learners give what mlagents' own give, within float32's rounding."""

import pytest

from tests.support.lean_jobs import MEMORY, SMALL, settings

ALL_SENSORS = {"sensors": ["vector", "camera", "entities", "goal"]}
SHORT_MEMORY = {"memory": {"sequence_length": 5, "memory_size": 16}}  # 12 steps need padding
CURIOSITY = {"curiosity": SMALL}
CASES = {
    "ppo continuous": (settings(), {"actions": "continuous", "sensors": ["vector", "empty"]}),
    "ppo discrete, curiosity, rnd": (
        settings(signals=CURIOSITY | {"rnd": SMALL}),
        {"actions": "discrete"},
    ),
    "ppo hybrid, in pieces": (settings(hyper={"beta": 0.5}), {"piece_rows": 50}),
    "ppo sensors, in pieces": (settings(signals=CURIOSITY), ALL_SENSORS | {"piece_rows": 50}),
    "ppo memory, in pieces": (
        settings(network=SHORT_MEMORY, signals=CURIOSITY),
        {"piece_rows": 50},
    ),
    "ppo shared critic": (settings(network=SHORT_MEMORY, hyper={"shared_critic": True}), {}),
    "poca": (settings("poca"), {"sensors": ["vector", "camera"]}),
    "poca memory": (settings("poca", network=SHORT_MEMORY), {"actions": "discrete"}),
    "sac continuous": (settings("sac", signals=CURIOSITY), {"actions": "continuous"}),
    "sac discrete": (settings("sac"), {"actions": "discrete"}),
    "sac hybrid": (settings("sac"), ALL_SENSORS),
}
ENCODERS = ("resnet", "match3", "fully_connected")


@pytest.mark.parametrize("case", CASES)
def test_a_minibatch_gives_mlagents_gradients(ask, tmp_path, case):
    job, shape = CASES[case]
    gaps = ask("learner.compare_gradients", tmp_path, job, **shape)
    networks = 4 if case.startswith("sac") else 1 + len(job["reward_signals"]) - ("shared" in case)
    assert len(gaps) == networks
    assert max(gaps.values()) < 1e-3, gaps


@pytest.mark.slow
@pytest.mark.parametrize("encoder", ENCODERS)
def test_so_does_every_visual_encoder(ask, tmp_path, encoder):
    job = settings(network={"vis_encode_type": encoder})
    assert max(ask("learner.compare_gradients", tmp_path, job, sensors=["camera"]).values()) < 1e-3


@pytest.mark.parametrize("log_sigma", [0, -7])  # at -7, mlagents' EPSILON matters
def test_gradients_and_statistics_are_the_same_without_autograd(ask, tmp_path, log_sigma):
    job = settings(signals=CURIOSITY, hyper={"beta": 0.5})
    for direct, by_autograd in ask("learner.with_and_without_autograd", tmp_path, job, log_sigma):
        assert direct == pytest.approx(by_autograd, rel=1e-3, abs=1e-6)


def test_so_does_gail(ask, tmp_path, demos):
    gail = SMALL | {"demo_path": str(demos / "vector.demo"), "use_actions": True}
    gaps = ask("learner.compare_gradients", tmp_path, settings(signals={"gail": gail}))
    assert "Module:GAIL" in gaps and max(gaps.values()) < 1e-3, gaps


def test_cuts_change_no_agents_memory_and_split_no_sequence(ask, tmp_path):
    job = settings("poca", network=MEMORY, time_horizon=64)
    whole, cut = (
        ask("learner.estimates_across_cuts", tmp_path, job, ticks)
        for ticks in ([[40]], [[11, 3], [7], [9, 10]])
    )
    assert len(whole) > 150 and cut.keys() == whole.keys()
    for step, expected in whole.items():
        assert cut[step] == pytest.approx(expected, abs=1e-4)
    assert max(drift for _, drift, _, _ in cut.values()) < 1e-4  # from the actor's own


def test_padding_cannot_overflow_the_ratio(ask, tmp_path):
    assert ask("learner.gradients_with_a_narrow_policy", tmp_path, settings(network=MEMORY))


def test_threads_change_no_weight(ask, tmp_path):
    job = settings(signals=CURIOSITY)
    one, many = (ask("learner.weights_after_an_update", tmp_path, job, on) for on in (False, True))
    assert many == one


def test_workers_get_the_new_normalizer_with_the_weights(ask, tmp_path):
    job = settings(hyper={"learning_rate": 1e-9})  # so that only the normalizer changes
    steps, before, after = ask("learner.publish_after_update", tmp_path, job)
    assert steps > 150 and before > 1e-3 and after < 1e-5


def test_actions_are_drawn_by_their_probabilities_and_never_when_masked(ask, tmp_path):
    frequencies, probabilities = ask("learner.sampled_frequencies", tmp_path, settings())
    assert frequencies[2] == 0 and abs(probabilities[0] - 0.5) > 0.05
    assert frequencies[:2] == pytest.approx(probabilities, abs=0.015)


def test_fused_adam_leaves_a_state_that_plain_adam_continues(ask):
    assert ask("learner.fused_adam_beside_torchs") == [pytest.approx(0, abs=1e-6), None, False]


@pytest.mark.parametrize(
    ("fault", "kept"),
    [
        (None, ["fused_adam", "channels_last", "bfloat16"]),
        ("wrong", ["fused_adam", "bfloat16"]),
        ("missing", ["channels_last", "bfloat16"]),
        ("slow", []),
    ],
)
def test_the_self_check_keeps_only_what_is_right_and_faster(ask, tmp_path, fault, kept):
    job = settings(hyper={"num_epoch": 1})
    assert ask("learner.self_check", tmp_path, job, fault) == [kept, ["torch.float32"]]


TINY = {"batch_size": 16, "num_epoch": 1}


@pytest.mark.parametrize(
    ("job", "tasks"),
    [
        (settings(signals=CURIOSITY, hyper=TINY), 3),
        (settings("poca", hyper=TINY), 2),
        (settings("sac", hyper={"steps_per_update": 14}), 1),
        pytest.param(settings("poca", network=SHORT_MEMORY, hyper=TINY), 2, marks=pytest.mark.slow),
    ],
    ids=["ppo", "poca", "sac", "memory"],
)
def test_on_a_second_device_an_update_mixes_no_tensors_and_waits_once_a_task(
    ask, tmp_path, job, tasks
):
    steps, waits = ask("second_device.update", tmp_path, job, sensors=["vector", "camera"])
    assert steps >= 3 * tasks and waits == tasks


def test_nor_does_an_update_without_autograd(ask, tmp_path):
    steps, waits = ask("second_device.update", tmp_path, settings(hyper=TINY))
    assert steps >= 6 and waits == 2


def test_the_second_device_notices_a_tensor_that_stayed_on_the_host(ask, tmp_path):
    assert "two devices" in ask("second_device.update", tmp_path, settings(), forget_upload=True)
