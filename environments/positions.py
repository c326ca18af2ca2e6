"""Files of solved positions: a JSON object a line, with a `board` and each `move score`."""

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
    """A perfect move has the best score, and a good one the best score's sign. Both are shares."""

    positions: int
    perfect: float
    good: float


class Solved(NamedTuple):
    states: np.ndarray  # [N]
    scores: np.ndarray  # [N, A]; -inf for an illegal move, whatever the file has there.

    def grade(self, moves: np.ndarray) -> Grades:
        """Takes one move a position. An illegal one is neither perfect nor good."""
        within = (moves >= 0) & (moves < self.scores.shape[1])
        chosen = np.where(within, self.scores[np.arange(len(moves)), moves * within], -np.inf)
        best = self.scores.max(1)
        good = np.isfinite(chosen) & (np.sign(chosen) == np.sign(best))
        return Grades(len(moves), float(np.mean(chosen == best)), float(np.mean(good)))


def _position(game: marks.MarkGame, line: str) -> tuple[np.ndarray, np.ndarray]:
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
    """Reads positions of a game of marks, in any of the encodings that editors save."""
    if not isinstance(game, marks.MarkGame):
        raise errors.UsageError(f"solved positions are boards of marks, which {game.name} has not")
    if os.path.getsize(path) > MAX_BYTES:
        raise errors.UsageError(f"{path} is larger than the {MAX_BYTES} bytes allowed")
    raw = pathlib.Path(path).read_bytes()
    found = []
    for number, line in enumerate(raw.decode(json.detect_encoding(raw), "replace").splitlines(), 1):
        try:
            found += [_position(game, line)] if line.strip() else []
        except (ValueError, RecursionError) as error:
            cause = "not JSON" if isinstance(error, json.JSONDecodeError) else error
            raise errors.UsageError(f"{path}, line {number}: {cause}") from None
    if not found:
        raise errors.UsageError(f"{path} holds no position")
    states = np.frombuffer(b"".join(state.tobytes() for state, _ in found), game.dtype)
    return Solved(game.copy(states), np.array([scores for _, scores in found]))
