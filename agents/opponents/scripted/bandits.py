"""Players of the bandit game. They estimate each arm's first rate and allow for its decay."""

import abc
import dataclasses
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.agents.opponents.scripted import specialist
from mrl.base import settings
from mrl.environments.games.mab import rules


@dataclasses.dataclass(frozen=True)
class _Bandit(specialist.Specialist):
    game = "mab"

    @abc.abstractmethod
    def _hopes(self, wins: np.ndarray, misses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Returns a hopeful guess of each arm's first rate, from results at that rate."""

    def act(self, views: interfaces.Views) -> list[int]:
        game: Any = views.seating.game
        decay, arms = min(game.config.decayRate, 1), []
        for index, seed in enumerate(views.seeds):
            counts = views.observation(index).observation.T.astype(np.float64) / rules.SCALE
            wins, rng = counts[rules.WINS], np.random.default_rng(seed)
            hopes = self._hopes(wins, np.maximum(counts[rules.EXPOSURE] - wins, 0), rng)
            left = decay ** (counts[rules.PULLS] + counts[rules.OTHERS_PULLS])
            arms.append(int(np.argmax(hopes * left + 1e-9 * rng.random(len(wins)))))
        return arms


@dataclasses.dataclass(frozen=True)
class UCB(_Bandit):
    """The posterior mean plus `exploration` standard deviations."""

    name = "ucb"

    exploration: float = settings.bounded(1.0, 0)

    def _hopes(self, wins: np.ndarray, misses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        total = wins + misses + 2
        mean = (wins + 1) / total
        return mean + self.exploration * np.sqrt(mean * (1 - mean) / (total + 1))


@dataclasses.dataclass(frozen=True)
class Thompson(_Bandit):
    """A draw from the Beta posterior."""

    name = "thompson"

    def _hopes(self, wins: np.ndarray, misses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.beta(wins + 1, misses + 1)
