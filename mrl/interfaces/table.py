"""A table is one many-seat game in progress, whichever engine runs it."""

import abc
from typing import Any

import numpy as np
import tree

from mrl.interfaces import fighter
from mrl.interfaces import observation as observation_lib


class Table(abc.ABC):
    """All that an adapter implements: both dm_env views are built on it.

    Like an environment, it may offer `snapshot()` and `restore(token)`.
    """

    seating: fighter.Seating
    num_seats: int

    @abc.abstractmethod
    def start(self, seed: int) -> None:
        """Starts a new game."""

    @abc.abstractmethod
    def acting(self) -> list[int]:
        """Returns the seats that are to act. There are none once the game is over."""

    @abc.abstractmethod
    def play(self, actions: Any) -> None:
        """Plays a joint action, [S]. An illegal one forfeits; idle seats' are ignored."""

    @abc.abstractmethod
    def observe(self, seat: int) -> observation_lib.OLT:
        """Returns what a seat sees."""

    @abc.abstractmethod
    def view(self, seat: int, seed: int) -> fighter.Views:
        """Returns what a seat sees, for a fighter."""

    @abc.abstractmethod
    def scores(self) -> np.ndarray:
        """Returns each seat's reward so far, [S]."""

    @abc.abstractmethod
    def forfeits(self) -> np.ndarray:
        """Returns which seats have forfeited, bool [S]."""

    @abc.abstractmethod
    def render(self) -> str:
        """Returns the position as text."""

    def look(self) -> observation_lib.OLT:
        """Returns what all seats see, stacked on a leading axis."""
        seen = [self.observe(seat) for seat in range(self.num_seats)]
        return tree.map_structure(lambda *parts: np.stack(parts), *seen)

    def play_and_look(self, actions: Any) -> tuple[np.ndarray, observation_lib.OLT, bool]:
        """Plays, and returns the rewards [S], what all seats see, and whether the game is over."""
        before = self.scores()
        self.play(actions)
        return self.scores() - before, self.look(), not self.acting()

    def outcomes(self) -> np.ndarray:
        """Returns [S]: 1 for a sole first place, 0 for a shared one, and -1 for any other."""
        scores = np.where(self.forfeits(), -np.inf, self.scores())
        first = (scores == scores.max()) & ~self.forfeits()
        return np.where(first, int(first.sum() == 1), -1)
