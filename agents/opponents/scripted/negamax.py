"""The fighter that runs negamax search with alpha-beta pruning to a fixed depth."""

import dataclasses
import math
import time
from collections.abc import Collection
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import settings
from mrl.process import interrupts

_MAX_DEPTH = 64


def _search(game: interfaces.Game, states: np.ndarray, depth: int) -> tuple[np.ndarray, float]:
    """Returns the best move in each state, and the last state's score for its mover.

    The score of a win in n plies is depth + 1 - n, that of a loss its negative, and any other 0.
    The kernel pauses regularly so that Ctrl-C works.
    """
    plies, actions = depth + 1, np.empty(len(states), np.int64)
    line, masks = np.empty(plies, game.dtype), np.empty((plies, game.num_actions), bool)
    tried, bounds = np.empty(plies, np.int64), np.empty((2, plies))
    order, cursor = np.empty(game.num_actions, np.int64), np.array([0, -1])
    while not game.lookahead.negamax(line, masks, tried, bounds, order, cursor, states, actions):
        interrupts.check()
    return actions, float(bounds[0, 0])


def _analysed(game: interfaces.Game, state: np.ndarray, action: int, depth: int) -> Any:
    """Returns the `MoveAnalysis` of an action, with a line only where the result is proven."""
    states, seat, line = game.copy(state), game.acting(state)[0].argmax(), [action]
    game.step(states, [[action] * 2])
    while not states["over"][0] and len(line) < depth:
        (reply,), score = _search(game, states, depth - len(line))
        if not score:
            break
        line.append(int(reply))
        game.step(states, [[reply] * 2])
    if not states["over"][0]:
        return interfaces.MoveAnalysis(action, value=0.0, line=[action])
    value = float(states["scores"][0, seat])
    proven: Any = ("draw", "win", "loss")[int(value)]
    plies = len(line) if value else None
    return interfaces.MoveAnalysis(action, value=value, line=line, proven=proven, plies=plies)


@dataclasses.dataclass(frozen=True)
class Negamax(settings.Settings, interfaces.Fighter):
    """Plays for the fastest win or the slowest loss that it can see, and otherwise at random.

    Attributes:
        depth: The number of plies (moves of either seat) to search.
    """

    name = "negamax"
    stateless = True

    depth: int = settings.bounded(4, 1, _MAX_DEPTH)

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
            actions, _ = _search(game, views.states, depth)
            now = time.monotonic()
            if views.deadline and now + (now - started) * game.num_actions > views.deadline:
                break
        return actions

    def analyse(self, views: interfaces.Views, examine: Collection[int]) -> interfaces.Analysis:
        game: Any = views.seating.game
        legal = np.flatnonzero(views.legal[0]).tolist()
        moves = [_analysed(game, views.states, action, self.depth) for action in legal]
        return interfaces.Analysis.of_values(moves)

    def with_effort(self, factor: float) -> "Negamax":
        depth = self.depth + round(math.log(factor, 4))  # A ply costs about four times the work.
        return dataclasses.replace(self, depth=min(max(depth, 1), _MAX_DEPTH))
