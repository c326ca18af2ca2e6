"""bsuite's environments, made repeatable."""

import dataclasses
from typing import Any

import bsuite
import dm_env
import numpy as np
from bsuite import sweep
from bsuite.utils import datasets

from mrl.base import errors, seeding, settings
from mrl.environments import wrappers
from mrl.environments.adapters.bsuite import mnist

# Here a copy knows nothing that the observations do not tell. Elsewhere it exposes what is to be
# remembered, gives away what is to be learned, or lets a search average a noisy reward for free.
_NOTHING_HIDDEN = frozenset(
    {"catch", "catch_scale", "cartpole", "cartpole_scale", "cartpole_swingup"}
    | {"mountain_car", "mountain_car_scale"}
)


def check_id(bsuite_id: str) -> None:
    if bsuite_id not in sweep.SETTINGS:
        raise errors.unknown("bsuite id", bsuite_id, sweep.SETTINGS)


def experiment_of(bsuite_id: str) -> str:
    return bsuite_id.partition(sweep.SEPARATOR)[0]


def num_episodes(bsuite_id: str) -> int:
    """Returns the length of a full run."""
    return sweep.EPISODES[bsuite_id]


class BsuiteEnvironment(wrappers.Wrapper):
    """Seeds each episode from the seed and the episode's number.

    Most experiments take no seed, so the generators are seeded in place. What bsuite draws once to
    define a setting, such as the best arm, is left alone.
    """

    always_ends = True

    def __init__(
        self, bsuite_id: str, seed: int, first_episode: int, digits: mnist.Digits | None = None
    ):
        """The mnist experiments need `digits`."""
        check_id(bsuite_id)
        experiment, fetch = experiment_of(bsuite_id), datasets.load_mnist
        datasets.load_mnist = lambda: (digits, None)  # They have no argument for their data.
        try:
            super().__init__(bsuite.load(experiment, sweep.SETTINGS[bsuite_id]))
        finally:
            datasets.load_mnist = fetch
        self.name = f"bsuite:{bsuite_id}"
        self.hides_nothing = experiment in _NOTHING_HIDDEN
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
    mnist_dir: str | None = None


def load(
    bsuite_id: str, seed: int, first_episode: int, config: dict[str, Any]
) -> dm_env.Environment:
    settings.refuse_unknown("bsuite", config, BsuiteConfig)
    check_id(bsuite_id)
    folder = BsuiteConfig(**config).mnist_dir
    digits = mnist.load(folder) if bsuite_id.startswith("mnist") else None
    return BsuiteEnvironment(bsuite_id, seed, first_episode, digits)
