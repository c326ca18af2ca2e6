"""Geometry of boards that wrap around. A cell is `row * columns + column`, with row 0 on top."""

from mrl.kernels.jit import njit

NORTH, EAST, SOUTH, WEST = range(4)
DIRECTIONS = ("NORTH", "EAST", "SOUTH", "WEST")


@njit
def neighbour(cell: int, direction: int, rows: int, columns: int) -> int:
    """Returns the cell that is one move from `cell` in a direction."""
    if direction == NORTH:
        return cell - columns if cell >= columns else cell + (rows - 1) * columns
    if direction == SOUTH:
        return cell + columns if cell < (rows - 1) * columns else cell - (rows - 1) * columns
    column = cell % columns
    if direction == EAST:
        return cell + 1 if column < columns - 1 else cell - column
    return cell - 1 if column > 0 else cell + columns - 1


@njit
def gap(one: int, other: int, length: int) -> int:
    """Returns the distance between two positions on a ring of the given length."""
    straight = abs(one - other)
    return min(straight, length - straight)


@njit
def distance(one: int, other: int, rows: int, columns: int) -> int:
    """Returns the Manhattan distance between two cells on the torus."""
    return gap(one // columns, other // columns, rows) + gap(
        one % columns, other % columns, columns
    )
