"""Small environments whose right answers are known, and helpers for playing them."""

import gzip
import pathlib

import acme
import dm_env
import numpy as np
import tree
from acme.utils import loggers
from dm_env import specs

from mrl import interfaces

ROOT = str(pathlib.Path(__file__).parents[1])


def loop(environment, actor):
    return acme.EnvironmentLoop(environment, actor, logger=loggers.NoOpLogger())


def assert_same(one, other):
    tree.map_structure(np.testing.assert_array_equal, one, other)


def legal_move(observation, rng):
    return int(rng.choice(np.flatnonzero(observation.legal_actions)))


class Chain(dm_env.Environment):
    """Lasts `length` steps and pays `rewards[action]` for each. It shows the step, one-hot."""

    def __init__(self, length=3, rewards=(0.0, 1.0), legal=None, truncates=False):
        self.length, self.rewards, self.legal, self.truncates = length, rewards, legal, truncates
        self.position = length

    def reset(self):
        self.position = 0
        return dm_env.restart(self.observe())

    def step(self, action):
        if self.position == self.length:
            return self.reset()
        assert self.legal is None or self.legal[action], "an illegal move"
        self.position += 1
        if self.position < self.length:
            return dm_env.transition(self.rewards[action], self.observe())
        end = dm_env.truncation if self.truncates else dm_env.termination
        return end(self.rewards[action], self.observe())

    def observe(self):
        seen = np.eye(self.length + 1, dtype=np.float32)[self.position]
        if self.legal is None:
            return seen
        return interfaces.OLT(seen, np.float32(self.legal), np.zeros(1, np.float32))

    def observation_spec(self):
        return tree.map_structure(lambda x: specs.Array(x.shape, x.dtype), self.observe())

    def action_spec(self):
        return specs.DiscreteArray(len(self.rewards))


class Cue(dm_env.Environment):
    """One step, which pays 1 for repeating a random bit. `show` makes the observation."""

    def __init__(self, show):
        self.show, self.rng, self.bit = show, np.random.default_rng(0), 0

    def reset(self):
        self.bit = int(self.rng.integers(2))
        return dm_env.restart(self.show(self.bit))

    def step(self, action):
        return dm_env.termination(float(action == self.bit), self.show(self.bit))

    def observation_spec(self):
        return tree.map_structure(
            lambda x: specs.Array(np.shape(x), np.asarray(x).dtype), self.show(0)
        )

    def action_spec(self):
        return specs.DiscreteArray(2)


def write_digits(folder):
    """Writes made-up digits under MNIST's names, so that nothing is downloaded."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    for name, shape, top in ("images-idx3", (300, 28, 28), 256), ("labels-idx1", (300,), 10):
        header = np.array([0x800 + len(shape), *shape], ">u4").tobytes()
        content = header + rng.integers(0, top, shape, np.uint8).tobytes()
        (folder / f"train-{name}-ubyte.gz").write_bytes(gzip.compress(content))
    return folder
