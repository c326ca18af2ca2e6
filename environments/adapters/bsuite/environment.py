"""bsuite's environments, seeded so that every episode is reproducible."""

import dataclasses
from typing import Any
from unittest import mock

import bsuite
import dm_env
import numpy as np
from bsuite import sweep
from bsuite.utils import datasets

from mrl.base import errors, seeding, settings
from mrl.environments import wrappers
from mrl.environments.adapters.bsuite import mnist

# In these experiments a copy of the environment reveals nothing beyond the observations. In the
# others, a planner's copy would expose what the agent should remember or learn, or would let the
# planner average a noisy reward at no cost.
_FULLY_OBSERVED = frozenset(
    {"catch", "catch_scale", "cartpole", "cartpole_scale", "cartpole_swingup"}
    | {"mountain_car", "mountain_car_scale"}
)


def check_id(bsuite_id: str) -> None:
    """Raises `UsageError` unless bsuite has a setting with this id."""
    if bsuite_id not in sweep.SETTINGS:
        raise errors.unknown("bsuite id", bsuite_id, sweep.SETTINGS)


def experiment_of(bsuite_id: str) -> str:
    """Returns the experiment that an id belongs to, such as `catch` for `catch/0`."""
    return bsuite_id.partition(sweep.SEPARATOR)[0]


def num_episodes(bsuite_id: str) -> int:
    """Returns the number of episodes that bsuite prescribes for a setting."""
    return sweep.EPISODES[bsuite_id]


class BsuiteEnvironment(wrappers.Wrapper):
    """A bsuite environment that seeds each episode from `seed` and the episode's number.

    Most experiments take no seed, so their random generators are reseeded in place. The values that
    bsuite draws once to define a setting, such as the best arm, are left unchanged.
    """

    always_ends = True

    def __init__(
        self, bsuite_id: str, seed: int, first_episode: int, digits: mnist.Digits | None = None
    ):
        """Loads one bsuite setting.

        Args:
            bsuite_id: The setting, such as `catch/0`.
            seed: The seed from which each episode's seed is derived.
            first_episode: The number of the first episode to play.
            digits: The MNIST data, which only the mnist experiments need.
        """
        check_id(bsuite_id)
        experiment = experiment_of(bsuite_id)
        # `bsuite.load` takes no data argument.
        with mock.patch.object(datasets, "load_mnist", lambda: (digits, None)):
            super().__init__(bsuite.load(experiment, sweep.SETTINGS[bsuite_id]))
        self.name = f"bsuite:{bsuite_id}"
        self.hides_nothing = experiment in _FULLY_OBSERVED
        self._seed = seed
        self._episode = first_episode
        self._running = False

    def reset(self) -> dm_env.TimeStep:
        layer, seed = self.environment, seeding.derive(self._seed, self._episode)
        while layer is not None:
            seed = seeding.derive(seed, 0)
            generator = vars(layer).get("_rng")
            if isinstance(generator, np.random.RandomState):
                generator.seed(seed >> 32)
            layer = vars(layer).get("_env")
        self._episode += 1
        self._running = True
        return self.environment.reset()

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._running:
            return self.reset()
        timestep = self.environment.step(action)
        self._running = not timestep.last()
        return timestep


@dataclasses.dataclass(frozen=True)
class BsuiteConfig(settings.Settings):
    """The settings of a bsuite environment.

    Attributes:
        mnist_dir: The folder with MNIST's training files. By default they are downloaded.
    """

    mnist_dir: str | None = None


def load(
    bsuite_id: str, seed: int, first_episode: int, config: dict[str, Any]
) -> dm_env.Environment:
    """Returns the environment `bsuite:<bsuite_id>`. `config` holds fields of `BsuiteConfig`."""
    settings.refuse_unknown("bsuite", config, BsuiteConfig)
    check_id(bsuite_id)
    folder = BsuiteConfig(**config).mnist_dir
    digits = mnist.load(folder) if bsuite_id.startswith("mnist") else None
    return BsuiteEnvironment(bsuite_id, seed, first_episode, digits)
