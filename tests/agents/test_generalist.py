"""The generalist, unchanged, on tasks that are not bsuite's."""

import acme
import dm_env
import numpy as np
import pytest
from dm_env import specs

from mrl import agents, runs, testing
from mrl.agents.generalist import history, meta_controller, novelty
from tests import toys


class Lock(dm_env.Environment):
    """Pays for twelve right turns of four. A wrong one ends the episode."""

    def __init__(self):
        self.code = np.random.default_rng(0).integers(4, size=12)

    def reset(self):
        self.place = 0
        return dm_env.restart(np.float32([0]))

    def step(self, action):
        is_right = action == self.code[self.place]
        self.place += 1
        seen = np.float32([self.place])
        if is_right and self.place < len(self.code):
            return dm_env.transition(0.0, seen)
        return dm_env.termination(1.0 if is_right else 0.0, seen)

    def observation_spec(self):
        return specs.Array((1,), np.float32)

    def action_spec(self):
        return specs.DiscreteArray(4)


class Maze(dm_env.Environment):
    """A corridor of ten steps. A sign at the third says which of the two last doors pays."""

    def __init__(self, pay=1.0):
        self.rng, self.pay = np.random.default_rng(0), pay

    def reset(self):
        self.place, self.door = 0, self.rng.integers(2)
        return dm_env.restart(self.observe())

    def step(self, action):
        self.place += 1
        if self.place <= 10:
            return dm_env.transition(0.0, self.observe())
        return dm_env.termination(self.pay * (action == self.door), self.observe())

    def observe(self):
        signs = [self.place == 3 and self.door == each for each in range(2)]
        return np.float32([*signs, self.place == 10])

    def observation_spec(self):
        return specs.Array((3,), np.float32)

    def action_spec(self):
        return specs.DiscreteArray(2)


def score(environment, episodes):
    agent = agents.Generalist(acme.make_environment_spec(environment), seed=0)
    toys.loop(environment, agent).run(episodes)
    return runs.evaluate(environment, agent.evaluator(None, 0), 30).mean_return


def test_it_opens_a_lock_that_chance_would_once_in_16_million_tries():
    assert score(Lock(), 3000) == 1


@pytest.mark.parametrize("pay", [0.001, 1000])
def test_it_remembers_a_sign_whatever_the_size_of_the_reward(pay):
    assert score(Maze(pay), 600) == pytest.approx(pay)


class TestConformance(testing.AgentTestMixin):
    def make_agent(self, spec, seed):
        return agents.Generalist(spec, seed=seed)

    def make_environment(self, seed):
        return testing.DiscreteEnvironment(masked=True, seed=seed)


def test_the_member_that_earns_most_acts_and_learns_most():
    chooser = meta_controller.MetaController(3, rng := np.random.default_rng(0))
    drawn = []
    for _ in range(500):
        drawn.append(member := chooser.draw())
        chooser.record(member, rng.normal([0, 1, 0.2][member]))
    learned = np.bincount([chooser.next_to_learn() for _ in range(100)])
    assert chooser.best() == 1 and drawn.count(1) > 350
    assert learned[1] > 50 and learned.min() >= 14


@pytest.mark.parametrize("seed", range(5))
def test_following_the_promise_reaches_every_leaf_of_a_tree_with_little_waste(seed):
    table, rng, mask, leaves = novelty.Novelty(2), np.random.default_rng(seed), np.ones(2), set()
    for _ in range(3 * 64):  # Chance alone finds all 64 so soon about one time in 30.
        table.start(cell := 1)
        while cell < 64:
            action = table.choose(mask, rng.random())
            cell = 2 * cell + action
            table.step(action, cell, cell >= 64, cell >= 64)
        leaves.add(cell)
    assert len(leaves) == 64


@pytest.mark.parametrize("seed", range(5))
def test_the_memory_is_of_earlier_observations_of_this_episode(seed):
    rng, follower = np.random.default_rng(seed), history.HistoryFeatures(4, 3)
    for _ in range(3):
        episode = np.float32(rng.integers(-1, 2, (8, 4)) * rng.integers(1, 4, (8, 4)))
        for step, seen in enumerate(episode):
            follower.perceive(seen, action := rng.integers(3) if step else -1)
            now, first, latest, _, actions = np.split(follower.features[0], [4, 8, 12, 16])
            kept = [[0, *column[column != 0]][-1] for column in episode[:step].T]
            np.testing.assert_array_equal(now, seen)
            np.testing.assert_array_equal(first, episode[0] * bool(step))
            np.testing.assert_array_equal(latest, kept)
            np.testing.assert_array_equal(actions, np.arange(3) == action)
