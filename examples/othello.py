"""Othello in plain Python. A board is an integer, with a spare bit after each row."""

import numpy as np

from mrl import environments, interfaces


@environments.register("othello")
class Othello(interfaces.Rules):
    """Othello on 6×6. A seat with no move is skipped, so the other may move twice."""

    num_seats = 2
    hides = False

    def __init__(self, size=6):
        self.size, self.num_actions, self.shifts = size, size * size, (1, size, size + 1, size + 2)
        self.bits = [1 << (cell + cell // size) for cell in range(size * size)]
        self.board, places = sum(self.bits), [bit.bit_length() - 1 for bit in self.bits]
        self.planes = np.reshape(places, (size, size, 1)) + np.array([0, 256])

    def start(self, rng):
        a, b = (self.bits[(self.size + 1) * (self.size // 2 - 1) + k] for k in (0, 1))
        return self.turn((b | a << self.size + 1, a | b << self.size + 1), 0)

    def turn(self, discs, first):
        """Returns a state: both seats' discs, the mover (`first` if it can), and its moves."""
        for seat in first, 1 - first:
            own, other, moves = discs[seat], discs[1 - seat], 0
            for shift in self.shifts:
                up, down = own << shift & other, own >> shift & other
                while up or down:
                    moves |= (up := up << shift) | (down := down >> shift)
                    up, down = up & other, down & other
            if moves := moves & self.board & ~(own | other):
                return discs, seat, moves
        return discs, None, 0

    def mover(self, state):
        return state[1]

    def legal(self, state):
        return [cell for cell, bit in enumerate(self.bits) if state[2] & bit]

    def step(self, state, action, rng):
        (own, other), seat = state[0][:: -1 if state[1] else 1], state[1]
        taken = bit = self.bits[action]
        for shift in (*self.shifts, *(-shift for shift in self.shifts)):
            line, at = 0, bit
            while (at := at << shift if shift > 0 else at >> -shift) & other:
                line |= at
            taken |= line if at & own else 0
        return self.turn((own | taken, other & ~taken)[:: -1 if seat else 1], 1 - seat)

    def scores(self, state):
        lead = state[0][0].bit_count() - state[0][1].bit_count() if state[1] is None else 0
        return [(lead > 0) - (lead < 0), (lead < 0) - (lead > 0)]

    def observe(self, state, seat):
        both = (state[0][seat] | state[0][1 - seat] << 256).to_bytes(64, "little")
        return np.unpackbits(np.frombuffer(both, np.uint8), bitorder="little")[self.planes]

    def action_name(self, state, action):
        return f"{chr(ord('a') + action % self.size)}{action // self.size + 1}"

    def grid_view(self, state, seat):
        return board_grid(self.observe(state, 0))


def board_grid(planes):
    """Returns the board to draw, from both seats' discs as an array [size, size, 2]."""
    size, owners = len(planes), np.where(planes.any(2), planes.argmax(2), None)
    cells = [
        [interfaces.Cell(seat=owners[y, x], actions=[size * y + x]) for x in range(size)]
        for y in range(size)
    ]
    counts = "Discs: {:g} to {:g}".format(*planes.sum((0, 1)))
    return interfaces.Grid(cells, "abcdefghijklmno"[:size], range(1, size + 1), counts)
