"""The fighter that runs Monte Carlo tree search with random rollouts in place of a network."""

import dataclasses
from collections.abc import Collection

import numpy as np

from mrl import interfaces
from mrl.base import settings
from mrl.fighters import searching
from mrl.rules import survey
from mrl.search import forest, games, planning

_MAX_SIMULATIONS = 10_000_000


@dataclasses.dataclass(frozen=True)
class RolloutMCTS(settings.Settings, interfaces.Fighter):
    """Searches with a uniform prior and one random rollout per leaf, and backs up proven results.

    Attributes:
        simulations: The number of simulations for each move. The search stops early once the result
            is proven.
        exploration: The PUCT constant c multiplied by the uniform prior probability of one move.
        leaf_batch: The largest number of leaves of one tree that are rolled out together.
        oracle: Whether the search may read what its seat cannot know. Its results are then labelled
            as an oracle's.
    """

    name = "mcts"
    stateless = True
    plans = True

    simulations: int = settings.bounded(1000, 1, _MAX_SIMULATIONS)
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

    def analyse(self, views: interfaces.Views, examine: Collection[int]) -> interfaces.Analysis:
        from mrl.search import analysis  # An exported bot never gets here, and lacks the module.

        assert views.seating.game is not None
        return analysis.in_game(views, self.search_config(views.seating.game), examine)

    def with_effort(self, factor: float) -> "RolloutMCTS":
        simulations = min(max(round(factor * self.simulations), 1), _MAX_SIMULATIONS)
        return dataclasses.replace(self, simulations=simulations)

    def search_config(self, game: interfaces.Game) -> planning.PlanConfig:
        """Returns the search's settings for a game, with c = `exploration` × branching factor."""
        branching = survey.of(game).branching if survey.is_needed(game) else game.num_actions
        return planning.PlanConfig(
            num_simulations=self.simulations,
            ucb_scaling=self.exploration * branching,
            leaf_batch=self.leaf_batch,
            fpu_reduction=None,
            foresight=False,
            oracle=self.oracle,
        )
