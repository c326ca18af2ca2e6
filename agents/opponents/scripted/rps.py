"""Simple scripted fighters for rock, paper, scissors."""

import dataclasses
from typing import Any, ClassVar

import numpy as np

from mrl import interfaces
from mrl.agents.opponents.scripted import specialist
from mrl.base import settings
from mrl.environments.games.rps import rules
from mrl.kernels import chance
from mrl.kernels.jit import njit


@njit
def best_reply(state: Any, weights: np.ndarray) -> int:
    """Returns the best response to `weights` over the opponent's signs. Ties break at random."""
    best, best_gain = 0, -np.inf
    for own in range(state.signs):
        gain = 1e-9 * chance.uniform(state)
        for other in range(state.signs):
            gain += weights[other] * rules.payoff(own, other)
        if gain > best_gain:
            best, best_gain = own, gain
    return best


@njit
def counter_frequencies(states: np.ndarray, seats: np.ndarray, out: np.ndarray) -> None:
    """Writes each state's best response to the counts of the opponent's signs to `out`."""
    for i in range(len(states)):
        out[i] = best_reply(states[i], states[i].counts[1 - seats[i]])


@njit(allocates=True)
def counter_history(states: np.ndarray, seats: np.ndarray, out: np.ndarray, depth: int) -> None:
    """Writes each state's best response to the signs that followed similar histories to `out`.

    An earlier round has the weight 4^m if the m rounds before it match the last m rounds, for the
    largest such m from 1 to `depth`.
    """
    for i in range(len(states)):
        state, weights = states[i], np.zeros(5)
        known = min(state.rounds, rules.MEMORY)
        for ago in range(1, known):
            match = 0
            while match < min(depth, known - ago) and same_round(state, match + 1, ago + match + 1):
                match += 1
            followed = rules.recall(state, 1 - seats[i], ago)
            if match and followed >= 0:
                weights[followed] += 4.0**match
        out[i] = best_reply(state, weights)


@njit
def same_round(state: Any, one: int, other: int) -> bool:
    """Returns whether both seats played the same signs `one` and `other` rounds ago."""
    first = rules.recall(state, 0, one) == rules.recall(state, 0, other)
    return first and rules.recall(state, 1, one) == rules.recall(state, 1, other)


@dataclasses.dataclass(frozen=True)
class Rock(specialist.Specialist):
    """Always plays rock. A subclass sets another constant `sign`."""

    name, game = "rock", "rps"
    sign: ClassVar[int] = 0

    def act(self, views: interfaces.Views) -> np.ndarray:
        return np.full(len(views), self.sign)


class Paper(Rock):
    name, sign = "paper", 1


class Scissors(Rock):
    name, sign = "scissors", 2


@dataclasses.dataclass(frozen=True)
class Frequency(specialist.Specialist):
    """Plays the best response to the frequencies of the opponent's signs so far."""

    name, game = "frequency", "rps"

    def act(self, views: interfaces.Views) -> np.ndarray:
        return self._run(counter_frequencies, views)


@dataclasses.dataclass(frozen=True)
class History(specialist.Specialist):
    """Finds earlier occurrences of the last few rounds, and counters what the opponent did next.

    Attributes:
        depth: The largest number of rounds that are matched.
    """

    name, game = "history", "rps"

    depth: int = settings.bounded(6, 1, 100)

    def act(self, views: interfaces.Views) -> np.ndarray:
        return self._run(counter_history, views, self.depth)
