"""Tic-tac-toe. An action is the index of a cell, counted row by row."""

import functools
import sys
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.environments.games import kaggle_game, marks
from mrl.interfaces import features
from mrl.kernels.jit import njit

# The winning lines as bit masks, with one bit for each cell and one octal digit for each row.
_LINES = (0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124)


@njit
def start(state: Any) -> None:
    pass


@njit
def acts(state: Any, seat: int) -> bool:
    return state.step % 2 == seat


@njit
def is_free(state: Any, cell: int) -> bool:
    return ((state.marks[0] | state.marks[1]) >> cell) & 1 == 0


@njit
def legal(state: Any, seat: int, mask: np.ndarray) -> None:
    for cell in range(9):
        mask[cell] = is_free(state, cell)


@njit
def step(state: Any, actions: np.ndarray) -> None:
    seat = state.step % 2
    cell = actions[seat]
    if not (0 <= cell < 9 and is_free(state, cell)):
        marks.forfeit(state, seat)
        return
    state.marks[seat] |= 1 << cell
    for line in _LINES:
        if state.marks[seat] & line == line:
            marks.finish(state, seat)


@njit
def observe(state: Any, seat: int, out: np.ndarray) -> None:
    for cell in range(9):
        out[cell // 3, cell % 3, 0] = (state.marks[seat] >> cell) & 1
        out[cell // 3, cell % 3, 1] = (state.marks[1 - seat] >> cell) & 1


@njit
def redraw(state: Any, seat: int) -> None:
    pass


class _SquareFeatures(features.Features):
    """The observation as features, with the eight symmetries of a square."""

    def symmetries(self) -> features.Symmetries:
        """Returns the four rotations and their mirror images."""
        turns = [lambda board, k=k: np.rot90(board[:: 1 if k < 4 else -1], k) for k in range(8)]
        return self._turned([(turn, turn(np.arange(9).reshape(3, 3)).ravel()) for turn in turns])


class TicTacToe(marks.MarkGame):
    """Kaggle's tic-tac-toe: three in a row on a 3×3 board."""

    name = "tictactoe"
    title = "Tic Tac Toe"
    Config = kaggle_game.KaggleConfig

    def __init__(self, config: kaggle_game.KaggleConfig):
        super().__init__(
            config,
            sys.modules[__name__],
            [("marks", np.int32, (2,))],
            num_seats=2,
            num_actions=9,
            observation_spec=marks.planes_spec(3, 3),
            max_moves=min(9, config.episodeSteps - 1),
        )
        self.inarow = 3

    @functools.cached_property
    def features(self) -> _SquareFeatures:
        return _SquareFeatures(self)

    def action_name(self, state: np.record, seat: int, action: int) -> str:
        return f"{'abc'[action % 3]}{action // 3 + 1}"

    def grid_view(self, state: np.record, seat: int) -> interfaces.Grid:
        return super().grid_view(state, seat)._replace(row_labels="123")

    def _action_at(self, row: int, column: int) -> int:
        return 3 * row + column

    def _write_board(self, state: np.record, board: np.ndarray) -> None:
        state["marks"] = [(1 << np.flatnonzero(board == mark)).sum() for mark in (1, 2)]
