"""The dice game Pig, which has chance, any number of seats, and several moves in a turn."""

from typing import NamedTuple

from mrl import environments, interfaces

ROLL, HOLD = 0, 1


class State(NamedTuple):
    banks: tuple[int, ...]
    seat: int
    pot: int


@environments.register("pig")
class Pig(interfaces.Rules):
    """Roll a die for as long as you dare. A 1 loses the turn's points; holding banks them."""

    num_actions = 2
    hides = False  # A roll that is still to come is no part of the state.

    def __init__(self, players=2, goal=50):
        self.num_seats, self.goal = players, goal

    def start(self, rng):
        return State((0,) * self.num_seats, 0, 0)

    def mover(self, state):
        return None if max(state.banks) >= self.goal else state.seat

    def legal(self, state):
        return [ROLL, HOLD] if state.pot else [ROLL]

    def step(self, state, action, rng):
        banks, seat, pot = state
        if action == ROLL:
            face = int(rng.integers(1, 7))
            pot = 0 if face == 1 else pot + face
            if pot and banks[seat] + pot < self.goal:
                return State(banks, seat, pot)
        banks = (*banks[:seat], banks[seat] + pot, *banks[seat + 1 :])
        return State(banks, (seat + 1) % self.num_seats, 0)

    def scores(self, state):
        return [bank >= self.goal for bank in state.banks]

    def observe(self, state, seat):
        return [state.pot, *state.banks[seat:], *state.banks[:seat]]

    def action_name(self, state, action):
        return ("roll", "hold")[action]

    def render(self, state):
        banks = ", ".join(map(str, state.banks))
        return f"Banks: {banks}, of {self.goal}\nSeat {state.seat} has {state.pot} at stake"
