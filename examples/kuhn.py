"""Kuhn poker, a game with a hidden card. `redraw` hides it from a search, `view` from a human."""

import numpy as np

from mrl import environments, interfaces

PASS, BET = 0, 1


@environments.register("kuhn")
class Kuhn(interfaces.Rules):
    """Poker with three cards and one round of betting. A state is both cards and the bets."""

    num_seats, num_actions = 2, 2

    def start(self, rng):
        return tuple(rng.permutation(3)[:2].tolist()), ()

    def mover(self, state):
        bets = state[1]
        return len(bets) % 2 if len(bets) < 2 or bets == (PASS, BET) else None

    def legal(self, state):
        return PASS, BET

    def step(self, state, action, rng):
        return state[0], (*state[1], action)

    def scores(self, state):
        cards, bets = state
        if self.mover(state) is not None:
            return 0, 0
        has_folded = bets[-2:] == (BET, PASS)
        winner = len(bets) % 2 if has_folded else int(cards[1] > cards[0])
        stake = 2 if bets[-1] == BET else 1
        return (stake, -stake) if winner == 0 else (-stake, stake)

    def observe(self, state, seat):
        seen = np.zeros(9)
        seen[[state[0][seat], *(3 + 2 * turn + bet for turn, bet in enumerate(state[1]))]] = 1
        return seen

    def redraw(self, state, seat, rng):
        own = state[0][seat]
        other = (own + int(rng.integers(1, 3))) % 3
        return (own, other) if seat == 0 else (other, own), state[1]

    def view(self, state, seat):
        """Returns the text that a seat may see: its own card, and the other at a showdown."""
        cards, bets = state
        is_showdown = self.mover(state) is None and bets[-2:] != (BET, PASS)
        return text(
            [card if is_showdown or n == seat else None for n, card in enumerate(cards)], bets
        )

    def action_name(self, state, action):
        return ("pass", "bet")[action]

    def render(self, state):
        return text(*state)


def text(cards, bets):
    shown = " ".join("?" if card is None else "JQK"[card] for card in cards)
    return f"Cards: {shown}\nBets: {', '.join(('pass', 'bet')[bet] for bet in bets) or 'none'}"
