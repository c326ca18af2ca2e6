"""The expander of a compiled game."""

import numpy as np

from mrl import interfaces
from mrl.kernels import jit
from mrl.search.expanders import base
from mrl.search.kernels import expansion


class CompiledExpander(base.GameExpander):
    """Keeps a state for each node, and expands a whole round in one kernel call."""

    def __init__(self, game: interfaces.Game, roots: np.ndarray, foresight: bool = False):
        """Starts from the states `roots` [B]. `foresight` is as in `PlanConfig`."""
        super().__init__(game, roots)
        self._kernels = jit.specialise(expansion, game.lookahead.rules, lookahead=game.lookahead)
        self._options = game.plays_for_rank, foresight and game.combinatorial

    def open(self, forest: base.Arrays, roots: np.ndarray) -> base.Leaves:
        self._states = np.empty(len(forest.nodes), self.game.dtype)
        raw = np.dtype((np.void, self.game.dtype.itemsize))  # Records are copied field by field.
        self._states.view(raw)[roots] = self._roots.view(raw)
        return self.expand(forest, roots)

    def expand(self, forest: base.Arrays, nodes: np.ndarray) -> base.Leaves:
        leaves, stride = self._empty_leaves(nodes), len(forest.nodes) // len(forest.trees)
        self._kernels.expand(
            self._states, forest.nodes, forest.edges, nodes, stride, *self._options, *leaves[1:]
        )
        return leaves

    def rows(
        self, features: interfaces.Features, leaves: base.Leaves, asks: np.ndarray
    ) -> np.ndarray:
        return features.rows(self._states, asks[1], asks[2])

    def roll_out(self, leaves: base.Leaves) -> tuple[np.ndarray, np.ndarray]:
        game, values = self.game, np.empty(leaves.asks.shape)
        options = game.num_actions, game.takes_turns, game.plays_for_rank
        game.lookahead.rollouts(self._states, leaves.nodes, *options, values)
        return np.ones(leaves.masks.shape, np.float32), values

    def balance(self, leaves: base.Leaves, values: np.ndarray) -> None:
        if self.game.plays_for_rank and not self.game.takes_turns:
            self._kernels.balance(self._states, leaves.nodes, leaves.asks, values)
