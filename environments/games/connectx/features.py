"""The input features of ConnectX for self-play networks."""

from typing import TYPE_CHECKING

import numpy as np

from mrl.interfaces import features
from mrl.kernels.jit import njit

if TYPE_CHECKING:
    from mrl.environments.games import connectx

# The indices of the planes. PLAYABLE marks the cells where a stone can land. LACKS_ONE and
# LACKS_TWO mark the empty cells of lines that are one and two stones short of a win. These two and
# STONES each have two planes: the seat's, and then the opponent's.
STONES, PLAYABLE, LACKS_ONE, LACKS_TWO, PLANES = 0, 2, 3, 5, 7


@njit
def open_lines(stones: int, empty: int, rows: int, inarow: int) -> tuple[int, int]:
    """Returns two bitboards: the empty cells of lines that lack one stone, and two stones."""
    one = two = 0
    for shift in (1, rows, rows + 1, rows + 2):
        full, lacks_one, lacks_two = -1, 0, 0  # The cells where such lines begin.
        own, free = stones, empty
        for _ in range(inarow):
            lacks_two = (lacks_two & own) | (lacks_one & free)
            lacks_one = (lacks_one & own) | (full & free)
            full &= own
            own, free = own >> shift, free >> shift
        for _ in range(inarow):
            one, two = one | lacks_one, two | lacks_two
            lacks_one, lacks_two = lacks_one << shift, lacks_two << shift
    return one & empty, two & empty


@njit
def show(states: np.ndarray, places: np.ndarray, seats: np.ndarray, out: np.ndarray) -> None:
    """Writes the features of K (state index, seat) pairs to `out` [K, D]. The last is the seat."""
    for k in range(len(places)):
        state, seat = states[places[k]], seats[k]
        rows, columns = np.int64(state.rows), np.int64(state.columns)
        bottom = board = np.int64(0)
        for column in range(columns):
            bottom |= np.int64(1) << (column * (rows + 1))
            board |= ((np.int64(1) << rows) - 1) << (column * (rows + 1))
        own, other = state.stones[seat], state.stones[1 - seat]
        empty, playable = board & ~(own | other), ((own | other) + bottom) & board
        own_one, own_two = open_lines(own, empty, rows, state.inarow)
        other_one, other_two = open_lines(other, empty, rows, state.inarow)
        planes = own, other, playable, own_one, other_one, own_two, other_two
        at = 0
        for height in range(rows - 1, -1, -1):
            for column in range(columns):
                bit = column * (rows + 1) + height
                for plane in range(PLANES):
                    out[k, np.uint64(at + plane)] = (planes[plane] >> bit) & 1
                at += PLANES
        out[k, at] = seat


class MirroredFeatures(features.Features):
    """The observation as features, with the left-right mirror symmetry."""

    def symmetries(self) -> features.Symmetries:
        columns = np.arange(self.game.num_actions)
        return self._turned([(np.asarray, columns), (np.fliplr, columns[::-1])])


class LineFeatures(MirroredFeatures):
    """Planes of the stones, the playable cells and the nearly complete lines, and then the seat."""

    def __init__(self, game: "connectx.ConnectX"):
        super().__init__(game, (game.config.rows, game.config.columns, PLANES), extras=1)

    def rows(self, states: np.ndarray, places: np.ndarray, seats: np.ndarray) -> np.ndarray:
        out = np.empty((len(places), self.size), np.float32)
        show(states, places, seats, out)
        return out
