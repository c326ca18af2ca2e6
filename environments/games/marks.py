"""The base of two-player games in which the seats take turns to place marks on a board."""

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.base import errors
from mrl.environments.games import kaggle_game
from mrl.interfaces import grid as grid_lib
from mrl.kernels.jit import njit


@njit
def finish(state: Any, winner: int) -> None:
    """Ends the game with a score of 1 for the winner and -1 for the other seat."""
    state.scores[winner], state.scores[1 - winner] = 1.0, -1.0
    state.over = True


@njit
def forfeit(state: Any, seat: int) -> None:
    """Ends the game as a loss for a seat that made an illegal move."""
    state.forfeits[seat] = True
    finish(state, 1 - seat)


def planes_spec(rows: int, columns: int) -> specs.BoundedArray:
    """Returns the spec of two planes, the seat's marks and the opponent's, with row 0 on top."""
    return specs.BoundedArray((rows, columns, 2), np.float32, 0, 1, "board")


class MarkGame(kaggle_game.KaggleGame):
    """A game won by placing `inarow` marks in a line. Seat 0 moves first, with Kaggle's mark 1."""

    takes_turns = True
    combinatorial = True
    shared = ("board",)
    seat_field = "mark", 1
    inarow: int

    @abc.abstractmethod
    def _write_board(self, state: np.record, board: np.ndarray) -> None:
        """Writes a board of marks, [rows, columns], into a new state."""

    @abc.abstractmethod
    def _action_at(self, row: int, column: int) -> int:
        """Returns the action that a click on a cell plays."""

    def board(self, state: np.record) -> np.ndarray:
        """Returns the marks, [rows, columns]: 0 for an empty cell, and otherwise seat + 1."""
        planes = self.observe(self.copy(state), 0)[0]
        return (planes[..., 0] + 2 * planes[..., 1]).astype(np.int64)

    def from_board(self, board: Any) -> np.ndarray:
        """Returns the state, [1], for marks given row by row. It does not check for a winner."""
        rows, columns, _ = self.observation_spec.shape
        board = np.asarray(board)
        counts = [np.count_nonzero(board == mark) for mark in range(3)]
        if sum(counts) != rows * columns or board.size != rows * columns:
            raise errors.UsageError(f"a {self.name} board is {rows * columns} marks of 0, 1 or 2")
        if counts[1] - counts[2] not in (0, 1):
            raise errors.UsageError(f"taking turns cannot leave {counts[1]} and {counts[2]} marks")
        states = self.start(0)
        states["step"] = counts[1] + counts[2]
        states["over"] = states["step"] >= states["max_moves"]
        self._write_board(states[0], board.reshape(rows, columns))
        return states

    def locate(self, observation: np.ndarray) -> np.ndarray:
        if np.shape(observation) != self.observation_spec.shape:
            raise errors.UsageError(
                f"{self.name} has observations of shape {self.observation_spec.shape}, "
                f"got {np.shape(observation)}"
            )
        own, other = observation[..., 0], observation[..., 1]
        return self.from_board(own + 2 * other if own.sum() == other.sum() else 2 * own + other)

    def render(self, state: np.record) -> str:
        return "\n".join(" ".join(".XO"[mark] for mark in row) for row in self.board(state))

    def view(self, state: np.record, seat: int) -> str:
        return grid_lib.as_text(self.grid_view(state, seat))

    def grid_view(self, state: np.record, seat: int) -> interfaces.Grid:
        board = self.board(state).tolist()
        cells = [
            [
                interfaces.Cell(seat=mark - 1 if mark else None, actions=[self._action_at(y, x)])
                for x, mark in enumerate(row)
            ]
            for y, row in enumerate(board)
        ]
        return interfaces.Grid(cells, list(map(grid_lib.letters, range(len(board[0])))))

    def _shared_fields(self, state: np.record) -> dict[str, Any]:
        return {"board": self.board(state).ravel().tolist()}

    def kaggle_rewards(self, state: np.record) -> list[Any]:
        return [0, 0] if state["forfeits"].any() else super().kaggle_rewards(state)

    def _parse_observations(self, observations: Sequence[Any], seed: int) -> np.ndarray:
        states = self.from_board(observations[0]["board"])
        board = self.board(states[0])
        for seat in range(2):
            if _has_line(board == seat + 1, self.inarow):
                finish(states[0], seat)
        return states


def _has_line(own: np.ndarray, inarow: int) -> bool:
    for shift in ((0, 1), (1, 0), (1, 1), (1, -1)):
        starts = np.pad(own, 1)
        for _ in range(inarow - 1):
            starts = starts & np.roll(starts, shift, (0, 1))
        if starts.any():
            return True
    return False
