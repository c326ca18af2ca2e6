"""Small games of imperfect information, a fighter with a random mixed policy, and a slow solver."""

import collections
import hashlib
import itertools

import numpy as np

from mrl import interfaces
from mrl.base import seeding


class DoubleRock(interfaces.SimultaneousRules):
    """Rock, paper, scissors in which a win with rock pays 2. The equilibrium is 1/4, 1/2, 1/4."""

    num_seats, num_actions = 2, 3
    payoffs = (0, -1, 2), (1, 0, -1), (-2, 1, 0)

    def start(self, rng):
        return ()

    def movers(self, state):
        return () if state else (0, 1)

    def legal(self, state, seat):
        return range(self.num_actions)

    def step(self, state, actions, rng):
        return actions[0], actions[1]

    def scores(self, state):
        gain = self.payoffs[state[0]][state[1]] if state else 0
        return gain, -gain

    def observe(self, state, seat):
        return [1]


class Pennies(DoubleRock):
    """The seats see the same, but seat 0 must play heads 3/7 of the time and seat 1 only 2/7."""

    num_actions, payoffs = 2, ((3, -1), (-2, 1))


class Glimpse(interfaces.Rules):
    """Each seat sees its card only at its first turn, and at its second guesses if it is highest.

    At the first it signals 0 or 1, which only the next seat to move sees. Signalling 1 doubles what
    the seat's guess wins or loses, so a seat must recall both its card and its own action.
    """

    num_actions, hides = 2, True

    def __init__(self, seats=2):
        self.num_seats = seats

    def deals(self):
        return list(itertools.permutations(range(self.num_seats + 1), self.num_seats))

    def start(self, rng):
        deck = list(range(self.num_seats + 1))
        rng.shuffle(deck)
        return tuple(deck[: self.num_seats]), ()

    def mover(self, state):
        return len(state[1]) % self.num_seats if len(state[1]) < 2 * self.num_seats else None

    def legal(self, state):
        return 0, 1

    def step(self, state, action, rng):
        return state[0], (*state[1], action)

    def scores(self, state):
        (cards, moves), count = state, self.num_seats
        if self.mover(state) is not None:
            return [0] * count
        is_right = (np.array(cards) == max(cards)) == moves[count:]
        gains = (1 + np.array(moves[:count])) * (2 * is_right - 1)
        return gains - gains.mean()

    def observe(self, state, seat):
        (cards, moves), seen = state, np.zeros(self.num_seats + 4)
        seen[cards[seat] if len(moves) < self.num_seats else -3] = 1
        if 0 < len(moves) <= self.num_seats:
            seen[-1 - moves[-1]] = 1
        return seen


class Hashed(interfaces.Fighter):
    """Has a random mixed policy, which depends on the seat and on the observation."""

    name, stateless = "hashed", True

    def __init__(self, seed=0, sharpness=2):
        self._seed, self._sharpness = seed, sharpness

    def table(self, observations, masks, seats):
        texts = (f"{self._seed} {seat} {np.flatnonzero(x)}" for x, seat in zip(observations, seats))
        hashes = (hashlib.shake_128(text.encode()).digest(masks.shape[1]) for text in texts)
        weights = masks * (1.0 + np.array(list(map(list, hashes)))) ** self._sharpness
        return weights / weights.sum(1, keepdims=True)

    def probabilities(self, views):
        return self.table(views.observations.observation, views.legal, views.seats)

    def act(self, views):
        return seeding.choose(self.probabilities(views), views.seeds)


def gains_by_recursion(rules, states, policy):
    """Returns each seat's gain in a game of turns whose only chance is a uniform deal of `states`.

    `policy(seat, turns)` gets the seat's observations with its actions between them.
    """

    def value(seat, weighted, responds):
        """Returns a seat's total over triples of a state, its weight and all seats' turns."""
        total, pending, own = 0.0, list(weighted), collections.defaultdict(list)
        while pending:
            state, weight, turns = pending.pop()
            if (mover := rules.mover(state)) is None:
                total += weight * rules.scores(state)[seat]
                continue
            known = *turns[mover], tuple(rules.observe(state, mover))
            for action in rules.legal(state):
                after = rules.step(state, action, None)
                later = (*turns[:mover], (*known, action), *turns[mover + 1 :])
                if mover == seat and responds:
                    own[known, action].append((after, weight, later))
                else:
                    pending.append((after, weight * policy(mover, known)[action], later))
        best = collections.defaultdict(lambda: -np.inf)
        for (known, _), each in own.items():
            best[known] = max(best[known], value(seat, each, responds))
        return total + sum(best.values())

    deals = [(state, 1 / len(states), ((),) * rules.num_seats) for state in states]
    return [value(x, deals, True) - value(x, deals, False) for x in range(rules.num_seats)]


def policy_of(run):
    """Returns a run's `predict` as a policy for `gains_by_recursion`, in a game of two actions."""

    def policy(seat, turns):
        state = None
        for seen, action in zip(turns[::2], (None, *turns[1::2])):
            previous = None if action is None else [action]
            found = run.predict(
                np.array([seen]), np.ones((1, 2)), state, seats=seat, previous_actions=previous
            )
            state = found.state
        return found.probabilities[0]

    return policy
