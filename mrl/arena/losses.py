"""Each fighter's worst losses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

COUNT = 3  # Of each fighter.


class Loss(NamedTuple):
    """A game that a fighter lost by `margin` in reward, and not by forfeit."""

    fighter: int
    game: int
    margin: float


def _margins(standings: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(standings.max(1, keepdims=True) - standings, posinf=0)


class Worst:
    """Of equal losses it keeps the earliest."""

    def __init__(self, num_fighters: int):
        self._found: list[list[Loss]] = [[] for _ in range(num_fighters)]

    def could_enter(self, lineups: np.ndarray, standings: np.ndarray) -> np.ndarray:
        """Returns which of some games in order, [G], are forfeits or would now be among them."""
        chosen, margins = np.isinf(standings).any(1), _margins(standings)
        for fighter, found in enumerate(self._found):
            own = np.where(lineups == fighter, margins, 0).max(1)
            rows = np.argsort(-own, kind="stable")[:COUNT]
            chosen[rows] |= own[rows] > (found[-1].margin if len(found) == COUNT else 0)
        return chosen

    def add(self, numbers: Sequence[int], lineups: np.ndarray, standings: np.ndarray) -> bool:
        """Returns whether any of the games is now among them."""
        before, margins = self.all(), _margins(standings)
        for row in np.flatnonzero(self.could_enter(lineups, standings)).tolist():
            for fighter in set(lineups[row].tolist()):
                if margin := float(margins[row][lineups[row] == fighter].max()):
                    found = [*self._found[fighter], Loss(fighter, int(numbers[row]), margin)]
                    self._found[fighter] = sorted(found, key=lambda x: (-x.margin, x.game))[:COUNT]
        return self.all() != before

    def all(self) -> list[Loss]:
        return [loss for found in self._found for loss in found]
