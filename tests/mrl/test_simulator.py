import collections
import functools
import random
import threading

import dm_env
import numpy as np
import pytest
from bsuite.environments import catch

import mrl
from mrl import agents, environments, models, runs
from tests import toys


class Awkward(toys.Chain):
    """Keeps its state in every place that a careless copy would miss."""

    def __init__(self):
        super().__init__(length=6)
        self.legacy, self.modern = np.random.RandomState(0), np.random.default_rng(0)
        self.normal = lambda: self.legacy.randn()
        self.uniform = random.Random(0).random
        self.large, self.recent = np.zeros(20_000), collections.deque(maxlen=2)
        self.window, self.nest = np.zeros(2), {"list": [[]], "set": set()}
        self.same_window, calls = self.window, 0

        def count():
            nonlocal calls
            calls += 1
            return calls

        self.count = count

    def step(self, action):
        self.large[action] += 1
        self.window += action
        self.recent.append(action)
        self.nest["list"][0].append(action)
        self.nest["set"].add(self.position + action)
        parts = [self.normal(), self.modern.random(), self.uniform(), self.count(), self.large[1]]
        parts += [
            sum(self.recent),
            self.same_window[0],
            sum(self.nest["list"][0]),
            len(self.nest["set"]),
        ]
        return super().step(action)._replace(reward=sum(parts))


class Opaque(Awkward):
    """Holds an object that only its own way of copying can see into."""

    def __init__(self):
        super().__init__()
        self.uniform = functools.partial(np.random.Generator.random, np.random.default_rng(1))


def one_seat(opponent):
    return environments.make("connectx", opponents=agents.fighter(opponent), switch_seats=0.5)


@pytest.mark.parametrize(
    "make",
    [
        Awkward,
        Opaque,
        lambda: one_seat("random"),
        lambda: one_seat(lambda obs: random.randrange(7)),
        lambda: environments.StepLimit(one_seat("mcts:simulations=5"), 3),
    ],
)
def test_any_snapshot_restores_any_number_of_times_in_any_order(make):
    environment, rng = make(), np.random.default_rng(0)
    model = models.Simulator(environment)
    history = []
    for _ in range(60):
        token, action = model.snapshot(), int(rng.integers(2))
        act = (
            (lambda env: env.reset()) if model.needs_reset else (lambda env, a=action: env.step(a))
        )
        history.append((token, act, act(environment)))
        toys.assert_same(act(model), history[-1][2])
    for index in rng.integers(60, size=150):
        token, act, expected = history[index]
        model.restore(token)
        toys.assert_same(act(model), expected)


def test_an_environments_own_snapshots_are_used():
    class Offering(toys.Chain):
        def snapshot(self):
            return self.position

        def restore(self, token):
            self.position, self.rewards = token, (7.0, 7.0)

    model = models.Simulator(environments.StepLimit(Offering(), 2))
    model.reset()
    model.save_checkpoint()
    model.step(0)
    model.load_checkpoint()
    timestep = model.step(0)
    assert timestep.reward == 7 and timestep.mid()


def test_stepping_needs_a_reset():
    model = models.Simulator(catch.Catch())
    assert model.needs_reset
    with pytest.raises(mrl.UsageError, match="reset"):
        model.step(0)


def test_drift_is_reported():
    class Global(toys.Chain):
        def step(self, action):
            return super().step(action)._replace(reward=random.random())

    environment = Global()
    model = models.Simulator(environment)
    timestep = environment.reset()
    model.reset(timestep.observation)
    with pytest.raises(mrl.DriftError, match="rewards differ"):
        model.update(timestep, 0, environment.step(0))
    with pytest.raises(mrl.DriftError, match="first observations differ"):
        model.reset(timestep.observation + 1)
    with pytest.raises(mrl.DriftError, match="episode ends differ"):
        model.update(timestep, 0, dm_env.termination(0.0, None))


def test_a_cast_to_single_precision_is_no_drift():
    raw = environments.make("bsuite:catch_noise/0")
    model, world = models.Simulator(raw), environments.SinglePrecision(raw)
    timestep = world.reset()
    model.reset(timestep.observation)
    following = world.step(0)
    assert model.update(timestep, 0, following).reward == pytest.approx(following.reward)


def test_a_copy_writes_no_log(tmp_path):
    class Logged(toys.Chain):
        def reset(self):
            self.logger.write({"reset": 1})
            return super().reset()

    environment = Logged()
    environment.logger = runs.CsvLogger(tmp_path / "log.csv")
    models.Simulator(environment).reset()
    assert not list(tmp_path.iterdir())


def test_an_uncopyable_environment_is_refused():
    environment = toys.Chain()
    environment.lock = threading.Lock()
    with pytest.raises(mrl.UsageError, match="cannot copy Chain"):
        models.Simulator(environment)
