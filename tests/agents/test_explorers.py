"""The agents for exploration and for memory."""

import acme
import numpy as np
import pytest
import sonnet as snt
import tensorflow as tf
from bsuite.environments import deep_sea, memory_chain

from mrl import agents, replay, runs
from mrl.agents.boot_dqn import networks as ensemble
from mrl.agents.recurrent_dqn import networks as recurrent
from mrl.inference import frozen
from mrl.networks import layers
from tests import toys


def twin_after_saving(agent, environment):
    """Returns an agent of another seed that has taken up this one's state."""
    twin = type(agent)(acme.make_environment_spec(environment), seed=9)
    twin.restore(agent.save())
    return twin


def test_boot_dqn_finds_the_treasure_that_dithering_would_not():
    environment = deep_sea.DeepSea(size=12, seed=0, mapping_seed=0)  # One episode in 4,096.
    agent = agents.BootDQN(acme.make_environment_spec(environment), seed=0)
    toys.loop(environment, agent).run(500)
    twin = twin_after_saving(agent, environment)
    assert runs.evaluate(environment, twin.evaluator(None, 0), 1).mean_return > 0.9


def test_the_ensemble_is_its_members():
    weights, row = ensemble.draw_weights(3, (5, 4, 6, 2), seed=0), np.float32([1, 0, -2, 0.5, 3])
    batched = ensemble.Ensemble(weights, 3)(row[None])[0]
    np.testing.assert_allclose(ensemble.values_of(weights, 3, row), batched, atol=1e-5)
    whole = frozen.FrozenGraph.load(ensemble.summed([weights, weights], [0.5, 1.5]))(row[None])[
        "q_values"
    ][0]
    np.testing.assert_allclose(whole, 2 * np.sum(batched, 0), atol=1e-5)
    for member in range(3):
        hidden = np.maximum(row @ weights[0][:, 4 * member : 4 * member + 4], 0)
        alone = np.maximum(hidden @ weights[2][member], 0) @ weights[4][member]
        np.testing.assert_allclose(batched[member], alone, atol=1e-5)


@pytest.mark.long
def test_recurrent_dqn_remembers_and_goes_on_exactly_from_a_save():
    environment = memory_chain.MemoryChain(5, seed=0)
    agent = agents.RecurrentDQN(acme.make_environment_spec(environment), seed=0)
    toys.loop(environment, agent).run(400)
    assert not frozen.foreign_operations(agent.network.graph())
    assert runs.evaluate(environment, agent.evaluator(None, 0), 30).mean_return == 1
    twin = twin_after_saving(agent, environment)
    for each in agent, twin:
        toys.loop(memory_chain.MemoryChain(5, seed=1), each).run(10)
    np.testing.assert_equal(agent.save(), twin.save())


def test_unrolling_equals_stepping():
    module = recurrent.RecurrentQ(4, 2, layers.SeededInitializer(0), snt.Linear(4))
    rng = np.random.default_rng(0)
    rows, first = (tf.constant(rng.normal(size=shape), tf.float32) for shape in ((5, 3, 6), (3, 4)))
    memory, stepped = first, []
    for row in rows:
        values, memory = module(row, memory, False)
        stepped.append(values)
    np.testing.assert_allclose(module.unroll(rows, first, False), stepped, atol=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_sequences_are_unbroken_parts_of_episodes(seed):
    rng, label, ends = np.random.default_rng(seed), 0, set()
    store = replay.SequenceReplay(int(rng.integers(1, 40)), 1, length=4, seed=0, extras_size=1)
    for _ in range(12):
        store.add_first([label])
        for _ in range(rng.integers(1, 9)):
            store.add(label % 3, label, 1.0, [label + 1], [-label])
            label += 1
        ends.add(label)
        label += 1
    _, batch = store.sample(300)
    for seen, actions, rewards, _, valid, extras in zip(*batch):
        count, first = int(valid.sum()), int(seen[0, 0])
        assert count and valid[:count].all() and extras == [-first]
        assert seen[: count + 1, 0].tolist() == list(range(first, first + count + 1))
        assert (actions[:count] == rewards[:count] % 3).all() and rewards[0] == first
        assert not ends & set(range(first, first + count)) and (count == 4 or first + count in ends)
