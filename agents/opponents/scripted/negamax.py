"""The fighter that runs negamax search with alpha-beta pruning to a fixed depth."""

import dataclasses
import time

import numpy as np

from mrl import interfaces
from mrl.base import settings
from mrl.process import interrupts


def _best_moves(game: interfaces.Game, states: np.ndarray, depth: int) -> np.ndarray:
    """Returns the best move in each state. The kernel pauses regularly so that Ctrl-C works."""
    plies, actions = depth + 1, np.empty(len(states), np.int64)
    line, masks = np.empty(plies, game.dtype), np.empty((plies, game.num_actions), bool)
    tried, bounds = np.empty(plies, np.int64), np.empty((2, plies))
    order, cursor = np.empty(game.num_actions, np.int64), np.array([0, -1])
    while not game.lookahead.negamax(line, masks, tried, bounds, order, cursor, states, actions):
        interrupts.check()
    return actions


@dataclasses.dataclass(frozen=True)
class Negamax(settings.Settings, interfaces.Fighter):
    """Plays for the fastest win or the slowest loss that it can see, and otherwise at random.

    Attributes:
        depth: The number of plies (moves of either seat) to search.
    """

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
        # With a deadline, deepen iteratively for as long as the next depth is likely to finish.
        for depth in range(1 if views.deadline else self.depth, self.depth + 1):
            started = time.monotonic()
            actions = _best_moves(game, views.states, depth)
            now = time.monotonic()
            if views.deadline and now + (now - started) * game.num_actions > views.deadline:
                break
        return actions
