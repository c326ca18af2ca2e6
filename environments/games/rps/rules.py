"""The rules of rock, paper, scissors. With five signs the game adds Spock and lizard."""

from typing import Any

import numpy as np

from mrl.kernels.jit import njit

MEMORY = 1024  # The rounds in a state's ring buffer `history`, where -1 is an unknown sign.
SHOWN = 8  # The rounds in an observation.


@njit
def start(state: Any) -> None:
    pass


@njit
def acts(state: Any, seat: int) -> bool:
    return True


@njit
def legal(state: Any, seat: int, mask: np.ndarray) -> None:
    for sign in range(state.signs):
        mask[sign] = True


@njit
def payoff(own: int, other: int) -> int:
    """Returns 1, 0 or -1 if the sign `own` beats, ties with or loses to `other`.

    The higher sign wins if the difference is odd, and the lower sign wins if it is even.
    """
    if own == other:
        return 0
    return 1 if (own > other) == ((own + other) % 2 == 1) else -1


@njit
def recall(state: Any, seat: int, ago: int) -> int:
    """Returns the sign that a seat played `ago` rounds ago (1 is the last), or -1 if unknown."""
    if ago > min(state.rounds, MEMORY):
        return -1
    return state.history[(state.rounds - ago) % MEMORY, seat]


@njit
def step(state: Any, actions: np.ndarray) -> None:
    for seat in range(2):
        state.forfeits[seat] = not 0 <= actions[seat] < state.signs
    if state.forfeits[0] or state.forfeits[1]:
        for seat in range(2):
            state.scores[seat] = -1 if state.forfeits[seat] else 1
        state.over = True
        return
    for seat in range(2):
        state.history[state.rounds % MEMORY, seat] = actions[seat]
        state.counts[seat, actions[seat]] += 1
    state.rounds += 1
    state.lead += payoff(actions[0], actions[1])
    is_tie = state.step + 1 >= state.max_moves and abs(state.lead) < state.tie_threshold
    state.scores[0] = 0 if is_tie else state.lead
    state.scores[1] = 0 if is_tie else -state.lead


@njit
def observe(state: Any, seat: int, out: np.ndarray) -> None:
    """Writes a seat's flat observation, in which the seat comes before its opponent.

    The parts are the recent signs, one-hot [SHOWN, 2, signs] with the latest first; the frequencies
    of the signs, [2, signs]; the seat's lead; and the fraction of the game that has been played.
    """
    for side in range(2):
        player = seat ^ side
        for ago in range(SHOWN):
            sign = recall(state, player, ago + 1)
            if sign >= 0:
                out[(2 * ago + side) * state.signs + sign] = 1
        for sign in range(state.signs):
            out[(2 * SHOWN + side) * state.signs + sign] = state.counts[player, sign] / max(
                state.rounds, 1
            )
    out[-2] = state.lead * (1 - 2 * seat) / state.tie_threshold
    out[-1] = state.step / state.max_moves


@njit
def redraw(state: Any, seat: int) -> None:
    pass
