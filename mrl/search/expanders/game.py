"""The base class of the expanders of compiled games and Python games."""

import abc

import numpy as np

from mrl import interfaces
from mrl.search.expanders import base


class GameExpander(base.Expander):
    """An expander whose roots are states of a `Game`."""

    def __init__(self, game: interfaces.Game, roots: np.ndarray):
        self.game, self._roots = game, roots
        self.num_seats, self.num_actions = game.num_seats, game.num_actions
        self.num_movers, self.combinatorial = game.num_movers, game.combinatorial
        self.is_normalised = game.combinatorial or game.plays_for_rank

    @abc.abstractmethod
    def rows(
        self, features: interfaces.Features, leaves: base.Leaves, asks: np.ndarray
    ) -> np.ndarray:
        """Returns features [R, D] for the R columns (leaf index, node, seat) of `asks` [3, R]."""

    @abc.abstractmethod
    def roll_out(self, leaves: base.Leaves) -> tuple[np.ndarray, np.ndarray]:
        """Evaluates each of the latest leaves by one random rollout, with a uniform prior."""

    def balance(self, leaves: base.Leaves, values: np.ndarray) -> None:
        """Shifts simultaneous seats' `values` [K, S] in place to match a known total, if any."""
