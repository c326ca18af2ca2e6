"""UCB and Thompson sampling for the bandit game, corrected for the decay of the arms."""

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
    """Pulls the arm with the highest estimated initial win rate times its remaining fraction."""

    game = "mab"

    @abc.abstractmethod
    def _rates(self, wins: np.ndarray, misses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Returns an exploratory estimate of each arm's initial win rate.

        `wins` and `misses` are counts for each arm, with the misses corrected for the arm's decay.
        """

    def act(self, views: interfaces.Views) -> list[int]:
        game: Any = views.seating.game
        decay, arms = min(game.config.decayRate, 1), []
        for index, seed in enumerate(views.seeds):
            counts = views.observation(index).observation.T.astype(np.float64) / rules.SCALE
            wins, rng = counts[rules.WINS], np.random.default_rng(seed)
            rates = self._rates(wins, np.maximum(counts[rules.EXPOSURE] - wins, 0), rng)
            remaining = decay ** (counts[rules.PULLS] + counts[rules.OTHERS_PULLS])
            arms.append(int(np.argmax(rates * remaining + 1e-9 * rng.random(len(wins)))))
        return arms


@dataclasses.dataclass(frozen=True)
class UCB(_Bandit):
    """Estimates an arm's win rate by an upper confidence bound of its Beta posterior.

    Attributes:
        exploration: The number of standard deviations that are added to the posterior mean.
    """

    name = "ucb"

    exploration: float = settings.bounded(1.0, 0)

    def _rates(self, wins: np.ndarray, misses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        total = wins + misses + 2
        mean = (wins + 1) / total
        return mean + self.exploration * np.sqrt(mean * (1 - mean) / (total + 1))


@dataclasses.dataclass(frozen=True)
class Thompson(_Bandit):
    """Estimates an arm's win rate by a sample from its Beta posterior (Thompson sampling)."""

    name = "thompson"

    def _rates(self, wins: np.ndarray, misses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.beta(wins + 1, misses + 1)
