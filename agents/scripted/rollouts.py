"""The fighter that searches with random games in place of a network."""

import dataclasses

import numpy as np

from mrl import interfaces, settings
from mrl.search import expanders, rounds
from mrl.search import forest as forest_lib

_NODES_AT_ONCE = 1 << 17  # Games are searched together until their trees outgrow the CPU's cache.


@dataclasses.dataclass(frozen=True)
class RolloutMCTS(settings.Settings, interfaces.Fighter):
    """PUCT with a uniform prior, one random game a leaf, and proven results backed up.

    Attributes:
        simulations: for each move; fewer once the result is proven.
        exploration: PUCT's c times the prior of one move.
        leaf_batch: the most leaves of one tree that are rolled out together.
    """

    name = "mcts"
    stateless = True

    simulations: int = settings.bounded(1000, 1, 10_000_000)
    exploration: float = settings.bounded(0.7, 0)
    leaf_batch: int = settings.bounded(128, 1, rounds.MAX_LEAF_BATCH)

    def refusal(self, seating: interfaces.Seating) -> str | None:
        if seating.game is None or not seating.game.takes_turns:
            return "it needs a native game whose seats take turns"
        forest_lib.check_size(self.simulations, seating.game.num_actions)
        return None

    def act(self, views: interfaces.Views) -> np.ndarray:
        game = views.seating.game
        assert game is not None
        size = max(1, _NODES_AT_ONCE // self.simulations)
        parts = [slice(start, start + size) for start in range(0, len(views), size)]
        forests = (self.search(game, views.states[part], views.seeds[part]) for part in parts)
        return np.concatenate([forest.best_moves() for forest in forests])

    def search(
        self, game: interfaces.Game, states: np.ndarray, seeds: np.ndarray
    ) -> forest_lib.Forest:
        """Returns a tree for each state."""
        forest = forest_lib.Forest(
            seeds,
            simulations=self.simulations,
            num_actions=game.num_actions,
            num_seats=game.num_seats,
            ucb_scaling=self.exploration * game.num_actions,
            prove=game.combinatorial,
        )
        expander = expanders.GameExpander(game, forest, states)
        forest.plant(expander.root_movers, expander.root_masks, expander.root_masks)
        rounds.grow(forest, expander, expander.roll_out, leaf_batch=self.leaf_batch)
        return forest
