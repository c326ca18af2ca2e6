"""Positions in the form that pages draw. A *scene* is a `grid`, or else a `text`."""

from collections.abc import Container
from typing import Any

from mrl import interfaces
from mrl.interfaces import grid as grid_lib


def of(views: interfaces.Views, legal: Container[int] = ()) -> dict[str, Any]:
    """Returns the scene that a seat sees in the first of some views, with `legal` to click."""
    grid = views.grid(0)
    return {"grid": grid_lib.as_json(grid, legal)} if grid else {"text": views.text(0)}


def hides(seating: interfaces.Seating) -> bool:
    """Returns whether a game's replays need each seat's view. It proves nothing by position."""
    game = seating.game
    return bool(game.hides or game.may_hide) if game else not seating.hides_nothing


def of_table(table: interfaces.Table) -> dict[str, Any]:
    """Returns a position for spectators, as a `text` and, if the game has one, a `grid`.

    In a game that hides something it has each seat's scene in `views`, in place of a grid.
    """
    found = {"text": table.render()}
    if hides(table.seating):
        return found | {"views": [of(table.view(seat, 0)) for seat in range(table.num_seats)]}
    grid = table.view(0, 0).grid(0)
    return found | {"grid": grid_lib.as_json(grid)} if grid else found


def check(scene: dict[str, Any], num_seats: int) -> None:
    """Raises `KeyError`, `TypeError` or `ValueError` unless a page can draw a scene from a file."""
    if "grid" in scene:
        cells = [[interfaces.Cell(**cell) for cell in row] for row in scene["grid"]["cells"]]
        labels = (scene["grid"][key] for key in interfaces.Grid._fields[1:])
        grid_lib.checked(interfaces.Grid(cells, *labels), num_seats)
    elif not isinstance(scene["text"], str):
        raise TypeError("a position's text is no string")
    if "views" in scene:
        for seat in range(num_seats):
            check(dict(enumerate(scene["views"]))[seat], num_seats)
