"""Kernels that share out a fleet's targets: cells to mine, prey to hunt and shipyards to guard.

They only make offers, which the feature set `targets` shows to the network that chooses the moves.
Amounts are in halite, and the module `charts` describes the *chart*. `ships` and `yards` are arrays
of `UNIT` records, and `enemies` of `ENEMY` records.
"""

from typing import Any

import numpy as np

from mrl.environments.games.halite import charts, rules
from mrl.environments.games.halite.charts import CLAIMED, FAR, THREAT, WAY_HOME
from mrl.environments.games.halite.slots import in_halite
from mrl.kernels.jit import njit

_CHASE = 7  # The greatest distance at which a ship is offered prey.
_PACK = 4  # The most ships that are offered the same prey.

# `mine`, `post` and `guard` are cells or -1. `mining`, `hunting` and `homing` are halite per step.
# `pack` counts the hunters that chose the same prey earlier, and the highest `turn` chooses next.
UNIT = np.dtype(
    (
        np.record,
        [
            *((name, np.float64) for name in ("cargo", "mining", "hunting", "homing", "turn")),
            *((name, np.int64) for name in ("cell", "mine", "post", "guard", "pack")),
        ],
    )
)
# An enemy ship. `escapes` counts its moves that no lighter ship of the seat threatens.
ENEMY = np.dtype(
    (np.record, [("cargo", np.float64), *((x, np.int64) for x in ("cell", "escapes", "hunters"))])
)
# The layers of the *marks* on each cell: its halite, the least cargo of the seat's ships that can
# be there next, that of the enemies that can be there in two steps, whether one of the seat's ships
# is there, and how strongly their targets draw the seat's ships to it.
HALITE, OWN_THREAT, LATER_THREAT, FRIEND, WANTED, MARKS = range(6)


@njit
def read_board(
    board: np.ndarray, side: int, chart: np.ndarray, marks: np.ndarray, enemies: np.ndarray
) -> int:
    """Puts the halite, the enemies and the shipyards on the chart, and counts the enemy ships."""
    charts.clear(chart)
    count = 0
    for cell in range(len(board)):
        marks[HALITE, cell], marks[OWN_THREAT, cell] = 500.0 * board[cell, rules.HALITE], np.inf
        marks[LATER_THREAT, cell], marks[FRIEND, cell], marks[WANTED, cell] = np.inf, 0.0, 0.0
        if board[cell, rules.OTHER_SHIPS]:
            enemy, count = enemies[count], count + 1
            enemy.cell, enemy.cargo = cell, in_halite(board[cell, rules.OTHER_CARGO])
            enemy.escapes, enemy.hunters = 0, 0
            charts.add_enemy_ship(chart, side, cell, enemy.cargo)
        if board[cell, rules.OTHER_YARDS]:
            charts.add_enemy_yard(chart, cell)
        if board[cell, rules.OWN_YARDS]:
            charts.add_own_yard(chart, side, cell)
    for enemy in enemies[:count]:
        row, column = int(chart[charts.ROW, enemy.cell]), int(chart[charts.COLUMN, enemy.cell])
        for down in range(-2, 3):
            first = charts.wrapped(row + down, side) * side
            for across in range(abs(down) - 2, 3 - abs(down)):
                cell = first + charts.wrapped(column + across, side)
                marks[LATER_THREAT, cell] = min(marks[LATER_THREAT, cell], enemy.cargo)
    return count


@njit
def count_escapes(
    chart: np.ndarray, marks: np.ndarray, ships: np.ndarray, enemies: np.ndarray
) -> None:
    """Marks the seat's ships and their threats, and counts the safe moves of each enemy."""
    for ship in ships:
        marks[FRIEND, ship.cell] = 1.0
        for order in range(rules.CONVERT):
            cell = charts.reached(chart, ship.cell, order)
            marks[OWN_THREAT, cell] = min(marks[OWN_THREAT, cell], ship.cargo)
    for enemy in enemies:
        for order in range(rules.CONVERT):
            cell = charts.reached(chart, enemy.cell, order)
            is_free = (chart[THREAT, cell] >= enemy.cargo) & (chart[WAY_HOME, cell] > 0)
            enemy.escapes += is_free & (marks[OWN_THREAT, cell] > enemy.cargo)


@njit
def raider(chart: np.ndarray, side: int, yard: int, enemies: np.ndarray) -> float:
    """Returns the distance from a shipyard to the nearest enemy with little cargo."""
    nearest = float(FAR)
    for enemy in enemies:
        way = charts.apart(chart, side, enemy.cell, yard)
        nearest = min(nearest, way + FAR * (enemy.cargo >= 100))
    return nearest


@njit
def offer_guards(
    chart: np.ndarray, side: int, ships: np.ndarray, yards: np.ndarray, enemies: np.ndarray
) -> None:
    """Offers each shipyard to its nearest ship, if an enemy could arrive almost as soon."""
    for yard in yards:
        chosen, nearest = -1, float(FAR)
        for number in range(len(ships)):
            way = charts.apart(chart, side, ships[number].cell, yard.cell)
            way -= 1e-6 * ships[number].cargo  # Of two as near, the one that can unload goes.
            if way < nearest and ships[number].guard < 0:
                chosen, nearest = number, way
        if chosen >= 0 and raider(chart, side, yard.cell, enemies) <= min(nearest + 1.5, 4):
            ships[chosen].guard = yard.cell


@njit
def offer_prey(chart: np.ndarray, side: int, ship: Any, enemies: np.ndarray) -> int:
    """Offers an empty ship a post beside the most promising enemy, and returns that enemy or -1."""
    chosen = -1
    for number in range(len(enemies)):
        enemy = enemies[number]
        way = charts.apart(chart, side, ship.cell, enemy.cell)
        if (way <= _CHASE) & (enemy.cargo > 0) & (enemy.hunters < _PACK):
            rate = charts.hunting_rate(chart, side, way, enemy.cell, enemy.cargo, enemy.hunters)
            if rate > ship.hunting:
                chosen, ship.hunting, ship.pack = number, rate, enemy.hunters
    if chosen >= 0:
        ship.post = charts.hunting_post(chart, side, ship.cell, enemies[chosen].cell)
    return chosen


@njit
def offer_targets(
    chart: np.ndarray, side: int, step: int, left: int, ships: np.ndarray, enemies: np.ndarray
) -> None:
    """Offers each ship its targets. The ship with the best cell chooses first, and so on.

    A ship reserves only the target that promises it the most halite per step.
    """
    for ship in ships:
        ship.homing = (0.25 if step < 80 else 0.15) * ship.cargo / (chart[WAY_HOME, ship.cell] + 1)
        ship.mine, ship.mining = charts.best_cell(chart, side, ship.cell, ship.cargo, left, 0.0)
        ship.turn = ship.mining
    waiting = len(ships)
    while waiting:
        number = 0
        for other in range(len(ships)):
            number = other if ships[other].turn > ships[number].turn else number
        ship = ships[number]
        if ship.mine >= 0 and chart[CLAIMED, ship.mine]:
            ship.mine, ship.mining = charts.best_cell(chart, side, ship.cell, ship.cargo, left, 0.0)
            ship.turn = ship.mining
            continue
        ship.turn, waiting = -1.0, waiting - 1
        prey = offer_prey(chart, side, ship, enemies) if ship.cargo == 0 else -1
        if ship.guard < 0 and ship.hunting > ship.mining and step > 50:
            enemies[prey].hunters += 1
            chart[CLAIMED, ship.post] = 1.0
        elif ship.guard < 0 and ship.mining > ship.homing:
            chart[CLAIMED, ship.mine] = 1.0
