"""Flood fills that find which cells geese can reach, and when, on a board that fits two words.

A set of cells is a pair of bit words: one for the upper rows and one for the lower rows. Time 0 is
the next move. A cell of a goose's body becomes free on the move on which its tail leaves.

Shapes: S is the number of seats, and T is `HORIZON`.
"""

from typing import Any

import numpy as np

from mrl.environments.games import torus
from mrl.environments.games.hungry_geese import features, rules
from mrl.kernels.jit import njit

HORIZON = 12

Cells = tuple[Any, Any]
#: The bit layout of a board: the number of columns, the bit at which the last row begins in the
#: upper and in the lower word, and the masks of the first row and of the first column.
Grid = tuple[Any, ...]


def fit(rows: int, columns: int) -> bool:
    """Returns whether a board fits in two words, with one spare row in each for shifting."""
    return ((rows + 1) // 2 + 1) * columns <= 62


@njit
def grid_of(state: Any) -> Grid:
    columns, upper, left = np.int64(state.columns), (np.int64(state.rows) + 1) // 2, np.int64(0)
    for row in range(upper):
        left |= 1 << (row * columns)
    lower = state.rows - upper
    return columns, (upper - 1) * columns, (lower - 1) * columns, (1 << columns) - 1, left


@njit(inline=True)
def single(grid: Grid, cell: int) -> Cells:
    """Returns the set that holds only one cell."""
    beyond = np.int64(cell) - grid[1] - grid[0]
    return (1 << np.int64(cell), 0) if beyond < 0 else (0, 1 << beyond)


@njit(inline=True)
def size(cells: Cells) -> int:
    return features.count_bits(np.int64(cells[0])) + features.count_bits(np.int64(cells[1]))


@njit(inline=True)
def meets(cells: Cells, others: np.ndarray) -> bool:
    """Returns whether two sets of cells intersect."""
    return (cells[0] & others[0]) | (cells[1] & others[1]) != 0


@njit(inline=True)
def add(cells: Cells, out: np.ndarray) -> None:
    out[0] |= cells[0]
    out[1] |= cells[1]


@njit(inline=True)
def _within(grid: Grid, word: int) -> int:
    """Returns the neighbours of a word's cells within the same word, and some stray bits beyond."""
    columns, left = grid[0], grid[4]
    first, last = word & left, word & (left << (columns - 1))
    wrapped = (first << (columns - 1)) | (last >> (columns - 1))
    return (
        ((word ^ last) << 1) | ((word ^ first) >> 1) | wrapped | word << columns | word >> columns
    )


@njit(inline=True)
def beside(grid: Grid, cells: Cells, allowed: np.ndarray) -> Cells:
    """Returns the neighbours of a set of cells that are in the set `allowed`."""
    (upper, lower), (_, upper_end, lower_end, row, _) = cells, grid
    return (
        (_within(grid, upper) | (lower & row) << upper_end | lower >> lower_end) & allowed[0],
        (_within(grid, lower) | (upper & row) << lower_end | upper >> upper_end) & allowed[1],
    )


def chart_dtype(seats: int) -> np.dtype:
    """Returns the dtype of the record that `chart` fills."""
    fields = [
        ("free", (HORIZON, 2)),
        ("food", (2,)),
        ("bodies", (seats, 2)),
        ("leaving", (seats, HORIZON, 2)),  # The cell that each tail leaves at each time.
        ("claims", (seats, HORIZON, 2)),  # The cells that each goose can reach by each time.
        ("ahead", (seats, 4)),  # The destination of each move, or -1 if it is surely fatal.
        ("choices", (seats,)),  # The number of moves that are not surely fatal.
    ]
    return np.dtype((np.record, [(name, np.int64, shape) for name, shape in fields]))


@njit
def _chart_bodies(state: Any, grid: Grid, out: Any) -> None:
    out.bodies[:], out.leaving[:] = 0, 0
    upper, lower = (1 << (grid[1] + grid[0])) - 1, (1 << (grid[2] + grid[0])) - 1
    for goose in range(len(state.lengths)):
        length = state.lengths[goose]
        for i in range(length):
            cell = single(grid, state.bodies[goose, i])
            add(cell, out.bodies[goose])
            if length - 1 - i < HORIZON:
                add(cell, out.leaving[goose, length - 1 - i])
        upper, lower = upper & ~out.bodies[goose, 0], lower & ~out.bodies[goose, 1]
    for time in range(HORIZON):
        for goose in range(len(state.lengths)):
            upper, lower = upper | out.leaving[goose, time, 0], lower | out.leaving[goose, time, 1]
        out.free[time, 0], out.free[time, 1] = upper, lower


@njit
def chart(state: Any, grid: Grid, out: Any) -> None:
    """Computes a state's record of `chart_dtype`, assuming that no goose eats."""
    _chart_bodies(state, grid, out)
    out.food[:], out.ahead[:], out.choices[:] = 0, -1, 0
    for i in range(state.food_count):
        add(single(grid, state.food[i]), out.food)
    for goose in range(len(state.lengths)):
        claims = out.claims[goose]
        claims[0] = 0
        for direction in range(4 if state.lengths[goose] else 0):
            cell = torus.neighbour(state.bodies[goose, 0], direction, state.rows, state.columns)
            is_free = meets(single(grid, cell), out.free[0])
            if is_free and not rules.reverses(state, goose, direction):
                add(single(grid, cell), claims[0])
                out.ahead[goose, direction] = cell
                out.choices[goose] += 1
        front = reached = claims[0, 0], claims[0, 1]
        for time in range(1, HORIZON):
            near = beside(grid, front, out.free[time])
            front = near[0] & ~reached[0], near[1] & ~reached[1]
            reached = reached[0] | front[0], reached[1] | front[1]
            claims[time, 0], claims[time, 1] = reached


@njit
def allow(charted: Any, seat: int, eats: bool, room: np.ndarray, territory: np.ndarray) -> None:
    """Computes the cells that a goose may enter at each time.

    `room` [T, 2] gets the cells that are sure to be free, and `territory` [T, 2] those of them that
    no other goose can reach by then. A goose next to food may grow, and its tail then leaves every
    cell one move later.
    """
    for time in range(HORIZON):
        for word in range(2):
            room[time, word] = territory[time, word] = charted.free[time, word]
    for goose in range(len(charted.choices)):
        first = charted.claims[goose, 0]
        grows = eats if goose == seat else meets((first[0], first[1]), charted.food)
        for time in range(HORIZON):
            for word in range(2):
                room[time, word] &= ~charted.leaving[goose, time, word] if grows else -1
                taken = 0 if goose == seat else charted.claims[goose, time, word]
                territory[time, word] &= room[time, word] & ~taken


@njit
def direct(grid: Grid, start: Cells, allowed: np.ndarray) -> int:
    """Counts the cells reached from `start` by shortest paths through `allowed` [T, 2]."""
    front = reached = start
    for time in range(1, HORIZON):
        near = beside(grid, front, allowed[time])
        front = near[0] & ~reached[0], near[1] & ~reached[1]
        if front[0] | front[1] == 0:
            break
        reached = reached[0] | front[0], reached[1] | front[1]
    return size(reached)


@njit
def roam(grid: Grid, start: Cells, allowed: np.ndarray, out: np.ndarray) -> int:
    """Writes the cells reached by each time to `out` [T, 2], and returns the moves survived.

    A goose cannot stand still until a cell becomes free, but it can spend one move on each cell
    that it has reached.
    """
    reached, life, cells = start, 1, 1
    out[0, 0], out[0, 1] = start
    for time in range(1, HORIZON):
        if life == time:
            near = beside(grid, reached, allowed[time])
            reached = reached[0] | near[0], reached[1] | near[1]
            cells = cells if cells > time else size(reached)
            life += int(cells > time)
        out[time, 0], out[time, 1] = reached
    return life


@njit
def arrival(reached: np.ndarray, goals: np.ndarray) -> int:
    """Returns the number of moves until `reached` [T, 2] includes a goal, or 0 if it never does."""
    for time in range(HORIZON):
        if meets((reached[time, 0], reached[time, 1]), goals):
            return time + 1
    return 0


@njit
def longest(
    grid: Grid,
    free: np.ndarray,
    reached: np.ndarray,
    most: int,
    untried: np.ndarray,
    passed: np.ndarray,
) -> int:
    """Returns the length, up to `most`, of the longest self-avoiding path within `reached`.

    The search is depth-first. `untried` and `passed` are scratch [T, 2] for the cells that remain
    to be tried and the cells on the current path.
    """
    time = best = passed[0, 0] = passed[0, 1] = 0
    untried[0, 0], untried[0, 1] = reached[0, 0], reached[0, 1]
    while time >= 0 and best < most:
        upper, lower = untried[time, 0], untried[time, 1]
        if upper | lower == 0:
            time -= 1
            continue
        cell = (upper & -upper, 0) if upper else (0, lower & -lower)
        untried[time, 0], untried[time, 1] = upper ^ cell[0], lower ^ cell[1]
        time, best = time + 1, max(best, time + 1)
        near = beside(grid, cell, free[time])
        for word in range(2):
            passed[time, word] = passed[time - 1, word] | cell[word]
            untried[time, word] = near[word] & reached[time, word] & ~passed[time, word]
    return best
