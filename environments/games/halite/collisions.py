"""Kernels that keep a fleet's ships from sinking each other, since each unit chooses on its own.

They change the orders [K, N] of K seats in place. The first `ships` of the N slots are for ships.
"""

from typing import Any

import numpy as np

from mrl.environments.games import assignment
from mrl.environments.games.halite import rules
from mrl.environments.games.halite.slots import NOWHERE, destination, in_halite, reached
from mrl.kernels.jit import njit

LAST_CALL = 4  # The number of final steps in which ships may collide on their own shipyard.


@njit(allocates=True)
def drop_orders(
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


@njit
def docks(survey: Any, k: int, ships: int, slot: int, cell: int) -> bool:
    """Returns whether a ship brings cargo to a shipyard on `cell` as the game ends.

    Such ships may collide, since the one that is left banks the cargo of all.
    """
    if survey.left[k] <= LAST_CALL and survey.cargo[k, slot] > 0:
        for yard in range(ships, survey.cells.shape[1]):
            if survey.bodies.alive[k, yard] and survey.cells[k, yard] == cell:
                return True
    return False


@njit(allocates=True)
def give_way(survey: Any, ships: int, terms: Any, orders: np.ndarray) -> None:
    """Gives the ships the cheapest moves that put no two on one cell.

    A ship's own order costs nothing, and any other move costs its `reluctance`. The bank pays for
    one conversion at most, and then for the spawns that have a free cell and a free slot.

    Args:
        survey: A `fleet.TargetSurvey`.
        ships: The number of slots for ships.
        terms: The game's `fleet.Terms`.
        orders: The units' orders, with each ship's directions in the order of its `compass`.
    """
    area = terms.side * terms.side
    cells, costs = np.empty((ships, rules.CONVERT), np.int64), np.empty((ships, rules.CONVERT))
    moves, taken = np.zeros(ships, np.int64), np.full(area + ships, -1)
    for k in range(len(orders)):
        given, count, bank = orders[k], 0, survey.bank[k]
        while count < ships and survey.bodies.alive[k, count]:
            debt = terms.convert_cost - in_halite(survey.cargo[k, count])
            if given[count] == rules.CONVERT and debt > 0:
                if bank < survey.bank[k] or bank < debt:
                    given[count] = rules.MINE
                else:
                    bank -= debt
            for move in range(rules.CONVERT):
                cell = reached(survey.cells[k, count], survey.compass[k, count, move], terms.side)
                leaves = given[count] == rules.CONVERT or docks(survey, k, ships, count, cell)
                cells[count, move] = area + count if leaves else cell
                costs[count, move] = survey.reluctance[k, count, move] * (move != given[count])
            count += 1
        assignment.cheapest(cells[:count], costs[:count], area + ships + 1, moves)
        for slot in range(count):
            taken[cells[slot, moves[slot]]] = k
            given[slot] = rules.CONVERT if given[slot] == rules.CONVERT else moves[slot]
        for slot in range(ships, len(given)):
            is_free = taken[survey.cells[k, slot]] != k and survey.left[k] > LAST_CALL
            spawns = given[slot] == rules.SPAWN and is_free and bank >= terms.spawn_cost
            given[slot] = spawns and count < ships
            count, bank = count + given[slot], bank - terms.spawn_cost * given[slot]
