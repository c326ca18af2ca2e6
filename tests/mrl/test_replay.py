import numpy as np
import pytest
from dm_env import specs

import mrl
from mrl import environments, interfaces, replay, testing
from mrl.experiments import lib
from mrl.networks import encoding
from tests import toys


@pytest.mark.parametrize("seed", range(20))
def test_transitions_match_the_episodes_that_were_added(seed):
    rng = np.random.default_rng(seed)
    n_step, capacity = int(rng.integers(1, 5)), int(rng.integers(1, 40))
    store = replay.Replay(capacity, 1, seed=0, extras_size=1, n_step=n_step, discount=0.9)
    expected, label = {}, 0
    for _ in range(12):
        rewards = rng.normal(size=rng.integers(1, 7))
        discounts = np.append(rng.uniform(0.5, 1, len(rewards) - 1), rng.integers(2))
        store.add_first([label])
        for step in range(len(rewards)):
            store.add(label % 5, rewards[step], discounts[step], [label + 1], [-label])
            weights = np.cumprod([1, *0.9 * discounts[step : step + n_step]])
            gain = weights[:-1] @ rewards[step : step + n_step]
            expected[label] = label % 5, gain, weights[-1], label + len(weights) - 1, -label
            label += 1
        label += 1
    _, batch = store.sample(1000)
    labels = batch.observations[:, 0].astype(int)
    found = np.column_stack(batch[1:6])
    np.testing.assert_allclose(found, [expected[each] for each in labels], atol=1e-5)
    assert set(labels) == {each for each in expected if each >= label - capacity - 2}


def filled(**options):
    store = replay.Replay(10, 1, seed=0, **options)
    store.add_first([0])
    for step in range(3):
        store.add(0, 0, 1, [step + 1])
    return store


def test_priorities_set_the_frequencies_and_weights():
    store = filled(priority_exponent=0.5, importance_sampling_exponent=1)
    store.prioritise(np.arange(3), np.array([1, -4, 25]))
    slots, batch = store.sample(40_000)
    np.testing.assert_allclose(np.bincount(slots) / 40_000, [1 / 8, 2 / 8, 5 / 8], atol=0.01)
    np.testing.assert_allclose(batch.weights, np.array([1, 1 / 2, 1 / 5])[slots], rtol=1e-4)


def test_a_restored_store_samples_the_same():
    store, other = filled(priority_exponent=1), filled(priority_exponent=1)
    store.prioritise(store.sample(2)[0], np.array([3.0, 7.0]))
    other.restore(store.save())
    for each in (store, other):
        each.add(1, 1, 1, [9])
    np.testing.assert_equal(other.sample(50), store.sample(50))


@pytest.mark.parametrize("seed", range(12))
def test_pictures_come_back_as_from_a_plain_store_in_a_fraction_of_the_room(seed):
    rng = np.random.default_rng(seed)
    frames, capacity = int(rng.integers(1, 5)), int(rng.integers(1, 30))
    seen = {"a": specs.Array((2,), "f"), "picture": specs.Array((32, 32, 3), np.uint8)}
    spec = interfaces.observation.seat_spec(seen, specs.DiscreteArray(2), (2,))
    environment = environments.FrameStack(testing.Environment(spec, 1 + seed % 6), frames)
    rows = (encoding.Expanded if seed % 2 else encoding.Encoding)(environment.observation_spec())

    def made(pictures):
        return replay.Replay(capacity, rows.size, seed=0, n_step=2, pictures=pictures)

    plain, packed, timestep = made(()), made(rows.pictures()), environment.reset()
    for _ in range(40):
        for store in plain, packed:
            row = rows.encode(timestep.observation)
            store.add_first(row) if timestep.first() else store.add(0, 1.0, 1.0, row)
        timestep = environment.step(toys.legal_move(timestep.observation, rng))
    for saved in packed.save(), plain.save():  # The second is as earlier releases stored it.
        (restored := made(rows.pictures())).restore(saved)
        (again := made(())).restore(plain.save())
        np.testing.assert_equal(restored.sample(99), again.sample(99))
    (kept,) = packed.save()["frames"]
    assert kept.dtype == np.uint8 and kept.shape[1] == 32 * 32 * 3 and len(kept) < capacity + 6


def test_a_store_that_cannot_fit_is_refused_before_the_run_starts(tmp_path):
    environments.register("camera")(lambda: toys.Cue(lambda _: np.zeros((85, 85, 3), np.uint8)))
    with pytest.raises(mrl.UsageError, match=r"needs 20,\d+\.\d GiB .* max_replay_size"):
        lib.train(tmp_path / "run", "camera", "dqn", agent_config={"max_replay_size": 10**9})
    assert not (tmp_path / "run").exists()


def test_a_return_stops_before_a_step_that_strays():
    store = replay.Replay(10, 1, seed=0, n_step=9)
    store.add_first([0])
    for step in range(4):
        store.add(0, 1, 1, [step + 1], strays=step == 2)
    drawn = store.draw(99)
    assert set(zip(*drawn[:3])) == {(0, 2, 2), (1, 2, 1), (2, 4, 2), (3, 4, 1)}
