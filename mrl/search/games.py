"""A native game as the model of a search."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.kernels import jit
from mrl.search import forest as forest_lib
from mrl.search.kernels import expansion

#: Takes observations, as a list or one stacked `OLT`; returns priors [K, A] and values [K].
Network = Callable[[Any], tuple[np.ndarray, np.ndarray]]


def num_movers(game: interfaces.Game) -> int:
    return 1 if game.takes_turns else game.num_seats


def refusal(game: interfaces.Game | None) -> str | None:
    """Returns why a game cannot be searched, if it cannot."""
    if game is None:
        return "it needs a game with native rules"
    return f"a move in {game.name} is too many choices to search" if game.action_shape else None


def is_ranked(game: interfaces.Game) -> bool:
    """A lone seat has no rank, and plays for its score."""
    return game.ranked and game.num_seats > 1


class GameExpander:
    """Keeps a state for each node, and expands a whole round in one kernel call."""

    def __init__(
        self,
        game: interfaces.Game,
        forest: forest_lib.Forest,
        roots: np.ndarray,
        foresight: bool = False,
    ):
        """`foresight` looks two plies beyond every leaf of a combinatorial game."""
        self.game = game
        self.states = np.empty(len(forest.nodes), game.dtype)
        raw = np.dtype((np.void, game.dtype.itemsize))  # Records would be copied field by field.
        self.states.view(raw)[forest.roots] = roots.view(raw)
        self._forest = forest
        self._kernels = jit.specialise(expansion, game.rules, lookahead=game.lookahead)
        self._options = forest.simulations + 1, is_ranked(game), foresight and game.combinatorial

    def expand(self, nodes: np.ndarray) -> forest_lib.Leaves:
        """Plays the moves that lead to each node."""
        shape = len(nodes), self._forest.edges.shape[1]
        asks = np.zeros((len(nodes), self.game.num_seats), bool)
        leaves = forest_lib.Leaves(nodes, np.empty(shape, bool), np.empty(shape, np.int8), asks)
        self._kernels.expand(self.states, self._forest.nodes, nodes, *self._options, *leaves[1:])
        return leaves

    def roll_out(self, leaves: forest_lib.Leaves) -> tuple[np.ndarray, np.ndarray]:
        """Evaluates each leaf by one random game, with a uniform prior."""
        game, values = self.game, np.empty(leaves.asks.shape)
        options = game.num_actions, game.takes_turns, is_ranked(game)
        game.lookahead.rollouts(self.states, leaves.nodes, *options, values)
        return np.ones(leaves.masks.shape, np.float32), values

    def balance(self, leaves: forest_lib.Leaves, values: np.ndarray) -> None:
        """Makes the separate estimates of simultaneous seats agree on their total."""
        if is_ranked(self.game) and not self.game.takes_turns:
            self._kernels.balance(self.states, leaves.nodes, leaves.asks, values)

    def evaluate(
        self, network: Network, leaves: forest_lib.Leaves
    ) -> tuple[np.ndarray, np.ndarray]:
        """The network gives the mover's value. The other seats share its opposite."""
        priors = np.zeros(leaves.masks.shape, np.float32)
        values = np.zeros(leaves.asks.shape)
        live, movers = np.nonzero(leaves.asks)
        if len(live):
            seen = self.game.observe(self.states.take(leaves.nodes[live]), movers)
            masks = leaves.masks[live].astype(np.float32)
            priors[live], value = network(
                interfaces.OLT(seen, masks, np.zeros((len(live), 1), np.float32))
            )
            values[live] = -value[:, None] / max(self.game.num_seats - 1, 1)
            values[live, movers] = value
        return priors, values
