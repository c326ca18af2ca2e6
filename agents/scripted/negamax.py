"""The fighter that looks a fixed number of moves ahead."""

import dataclasses

import numpy as np

from mrl import interfaces, settings


@dataclasses.dataclass(frozen=True)
class Negamax(settings.Settings, interfaces.Fighter):
    """Takes the soonest win and the latest loss within `depth` plies; otherwise plays at random."""

    name = "negamax"
    stateless = True

    depth: int = settings.bounded(4, 1, 64)

    def refusal(self, seating: interfaces.Seating) -> str | None:
        if seating.game is None or not seating.game.combinatorial:
            return "it needs a native game of two seats that take turns"
        return None

    def act(self, views: interfaces.Views) -> np.ndarray:
        game = views.seating.game
        assert game is not None
        actions = np.empty(len(views), np.int64)
        game.lookahead.negamax(views.states, self.depth, game.num_actions, actions)
        return actions
