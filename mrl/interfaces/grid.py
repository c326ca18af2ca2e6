"""A board as a grid of cells, which mrl draws in the browser and prints in the terminal."""

import operator
import reprlib
import string
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from mrl.base import errors, settings

MAX_CELLS = 256 * 256
_MARKS = "XO" + string.ascii_uppercase.replace("O", "").replace("X", "")  # Of pieces, by seat.


class Cell(NamedTuple):
    """One cell of a `Grid`.

    Attributes:
        text: A few characters to show in the cell.
        seat: The seat that has a piece here, which is drawn as a disc in that seat's colour.
        actions: The actions that involve this cell; those that are not legal are ignored. A click
            plays the action if only one is legal. Otherwise it selects them all, and the next click
            chooses among them, so list a move from one cell to another in both cells.
        shade: The darkness of the background, from 0 to 1.
    """

    text: str = ""
    seat: int | None = None
    actions: Sequence[int] = ()
    shade: float = 0.0


class Grid(NamedTuple):
    """A board as one seat sees it.

    Attributes:
        cells: The rows of the board, from the top, which are equally long. A string stands for a
            `Cell` with that text. A grid has at most 65,536 cells.
        column_labels: A label for each column, or no labels.
        row_labels: A label for each row, or no labels.
        caption: Text to show below the board, such as the scores or the seat's hand.
    """

    cells: Sequence[Sequence[Any]]
    column_labels: Sequence[Any] = ()
    row_labels: Sequence[Any] = ()
    caption: str = ""


def letters(index: int) -> str:
    """Returns the letters that name a column: a to z, and then aa, ab and so on."""
    before, last = divmod(index, 26)
    return (letters(before - 1) if before else "") + string.ascii_lowercase[last]


def checked(grid: Any, num_seats: int) -> Grid:
    """Returns a game's grid with plain `Cell`s and labels, or raises `UsageError`."""
    if not isinstance(grid, Grid):
        raise errors.UsageError(
            f"grid_view must return an interfaces.Grid, not {reprlib.repr(grid)}"
        )
    try:
        rows = list(map(list, grid.cells))
    except TypeError:
        raise errors.UsageError("the cells of a grid must be a list of rows") from None
    if len(set(map(len, rows))) != 1 or not 0 < len(rows) * len(rows[0]) <= MAX_CELLS:
        raise errors.UsageError(f"a grid needs rows of one length, and 1 to {MAX_CELLS:,} cells")
    columns, sides = list(map(str, grid.column_labels)), list(map(str, grid.row_labels))
    if len(columns) not in (0, len(rows[0])) or len(sides) not in (0, len(rows)):
        raise errors.UsageError("a grid needs a label for every column or row, or for none")
    cells = [[_checked_cell(cell, num_seats) for cell in row] for row in rows]
    return Grid(cells, columns, sides, str(grid.caption))


def _checked_cell(cell: Any, num_seats: int) -> Cell:
    if isinstance(cell, str):
        return Cell(str(cell))
    if not isinstance(cell, Cell):
        raise errors.UsageError(f"a grid holds Cells and strings, not {reprlib.repr(cell)}")
    try:
        actions = tuple(map(operator.index, cell.actions))
    except TypeError:
        raise errors.UsageError(f"a cell's actions are a list, not {cell.actions!r:.40}") from None
    seat = settings.checked("a cell's seat", cell.seat, int | None, 0, num_seats - 1)
    shade = settings.checked("a cell's shade", cell.shade + 0.0, float, 0, 1)
    return Cell(str(cell.text), seat, actions, shade)


def as_text(grid: Grid) -> str:
    """Returns a checked grid as lines of text. Pieces without a text are X, O, A, B and so on."""
    rows = [[cell.text or _mark(cell.seat) for cell in row] for row in grid.cells]
    rows += [list(grid.column_labels)] * bool(grid.column_labels)
    width = max(len(text) for row in rows for text in row)
    margin = max((len(label) + 1 for label in grid.row_labels), default=0)
    sides = [*grid.row_labels, *[""] * len(rows)]
    lines = [
        (side.ljust(margin) + " ".join(text.rjust(width) for text in row))
        for side, row in zip(sides, rows)
    ]
    return "\n".join(lines + grid.caption.splitlines())


def _mark(seat: int | None) -> str:
    return "." if seat is None else _MARKS[seat % len(_MARKS)]


def as_json(grid: Grid, legal: Container[int] = ()) -> dict[str, Any]:
    """Returns a checked grid for a page. A cell is a dict of its fields that are not empty."""

    def fields(cell: Cell) -> dict[str, Any]:
        actions = [action for action in cell.actions if action in legal]
        found = {"text": cell.text, "actions": actions, "shade": round(cell.shade, 2)}
        piece = {} if cell.seat is None else {"seat": cell.seat}
        return {key: value for key, value in found.items() if value} | piece

    return grid._asdict() | {"cells": [list(map(fields, row)) for row in grid.cells]}
