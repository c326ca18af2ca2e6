"""The rules of ConnectX for large boards, on a grid of Kaggle's marks with row 0 on top."""

from typing import Any

import numpy as np

from mrl.environments.games import marks
from mrl.environments.games.connectx.bitboard import acts, redraw, start
from mrl.kernels.jit import njit

__all__ = ["acts", "legal", "observe", "redraw", "start", "step"]


@njit
def legal(state: Any, seat: int, mask: np.ndarray) -> None:
    for column in range(state.columns):
        mask[column] = state.cells[0, column] == 0


@njit
def run_length(state: Any, row: int, column: int, down: int, right: int) -> int:
    """Counts the consecutive cells beyond a cell, in one direction, that have the same mark."""
    mark, count = state.cells[row, column], 0
    row, column = row + down, column + right
    while 0 <= row < state.rows and 0 <= column < state.columns:
        if state.cells[row, column] != mark:
            break
        row, column, count = row + down, column + right, count + 1
    return count


@njit
def step(state: Any, actions: np.ndarray) -> None:
    seat = state.step & 1
    column = actions[seat]
    if not (0 <= column < state.columns and state.cells[0, column] == 0):
        marks.forfeit(state, seat)
        return
    row = run_length(state, 0, column, 1, 0)
    state.cells[row, column] = seat + 1
    for down, right in ((1, 0), (0, 1), (1, 1), (1, -1)):
        ahead = run_length(state, row, column, down, right)
        if 1 + ahead + run_length(state, row, column, -down, -right) >= state.inarow:
            marks.finish(state, seat)


@njit
def observe(state: Any, seat: int, out: np.ndarray) -> None:
    for row in range(state.rows):
        for column in range(state.columns):
            out[row, column, 0] = state.cells[row, column] == seat + 1
            out[row, column, 1] = state.cells[row, column] == 2 - seat
