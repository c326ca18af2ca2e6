"""Kernels for the *chart*, which holds what one seat needs to know about each cell of the board.

A chart is a float64 array [LAYERS, cells], with amounts in halite. Each layer is contiguous, so
that a pass over the board compiles to vector instructions. The fighter `miner` and the feature set
`targets` both plan on a chart.
"""

import numpy as np

from mrl.environments.games.halite import rules
from mrl.kernels.jit import njit

# The layers of a chart:
#   THREAT: the least cargo of an enemy that can be here next. It is -1 on an enemy shipyard.
#   PRESSURE: a count of the nearly empty enemy ships nearby, weighted by their closeness.
#   HOME, WAY_HOME: the cell of the seat's nearest shipyard, and the distance to it.
#   WORTH: the halite that three steps of mining are expected to yield.
#   CLAIMED: whether one of the seat's ships is heading here.
#   NEXT + order: the cell to which an order takes a ship.
ROW, COLUMN, THREAT, PRESSURE, HOME, WAY_HOME, WORTH, CLAIMED, NEXT = range(9)
# The last layers list only the *sites*, which are the cells with any WORTH: their number, in the
# first entry, and each one's cell, row, column, worth, steps for the way home, and latest rate.
_SITES, _CELL, _ROW, _COLUMN, _WORTH, _RETURN, _RATE, LAYERS = range(NEXT + 6, NEXT + 14)
FAR = 1000  # The distance to a shipyard or ship that does not exist.
FARM = 2  # The radius around a shipyard in which halite is left to grow.
HARVEST = 55  # The number of final steps in which the cells that were left to grow are mined too.
_LIGHT, _SIGHT = 20, 3  # An enemy with less cargo than _LIGHT exerts PRESSURE within _SIGHT cells.
_CLOSENESS = 1 / np.maximum(np.arange(_SIGHT + 1), 1)  # The pressure at each distance.


@njit
def wrapped(position: int, side: int) -> int:
    """Returns `position % side` without a division, which is slow."""
    while position < 0:
        position += side
    while position >= side:
        position -= side
    return position


@njit(allocates=True)
def blank(side: int) -> np.ndarray:
    """Returns a chart that holds only each cell's row, column and neighbours."""
    chart = np.zeros((LAYERS, side * side))
    for row in range(side):
        for column in range(side):
            cell = row * side + column
            chart[ROW, cell], chart[COLUMN, cell] = row, column
            chart[NEXT + rules.MINE, cell] = chart[NEXT + rules.CONVERT, cell] = cell
            chart[NEXT + rules.NORTH, cell] = wrapped(row - 1, side) * side + column
            chart[NEXT + rules.SOUTH, cell] = wrapped(row + 1, side) * side + column
            chart[NEXT + rules.WEST, cell] = row * side + wrapped(column - 1, side)
            chart[NEXT + rules.EAST, cell] = row * side + wrapped(column + 1, side)
    return chart


@njit
def clear(chart: np.ndarray) -> None:
    """Removes all ships, shipyards and claims from a chart."""
    for cell in range(chart.shape[1]):
        chart[THREAT, cell], chart[PRESSURE, cell], chart[CLAIMED, cell] = np.inf, 0.0, 0.0
        chart[HOME, cell], chart[WAY_HOME, cell] = cell, FAR


@njit(inline=True)
def gap(one: float, other: float, side: int) -> float:
    """Returns the distance between two rows or two columns."""
    return min(abs(one - other), side - abs(one - other))


@njit(inline=True)
def apart(chart: np.ndarray, side: int, one: int, other: int) -> float:
    """Returns the distance between two cells."""
    down = gap(chart[ROW, one], chart[ROW, other], side)
    return down + gap(chart[COLUMN, one], chart[COLUMN, other], side)


@njit(inline=True)
def reached(chart: np.ndarray, cell: int, order: int) -> int:
    """Returns the cell to which an order takes a ship."""
    return int(chart[NEXT + order, cell])


@njit
def add_enemy_ship(chart: np.ndarray, side: int, cell: int, cargo: float) -> None:
    """Adds an enemy ship's threat and pressure to the cells around it."""
    for order in range(rules.CONVERT):
        near = reached(chart, cell, order)
        chart[THREAT, near] = min(chart[THREAT, near], cargo)
    if cargo < _LIGHT:
        row, column = int(chart[ROW, cell]), int(chart[COLUMN, cell])
        for down in range(-_SIGHT, _SIGHT + 1):
            first = wrapped(row + down, side) * side
            for across in range(abs(down) - _SIGHT, _SIGHT + 1 - abs(down)):
                near = first + wrapped(column + across, side)
                chart[PRESSURE, near] += _CLOSENESS[abs(down) + abs(across)]


@njit
def add_enemy_yard(chart: np.ndarray, yard: int) -> None:
    """Marks an enemy shipyard, and adds the pressure of the ships that it may spawn."""
    chart[THREAT, yard] = -1.0
    for order in range(rules.NORTH, rules.CONVERT):
        chart[PRESSURE, reached(chart, yard, order)] += 0.5


@njit
def add_own_yard(chart: np.ndarray, side: int, yard: int) -> None:
    """Makes a shipyard the `HOME` of every cell to which it is closer than the current one."""
    rows, columns, homes, ways = chart[ROW], chart[COLUMN], chart[HOME], chart[WAY_HOME]
    row, column = rows[yard], columns[yard]
    for cell in range(len(rows)):
        way = gap(rows[cell], row, side) + gap(columns[cell], column, side)
        homes[cell] += (yard - homes[cell]) * (way < ways[cell])
        ways[cell] = min(way, ways[cell])


@njit
def ripeness(step: int, left: int, max_halite: float) -> float:
    """Returns the halite below which a cell within `FARM` of a shipyard is left to grow."""
    return min(3.0 * (step - 60), 0.8 * max_halite) * (left > HARVEST)


@njit
def appraise(
    chart: np.ndarray, side: int, halite: np.ndarray, ripe: float, collect_rate: float
) -> None:
    """Fills `WORTH`. Pressure lowers it, and it is 0 for an unripe cell that no enemy can reach."""
    share = 1 - (1 - collect_rate) ** 3
    ways, threats, pressures, worths = chart[WAY_HOME], chart[THREAT], chart[PRESSURE], chart[WORTH]
    for cell in range(len(ways)):
        grows = (ways[cell] <= FARM) & (halite[cell] < ripe) & (threats[cell] == np.inf)
        worths[cell] = halite[cell] / (1 + pressures[cell]) * share * (not grows)
    sites, count = chart[_CELL], 0
    for cell in range(len(ways)):
        sites[count] = cell
        count += worths[cell] > 0
    chart[_SITES, 0] = count
    for site in range(count):
        cell = int(sites[site])
        chart[_ROW, site], chart[_COLUMN, site] = chart[ROW, cell], chart[COLUMN, cell]
        chart[_WORTH, site], chart[_RETURN, site] = worths[cell], 0.4 * min(ways[cell], side)


@njit
def best_cell(
    chart: np.ndarray, side: int, start: int, cargo: float, left: int, least: float
) -> tuple[int, float]:
    """Returns the cell that pays a ship the most halite per step, and that rate.

    The rate counts the way there, three steps of mining and part of the way home. The cell is
    unclaimed, safe for the ship, and close enough to bring the halite home in the `left` steps that
    remain. If none pays more than `least`, the result is (-1, `least`).
    """
    rows, columns, worths, returns = chart[_ROW], chart[_COLUMN], chart[_WORTH], chart[_RETURN]
    row, column, rates = chart[ROW, start], chart[COLUMN, start], chart[_RATE]
    count, best = int(chart[_SITES, 0]), -1
    for site in range(count):
        way = gap(rows[site], row, side) + gap(columns[site], column, side)
        rates[site] = worths[site] / (way + 3 + returns[site])
    for site in range(count):
        if rates[site] > least:
            cell = int(chart[_CELL, site])
            steps = apart(chart, side, start, cell) + min(chart[WAY_HOME, cell], side) + 2
            is_in_time = (steps < left) | (chart[WAY_HOME, start] == FAR)
            if is_in_time & (chart[CLAIMED, cell] == 0) & (chart[THREAT, cell] > cargo):
                best, least = cell, rates[site]
    return best, least


@njit(inline=True)
def hunting_rate(
    chart: np.ndarray, side: int, way: float, prey: int, cargo: float, pack: int
) -> float:
    """Returns the halite per step to expect of joining `pack` hunters of the ship on `prey`."""
    prize = (cargo + 300) * (1 + 0.5 * pack)
    return 0.12 * prize / (way + 3) / (1 + 0.1 * min(chart[WAY_HOME, prey], side))


@njit
def hunting_post(chart: np.ndarray, side: int, start: int, prey: int) -> int:
    """Returns the unclaimed cell on or next to `prey` that is nearest to the hunter on `start`."""
    post, nearest = prey, float(FAR)
    for order in range(rules.CONVERT):
        cell = reached(chart, prey, order)
        way = apart(chart, side, start, cell)
        way = 0.0 if cell == prey and way == 1 else way + (cell == prey)
        if way < nearest and not chart[CLAIMED, cell] and chart[THREAT, cell] > 0:
            post, nearest = cell, way
    return post
