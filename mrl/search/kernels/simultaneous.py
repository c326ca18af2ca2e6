"""Action selection during the search, and the final strategies, for simultaneous-move games.

A rule that picks each seat's best-looking move can be exploited. Here each seat samples from Hedge
(Freund and Schapire 1999), which starts at the seat's prior and is updated with the return that
each move would have earned so far. That return is either known or estimated by importance
weighting. Hedge is a no-regret algorithm, so in a two-player zero-sum game the average strategy
approaches an equilibrium (Lisy et al. 2013). The search returns that average.
"""

from typing import Any

import numpy as np

from mrl.kernels import chance
from mrl.kernels.jit import njit
from mrl.search.kernels import backup, records
from mrl.search.kernels.records import OPEN

EXPLORATION = 0.05  # The minimum weight of uniform exploration, so that every move is retried.
_RAMP = 32  # The strategy at visit t has the weight min(t, _RAMP) in the average.


@njit
def fill_values(tree: Any, node: Any, moves: np.ndarray, seat: int, out: np.ndarray) -> None:
    """Writes the Q-values of a seat's moves to `out`. Unvisited moves get the node's mean."""
    total, visits = node.value[seat], 1
    for edge in moves:
        if edge.visits:
            total, visits = total + edge.total / edge.weight * edge.visits, visits + edge.visits
    untried = records.within_range(tree, seat, total / visits)
    for at in range(len(moves)):
        out[at] = moves[at].total / moves[at].weight if moves[at].visits else untried


@njit
def hedge(tree: Any, node: Any, moves: np.ndarray, seat: int, out: np.ndarray) -> None:
    """Writes a seat's strategy at a node to `out`, proportional to prior * exp(rate * Q)."""
    fill_values(tree, node, moves, seat, out)
    rate = tree.hedge_rate * records.per_unit(tree, seat) * np.sqrt(node.visits + 1.0)
    if tree.seat >= 0 and seat != tree.seat:
        rate = min(rate, tree.others_rate * records.per_unit(tree, seat))
    top, total = -np.inf, 0.0
    for at in range(len(moves)):
        top = max(top, out[at])
    for at in range(len(moves)):
        out[at] = (moves[at].prior + 1e-9) * np.exp(rate * (out[at] - top))
        total += out[at]
    for at in range(len(moves)):
        out[at] /= total


@njit
def descend(
    tree: Any,
    nodes: np.ndarray,
    edges: np.ndarray,
    index: int,
    shares: np.ndarray,
    chosen: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Samples a move for every seat at a node, and returns the child that they lead to."""
    node, is_root, weights, first = nodes[index], index == tree.root, scratch[shares.shape[1] :], -1
    uniform = max(EXPLORATION, tree.exploration_fraction * is_root)
    for seat in range(len(chosen)):
        moves, chosen[seat] = edges[node.first[seat] : node.first[seat + 1]], -1
        if len(moves):
            strategy = scratch[: len(moves)]
            hedge(tree, node, moves, seat, strategy)
            for at in range(len(moves)):
                if is_root:
                    shares[seat, moves[at].action] += strategy[at] * min(node.visits + 1, _RAMP)
                strategy[at] += uniform * (1 / len(moves) - strategy[at])
            drawn = chance.weighted(tree, strategy)
            chosen[seat], weights[seat] = node.first[seat] + drawn, 1 / strategy[drawn]
            first = chosen[seat] if first < 0 else first
    child = records.follow(tree, nodes, edges[first], index, chosen)
    for seat in range(len(chosen)):
        nodes[child].weights[seat] = weights[seat]
    return child


@njit
def select(
    trees: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    simulations: int,
    per_tree: int,
    chosen: np.ndarray,
    found: np.ndarray,
    shares: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Selects leaves like `turns.select`, by sampling every seat's move from Hedge.

    `shares` [B, S, A] accumulates the roots' strategies. `chosen` [S] and `scratch` [A + S] are
    scratch space.
    """
    count = 0
    for i in range(len(trees)):
        tree, root = trees[i], nodes[trees[i].root]
        while root.pending < per_tree and root.visits + root.pending < simulations:
            index = int(tree.root)
            while nodes[index].status == OPEN:
                index = descend(tree, nodes, edges, index, shares[i], chosen, scratch)
            if backup.reach_leaf(tree, nodes, edges, index):
                found[count] = index
                count += 1
    return count


@njit
def conclude(
    trees: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    policies: np.ndarray,
    priors: np.ndarray,
    values: np.ndarray,
    actions: np.ndarray,
    shares: np.ndarray,
    threshold: float,
    scratch: np.ndarray,
) -> None:
    """Fills the outputs of `turns.conclude` from each root's average strategies.

    A move is never played if its probability is below `threshold` times the largest probability.
    """
    for i in range(len(trees)):
        tree, root = trees[i], nodes[trees[i].root]
        for seat in range(shares.shape[1]):
            moves = edges[root.first[seat] : root.first[seat + 1]]
            policy, total, least = policies[i, seat], shares[i, seat].sum(), 0.0
            values[i, seat] = 0.0 if len(moves) else root.value[seat]
            fill_values(tree, root, moves, seat, scratch)
            for at in range(len(moves)):
                action = moves[at].action
                priors[i, seat, action] = moves[at].prior
                policy[action] = shares[i, seat, action] / total if total else moves[at].prior
                values[i, seat] += policy[action] * scratch[at]
                least = max(least, threshold * policy[action])
            for action in range(len(policy)):
                scratch[action] = policy[action] if policy[action] >= least else 0.0
            actions[i, seat] = chance.weighted(tree, scratch[: len(policy)])
