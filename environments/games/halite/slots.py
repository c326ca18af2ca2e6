"""Kernels that keep a fleet's units in slots: they fill the slots, follow the units, and pay them.

Each kernel handles K seats. A seat has N slots, of which the first `ships` are for ships and the
others for shipyards. A `survey` is a `fleet.Survey`.
"""

from typing import Any

import numpy as np

from mrl.environments.games.halite import rules
from mrl.environments.games.halite.bearings import reached
from mrl.kernels.jit import njit

NOWHERE = -1
_MINED_SHARE = 0.5  # The fraction of halite that is rewarded on mining. Banking pays the rest.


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
def destination(cell: int, order: int, is_ship: bool, side: int) -> int:
    """Returns the cell on which a unit's order leaves a ship, or `NOWHERE`."""
    if is_ship:
        return NOWHERE if order == rules.CONVERT else reached(cell, order, side)
    return cell if order == rules.SPAWN else NOWHERE


@njit(allocates=True)
def reconcile(
    cells: np.ndarray, alive: np.ndarray, ships: int, side: int, orders: np.ndarray
) -> None:
    """Sets to 0 the spawns without a slot, all conversions but one, and orders that collide."""
    claims, claim = np.zeros(side * side, np.int64), 0
    for k in range(len(orders)):
        given, room, conversions = orders[k], ships - alive[k, :ships].sum(), 0
        for slot in range(len(given)):
            room -= given[slot] * (slot >= ships)
            conversions += given[slot] == rules.CONVERT
            if (slot >= ships and room < 0) or (given[slot] == rules.CONVERT and conversions > 1):
                given[slot] = 0
        is_settled = False
        while not is_settled:
            is_settled, claim = True, claim + 1
            # Ships that stay have priority for a cell, then ships that move, and then new ships.
            for moves in (False, True):
                for slot in range(len(given)):
                    cell = destination(cells[k, slot], given[slot], slot < ships, side)
                    if alive[k, slot] and cell != NOWHERE and (given[slot] > 0) == moves:
                        if claims[cell] == claim:
                            given[slot], is_settled = 0, False
                        claims[cell] = claim


@njit(allocates=True)
def link(
    before: Any, orders: np.ndarray, after: Any, ships: int, side: int, parents: np.ndarray
) -> None:
    """Writes, for each unit of `after`, the slot in `before` of the same unit or of its creator."""
    origins = np.empty((2, side * side), np.int64)
    for k in range(len(orders)):
        origins[:] = -1
        for slot in np.flatnonzero(before.bodies.alive[k]):
            here, order = before.cells[k, slot], orders[k, slot]
            cell = destination(here, order, slot < ships, side)
            if cell != NOWHERE:
                origins[rules.SHIPS, cell] = slot
            if slot >= ships or order == rules.CONVERT:
                origins[rules.YARDS, here] = slot
        for slot in np.flatnonzero(after.bodies.alive[k]):
            parents[k, slot] = origins[int(slot >= ships), after.cells[k, slot]]


@njit
def pay(
    before: Any,
    orders: np.ndarray,
    after: Any,
    parents: np.ndarray,
    is_last: np.ndarray,
    ships: int,
    spawn_cost: float,
    convert_cost: float,
    rewards: np.ndarray,
) -> None:
    """Writes the reward of each unit of `before`: what it mined and banked, less what it spent."""
    for k in range(len(orders)):
        for slot in range(orders.shape[1]):
            cargo, order = before.cargo[k, slot], orders[k, slot]
            rewards[k, slot] = -_MINED_SHARE * cargo
            if order == rules.CONVERT:
                rewards[k, slot] += cargo - convert_cost
            elif slot >= ships and order == rules.SPAWN:
                rewards[k, slot] -= spawn_cost
        for slot in range(ships):
            parent = parents[k, slot]
            if parent >= 0:
                rewards[k, parent] += _MINED_SHARE * after.cargo[k, slot] * (not is_last[k])
                for yard in range(ships, orders.shape[1]):
                    if after.bodies.alive[k, yard] and after.cells[k, yard] == after.cells[k, slot]:
                        rewards[k, parent] += before.cargo[k, parent]
