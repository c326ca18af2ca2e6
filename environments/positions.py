"""Reads files of solved positions, and grades moves against them.

Each line of a file is a JSON object with a `board` and a `move score` for every action.
"""

import json
import os
import pathlib
from typing import Any, NamedTuple

import numpy as np

from mrl import interfaces
from mrl.base import errors
from mrl.environments.games import kaggle_game, marks
from mrl.runs import files

MAX_BYTES = 64 << 20


class Grades(NamedTuple):
    """The accuracy of a fighter's moves on solved positions.

    Attributes:
        positions: The number of positions.
        perfect: The fraction of moves that have the best score.
        good: The fraction of moves whose score has the sign of the best score.
    """

    positions: int
    perfect: float
    good: float


class Solved(NamedTuple):
    """Positions for which the exact score of every move is known.

    Attributes:
        states: The native states, [N].
        scores: The score of each move, [N, A]. An illegal move has -inf, whatever the file says.
    """

    states: np.ndarray
    scores: np.ndarray

    def grade(self, moves: np.ndarray) -> Grades:
        """Grades one move for each position, [N]. An illegal move is neither perfect nor good."""
        in_range = (moves >= 0) & (moves < self.scores.shape[1])
        chosen = np.where(in_range, self.scores[np.arange(len(moves)), moves * in_range], -np.inf)
        best = self.scores.max(1)
        good = np.isfinite(chosen) & (np.sign(chosen) == np.sign(best))
        return Grades(len(moves), float(np.mean(chosen == best)), float(np.mean(good)))


def _parse_position(game: marks.MarkGame, line: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns the state, [1], and the move scores, [A], of one line of a file."""
    entry: Any = json.loads(line)
    if not isinstance(entry, dict) or not {"board", "move score"} <= entry.keys():
        raise errors.UsageError('expected an object with "board" and "move score"')
    board = kaggle_game.numbers("board", entry["board"], 0, 2)
    state = game.from_kaggle({"board": board})
    if state["over"][0]:
        raise errors.UsageError("this game is over")
    scores = kaggle_game.numbers(
        "move score", entry["move score"], -1e9, 1e9, whole=False, count=game.num_actions
    )
    return state, np.where(game.legal(state)[0].any(0), scores, -np.inf)


def read(path: files.PathLike, game: interfaces.Game) -> Solved:
    """Reads a file of solved positions.

    Args:
        path: The file, in UTF-8, UTF-16 or UTF-32.
        game: The game of the positions, which must be a `MarkGame` such as ConnectX.

    Raises:
        UsageError: If the file is empty or too large, or a line is not an unfinished position.
    """
    if not isinstance(game, marks.MarkGame):
        raise errors.UsageError(f"solved positions are boards of marks, which {game.name} has not")
    if os.path.getsize(path) > MAX_BYTES:
        raise errors.UsageError(f"{path} is larger than the {MAX_BYTES} bytes allowed")
    raw = pathlib.Path(path).read_bytes()
    found = []
    for number, line in enumerate(raw.decode(json.detect_encoding(raw), "replace").splitlines(), 1):
        try:
            found += [_parse_position(game, line)] if line.strip() else []
        except (ValueError, RecursionError) as error:
            cause = "not JSON" if isinstance(error, json.JSONDecodeError) else error
            raise errors.UsageError(f"{path}, line {number}: {cause}") from None
    if not found:
        raise errors.UsageError(f"{path} holds no position")
    states = np.frombuffer(b"".join(state.tobytes() for state, _ in found), game.dtype)
    return Solved(game.copy(states), np.array([scores for _, scores in found]))
