"""Halite's feature set `bearings`, which describes where each of a unit's five moves leads.

For each move the features give the danger on the destination cell, and the halite and the enemy
cargo that lie in that direction. All are computed from the seat's observation planes, in which
halite is in units of 500. A ship is *lighter* than another if it has less cargo, and the lighter
ship wins a collision.
"""

from typing import Any

import numpy as np

from mrl.environments.games import torus
from mrl.environments.games.halite import rules
from mrl.environments.games.halite.slots import reached
from mrl.kernels.jit import njit

MOVES = rules.CONVERT
# The features of one move begin with the danger on its destination cell:
#   LIGHTER, EQUAL, HEAVIER: whether such an enemy ship can be there after the next step.
#   ON_LIGHTER, ON_HEAVIER: whether such an enemy ship is there now.
#   ESCAPES: the fraction of the moves from there that are safe.
#   PRESSURE: a count of the empty enemy ships nearby, weighted by their closeness.
LIGHTER, EQUAL, HEAVIER, ON_LIGHTER, ON_HEAVIER, ESCAPES, PRESSURE = range(7)
# The contents of the destination cell follow:
#   HALITE: the cell's halite. MINED is the same if one of the seat's ships is there, and else 0.
#   SHIP, YARD, ENEMY_YARD: whether the seat's ship, its shipyard or an enemy shipyard is there.
#   CROWD: the number of the seat's other ships next to the cell.
#   HOMEWARD: how much closer the cell is to a shipyard. LADEN_HOMEWARD weights this by the cargo.
HALITE, SHIP, YARD, ENEMY_YARD, MINED, CROWD, HOMEWARD, LADEN_HOMEWARD = range(7, 15)
# From GOALS on comes the value of the best goal of each kind that the move approaches, relative to
# the best over all moves. The kinds of goal are:
#   AWAY, AROUND: cells to which no other ship of the seat is closer, far from and near a shipyard.
#   ANY: all cells that are far from the seat's shipyards.
#   PREY: enemy ships with more cargo.
GOALS, KINDS = 15, 4
AWAY, AROUND, ANY, PREY = range(KINDS)
PER_MOVE = GOALS + KINDS
# The features of the unit itself are the best value of each kind of goal, and then:
#   EMPTY: whether the unit has no cargo.
#   HOMING: the halite per step that returning to the nearest shipyard would bank.
#   NEAREST: whether the unit is the seat's closest ship to that shipyard.
#   SIEGE: how close an enemy ship is to that shipyard.
#   ALARM: whether the unit is NEAREST, and the enemy could arrive almost as soon.
#   ENDING: whether the game is about to end.
EMPTY, HOMING, NEAREST, SIEGE, ALARM, ENDING, PER_UNIT = range(KINDS, KINDS + 7)
SIZE = MOVES * PER_MOVE + PER_UNIT

_FAR = 1000
_LIGHT = 0.04  # A ship with less cargo counts as empty.
_AROUND, _SIGHT = 2, 3  # The radius of AROUND a shipyard, and of an enemy ship's PRESSURE.

# One cell of the *chart*: the least and most cargo of an enemy that can be there next, the
# pressure, the seat's nearest shipyard, and the distances to that and to the seat's nearest ship.
CELL = np.dtype(
    (
        np.record,
        [
            *((name, np.float32) for name in ("lightest", "heaviest", "pressure")),
            *((name, np.int32) for name in ("home", "way_home", "way_to_ship")),
        ],
    )
)


@njit
def fill_chart(cells: np.ndarray, side: int, chart: np.ndarray) -> None:
    """Computes the `CELL` record of every cell from the planes `cells` [side * side, PLANES]."""
    for cell in range(len(chart)):
        spot = chart[cell]
        spot.lightest, spot.heaviest, spot.pressure = np.inf, -1, 0
        spot.home, spot.way_home, spot.way_to_ship = cell, _FAR, _FAR
    for cell in range(len(chart)):
        row, column = divmod(cell, side)
        here = cells[cell]
        for order in range(MOVES if here[rules.OTHER_SHIPS] or here[rules.OTHER_YARDS] else 0):
            spot = chart[reached(cell, order, side)]
            spot.pressure += 0.5 * here[rules.OTHER_YARDS]
            if here[rules.OTHER_SHIPS]:
                spot.lightest = min(spot.lightest, here[rules.OTHER_CARGO])
                spot.heaviest = max(spot.heaviest, here[rules.OTHER_CARGO])
        if here[rules.OTHER_SHIPS] and here[rules.OTHER_CARGO] < _LIGHT:
            for down in range(-_SIGHT, _SIGHT + 1):
                for across in range(abs(down) - _SIGHT, _SIGHT + 1 - abs(down)):
                    spot = chart[(row + down) % side * side + (column + across) % side]
                    spot.pressure += 1 / max(abs(down) + abs(across), 1)
        for other_row in range(side if here[rules.OWN_SHIPS] or here[rules.OWN_YARDS] else 0):
            down = torus.gap(row, other_row, side)
            for other_column in range(side):
                spot = chart[other_row * side + other_column]
                way = down + torus.gap(column, other_column, side)
                if here[rules.OWN_SHIPS]:
                    spot.way_to_ship = min(spot.way_to_ship, way)
                if here[rules.OWN_YARDS] and way < spot.way_home:
                    spot.home, spot.way_home = cell, way


@njit
def look_near(cells: np.ndarray, side: int, chart: np.ndarray, start: int, out: np.ndarray) -> None:
    """Writes the features before GOALS to `out` [MOVES, PER_MOVE], for the unit on `start`."""
    cargo = cells[start, rules.OWN_CARGO]
    for order in range(MOVES):
        cell = reached(start, order, side)
        spot, there, move = chart[cell], cells[cell], out[order]
        move[LIGHTER], move[EQUAL] = spot.lightest < cargo, spot.lightest == cargo
        move[HEAVIER], move[PRESSURE] = spot.heaviest > cargo, min(spot.pressure, 3) / 2
        move[ON_LIGHTER] = there[rules.OTHER_SHIPS] * (there[rules.OTHER_CARGO] < cargo)
        move[ON_HEAVIER] = there[rules.OTHER_CARGO] > cargo
        for onward in range(1, MOVES):
            beyond = reached(cell, onward, side)
            move[ESCAPES] += 0.25 * (chart[beyond].lightest > cargo)
            move[CROWD] += 0.5 * cells[beyond, rules.OWN_SHIPS] * (beyond != start)
        move[HALITE], move[SHIP] = 2 * np.sqrt(there[rules.HALITE]), there[rules.OWN_SHIPS]
        move[YARD], move[ENEMY_YARD] = there[rules.OWN_YARDS], there[rules.OTHER_YARDS]
        move[MINED] = move[HALITE] * move[SHIP]
        move[HOMEWARD] = chart[start].way_home - spot.way_home
        move[LADEN_HOMEWARD] = move[HOMEWARD] * np.sqrt(min(cargo, 4))


@njit(inline=True)
def offer(goals: np.ndarray, kind: int, down: int, across: int, rate: float) -> None:
    """Raises to `rate` the goal value of each move that approaches the offset (down, across)."""
    vertical = rules.NORTH if down < 0 else rules.SOUTH
    sideways = rules.WEST if across < 0 else rules.EAST
    first = vertical if down else sideways if across else rules.MINE
    second = sideways if across else first
    goals[first, kind] = max(goals[first, kind], rate)
    goals[second, kind] = max(goals[second, kind], rate)


@njit
def look_far(cells: np.ndarray, side: int, chart: np.ndarray, start: int, goals: Any) -> None:
    """Fills the zeroed `goals` [MOVES, KINDS] with the best halite per step, including travel."""
    cargo, half = cells[start, rules.OWN_CARGO], side // 2
    row, column = divmod(start, side)
    for down in range(-half, side - half):
        first, at = (row + down) % side * side, (column - half - 1) % side
        for across in range(-half, side - half):
            at = at + 1 if at + 1 < side else 0
            spot, there, way = chart[first + at], cells[first + at], abs(down) + abs(across)
            if there[rules.OTHER_CARGO] > cargo:
                offer(goals, PREY, down, across, 0.1 * (there[rules.OTHER_CARGO] + 0.6) / (way + 3))
            if there[rules.HALITE] > 0 and spot.lightest > cargo:
                steps = way + 3 + 0.4 * min(spot.way_home, side)
                rate = 0.6 * there[rules.HALITE] / ((1 + spot.pressure) * steps)
                if spot.way_home > _AROUND:
                    offer(goals, ANY, down, across, rate)
                if way <= spot.way_to_ship:
                    offer(goals, AWAY if spot.way_home > _AROUND else AROUND, down, across, rate)


@njit
def siege(cells: np.ndarray, side: int, yard: int) -> int:
    """Returns the distance from a shipyard to the nearest enemy with little cargo, at most 6."""
    row, column = divmod(yard, side)
    nearest = 6
    for down in range(-5, 6):
        first = (row + down) % side * side
        for across in range(abs(down) - 5, 6 - abs(down)):
            there = cells[first + (column + across) % side]
            if there[rules.OTHER_SHIPS] and there[rules.OTHER_CARGO] < 5 * _LIGHT:
                nearest = min(nearest, abs(down) + abs(across))
    return nearest


@njit(inline=True)
def shown(rate: float) -> float:
    """Returns a rate on a log scale, since rates range from under 1 to 100 halite per step."""
    return 0.5 * np.log1p(500 * rate)


@njit(allocates=True)
def show(
    cells: np.ndarray, side: int, left: float, chart: np.ndarray, start: int, out: np.ndarray
) -> None:
    """Writes the features of the unit on `start` to the zeroed `out` [SIZE]."""
    moves, unit = np.zeros((MOVES, PER_MOVE), np.float32), out[-PER_UNIT:]
    here, goals = chart[start], moves[:, GOALS:]
    look_near(cells, side, chart, start, moves)
    look_far(cells, side, chart, start, goals)
    for kind in range(KINDS):
        best = 1e-12
        for order in range(MOVES):
            best = max(best, goals[order, kind])
        for order in range(MOVES):
            goals[order, kind] = (goals[order, kind] / best) ** 4  # Sharpens the contrast.
        unit[kind] = shown(best)
    for feature in range(MOVES * PER_MOVE):
        out[feature] = moves[feature // PER_MOVE, feature % PER_MOVE]
    cargo = cells[start, rules.OWN_CARGO]
    unit[EMPTY], unit[HOMING] = cargo == 0, shown(0.2 * cargo / (here.way_home + 1))
    if here.way_home < _FAR:
        enemy = siege(cells, side, here.home)
        unit[NEAREST], unit[SIEGE] = here.way_home == chart[here.home].way_to_ship, 2 - enemy / 3
        unit[ALARM] = unit[NEAREST] * (enemy <= min(here.way_home + 1, 4))
        unit[ENDING] = left <= here.way_home + 5
