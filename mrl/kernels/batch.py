"""Kernels that apply one game's rules to a batch of states. `jit.specialise` binds `rules`.

Shapes: B states, S seats, A actions.
"""

from typing import Any

import numpy as np

from mrl.kernels import chance
from mrl.kernels.jit import njit

rules: Any = None


@njit
def start(blank: np.ndarray, seeds: np.ndarray, states: np.ndarray) -> None:
    """Starts a game in each of `states` [B], from the record `blank` [1] and `seeds` [B]."""
    for i in range(len(states)):
        states[i] = blank[0]
        states[i].rng = seeds[i]
        rules.start(states[i])


@njit
def is_acting(state: Any, seat: int) -> bool:
    return not state.over and not state.done[seat] and rules.acts(state, seat)


@njit
def acting(states: np.ndarray, out: np.ndarray) -> None:
    """Fills `out` [B, S] with whether each seat is to act."""
    for i in range(len(states)):
        for seat in range(out.shape[1]):
            out[i, seat] = is_acting(states[i], seat)


@njit
def legal(states: np.ndarray, seats: np.ndarray, out: np.ndarray) -> None:
    """Fills the zeroed `out` [B, A] with the legal actions of `seats` [B]."""
    for i in range(len(states)):
        if is_acting(states[i], seats[i]):
            rules.legal(states[i], seats[i], out[i])


@njit
def observe(states: np.ndarray, seats: np.ndarray, out: np.ndarray) -> None:
    """Fills the zeroed `out` [B, ...] with the observations of `seats` [B]."""
    for i in range(len(states)):
        rules.observe(states[i], seats[i], out[i])


@njit
def observe_at(states: np.ndarray, places: np.ndarray, seats: np.ndarray, out: np.ndarray) -> None:
    """Fills the zeroed `out` [K, ...] with the observations of `seats` [K] in `states[places]`."""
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
    """Plays the joint `actions` [B, S] in place, and fills `rewards` [B, S]."""
    for i in range(len(states)):
        advance(states[i], actions[i], rewards[i])


@njit
def legal_for_all(states: np.ndarray, out: np.ndarray) -> None:
    """Fills the zeroed `out` [B, S, A] with the legal actions of every seat."""
    for i in range(len(states)):
        for seat in range(out.shape[1]):
            if is_acting(states[i], seat):
                rules.legal(states[i], seat, out[i, seat])


@njit
def observe_for_all(states: np.ndarray, out: np.ndarray) -> None:
    """Fills the zeroed `out` [B, S, ...] with the observation of every seat."""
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
    """Calls `advance` and `look` on the first state, and returns whether its game is over."""
    advance(states[0], actions, rewards)
    look(states, observations, masks)
    return states[0].over


@njit
def redraw(states: np.ndarray, seats: np.ndarray, seeds: np.ndarray) -> None:
    """Reseeds each state from `seeds` [B], and resamples what `seats` [B] cannot see."""
    for i in range(len(states)):
        states[i].rng = chance.mix(seeds[i], 0)
        rules.redraw(states[i], seats[i])
