"""Halite's feature sets `default` and `bearings`, in which each unit looks around on its own.

With `default` a unit sees a window of the board, and with `bearings` its own cell and the features
of that module. Halite is in units of 500, as in the observation.
"""

from typing import Any

import numpy as np

from mrl.environments.games.halite import bearings, rules
from mrl.kernels.jit import njit

SHIPS, YARDS = 20, 3
RADIUS = 3
_PLANES = np.array(
    [rules.HALITE, rules.OWN_SHIPS, rules.OWN_YARDS, *range(rules.OTHER_SHIPS, rules.OWN_BANK)]
)
_NUM_SCALARS = 17  # The number of scalar features at the end of a unit's observation.
_YARD_SPACING = 5  # The least distance between a new shipyard and the fleet's others.


def size(has_bearings: bool) -> int:
    """Returns the length of a unit's observation."""
    window = len(_PLANES) * (2 * RADIUS + 1) ** 2
    return (len(_PLANES) + bearings.SIZE if has_bearings else window) + _NUM_SCALARS


@njit
def cut_window(board: np.ndarray, side: int, cell: int, radius: int, out: np.ndarray) -> None:
    """Writes the `_PLANES` of the square around a cell, row by row, to the start of `out`."""
    at = 0
    for row in range(cell // side - radius, cell // side + radius + 1):
        for column in range(cell % side - radius, cell % side + radius + 1):
            there = board[row % side * side + column % side]
            for plane in _PLANES:
                out[at] = there[plane]
                at += 1


@njit
def offset_to_yard(cells: np.ndarray, alive: np.ndarray, side: int, cell: int) -> tuple[int, int]:
    """Returns the rows and columns from a cell to the fleet's nearest shipyard, or zeros."""
    down, across, nearest, half = 0, 0, 2 * side, side // 2
    for yard in range(SHIPS, SHIPS + YARDS):
        rows = (cells[yard] // side - cell // side + half) % side - half
        columns = (cells[yard] % side - cell % side + half) % side - half
        if alive[yard] and abs(rows) + abs(columns) < nearest:
            down, across, nearest = rows, columns, abs(rows) + abs(columns)
    return down, across


@njit(allocates=True)
def describe(
    boards: np.ndarray, survey: Any, side: int, max_moves: int, has_bearings: bool
) -> None:
    """Fills the units' observations, and applies the fleet's restrictions to their masks.

    The scalar features are the cargo; the distance and direction to the nearest shipyard; that
    direction times the cargo; the urgency of returning; the game's progress; the bank; the numbers
    of ships and shipyards; and the board's mean halite.
    """
    chart = np.empty(side * side, bearings.CELL)
    for k in range(len(boards)):
        board, cells, cargo = boards[k], survey.cells[k], survey.cargo[k]
        rows, masks = survey.bodies.observation[k], survey.bodies.legal_actions[k]
        alive, progress = survey.bodies.alive[k], board[0, rules.PROGRESS]
        ships, yards, left = alive[:SHIPS].sum(), alive[SHIPS:].sum(), (1 - progress) * max_moves
        halite, richest = board[:, rules.HALITE].astype(np.float64).mean(), -1
        if has_bearings:
            bearings.fill_chart(board, side, chart)
        for slot in np.nonzero(alive)[0]:
            cut_window(board, side, cells[slot], 0 if has_bearings else RADIUS, rows[slot])
            if has_bearings:
                out = rows[slot, len(_PLANES) : -_NUM_SCALARS]
                bearings.show(board, side, np.rint(left), chart, cells[slot], out)
            down, across = offset_to_yard(cells, alive, side, cells[slot])
            distance, out = abs(down) + abs(across), rows[slot, -_NUM_SCALARS:]
            out[0], out[1], out[2] = min(cargo[slot], 4), distance / 10, distance == 0
            out[3], out[4], out[5], out[6] = down > 0, across > 0, down < 0, across < 0
            for direction in range(4):
                out[7 + direction] = out[3 + direction] * min(cargo[slot], 2)
            out[11], out[12] = np.exp(-max(left - distance, 0) / 8), progress
            out[13], out[14] = min(board[0, rules.OWN_BANK], 1), ships / 10
            out[15], out[16] = yards / 2, 4 * halite
            if masks[slot, rules.CONVERT] and (richest < 0 or cargo[slot] > cargo[richest]):
                richest = int(slot)
            masks[slot, rules.CONVERT] *= 0 < yards < YARDS and distance >= _YARD_SPACING
            masks[slot, rules.SPAWN] *= slot < SHIPS or ships < SHIPS
        if yards == 0 and richest >= 0:
            masks[richest] = 0
            masks[richest, rules.CONVERT] = 1
