"""What the expanders of compiled and of Python games share."""

import abc

import numpy as np

from mrl import interfaces
from mrl.search.expanders import base


class GameExpander(base.Expander):
    """Searches from some of a game's states."""

    def __init__(self, game: interfaces.Game, roots: np.ndarray):
        self.game, self._roots = game, roots
        self.num_seats, self.num_actions = game.num_seats, game.num_actions
        self.num_movers, self.combinatorial = game.num_movers, game.combinatorial
        self.is_normalised = game.combinatorial or game.plays_for_rank

    @abc.abstractmethod
    def rows(
        self, features: interfaces.Features, leaves: base.Leaves, asks: np.ndarray
    ) -> np.ndarray:
        """Returns a row of features for each column of `asks`: a leaf's number, node and seat."""

    @abc.abstractmethod
    def roll_out(self, leaves: base.Leaves) -> tuple[np.ndarray, np.ndarray]:
        """Evaluates each of the latest leaves by one random game, with a uniform prior."""

    def balance(self, leaves: base.Leaves, values: np.ndarray) -> None:
        """Makes the separate estimates of simultaneous seats agree on a known total."""
