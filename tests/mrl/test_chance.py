"""A search in a copy of an environment samples chance, and never foresees it."""

import copy
import functools
import random

import dm_env
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from mrl import agents, environments, models, search
from tests import toys

MODULE_GENERATOR = np.random.default_rng(0)


class Slotted:
    __slots__ = ("rng",)


def _slotted():
    holder = Slotted()
    holder.rng = np.random.default_rng(0)
    return holder


def _on_a_copy(holder):
    holder[0] = copy.deepcopy(holder[0])
    return holder[0].random()


def _with_a_spare_deviate():
    generator = np.random.RandomState(0)
    generator.randn()
    return generator


#: How to make a source of chance, and how to draw a number from it that is under 0.5 half the time.
SOURCES = {
    "Generator": (lambda: np.random.default_rng(0), lambda x: x.random()),
    "Philox": (lambda: np.random.Generator(np.random.Philox(0)), lambda x: x.random()),
    "RandomState": (lambda: np.random.RandomState(0), lambda x: x.rand()),
    "RandomState(PCG64)": (lambda: np.random.RandomState(np.random.PCG64(0)), lambda x: x.rand()),
    "spare deviate": (_with_a_spare_deviate, lambda x: x.randn() + 0.5),
    "Random": (lambda: random.Random(0), lambda x: x.random()),
    "624 words": (lambda: random.Random(0), lambda x: x.getrandbits(624 * 32) % 2),
    "624 NumPy words": (lambda: np.random.RandomState(0), lambda x: x.rand(312)[-1]),
    "bound method": (lambda: random.Random(0).random, lambda x: x()),
    "partial": (lambda: functools.partial(np.random.default_rng(0).uniform, 0), lambda x: x(1)),
    "slots": (_slotted, lambda x: x.rng.random()),
    "replaced": (lambda: [np.random.default_rng(0)], _on_a_copy),
    "global NumPy": (lambda: np.random.seed(0), lambda _: np.random.rand()),
    "global Python": (lambda: random.seed(0), lambda _: random.random()),
    "module": (lambda: None, lambda _: MODULE_GENERATOR.random()),
}


class Bet(toys.Chain):
    """Action 0 pays 0.3. Action 1 pays 1 or -1 on the toss of a coin."""

    def __init__(self, source, draw):
        super().__init__(1)
        self.source, self.draw = source, draw

    def step(self, action):
        coin = 1.0 if self.draw(self.source) < 0.5 else -1.0
        return super().step(action)._replace(reward=coin if action else 0.3)


def searched(model, observation, simulations=200, seed=0):
    flat = lambda _: ([0.5, 0.5], 0.0)  # noqa: E731
    return search.mcts(observation, model, search.bfs, flat, simulations, 2, seed=seed)


def bet(source):
    make, draw = SOURCES[source]
    MODULE_GENERATOR.bit_generator.state = np.random.PCG64(0).state
    return Bet(make(), draw)


@pytest.mark.parametrize("source", SOURCES)
def test_a_coin_is_valued_at_its_mean_and_the_real_tosses_are_left_alone(source):
    unsearched = bet(source)
    expected = [(unsearched.reset(), unsearched.step(1).reward)[1] for _ in range(4)]
    environment = bet(source)
    model = models.Simulator(environment)
    for reward in expected:
        first = environment.reset()
        model.reset(first.observation)
        one, again = (searched(model, first.observation, seed=1) for _ in range(2))
        assert one.children_values == pytest.approx([0.3, 0], abs=0.3)
        assert one.children_values[1] == again.children_values[1]
        assert model.update(first, 1, environment.step(1)).reward == reward


def test_a_generator_that_the_environments_own_snapshots_leave_out_is_put_back():
    class Thrifty(Bet):
        for_resets = None

        def reset(self):
            self.for_resets = self.for_resets or np.random.default_rng(1)
            return super().reset()._replace(observation=self.for_resets.random(2))

        def snapshot(self):
            return self.position, self.source.getstate()

        def restore(self, token):
            self.position = token[0]
            self.source.setstate(token[1])

    environment = Thrifty(random.Random(0), random.Random.random)
    model = models.Simulator(environment)
    searched(model, model.reset(environment.reset().observation).observation)
    toys.assert_same(model.reset(), environment.reset())


def test_an_evaluation_may_draw_on_the_global_generators():
    def evaluation(observation):
        drawn.append(random.random())
        return [0.5, 0.5], 0.0

    drawn, model = [], models.Simulator(toys.Chain(9))
    random.seed(0)
    search.mcts(model.reset().observation, model, search.puct, evaluation, 20, 2)
    plain = random.Random(0)
    assert drawn == [plain.random() for _ in drawn] and len(drawn) > 9


class LateCoin(gymnasium.Env):
    """A coin is tossed unseen at the first step. The second step pays for having called it."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def __init__(self, by_space=False):
        self.by_space = by_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.was_right = None
        return np.zeros(1, "f"), {}

    def step(self, action):
        if self.was_right is not None:
            return np.ones(1, "f"), float(self.was_right), True, False, {}
        coin = self.action_space.sample() if self.by_space else self.np_random.integers(2)
        self.was_right = bool(action == coin)
        return np.ones(1, "f"), 0.0, False, False, {}


class ReplayedCoin(LateCoin, gymnasium.utils.EzPickle):
    """Its adapter can return to a state only by playing the episode again."""

    def __init__(self):
        gymnasium.utils.EzPickle.__init__(self)
        super().__init__()


@pytest.mark.parametrize(
    "source",
    [LateCoin, functools.partial(LateCoin, True), ReplayedCoin, LateCoin(), ReplayedCoin()],
)
def test_gymnasiums_chance_is_not_foreseen_at_any_depth(source):
    def rewards(plans):
        environment = environments.make(source, seed=0)
        model = models.Simulator(environment)
        for seed in range(6):
            timestep = environment.reset()
            model.reset(timestep.observation)
            if plans:
                values = searched(model, timestep.observation, 300, seed).children_values
                assert values == pytest.approx([0.5, 0.5], abs=0.4)  # With foresight, 0 and 1.
            while not timestep.last():
                model.update(timestep, 1, timestep := environment.step(1))
            yield timestep.reward

    assert list(rewards(plans=True)) == list(rewards(plans=False))


def test_draws_that_decide_nothing_do_not_split_the_tree():
    class Idle(toys.Chain):
        def step(self, action):
            self.rng.random()
            return super().step(action)

    idle = Idle(40)
    idle.rng = np.random.default_rng(0)
    plain, drawing = (
        searched(model, model.reset().observation, 60)
        for model in map(models.Simulator, (toys.Chain(40), idle))
    )
    assert drawing.total_value == plain.total_value


def test_a_wrapped_simulator_samples_too():
    model = environments.SinglePrecision(models.Simulator(bet("Generator")))
    assert abs(searched(model, model.reset().observation).children_values[1]) < 0.3


def test_an_opponents_random_moves_are_not_foreseen():
    seat = environments.make("pettingzoo:rps_v2", seed=0, opponents=agents.fighter("random"))
    model = models.Simulator(seat)
    model.reset()
    token = model.snapshot()
    timesteps: list[dm_env.TimeStep] = [model.sample(token, 0, seed)[0] for seed in range(30)]
    assert {each.reward for each in timesteps} == {-1, 0, 1}
