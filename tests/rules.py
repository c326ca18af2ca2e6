"""Small games in Python, whose best play is known."""

import numpy as np

from mrl import interfaces
from mrl.rules import game as rules_game


def game(rules):
    return rules_game.RulesGame(type(rules).__name__, rules)


class Nim(interfaces.Rules):
    """Take one to three stones. The last wins, so one should leave a multiple of four."""

    num_seats, num_actions = 2, 3

    def __init__(self, stones=10):
        self.stones = stones

    def start(self, rng):
        return self.stones, 0

    def mover(self, state):
        return state[1] if state[0] else None

    def legal(self, state):
        return range(min(3, state[0]))

    def step(self, state, action, rng):
        return state[0] - action - 1, 1 - state[1]

    def scores(self, state):
        return [0, 0] if state[0] else [1 - 2 * (seat == state[1]) for seat in range(2)]

    def observe(self, state, seat):
        return np.eye(self.stones + 1)[state[0]]


class Tree(interfaces.Rules):
    """Seats choose in the order `movers`, and each path pays every seat a number of its own."""

    hides = False

    def __init__(self, movers=(0, 1, 1, 2), num_actions=2, seed=0, scale=1.0, shift=0.0):
        self.movers, self.num_seats, self.num_actions = movers, max(movers) + 1, num_actions
        shape = (num_actions,) * len(movers)
        orders = [
            np.random.default_rng([seed, seat]).permutation(np.prod(shape))
            for seat in range(self.num_seats)
        ]
        self.pay = np.stack(orders, -1).reshape(*shape, -1) * scale + shift

    def start(self, rng):
        return ()

    def mover(self, state):
        return self.movers[len(state)] if len(state) < len(self.movers) else None

    def legal(self, state):
        return range(self.num_actions)

    def step(self, state, action, rng):
        return *state, action

    def scores(self, state):
        return self.pay[state] * 1.0 if self.mover(state) is None else np.zeros(self.num_seats)

    def observe(self, state, seat):
        return np.array([*state, *[-1] * (len(self.movers) - len(state)), seat])

    def solve(self, state=()):
        """Returns the best move and what each seat then gets, by backward induction."""
        if (seat := self.mover(state)) is None:
            return None, self.scores(state)
        values = [self.solve((*state, action))[1] for action in self.legal(state)]
        best = int(np.argmax([value[seat] for value in values]))
        return best, values[best]


class Wager(interfaces.Rules):
    """One seat sees a stake from 1 to 6. It takes that, or else the roll of a die."""

    num_seats, num_actions = 1, 2
    hides = False

    def __init__(self, scale=1.0):
        self.scale = scale

    def start(self, rng):
        return int(rng.integers(1, 7)), None

    def mover(self, state):
        return 0 if state[1] is None else None

    def legal(self, state):
        return 0, 1

    def step(self, state, action, rng):
        return state[0], int(rng.integers(1, 7)) if action else state[0]

    def scores(self, state):
        return [self.scale * (state[1] or 0)]

    def observe(self, state, seat):
        return [state[0]]


class Duel(interfaces.SimultaneousRules):
    """One round of rock, paper, scissors in which a win with rock pays double."""

    num_seats, num_actions = 2, 3
    pay = np.array([[0, -1, 2], [1, 0, -1], [-2, 1, 0]])

    def __init__(self, scale=1.0):
        self.scale = scale

    def start(self, rng):
        return None

    def movers(self, state):
        return (0, 1) if state is None else ()

    def legal(self, state, seat):
        return range(3)

    def step(self, state, actions, rng):
        return self.scale * self.pay[actions[0], actions[1]]

    def scores(self, state):
        return [state or 0, -(state or 0)]

    def observe(self, state, seat):
        return np.eye(2)[seat]


class Secret(interfaces.Rules):
    """Seat 0 hides a coin in one of two hands, and seat 1 wins by naming it. No chance is drawn."""

    num_seats, num_actions = 2, 2

    def start(self, rng):
        return ()

    def mover(self, state):
        return len(state) if len(state) < 2 else None

    def legal(self, state):
        return 0, 1

    def step(self, state, action, rng):
        return *state, action

    def scores(self, state):
        gain = 0 if len(state) < 2 else 1 if state[0] == state[1] else -1
        return -gain, gain

    def observe(self, state, seat):
        return [len(state)]


class Sneak(interfaces.Rules):
    """Seat 1 draws a secret card, and takes as many secret steps. Seat 0 guesses the card twice."""

    num_seats, num_actions = 2, 3

    def start(self, rng):
        return int(rng.integers(3)), ()

    def mover(self, state):
        card, moves = state
        order = (0, *[1] * (card + 1), 0)
        return order[len(moves)] if len(moves) < len(order) else None

    def legal(self, state):
        return range(3)

    def step(self, state, action, rng):
        return state[0], (*state[1], action)

    def scores(self, state):
        is_right = self.mover(state) is None and state[1][-1] == state[0]
        return float(is_right), state[0] + sum(state[1][1:])

    def observe(self, state, seat):
        return [state[0] if seat else -1, bool(state[1])]

    def redraw(self, state, seat, rng):
        card = state[0] if seat else int(rng.integers(3))
        return state if seat else (card, state[1][:1] + (0,) * (card + 1) * bool(state[1]))
