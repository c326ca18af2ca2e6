"""Looking ahead in a game whose seats take turns. `jit.specialise` binds `rules`.

Shapes: K leaves, B states, S seats, A actions.
"""

from typing import Any

import numpy as np

from mrl.kernels import chance
from mrl.kernels.jit import njit

rules: Any = None


@njit
def mover(state: Any) -> int:
    """Returns the seat whose turn it is, or -1 once the game is over."""
    if not state.over:
        for seat in range(len(state.scores)):
            if not state.done[seat] and rules.acts(state, seat):
                return seat
    return -1


@njit
def move(state: Any, action: int, joint: np.ndarray) -> None:
    """Plays `action` for the mover. `joint` [S] is scratch space."""
    for seat in range(len(state.scores)):
        joint[seat] = action
    rules.step(state, joint)
    state.step += 1
    state.over |= state.step >= state.max_moves


@njit
def fill_legal(state: Any, seat: int, mask: np.ndarray) -> None:
    for action in range(len(mask)):
        mask[action] = False
    if seat >= 0:
        rules.legal(state, seat, mask)


@njit(allocates=True)
def expand(
    states: np.ndarray,
    leaves: np.ndarray,
    parents: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    movers: np.ndarray,
    masks: np.ndarray,
) -> None:
    """Makes each leaf's state from its parent's; fills rewards [K, S], movers [K], masks [K, A]."""
    joint = np.empty(rewards.shape[1], np.int64)
    for k in range(len(leaves)):
        parent = states[parents[k]]
        states[leaves[k]] = parent
        state = states[leaves[k]]
        state.rng = chance.mix(parent.rng, actions[k])  # Siblings must not share their luck.
        move(state, actions[k], joint)
        for seat in range(len(state.scores)):
            rewards[k, seat] = state.scores[seat] - parent.scores[seat]
        movers[k] = mover(state)
        fill_legal(state, movers[k], masks[k])


@njit
def play_out(state: Any, mask: np.ndarray, joint: np.ndarray) -> None:
    """Finishes the game with uniformly random moves."""
    while not state.over:
        fill_legal(state, mover(state), mask)
        action = chance.below(state, len(mask))
        if not mask[action]:
            action = chance.pick(mask, chance.bits(state))
        move(state, action, joint)


@njit(allocates=True)
def rollouts(states: np.ndarray, leaves: np.ndarray, num_actions: int, values: np.ndarray) -> None:
    """Fills `values` [K, S] with what each seat gains in one random game from each leaf."""
    scratch = np.empty(1, states.dtype)
    mask = np.empty(num_actions, np.bool_)
    joint = np.empty(values.shape[1], np.int64)
    for k in range(len(leaves)):
        scratch[0] = states[leaves[k]]
        play_out(scratch[0], mask, joint)
        for seat in range(values.shape[1]):
            values[k, seat] = scratch[0].scores[seat] - states[leaves[k]].scores[seat]


@njit(allocates=True)
def negamax(states: np.ndarray, depth: int, num_actions: int, out: np.ndarray) -> None:
    """Fills `out` [B] with a best move, by alpha-beta to `depth` plies, for two alternating seats.

    An unfinished game counts as a draw, a sooner win is better, and ties fall at random. The stack
    is explicit because Numba cannot cache recursion.
    """
    line = np.empty(depth + 1, states.dtype)
    masks = np.empty((depth + 1, num_actions), np.bool_)
    tried = np.empty(depth + 1, np.int64)
    alpha, beta = np.empty(depth + 1), np.empty(depth + 1)
    order = np.empty(num_actions, np.int64)
    joint = np.empty(len(states[0].scores), np.int64)
    for i in range(len(states)):
        line[0] = states[i]
        for action in range(num_actions):  # Of equal moves the first stands, so shuffle them.
            other = chance.below(line[0], action + 1)
            order[action] = order[other]
            order[other] = action
        fill_legal(line[0], mover(line[0]), masks[0])
        ply, tried[0], alpha[0], beta[0], out[i] = 0, 0, -np.inf, np.inf, 0
        while ply > 0 or tried[0] < num_actions:
            if tried[ply] == num_actions or alpha[ply] >= beta[ply]:
                value = -alpha[ply]
                ply -= 1
            else:
                action = order[tried[ply]]
                tried[ply] += 1
                if not masks[ply, action]:
                    continue
                line[ply + 1] = line[ply]
                child = line[ply + 1]
                move(child, action, joint)
                if not child.over and ply + 1 < depth:
                    ply += 1
                    tried[ply], alpha[ply], beta[ply] = 0, -beta[ply - 1], -alpha[ply - 1]
                    fill_legal(child, mover(child), masks[ply])
                    continue
                value = child.scores[mover(line[ply])] * (depth - ply)
            if value > alpha[ply]:
                alpha[ply] = value
                if ply == 0:
                    out[i] = order[tried[0] - 1]
