"""The expansion of a compiled game's leaves. `jit.specialise` binds `rules` and `lookahead`.

There is one state for each node. Shapes: K leaves, S seats, M movers, A actions.
"""

from typing import Any

import numpy as np

from mrl.kernels import chance
from mrl.kernels.jit import njit
from mrl.search.kernels.records import ALL, DRAW, NOBODY, UNPROVEN, WIN

rules: Any = None
lookahead: Any = None

SETTLED, FREE = -2, -1  # The results of `foresee` other than a forced action.
_WINS_NOW, _LOSES_NEXT = WIN - 1, 2 - WIN


@njit
def foresee(
    state: Any,
    mask: np.ndarray,
    results: np.ndarray,
    line: np.ndarray,
    replies: np.ndarray,
    joint: np.ndarray,
) -> int:
    """Looks two plies ahead in a combinatorial game, and writes the proven results to `results`.

    A move's result is proven if the move ends the game or allows a winning reply. `line` [2],
    `replies` and `joint` are scratch space.

    Returns:
        `SETTLED` if the position's result is proven, the forced action if all other actions lose,
        and otherwise `FREE`.
    """
    seat, forced, choices, unknown = lookahead.mover(state), FREE, 0, 0
    for action in range(len(mask)):
        if not mask[action]:
            continue
        line[0] = state
        lookahead.move(line[0], action, joint)
        if line[0].over:
            if line[0].scores[seat] > 0:
                results[action] = _WINS_NOW
                return SETTLED
            results[action] = DRAW if line[0].scores[seat] == 0 else _LOSES_NEXT
        lookahead.fill_legal(line[0], lookahead.mover(line[0]), replies)
        for reply in range(len(mask)):
            if replies[reply]:
                line[1] = line[0]
                lookahead.move(line[1], reply, joint)
                if line[1].scores[seat] < 0:
                    results[action] = _LOSES_NEXT
                    break
        choices += int(results[action] != _LOSES_NEXT)
        if results[action] == UNPROVEN:
            forced, unknown = action, unknown + 1
    if unknown == 0:
        return SETTLED
    return forced if choices == 1 else FREE


@njit(allocates=True)
def expand(
    states: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    leaves: np.ndarray,
    stride: int,
    ranked: bool,
    foresight: bool,
    masks: np.ndarray,
    results: np.ndarray,
    asks: np.ndarray,
) -> None:
    """Computes each leaf's state from its parent's state, and fills in the leaf's node.

    A root's state must already be in `states`. The kernel also fills three zeroed outputs: `masks`
    [K, M * A] with the actions to search, `results` [K, M * A] with their proven results, and
    `asks` [K, S] with the seats whose evaluation is needed. With `foresight`, forced moves are
    played at once, so that every node is a real decision. `stride` is the number of nodes per tree.
    """
    seats, movers = asks.shape[1], len(nodes[0].moves)
    width = masks.shape[1] // movers
    joint, replies = np.empty(seats, np.int64), np.empty(width, np.bool_)
    line = np.empty(2, states.dtype)
    for k in range(len(leaves)):
        node, state = nodes[leaves[k]], states[leaves[k]]
        if node.parent >= 0:
            states[leaves[k]] = states[node.parent]
            state.rng = seed = chance.mix(state.rng, leaves[k] % stride)  # A seed per node.
            for seat in range(seats):
                move = node.moves[seat if movers > 1 else 0]
                joint[seat] = edges[move].action if move >= 0 else -1
            lookahead.advance(state, joint)
            node.lucky = state.rng != seed
            for seat in range(seats):
                before = lookahead.worth(states[node.parent], seat, ranked)
                node.reward[seat] = lookahead.worth(state, seat, ranked) - before
        node.discount = 0.0 if state.over else 1.0
        if movers > 1:
            node.mover = NOBODY if state.over else ALL
            for seat in range(seats):
                lookahead.fill_sensible(state, seat, masks[k, seat * width : (seat + 1) * width])
                asks[k, seat] = not state.over and not state.done[seat]
            continue
        while True:
            node.mover = lookahead.mover(state)
            lookahead.fill_sensible(state, node.mover, masks[k])
            forced = SETTLED if state.over else FREE
            if foresight and not state.over:
                forced = foresee(state, masks[k], results[k], line, replies, joint)
            if forced < 0 or node.parent < 0:
                break
            lookahead.move(state, forced, joint)
            node.length += 1
            results[k] = UNPROVEN
        if forced != SETTLED:
            asks[k, node.mover] = True


@njit
def balance(states: np.ndarray, leaves: np.ndarray, asks: np.ndarray, values: np.ndarray) -> None:
    """Shifts the evaluated seats' `values` [K, S] equally, so that a ranked game is zero-sum."""
    for k in range(len(leaves)):
        excess, count = 0.0, 0
        for seat in range(asks.shape[1]):
            excess += values[k, seat] + lookahead.worth(states[leaves[k]], seat, True)
            count += int(asks[k, seat])
        for seat in range(asks.shape[1]):
            if asks[k, seat]:
                values[k, seat] -= excess / count
