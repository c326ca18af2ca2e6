"""One game's rules over a batch of states. `jit.specialise` binds `rules`.

Shapes: B states, S seats, A actions.
"""

from typing import Any

import numpy as np

from mrl.kernels import chance
from mrl.kernels.jit import njit

rules: Any = None


@njit
def start(blank: np.ndarray, seeds: np.ndarray, states: np.ndarray) -> None:
    for i in range(len(states)):
        states[i] = blank[0]
        states[i].rng = seeds[i]
        rules.start(states[i])


@njit
def is_acting(state: Any, seat: int) -> bool:
    return not state.over and not state.done[seat] and rules.acts(state, seat)


@njit
def acting(states: np.ndarray, out: np.ndarray) -> None:
    """Fills `out` [B, S]."""
    for i in range(len(states)):
        for seat in range(out.shape[1]):
            out[i, seat] = is_acting(states[i], seat)


@njit
def legal(states: np.ndarray, seats: np.ndarray, out: np.ndarray) -> None:
    """Fills the zeroed `out` [B, A]."""
    for i in range(len(states)):
        if is_acting(states[i], seats[i]):
            rules.legal(states[i], seats[i], out[i])


@njit
def observe(states: np.ndarray, seats: np.ndarray, out: np.ndarray) -> None:
    """Fills the zeroed `out` [B, ...]."""
    for i in range(len(states)):
        rules.observe(states[i], seats[i], out[i])


@njit
def observe_at(states: np.ndarray, places: np.ndarray, seats: np.ndarray, out: np.ndarray) -> None:
    """Fills the zeroed `out` [K, ...] for K places in `states`."""
    for k in range(len(places)):
        rules.observe(states[places[k]], seats[k], out[k])


@njit
def advance(state: Any, actions: np.ndarray, rewards: np.ndarray) -> None:
    """Plays the joint action [S] and fills `rewards` [S] with the change in each score."""
    for seat in range(len(rewards)):
        rewards[seat] = -state.scores[seat]
    if not state.over:
        rules.step(state, actions)
        state.step += 1
        state.over |= state.step >= state.max_moves
    for seat in range(len(rewards)):
        rewards[seat] += state.scores[seat]


@njit
def step(states: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
    for i in range(len(states)):
        advance(states[i], actions[i], rewards[i])


@njit
def legal_for_all(states: np.ndarray, out: np.ndarray) -> None:
    """Fills the zeroed `out` [B, S, A]."""
    for i in range(len(states)):
        for seat in range(out.shape[1]):
            if is_acting(states[i], seat):
                rules.legal(states[i], seat, out[i, seat])


@njit
def observe_for_all(states: np.ndarray, out: np.ndarray) -> None:
    """Fills the zeroed `out` [B, S, ...]."""
    for i in range(len(states)):
        for seat in range(out.shape[1]):
            rules.observe(states[i], seat, out[i, seat])


@njit
def look(states: np.ndarray, observations: np.ndarray, masks: np.ndarray) -> None:
    """Fills the zeroed `observations` [S, ...] and `masks` [S, A] for the first state."""
    for seat in range(len(masks)):
        rules.observe(states[0], seat, observations[seat])
        if is_acting(states[0], seat):
            rules.legal(states[0], seat, masks[seat])


@njit
def step_and_look(
    states: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    observations: np.ndarray,
    masks: np.ndarray,
) -> bool:
    """A whole step of an environment in one call. Returns whether the game is over."""
    advance(states[0], actions, rewards)
    look(states, observations, masks)
    return states[0].over


@njit
def redraw(states: np.ndarray, seats: np.ndarray, seeds: np.ndarray) -> None:
    for i in range(len(states)):
        states[i].rng = chance.mix(seeds[i], 0)
        rules.redraw(states[i], seats[i])
