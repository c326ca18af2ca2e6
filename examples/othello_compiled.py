"""The game of `othello.py`, as Numba kernels. A state is a record, and is changed in place."""

import dataclasses
import sys

import numpy as np
from dm_env import specs

from mrl import environments, interfaces, kernels

if __package__:  # Loaded as the module mrl.examples.othello_compiled.
    from . import othello
else:  # Loaded as a file, beside othello.py.
    import othello


@kernels.njit
def bit_of(state, cell):
    """Returns a cell's bit in a bitboard, which has a spare bit after each row."""
    return np.int64(1) << (cell + cell // state.side)


@kernels.njit
def turn(state, first):
    """Gives the move to `first`, or else to the other seat, or else ends the game."""
    for seat in first, 1 - first:
        own, other, moves = state.discs[seat], state.discs[1 - seat], 0
        for shift in 1, state.side, state.side + 1, state.side + 2:
            up, down = own << shift & other, own >> shift & other
            while up or down:
                up, down = up << shift, down >> shift
                moves |= up | down
                up, down = up & other, down & other
        state.mover, state.moves = seat, moves & state.board & ~(own | other)
        if state.moves:
            return
    lead = 0
    for cell in range(state.side * state.side):
        bit = bit_of(state, cell)
        lead += int(state.discs[0] & bit != 0) - int(state.discs[1] & bit != 0)
    state.scores[0], state.scores[1], state.over = np.sign(lead), -np.sign(lead), True


@kernels.njit
def start(state):
    a = bit_of(state, (state.side + 1) * (state.side // 2 - 1))
    state.discs[0], state.discs[1] = a << 1 | a << state.side + 1, a | a << state.side + 2
    for cell in range(state.side * state.side):
        state.board |= bit_of(state, cell)
    turn(state, 0)


@kernels.njit
def acts(state, seat):
    return seat == state.mover


@kernels.njit
def legal(state, seat, mask):
    for cell in range(len(mask)):
        mask[cell] = state.moves & bit_of(state, cell) != 0


@kernels.njit
def step(state, actions):
    seat, cell = state.mover, actions[state.mover]
    if not (0 <= cell < state.side * state.side and state.moves & bit_of(state, cell)):
        state.scores[seat], state.scores[1 - seat] = -1, 1
        state.forfeits[seat], state.over = True, True
        return
    own, other, taken = state.discs[seat], state.discs[1 - seat], bit_of(state, cell)
    for shift in 1, state.side, state.side + 1, state.side + 2:
        for is_up in True, False:
            line, at = 0, bit_of(state, cell)
            while True:
                at = at << shift if is_up else at >> shift
                if not at & other:
                    break
                line |= at
            taken |= line if at & own else 0
    state.discs[seat], state.discs[1 - seat] = own | taken, other & ~taken
    turn(state, 1 - seat)


@kernels.njit
def observe(state, seat, out):
    for row in range(state.side):
        for column in range(state.side):
            at = row * (state.side + 1) + column
            out[row, column, 0] = state.discs[seat] >> at & 1
            out[row, column, 1] = state.discs[1 - seat] >> at & 1


@kernels.njit
def redraw(state, seat):
    """Does nothing, since Othello hides nothing."""


@environments.register("othello_compiled")
class Othello(interfaces.Game):
    """Othello on 6×6, compiled."""

    takes_turns = True
    hides = False
    twin = othello.Othello

    @dataclasses.dataclass(frozen=True)
    class Config(interfaces.Settings):
        size: int = 6

    def __init__(self, config):
        if config.size not in (4, 6):
            raise ValueError("size must be 4 or 6, so that a board fits in 64 bits")
        numbers = [(name, np.int64) for name in ("side", "board", "mover", "moves")]
        super().__init__(
            config,
            sys.modules[__name__],
            [*numbers, ("discs", np.int64, (2,))],
            num_seats=2,
            num_actions=config.size**2,
            observation_spec=specs.Array((config.size, config.size, 2), np.float32),
            max_moves=config.size**2,
        )
        self.blank["side"] = config.size

    def render(self, state):
        own, other = self.observe(self.copy(state), 0)[0].transpose(2, 0, 1)
        return "\n".join(" ".join(".XO"[int(mark)] for mark in row) for row in own + 2 * other)

    def action_name(self, state, seat, action):
        return f"{chr(ord('a') + action % self.config.size)}{action // self.config.size + 1}"

    def grid_view(self, state, seat):
        return othello.board_grid(self.observe(self.copy(state), 0)[0])
