"""The default input features of Hungry Geese for self-play networks.

Flood fills work on bit sets, with one word for each row of the board. A cell of a goose's body
becomes free on the move on which its tail leaves, assuming that the goose eats nothing.

Shapes: S is the number of seats, T is `HORIZON`, and the board has H rows and W columns.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from mrl.environments.games import torus
from mrl.environments.games.hungry_geese import rules
from mrl.interfaces import features
from mrl.kernels.jit import njit

if TYPE_CHECKING:
    from mrl.environments.games import hungry_geese

MAX_COLUMNS = 62
# The planes, which are centred on the seat's head:
#   OWN_STAY, OTHERS_STAY: the moves until a cell of this goose, or of another, becomes free.
#   BLOCKED: the cells of all geese except their tails.
#   HEADS, REACH: the other geese's heads, and the cells to which those can move next.
#   LEAD: on another goose's head, the seat's length minus that goose's.
OWN_STAY, OTHERS_STAY, BLOCKED, HEADS, REACH, LEAD, FOOD, PLANES = range(8)
# The features of each of the four moves follow the planes:
#   SENSIBLE: whether the move avoids certain death.
#   CONTESTED: whether another head can move to the same cell.
#   LIFE, ROOM: the moves that the goose can then survive, and the cells that it can reach.
#   SURE_LIFE, TERRITORY: LIFE and ROOM if the other geese take every cell that they reach first.
#   NEAR_FOOD, OWN_FOOD: how close food is, and how much food the goose reaches first.
SENSIBLE, CONTESTED, LIFE, ROOM, SURE_LIFE, TERRITORY, NEAR_FOOD, OWN_FOOD, PER_MOVE = range(9)
# The features of the whole state come last. GAPS are the seat's three leads in length: over the
# longest, the second longest and the shortest of the other geese.
PROGRESS, ENDING, HUNGER, STARVING, LENGTH, RIVALS, GAPS, PER_STATE = *range(7), 9
HORIZON = 10  # The number of moves that a flood fill looks ahead.


@njit
def count_bits(word: int) -> int:
    word -= (word >> 1) & 0x5555555555555555
    word = (word & 0x3333333333333333) + ((word >> 2) & 0x3333333333333333)
    return (((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101) >> 56


@njit
def spread(state: Any, front: np.ndarray, allowed: np.ndarray, out: np.ndarray) -> int:
    """Fills `out` with the allowed neighbours of a set of cells. Returns 0 if there are none."""
    rows, last, found = len(out), state.columns - 1, 0
    above = front[rows - 1]
    for row in range(rows):
        here, below = front[row], front[row + 1 if row + 1 < rows else 0]
        sideways = (here << 1) | (here >> last) | (here >> 1) | ((here & 1) << last)
        out[row] = (sideways | above | below) & allowed[row]
        above, found = here, found | out[row]
    return found


@njit
def chart(state: Any, free: np.ndarray, floods: np.ndarray, food: np.ndarray) -> None:
    """Computes the bit sets that all seats of a state share.

    `free` [T, H] gets the cells that are free on each move, `floods` [S, T, H] the cells that each
    goose can have reached by then, and `food` [H] the cells with food.
    """
    free[:], floods[:], food[:] = (np.int64(1) << state.columns) - 1, 0, 0
    for i in range(state.food_count):
        row, column = divmod(np.int64(state.food[i]), state.columns)
        food[row] |= 1 << column
    for goose in range(len(state.lengths)):
        for i in range(state.lengths[goose]):
            row, column = divmod(np.int64(state.bodies[goose, i]), state.columns)
            for time in range(min(state.lengths[goose] - i - 1, HORIZON)):
                free[time, row] &= ~(1 << column)
    for goose in range(len(state.lengths)):
        for direction in range(4 if state.lengths[goose] else 0):
            if not rules.reverses(state, goose, direction):
                cell = torus.neighbour(state.bodies[goose, 0], direction, state.rows, state.columns)
                row, column = divmod(np.int64(cell), state.columns)
                floods[goose, 0, row] |= (1 << column) & free[0, row]
        for time in range(1, HORIZON if state.lengths[goose] else 0):
            spread(state, floods[goose, time - 1], free[time], floods[goose, time])
            for row in range(state.rows):
                floods[goose, time, row] |= floods[goose, time - 1, row]


@njit
def flood(
    state: Any, cell: int, allowed: np.ndarray, food: np.ndarray, work: np.ndarray
) -> tuple[int, int, int, int]:
    """Flood-fills from the cell of a first move, through the cells `allowed` [T, H] on each move.

    Returns:
        The number of moves that the goose can survive, the number of cells reached, the move on
        which food is first reached (0 for never), and the amount of food reached.
    """
    reached, new = work[0], work[1]
    reached[:] = 0
    row, column = divmod(np.int64(cell), state.columns)
    reached[row] = 1 << column
    life, cells, fed = 1, 1, int((food[row] & reached[row]) != 0)
    # A goose cannot stand still, but it can spend one move on each cell that it has reached.
    for time in range(1, HORIZON):
        if cells < time:
            break
        spread(state, reached, allowed[time], new)
        eaten = 0
        for row in range(len(new)):
            cells += count_bits(new[row] & ~reached[row])
            reached[row] |= new[row]
            eaten |= reached[row] & food[row]
        life += int(cells > time)
        if eaten and not fed:
            fed = time + 1
    meals = 0
    for row in range(len(new)):
        meals += count_bits(reached[row] & food[row])
    return life, cells, fed, meals


@njit
def draw_board(state: Any, seat: int, board: np.ndarray) -> None:
    """Writes a seat's planes to the zeroed `board` [H, W, PLANES]."""
    centre = state.bodies[seat, 0]
    down = (state.rows // 2 - centre // state.columns) % state.rows
    right = (state.columns // 2 - centre % state.columns) % state.columns
    for goose in range(len(state.lengths)):
        length, head = state.lengths[goose], state.bodies[goose, 0]
        for i in range(length):
            planes = board[rules.shifted(state, state.bodies[goose, i], down, right)]
            planes[OWN_STAY if goose == seat else OTHERS_STAY] = min(length - i, 16) * 0.125
            planes[BLOCKED] = i < length - 1
        if length and goose != seat:
            planes = board[rules.shifted(state, head, down, right)]
            planes[HEADS], planes[LEAD] = 1, min(max(state.lengths[seat] - length, -4), 4) * 0.25
            for direction in range(4):
                if not rules.reverses(state, goose, direction):
                    cell = torus.neighbour(head, direction, state.rows, state.columns)
                    board[rules.shifted(state, cell, down, right)][REACH] = 1
    for i in range(state.food_count):
        board[rules.shifted(state, state.food[i], down, right)][FOOD] = 1


@njit
def weigh_moves(
    state: Any,
    seat: int,
    free: np.ndarray,
    floods: np.ndarray,
    food: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Writes the features of a seat's four moves to the zeroed `out` [4, PER_MOVE]."""
    safe = work[2:]
    for time in range(HORIZON):
        for row in range(state.rows):
            safe[time, row] = free[time, row]
            for goose in range(len(floods)):
                if goose != seat:
                    safe[time, row] &= ~floods[goose, time, row]
    for direction in range(4):
        cell = torus.neighbour(state.bodies[seat, 0], direction, state.rows, state.columns)
        row, column = divmod(np.int64(cell), state.columns)
        if rules.reverses(state, seat, direction) or not (free[0, row] >> column) & 1:
            continue
        move = out[direction]
        move[SENSIBLE], move[CONTESTED] = 1, 1 - ((safe[0, row] >> column) & 1)
        life, cells, fed, _ = flood(state, cell, free, food, work)
        move[LIFE], move[ROOM] = life / HORIZON, cells / 32
        move[NEAR_FOOD] = 2 / (fed + 1) if fed else 0
        life, cells, _, meals = flood(state, cell, safe, food, work)
        move[SURE_LIFE], move[TERRITORY], move[OWN_FOOD] = life / HORIZON, cells / 16, meals


@njit
def sum_up(state: Any, seat: int, out: np.ndarray) -> None:
    """Writes the features of the whole state, for a seat, to the zeroed `out` [PER_STATE]."""
    left, length = state.max_moves - state.step, state.lengths[seat]
    out[PROGRESS], out[ENDING] = state.step / state.max_moves, 4 / (left + 3)
    out[HUNGER] = (state.step % state.hunger_rate + 1) / state.hunger_rate
    out[STARVING], out[LENGTH] = out[HUNGER] * (length == 1), length / 10
    longest, second, shortest = 0, 0, 1 << 20
    for goose in range(len(state.lengths)):
        other = state.lengths[goose]
        if other and goose != seat:
            out[RIVALS] += 0.5
            second, longest = max(second, min(longest, other)), max(longest, other)
            shortest = min(shortest, other)
    out[GAPS] = min(max(length - longest, -8), 8) * 0.25
    out[GAPS + 1] = min(max(length - second, -8), 8) * 0.25 * (second > 0)
    out[GAPS + 2] = min(max(length - shortest, -8), 8) * 0.25


@njit(allocates=True)
def show(
    states: np.ndarray,
    places: np.ndarray,
    seats: np.ndarray,
    boards: np.ndarray,
    moves: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Writes the features of K (state index, seat) pairs to the three zeroed output arrays.

    Consecutive pairs with the same state share the results of `chart`.
    """
    rows = boards.shape[1]
    free, food = np.empty((HORIZON, rows), np.int64), np.empty(rows, np.int64)
    floods = np.empty((len(states[0].lengths), HORIZON, rows), np.int64)
    work = np.empty((2 + HORIZON, rows), np.int64)
    for k in range(len(places)):
        state = states[places[k]]
        if k == 0 or places[k] != places[k - 1]:
            chart(state, free, floods, food)
        if state.lengths[seats[k]]:
            draw_board(state, seats[k], boards[k])
            weigh_moves(state, seats[k], free, floods, food, work, moves[k])
            sum_up(state, seats[k], sums[k])


class HeadCentredFeatures(features.Features):
    """The base of features whose planes are centred on the goose's head.

    A subclass sets `_moves` to the slice that holds the features of the four moves, which the
    symmetries permute.
    """

    _moves: slice

    def symmetries(self) -> features.Symmetries:
        """Returns the identity, and the reflections about the head in either axis and in both."""
        down, across = ((size // 2 * 2 - np.arange(size)) % size for size in self.board[:2])
        found = self._turned(
            [
                (np.asarray, [0, 1, 2, 3]),
                (lambda board: board[down], [2, 1, 0, 3]),
                (lambda board: board[:, across], [0, 3, 2, 1]),
                (lambda board: board[down][:, across], [2, 3, 0, 1]),
            ]
        )
        for columns, actions in zip(*found):
            columns[self._moves] = columns[self._moves].reshape(4, -1)[actions].ravel()
        return found


class BoardFeatures(HeadCentredFeatures):
    """The planes of the whole board, the features of each move, and those of the whole state."""

    def __init__(self, game: "hungry_geese.HungryGeese"):
        board = game.config.rows, game.config.columns, PLANES
        super().__init__(game, board, extras=4 * PER_MOVE + PER_STATE)
        self._moves = slice(-PER_STATE - 4 * PER_MOVE, -PER_STATE)

    def rows(self, states: np.ndarray, places: np.ndarray, seats: np.ndarray) -> np.ndarray:
        out = np.zeros((len(places), self.size), np.float32)
        boards = out[:, : self._moves.start].reshape(len(out), *self.board)
        moves = out[:, self._moves].reshape(len(out), 4, PER_MOVE)
        show(states, places, seats, boards, moves, out[:, -PER_STATE:])
        return out
