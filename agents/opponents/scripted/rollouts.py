"""The fighter that searches with random games in place of a network."""

import dataclasses

import numpy as np

from mrl import interfaces
from mrl.base import settings
from mrl.fighters import searching
from mrl.rules import survey
from mrl.search import forest, games, planning


@dataclasses.dataclass(frozen=True)
class RolloutMCTS(settings.Settings, interfaces.Fighter):
    """A uniform prior, one random game a leaf, and proven results backed up.

    Attributes:
        simulations: for each move; fewer once the result is proven.
        exploration: PUCT's c times the prior of one move.
        leaf_batch: the most leaves of one tree that are rolled out together.
        oracle: whether it reads what its seat cannot know. Its results are then labelled so.
    """

    name = "mcts"
    stateless = True
    plans = True

    simulations: int = settings.bounded(1000, 1, 10_000_000)
    exploration: float = settings.bounded(0.7, 0)
    leaf_batch: int = settings.bounded(128, 1, forest.MAX_LEAF_BATCH)
    oracle: bool = False

    def refusal(self, seating: interfaces.Seating) -> str | None:
        game, reason = seating.game, games.refusal(seating.game, self.oracle)
        if game is not None and not reason:
            forest.check_size(self.simulations, game.num_movers * game.num_actions)
        return reason

    def act(self, views: interfaces.Views) -> np.ndarray:
        assert views.seating.game is not None
        return searching.moves(views, self.search_config(views.seating.game))

    def search_config(self, game: interfaces.Game) -> planning.PlanConfig:
        choices = survey.of(game).branching if survey.is_needed(game) else game.num_actions
        return planning.PlanConfig(
            num_simulations=self.simulations,
            ucb_scaling=self.exploration * choices,
            leaf_batch=self.leaf_batch,
            fpu_reduction=None,
            foresight=False,
            oracle=self.oracle,
        )
