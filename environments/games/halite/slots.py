"""Kernels that put a fleet's units into slots, and follow them from one step to the next.

Each kernel handles K seats. A seat has N slots, of which the first `ships` are for ships and the
others for shipyards. A `survey` is a `fleet.Survey` or a `fleet.TargetSurvey`.
"""

from typing import Any

import numpy as np

from mrl.environments.games import torus
from mrl.environments.games.halite import rules
from mrl.kernels.jit import njit

NOWHERE = -1


@njit
def in_halite(amount: float) -> float:
    """Converts an observed amount to halite, rounded so that equal cargoes stay equal."""
    return np.rint(50_000.0 * np.float64(amount)) / 100


@njit
def fill(boards: np.ndarray, legal: np.ndarray, ships: int, survey: Any) -> None:
    """Puts the units into a zeroed survey's slots, in the order of their cells.

    Args:
        boards: The seats' observations, [K, cells, PLANES].
        legal: The seats' masks, [K, 2, cells, ORDERS].
        ships: The number of slots for ships.
        survey: Receives everything but the units' observations.
    """
    masks, alive = survey.bodies.legal_actions, survey.bodies.alive
    for k in range(len(boards)):
        for layer in range(2):
            slot, end = (0, ships) if layer == rules.SHIPS else (ships, alive.shape[1])
            plane = rules.OWN_SHIPS if layer == rules.SHIPS else rules.OWN_YARDS
            for cell in range(boards.shape[1]):
                if boards[k, cell, plane] and slot < end:
                    survey.cells[k, slot], alive[k, slot] = cell, True
                    survey.cargo[k, slot] = boards[k, cell, rules.OWN_CARGO] * (slot < ships)
                    masks[k, slot, 0] = 1  # Doing nothing stays legal when the game is over.
                    for order in range(1, rules.ORDERS):
                        masks[k, slot, order] = legal[k, layer, cell, order]
                    slot += 1


@njit
def reached(cell: int, order: int, side: int) -> int:
    """Returns the cell to which an order takes a ship."""
    return cell if order == rules.MINE else torus.neighbour(cell, order - 1, side, side)


@njit
def destination(cell: int, order: int, is_ship: bool, side: int) -> int:
    """Returns the cell on which a unit's order leaves a ship, or `NOWHERE`."""
    if is_ship:
        return NOWHERE if order == rules.CONVERT else reached(cell, order, side)
    return cell if order == rules.SPAWN else NOWHERE


@njit(allocates=True)
def link(
    before: Any, orders: np.ndarray, after: Any, ships: int, side: int, parents: np.ndarray
) -> None:
    """Writes, for each unit of `after`, the slot in `before` of the same unit or of its creator."""
    origins = np.empty((2, side * side), np.int64)
    for k in range(len(orders)):
        origins[:] = -1
        for slot in np.nonzero(before.bodies.alive[k])[0]:
            here, order = before.cells[k, slot], orders[k, slot]
            cell = destination(here, order, slot < ships, side)
            if cell != NOWHERE:
                origins[rules.SHIPS, cell] = slot
            if slot >= ships or order == rules.CONVERT:
                origins[rules.YARDS, here] = slot
        for slot in np.nonzero(after.bodies.alive[k])[0]:
            parents[k, slot] = origins[int(slot >= ships), after.cells[k, slot]]
