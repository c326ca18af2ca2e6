"""The rules of ConnectX on bitboards, with one 64-bit word for each seat's stones.

A column takes `rows + 1` bits, from the bottom up. The extra bit stays empty, so that no line
continues into the next column.
"""

from typing import Any

import numpy as np

from mrl.environments.games import marks
from mrl.kernels.jit import njit


def fits(rows: int, columns: int) -> bool:
    """Returns whether a board fits in a bitboard.

    The sign bit may be the last column's extra bit, and a diagonal's shift must stay under 64.
    """
    return (rows + 1) * columns <= 64 and rows + 2 < 64


@njit
def start(state: Any) -> None:
    pass


@njit
def acts(state: Any, seat: int) -> bool:
    return state.step & 1 == seat


@njit
def has_room(state: Any, column: int) -> bool:
    top = column * (state.rows + 1) + state.rows - 1
    return ((state.stones[0] | state.stones[1]) >> top) & 1 == 0


@njit
def legal(state: Any, seat: int, mask: np.ndarray) -> None:
    for column in range(state.columns):
        mask[column] = has_room(state, column)


@njit
def has_line(stones: int, rows: int, inarow: int) -> bool:
    """Returns whether a bitboard has `inarow` stones in a line.

    For each direction, pass k keeps the stones that begin a line of k + 1 stones.
    """
    up = across = rising = falling = stones
    for _ in range(inarow - 1):
        up &= up >> 1
        across &= across >> (rows + 1)
        rising &= rising >> (rows + 2)
        falling &= falling >> rows
    return (up | across | rising | falling) != 0


@njit
def step(state: Any, actions: np.ndarray) -> None:
    seat = state.step & 1
    column = actions[seat]
    if not (0 <= column < state.columns and has_room(state, column)):
        marks.forfeit(state, seat)
        return
    # Adding a column's bottom bit carries up to its lowest empty cell.
    taken = state.stones[0] | state.stones[1]
    state.stones[seat] |= (taken + (1 << (column * (state.rows + 1)))) & ~taken
    if has_line(state.stones[seat], state.rows, state.inarow):
        marks.finish(state, seat)


@njit
def observe(state: Any, seat: int, out: np.ndarray) -> None:
    own, other = state.stones[seat], state.stones[1 - seat]
    for row in range(state.rows):
        for column in range(state.columns):
            bit = column * (state.rows + 1) + state.rows - 1 - row
            out[row, column, 0] = (own >> bit) & 1
            out[row, column, 1] = (other >> bit) & 1


@njit
def redraw(state: Any, seat: int) -> None:
    pass
