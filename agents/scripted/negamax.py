"""The fighter that looks a fixed number of moves ahead."""

import dataclasses
import time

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
        # Against a clock it deepens, for as long as the next depth is likely to fit.
        for depth in range(1 if views.deadline else self.depth, self.depth + 1):
            started = time.monotonic()
            game.lookahead.negamax(views.states, depth, game.num_actions, actions)
            now = time.monotonic()
            if views.deadline and now + (now - started) * game.num_actions > views.deadline:
                break
        return actions
