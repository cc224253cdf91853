"""The rules for grants and updates, in simulated time."""

import heapq
import random
import threading
from types import SimpleNamespace

import pytest

from trainer_image.mlagents.lean.pipeline.policy_file import PolicyReader, PolicyWriter
from trainer_image.mlagents.lean.pipeline.store import RolloutStore, Sizes, deadlocked

AGENTS, FOR_EVER = 10, 10**9


def chunk(steps, version=0):
    return SimpleNamespace(steps=steps, version=version, padded_rows=lambda _: steps)


def simulate(sizes, tick_seconds, update_seconds, *, faults=0.0, updates=40):
    """Returns each update's chunks with their lag, and the steps learned from in a second."""
    store, chance, now = RolloutStore(sizes, FOR_EVER), random.Random(0), 0.0
    events, learned, taken, busy = [], [], [], False
    for worker in range(sizes.envs):
        store.request(worker, AGENTS)
    while len(learned) < updates:
        if not busy:
            taken += store.take()
            if busy := store.is_ready:
                store.begin_update()
                learned.append([(store.version - each.version, each.steps) for each in taken])
                seconds = update_seconds * sum(each.steps for each in taken) / sizes.rows
                heapq.heappush(events, (now + seconds, -1, None))
                taken = []
        for worker, steps in store.grants():
            seconds = steps / AGENTS * tick_seconds * chance.uniform(0.9, 1.1)
            heapq.heappush(events, (now + seconds, worker, chunk(steps, store.version)))
        now, worker, played = heapq.heappop(events)  # there is always one, or it is stuck
        if worker < 0:
            store.end_update()
            busy = False
            continue
        if chance.random() < faults:
            chance.choice(
                [
                    store.forget,
                    lambda w: store.add(w, None),
                    lambda w: store.add(w, chunk(3, store.granted[w].version)),
                ]
            )(worker)
        else:
            store.add(worker, played)
        store.request(worker, AGENTS)
    return learned, sum(steps for update in learned for _, steps in update) / now


@pytest.mark.parametrize("envs", [1, 3, 24, 200])
@pytest.mark.parametrize("update_seconds", [0.01, 5, 500])
@pytest.mark.parametrize("faults", [0, 0.2])
def test_data_is_at_most_one_update_old_and_a_buffer_is_never_overfilled(
    envs, update_seconds, faults
):
    sizes = Sizes(20_480, envs, time_horizon=1000)
    learned, _ = simulate(sizes, 0.025, update_seconds, faults=faults)
    assert {lag for update in learned for lag, _ in update} <= {0, 1}
    largest = max(steps for update in learned for _, steps in update)
    rows = [sum(steps for _, steps in update) for update in learned]
    assert sizes.rows <= min(rows) and max(rows) < sizes.rows + 2 * largest
    assert faults or min(steps for update in learned for _, steps in update) >= 32 * AGENTS


@pytest.mark.parametrize("envs", [3, 24, 64])
@pytest.mark.parametrize("learners_share", [0.1, 0.8, 1.25, 10])
def test_the_slower_of_the_two_sides_hardly_waits(envs, learners_share):
    playing = envs * AGENTS / 0.025
    sizes = Sizes(20_480, envs, time_horizon=1000)
    _, speed = simulate(sizes, 0.025, learners_share * sizes.rows / playing)
    assert speed > 0.9 * min(playing, playing / learners_share)


def test_off_policy_environments_wait_only_for_a_learner_that_is_behind():
    sizes = Sizes(640, 24, time_horizon=1000, on_policy=False)
    assert simulate(sizes, 0.025, 0.001, updates=400)[1] > 0.9 * 24 * AGENTS / 0.025
    assert simulate(sizes, 0.025, 10, updates=400)[1] > 0.9 * 64


@pytest.mark.parametrize(
    ("time_horizon", "sequence_length", "steps"),
    [(1000, 1, 32), (5, 1, 5), (96, 64, 64), (12, 8, 16)],
)
def test_the_shortest_cut(time_horizon, sequence_length, steps):
    assert Sizes(64, 100, time_horizon, sequence_length).chunk_steps(AGENTS, 64) == steps


def test_no_more_is_played_than_max_steps_needs():
    store = RolloutStore(Sizes(20_480, 2, time_horizon=1000), steps_left=1000)
    store.request(0, AGENTS), store.request(1, AGENTS)
    assert store.grants() == [(0, 500), (1, 500)]
    store.add(0, chunk(500)), store.request(0, AGENTS)
    assert store.grants() == []


@pytest.mark.parametrize("envs", [1, 3])
@pytest.mark.parametrize("buffers", [1, 2])
def test_the_last_update_that_fits_in_max_steps_is_made(envs, buffers):
    store = RolloutStore(Sizes(12_000, envs, time_horizon=64), buffers * 12_000 + 2_500)
    while store.steps_left > 0:
        for worker in range(envs):
            store.request(worker, 32)
        for worker, steps in store.grants():
            store.add(worker, chunk(steps))
        store.take()
        if store.is_ready and store.steps_left > 0:
            store.begin_update()
            store.end_update()
    assert store.version == buffers


def test_a_slow_environment_does_not_cost_the_last_update():
    store = RolloutStore(Sizes(20_480, 3, time_horizon=1000), steps_left=21_501)
    for worker in range(3):
        store.request(worker, 16)
    *granted, (slow, its_steps) = store.grants()
    while granted:
        for worker, steps in granted:
            store.add(worker, chunk(steps))
            store.request(worker, 16)
        store.take()
        granted = store.grants()
    store.add(slow, chunk(its_steps))
    store.take()
    assert store.is_ready and store.steps_left > 0
    store.begin_update()
    assert store.grants()


def test_two_environments_that_hold_each_others_grants_are_freed():
    stores = {name: RolloutStore(Sizes(100, 2, 1000), FOR_EVER) for name in "AB"}
    for store, order in zip(stores.values(), ((0, 1), (1, 0)), strict=True):
        assert deadlocked(stores) is None
        for worker in order:
            store.request(worker, AGENTS)
        assert store.grants() == [(order[0], 320)]
    assert deadlocked(stores) == ("A", 1)


def test_a_worker_never_reads_half_of_two_policies(tmp_path):
    writer = PolicyWriter(tmp_path / "policy", bytes(2**16))
    reader = PolicyReader(str(writer.path))
    assert (reader.read_if_new(), reader.read_if_new()) == (bytes(2**16), None)
    writer._memory[:9] = (1).to_bytes(8, "little") + b"\7"  # a write has begun
    threading.Timer(0.05, writer.write, [b"\7" * 2**16]).start()
    assert reader.read_if_new() == b"\7" * 2**16
