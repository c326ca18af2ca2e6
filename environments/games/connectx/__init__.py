"""Kaggle's ConnectX: Connect Four on any board. An action is a column, named by its letter."""

import dataclasses
import functools

import numpy as np

from mrl.base import errors, settings
from mrl.environments.games import kaggle_game, marks
from mrl.environments.games.connectx import bitboard, grid
from mrl.environments.games.connectx.features import LineFeatures, MirroredFeatures
from mrl.interfaces import grid as grid_lib

MAX_SIDE = 256


@dataclasses.dataclass(frozen=True)
class ConnectXConfig(kaggle_game.KaggleConfig):
    """The settings of ConnectX, under Kaggle's names.

    Attributes:
        rows: The height of the board.
        columns: The width of the board.
        inarow: The number of stones in a line that wins.
        timeout: An obsolete setting, which Kaggle accepts and ignores.
    """

    rows: int = settings.bounded(6, 1, MAX_SIDE)
    columns: int = settings.bounded(7, 1, MAX_SIDE)
    inarow: int = settings.bounded(4, 1, MAX_SIDE)
    timeout: float = settings.bounded(2, 0)


class ConnectX(marks.MarkGame):
    """ConnectX, with the `bitboard` kernels if the board fits in 64 bits and else with `grid`."""

    name = "connectx"
    title = "ConnectX"
    Config = ConnectXConfig
    config: ConnectXConfig

    def __init__(self, config: ConnectXConfig):
        rows, columns = config.rows, config.columns
        fits = bitboard.fits(rows, columns)
        board = ("stones", np.int64, (2,)) if fits else ("cells", np.int8, (rows, columns))
        sizes = [(name, np.int32) for name in ("rows", "columns", "inarow")]
        super().__init__(
            config,
            bitboard if fits else grid,
            [*sizes, board],
            num_seats=2,
            num_actions=columns,
            observation_spec=marks.planes_spec(rows, columns),
            max_moves=min(rows * columns, config.episodeSteps - 1),
        )
        self.blank["rows"], self.blank["columns"] = rows, columns
        self.blank["inarow"] = self.inarow = config.inarow

    @functools.cached_property
    def features(self) -> MirroredFeatures:
        return LineFeatures(self) if self.rules is bitboard else MirroredFeatures(self)

    def action_name(self, state: np.record, seat: int, action: int) -> str:
        return grid_lib.letters(action)

    def _action_at(self, row: int, column: int) -> int:
        return column

    def _write_board(self, state: np.record, board: np.ndarray) -> None:
        if ((board[:-1] != 0) & (board[1:] == 0)).any():
            raise errors.UsageError("a ConnectX board cannot have a gap under a stone")
        if self.rules is grid:
            state["cells"] = board
            return
        for seat in range(2):
            heights, columns = np.nonzero(board[::-1] == seat + 1)
            state["stones"][seat] = (1 << (columns * (len(board) + 1) + heights)).sum()
