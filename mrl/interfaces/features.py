"""What a network is shown of a native state in self-play, and the symmetries of that."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class Symmetries(NamedTuple):
    """G ways to turn a position into an equal one. The first changes nothing.

    `row[columns[g]]` is the turned row, and `policy[actions[g]]` its policy.
    """

    columns: np.ndarray  # [G, D]
    actions: np.ndarray  # [G, A]


class Features:
    """A flat row for one seat of a state: a board of planes, and then any other numbers.

    This base class shows the observation. A game's own may add what the rules make easy to count
    and a small network finds hard to learn.

    Attributes:
        board: the shape of the leading part, which is [H, W, C] if a convolution can read it.
        size: D, the length of a row.
    """

    def __init__(self, game: Any, board: tuple[int, ...] | None = None, extras: int = 0):
        self.game = game
        self.board = board or game.observation_spec.shape
        self.size = math.prod(self.board) + extras

    def rows(self, states: np.ndarray, places: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """Returns float32 [K, D] for K places in `states`, each with a seat. Nothing is checked."""
        out = np.zeros((len(places), *self.board), self.game.observation_spec.dtype)
        self.game.kernels.observe_at(states, places, seats, out)
        return out.reshape(len(out), -1).astype(np.float32, copy=False)

    def symmetries(self) -> Symmetries:
        return self._turned([(lambda board: board, np.arange(self.game.num_actions))])

    def _turned(self, turns: Sequence[tuple[Callable[[Any], Any], Any]]) -> Symmetries:
        """Takes functions that turn the board, each with its order of the actions."""
        places = np.arange(self.size)
        board, extras = np.split(places, [math.prod(self.board)])
        columns = [np.append(turn(board.reshape(self.board)), extras) for turn, _ in turns]
        return Symmetries(np.array(columns), np.array([actions for _, actions in turns]))
