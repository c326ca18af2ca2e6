"""The board of OpenSpiel's chess, whose own text for a position is one line of FEN."""

import collections
import re
from collections.abc import Iterable

from mrl import interfaces

_PIECES = dict(zip("KQRBNPkqrbnp", "♔♕♖♗♘♙♚♛♜♝♞♟"))
_FILES, _RANKS, _DARK = "abcdefgh", "87654321", 0.45
_WHITE = 1  # OpenSpiel's seat 0 plays Black.


def grid(fen: str, moves: Iterable[tuple[int, str]], seat: int) -> interfaces.Grid:
    """Returns a position from a seat's side, given its legal actions and their forms like e2e4."""
    actions = collections.defaultdict(list)
    for action, squares in moves:
        actions[squares[:2]].append(action)
        actions[squares[2:4]].append(action)
    rows = re.sub(r"\d", lambda gap: " " * int(gap[0]), fen.split()[0]).split("/")
    cells = [
        [
            interfaces.Cell(
                _PIECES.get(piece, ""), None, actions[file + rank], _DARK * ((x + y) % 2)
            )
            for x, (file, piece) in enumerate(zip(_FILES, row))
        ]
        for y, (rank, row) in enumerate(zip(_RANKS, rows))
    ]
    way = 1 if seat == _WHITE else -1
    return interfaces.Grid([row[::way] for row in cells[::way]], _FILES[::way], _RANKS[::way])
