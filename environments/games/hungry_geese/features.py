"""What self-play shows its network of Hungry Geese.

Floods spread over one word of bits a row. A body's cell opens on the move on which its tail has
passed, if the goose eats nothing.
"""

from typing import Any

import numpy as np

from mrl.environments.games import torus
from mrl.environments.games.hungry_geese import rules
from mrl.interfaces import features
from mrl.kernels.jit import njit

MAX_COLUMNS = 62
# The planes, with the own head at the centre. STAY is the moves until a body's cell is free, REACH
# where another head can go next, and LEAD the own length less that of the goose whose head it is.
OWN_STAY, OTHERS_STAY, BLOCKED, HEADS, REACH, LEAD, FOOD, PLANES = range(8)
# What follows the planes, for each direction: whether the move is sensible; whether another head
# can meet it; the moves that the goose can then survive; the cells that it can reach; the same two
# if the others take what they reach first; how near food is; and the food that it reaches first.
SENSIBLE, CONTESTED, LIFE, ROOM, SURE_LIFE, TERRITORY, NEAR_FOOD, OWN_FOOD, PER_MOVE = range(9)
# And then once. GAPS are the leads over the longest, the second and the shortest of the others.
PROGRESS, ENDING, HUNGER, STARVING, LENGTH, RIVALS, GAPS, PER_STATE = *range(7), 9
HORIZON = 10  # Moves that a flood looks ahead.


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
    """Fills the cells that are `free` [T, H] on each move, and each goose's `floods` [S, T, H]."""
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
    """Spreads from the cell of a first move, through those `allowed` [T, H] on each later one.

    Returns for how many moves it finds new cells, how many it finds, the move on which it first
    finds food (0 for never), and how much food.
    """
    reached, new = work[0], work[1]
    reached[:] = 0
    row, column = divmod(np.int64(cell), state.columns)
    reached[row] = 1 << column
    life, cells, fed = 1, 1, int((food[row] & reached[row]) != 0)
    # A goose cannot wait, but it can spend a move on each cell that it has found.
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
    """Fills the zeroed planes [H, W, PLANES]."""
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
    """Fills the zeroed `out` [4, PER_MOVE]."""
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
    """Fills the zeroed `out` [PER_STATE]."""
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
    """Fills the three zeroed parts of K rows. Seats of one state share its chart."""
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


class AboutTheHead(features.Features):
    """Rows with the head at the centre of their board, and with a part for each of the `_moves`."""

    _moves: slice

    def symmetries(self) -> features.Symmetries:
        """Mirrors about the head, in either axis and in both."""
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


class Prospects(AboutTheHead):
    """The board, where each move leads, and how the race for length stands."""

    def __init__(self, game: Any):
        board = game.config.rows, game.config.columns, PLANES
        super().__init__(game, board, extras=4 * PER_MOVE + PER_STATE)
        self._moves = slice(-PER_STATE - 4 * PER_MOVE, -PER_STATE)

    def rows(self, states: np.ndarray, places: np.ndarray, seats: np.ndarray) -> np.ndarray:
        out = np.zeros((len(places), self.size), np.float32)
        boards = out[:, : self._moves.start].reshape(len(out), *self.board)
        moves = out[:, self._moves].reshape(len(out), 4, PER_MOVE)
        show(states, places, seats, boards, moves, out[:, -PER_STATE:])
        return out
