"""Tracks the games that each fighter lost by the widest margin."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

COUNT = 3  # Losses that are kept for each fighter.


class Loss(NamedTuple):
    """A game that a fighter lost other than by forfeit.

    Attributes:
        fighter: The fighter's index.
        game: The game's number.
        margin: The highest reward in the game minus the fighter's reward.
    """

    fighter: int
    game: int
    margin: float


def _margins(standings: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(standings.max(1, keepdims=True) - standings, posinf=0)


class Worst:
    """Keeps each fighter's `COUNT` worst losses. Ties go to the earliest games."""

    def __init__(self, num_fighters: int):
        self._losses: list[list[Loss]] = [[] for _ in range(num_fighters)]

    def could_enter(self, lineups: np.ndarray, standings: np.ndarray) -> np.ndarray:
        """Returns which games have a forfeit or would rank among the worst losses, bool [G].

        `lineups` and `standings` are [G, S], with the games in the order of play.
        """
        chosen, margins = np.isinf(standings).any(1), _margins(standings)
        for fighter, found in enumerate(self._losses):
            own = np.where(lineups == fighter, margins, 0).max(1)
            rows = np.argsort(-own, kind="stable")[:COUNT]
            chosen[rows] |= own[rows] > (found[-1].margin if len(found) == COUNT else 0)
        return chosen

    def add(self, numbers: Sequence[int], lineups: np.ndarray, standings: np.ndarray) -> bool:
        """Records some games, and returns whether any is now among the worst losses."""
        before, margins = self.all(), _margins(standings)
        for row in np.flatnonzero(self.could_enter(lineups, standings)).tolist():
            for fighter in set(lineups[row].tolist()):
                if margin := float(margins[row][lineups[row] == fighter].max()):
                    found = [*self._losses[fighter], Loss(fighter, int(numbers[row]), margin)]
                    self._losses[fighter] = sorted(found, key=lambda x: (-x.margin, x.game))[:COUNT]
        return self.all() != before

    def all(self, count: int = COUNT) -> list[Loss]:
        """Returns up to `count` of each fighter's losses, the worst first."""
        return [loss for found in self._losses for loss in found[:count]]
