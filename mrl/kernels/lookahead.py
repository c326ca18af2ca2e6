"""Rollouts and alpha-beta search, for games in which a seat's action is a single choice.

`jit.specialise` binds `rules`, and `sensible`, the kernel that marks the moves worth searching.

Shapes: K leaves, B states, S seats, A actions.
"""

from typing import Any

import numpy as np

from mrl.kernels import chance
from mrl.kernels.jit import njit

rules: Any = None
sensible: Any = None

# How many bytes of states `negamax` copies before it returns, so that Python can handle signals.
_BYTES_PER_CALL = 1 << 26


@njit
def mover(state: Any) -> int:
    """Returns the first seat that is to act, or -1 once the game is over."""
    if not state.over:
        for seat in range(len(state.scores)):
            if not state.done[seat] and rules.acts(state, seat):
                return seat
    return -1


@njit
def advance(state: Any, joint: np.ndarray) -> None:
    """Plays the joint action [S], and ends the game at its limit of moves."""
    rules.step(state, joint)
    state.step += 1
    state.over |= state.step >= state.max_moves


@njit
def move(state: Any, action: int, joint: np.ndarray) -> None:
    """Plays `action` for the seat whose turn it is. `joint` [S] is scratch space."""
    for seat in range(len(state.scores)):
        joint[seat] = action
    advance(state, joint)


@njit
def fill_legal(state: Any, seat: int, mask: np.ndarray) -> None:
    """Sets `mask` [A] to a seat's legal actions. The seat -1 has none."""
    for action in range(len(mask)):
        mask[action] = False
    if seat >= 0:
        rules.legal(state, seat, mask)


@njit
def fill_sensible(state: Any, seat: int, mask: np.ndarray) -> None:
    """Marks the moves that are worth a search: none for a seat that is not to act."""
    for action in range(len(mask)):
        mask[action] = False
    if not state.over and not state.done[seat] and rules.acts(state, seat):
        sensible(state, seat, mask)


@njit
def worth(state: Any, seat: int, ranked: bool) -> float:
    """Returns a seat's return so far: its score or, if `ranked`, the payoff of its final rank.

    That payoff is (below - above + first - 1) / (2 (S - 1)), where `below` and `above` count the
    seats with a lower and a higher score, and `first` is S / (number of winners) for a winner and
    0 for others. It lies in [-1, 1], sums to 0 over the seats, and is 0 until the seat is done.
    """
    if not ranked:
        return state.scores[seat]
    seats = len(state.scores)
    if seats == 1 or not (state.over or state.done[seat]):
        return 0.0
    above = below = 0
    for other in range(seats):
        above += int(state.scores[other] > state.scores[seat])
        below += int(state.scores[other] < state.scores[seat])
    first = 0.0 if above else seats / (seats - below)
    return (below - above + first - 1) / (2 * (seats - 1))


@njit
def worths(states: np.ndarray, ranked: bool, out: np.ndarray) -> None:
    """Fills `out` [B, S] with the `worth` of each seat."""
    for i in range(len(states)):
        for seat in range(out.shape[1]):
            out[i, seat] = worth(states[i], seat, ranked)


@njit
def play_out(state: Any, mask: np.ndarray, joint: np.ndarray, takes_turns: bool) -> None:
    """Finishes the game with uniformly random moves."""
    while not state.over:
        if takes_turns:
            fill_legal(state, mover(state), mask)
            action = chance.below(state, len(mask))
            if not mask[action]:
                action = chance.pick(mask, chance.bits(state))
            move(state, action, joint)
        else:
            for seat in range(len(joint)):
                fill_sensible(state, seat, mask)
                joint[seat] = chance.pick(mask, chance.bits(state))
            advance(state, joint)


@njit(allocates=True)
def rollouts(
    states: np.ndarray,
    leaves: np.ndarray,
    num_actions: int,
    takes_turns: bool,
    ranked: bool,
    values: np.ndarray,
) -> None:
    """Fills `values` [K, S] with what each seat gains in one random game from each leaf."""
    scratch = np.empty(1, states.dtype)
    mask = np.empty(num_actions, np.bool_)
    joint = np.empty(values.shape[1], np.int64)
    for k in range(len(leaves)):
        scratch[0] = states[leaves[k]]
        play_out(scratch[0], mask, joint, takes_turns)
        for seat in range(values.shape[1]):
            before = worth(states[leaves[k]], seat, ranked)
            values[k, seat] = worth(scratch[0], seat, ranked) - before


@njit(allocates=True)
def negamax(
    line: np.ndarray,
    masks: np.ndarray,
    tried: np.ndarray,
    bounds: np.ndarray,
    order: np.ndarray,
    cursor: np.ndarray,
    states: np.ndarray,
    out: np.ndarray,
) -> bool:
    """Fills `out` [B] with a best move, by alpha-beta to D plies, for two alternating seats.

    An unfinished game counts as a draw, a sooner win is better, and ties are broken at random. The
    kernel returns after some milliseconds, and a call with the same arrays continues the search.

    Args:
        line: The stack of states along the current line of play, [D + 1].
        masks: The legal moves at each ply, [D + 1, A].
        tried: How many moves have been tried at each ply, [D + 1].
        bounds: Alpha and beta at each ply, [2, D + 1].
        order: The order in which moves are tried, [A].
        cursor: The index of the state being searched, and the ply; at first 0 and -1.
        states: The states to search, [B].
        out: Receives the moves, [B].

    Returns:
        Whether every state has been searched.
    """
    depth, num_actions, alpha, beta = len(line) - 1, len(order), bounds[0], bounds[1]
    joint = np.empty(len(states[0].scores), np.int64)
    i, ply = cursor[0], cursor[1]
    for _ in range(1 + _BYTES_PER_CALL // line.itemsize):
        if ply == 0 and tried[0] == num_actions:
            i, ply = i + 1, -1
        if i == len(states):
            return True
        if ply < 0:
            line[0] = states[i]
            for action in range(num_actions):  # Shuffle, since the first of equal moves wins.
                other = chance.below(line[0], action + 1)
                order[action] = order[other]
                order[other] = action
            fill_legal(line[0], mover(line[0]), masks[0])
            ply, tried[0], alpha[0], beta[0], out[i] = 0, 0, -np.inf, np.inf, 0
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
    cursor[0], cursor[1] = i, ply
    return False
