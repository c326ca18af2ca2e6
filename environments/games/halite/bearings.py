"""Where each of a unit's five moves leads: the danger there, and the halite and prey beyond.

It is all worked out from the seat's planes, whose halite is in units of 500.
"""

from typing import Any

import numpy as np

from mrl.environments.games import torus
from mrl.environments.games.halite import rules
from mrl.kernels.jit import njit

MOVES = rules.CONVERT
# Of the cell that a move leads to: whether a lighter enemy, an equal one or a heavier one can be
# there next; whether that lighter or heavier one stands there now; the share of the moves from
# there that are safe; and how many empty enemies are near.
LIGHTER, EQUAL, HEAVIER, ON_LIGHTER, ON_HEAVIER, ESCAPES, PRESSURE = range(7)
# Its halite; what stands on it; that halite if an own ship is on it; how many own ships are beside
# it; whether it is nearer to a shipyard; and that times the cargo.
HALITE, SHIP, YARD, ENEMY_YARD, MINED, CROWD, HOMEWARD, LADEN_HOMEWARD = range(7, 15)
# Then the best of each kind of goal that the move is on the way to, as a share of the best of all
# moves. The kinds are cells to which no own ship is nearer, away from the shipyards and around
# them; any cells away from them; and laden enemies.
GOALS, KINDS = 15, 4
AWAY, AROUND, ANY, PREY = range(KINDS)
PER_MOVE = GOALS + KINDS
# Once, after each kind's best: whether it is empty; what going home would bring a step; whether it
# is the ship nearest to its shipyard; how near an enemy is to that; whether the enemy could be
# there almost as soon; and whether the game is about to end.
EMPTY, HOMING, NEAREST, SIEGE, ALARM, ENDING, PER_UNIT = range(KINDS, KINDS + 7)
SIZE = MOVES * PER_MOVE + PER_UNIT

_FAR = 1000
_LIGHT = 0.04  # A ship with less cargo counts as empty.
_AROUND, _SIGHT = 2, 3  # Cells from a shipyard, and from an enemy that presses.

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
def reached(cell: int, order: int, side: int) -> int:
    return cell if order == rules.MINE else torus.neighbour(cell, order - 1, side, side)


@njit
def fill_chart(cells: np.ndarray, side: int, chart: np.ndarray) -> None:
    """Takes the planes as [side * side, PLANES]."""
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
    """Fills `out` [MOVES, PER_MOVE] up to the goals."""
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
    """Counts a goal at that offset for each move towards it."""
    vertical = rules.NORTH if down < 0 else rules.SOUTH
    sideways = rules.WEST if across < 0 else rules.EAST
    first = vertical if down else sideways if across else rules.MINE
    second = sideways if across else first
    goals[first, kind] = max(goals[first, kind], rate)
    goals[second, kind] = max(goals[second, kind], rate)


@njit
def look_far(cells: np.ndarray, side: int, chart: np.ndarray, start: int, goals: Any) -> None:
    """Fills the zeroed `goals` [MOVES, KINDS] with halite a step, the way there included."""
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
    """Returns how far the nearest enemy with little cargo is, up to 6."""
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
    """Rates differ by factors, from under 1 halite a step to 100."""
    return 0.5 * np.log1p(500 * rate)


@njit
def show(
    cells: np.ndarray,
    side: int,
    left: float,
    starts: np.ndarray,
    chart: np.ndarray,
    moves: np.ndarray,
    units: np.ndarray,
) -> None:
    """Fills the zeroed `moves` [N, MOVES, PER_MOVE] and `units` [N, PER_UNIT] of units' cells."""
    fill_chart(cells, side, chart)
    for i in range(len(starts)):
        here, unit, goals = chart[starts[i]], units[i], moves[i, :, GOALS:]
        look_near(cells, side, chart, starts[i], moves[i])
        look_far(cells, side, chart, starts[i], goals)
        for kind in range(KINDS):
            best = 1e-12
            for order in range(MOVES):
                best = max(best, goals[order, kind])
            for order in range(MOVES):
                goals[order, kind] = (goals[order, kind] / best) ** 4  # The best stand out.
            unit[kind] = shown(best)
        cargo = cells[starts[i], rules.OWN_CARGO]
        unit[EMPTY], unit[HOMING] = cargo == 0, shown(0.2 * cargo / (here.way_home + 1))
        if here.way_home < _FAR:
            enemy = siege(cells, side, here.home)
            unit[NEAREST], unit[SIEGE] = (
                here.way_home == chart[here.home].way_to_ship,
                2 - enemy / 3,
            )
            unit[ALARM] = unit[NEAREST] * (enemy <= min(here.way_home + 1, 4))
            unit[ENDING] = left <= here.way_home + 5


def of(planes: np.ndarray, places: np.ndarray, left: float) -> np.ndarray:
    """Returns [N, SIZE] for the units on some `places` [N, 2], with that many steps left."""
    side, count = len(planes), len(places)
    moves = np.zeros((count, MOVES, PER_MOVE), np.float32)
    units, chart = np.zeros((count, PER_UNIT), np.float32), np.empty(side**2, CELL)
    show(planes.reshape(side**2, -1), side, left, places @ [side, 1], chart, moves, units)
    return np.concatenate([moves.reshape(count, MOVES * PER_MOVE), units], 1)
