import numpy as np
import pytest
import tree
from dm_env import specs

import mrl
from mrl import environments, interfaces, replay, testing
from mrl.experiments import lib
from mrl.networks import encoding
from mrl.replay import examples, memory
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


def test_a_lone_picture_can_be_sampled_as_bytes():
    spec = specs.Array((32, 32), np.uint8)
    store = replay.Replay(9, 1024, seed=0, pictures=encoding.Encoding(spec).pictures())
    first, second = np.random.default_rng(0).integers(256, size=(2, 1024))
    store.add_first(first)
    store.add(0, 0.0, 1.0, second)
    batch = store.batches(store.draw(1), keeps_bytes=True)
    assert batch.observations.dtype == np.uint8 and store.sample(1)[1].observations.dtype == "f"
    np.testing.assert_equal([batch.observations[0], batch.next_observations[0]], [first, second])


@pytest.mark.parametrize("capacity", [7, 100])
@pytest.mark.parametrize("bodies", [1, 2])
def test_wide_masks_and_policies_come_back_as_from_a_plain_store(capacity, bodies):
    rng, width = np.random.default_rng(0), 2000

    def made(**options):
        return replay.Replay(
            capacity, width + 4, seed=0, bodies=bodies, extras_size=width, **options
        )

    options = {"mask": slice(3, width + 3), "extras_are_policies": True}
    plain, packed = made(), made(**options)
    for step in range(30):
        rows = rng.random((bodies, width + 4), np.float32)
        legal = rng.random((bodies, width)) < 0.004
        rows[:, 3:-1] = legal | (step % 6 == 5)  # A last observation allows everything.
        policies = legal * rng.random(width)
        for store in plain, packed:
            store.add(0, 1.0, 1.0, rows, policies) if step % 6 else store.add_first(rows)
    for saved in packed.save(), plain.save():
        (restored := made(**options)).restore(saved)
        (again := made()).restore(plain.save())
        np.testing.assert_equal(restored.sample(3, 33), again.sample(3, 33))
    sizes = [sum(np.asarray(x).nbytes for x in tree.flatten(y.save())) for y in (packed, plain)]
    assert sizes[0] < sizes[1] / 30


def test_examples_keep_only_legal_moves_and_refuse_once_most_are_legal(monkeypatch):
    columns, rng = {"policies": ((2, 1500), np.float16)}, np.random.default_rng(0)
    policies = np.where(rng.random((25, 2, 1500)) < 0.01, rng.random(1500), -1).astype(np.float16)
    plain, packed = examples.Examples(20, columns), examples.Examples(20, columns, ["policies"])
    for store in plain, packed:
        store.add({"policies": policies[:15]})
        store.add({"policies": policies[15:]})
    assert len(packed.save()["columns"]["policies"]["values"]) == (policies[5:] >= 0).sum()
    for saved in packed.save(), plain.save():
        (restored := examples.Examples(20, columns, ["policies"])).restore(saved)
        np.testing.assert_equal(
            *(x.sample(np.random.default_rng(1), 50, 20) for x in (restored, plain))
        )
        with pytest.raises(mrl.UsageError, match="another capacity"):
            examples.Examples(30, columns, ["policies"]).restore(saved)
    monkeypatch.setattr(memory, "limit", lambda: 10**6)
    with pytest.raises(mrl.UsageError, match="does not fit"):
        examples.Examples(1000, columns, ["policies"]).add({"policies": rng.random((64, 2, 1500))})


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
