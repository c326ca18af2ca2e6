"""Selection, and the moves to play, where all seats move at once.

A rule that picks each seat's best-looking move can be exploited. Here each seat samples from Hedge
(Freund and Schapire 1999), started at its prior, on what each of its moves would have earned so
far: known, or else estimated by importance weights. Such a seat has no regret, so between two seats
of a zero-sum game the average of its strategies approaches an equilibrium (Lisy et al. 2013). That
average is the result.
"""

from typing import Any

import numpy as np

from mrl.kernels import chance
from mrl.kernels.jit import njit
from mrl.search.kernels import backup, records
from mrl.search.kernels.records import ILLEGAL, OPEN

EXPLORATION = 0.05  # The least share of uniform moves: an unlucky move must be tried again.
_RAMP = 32  # The first strategies know little, and weigh less in the average.


@njit
def hedge(
    tree: Any, nodes: np.ndarray, edges: np.ndarray, index: int, seat: int, out: np.ndarray
) -> int:
    """Fills `out` [A] with a seat's strategy at a node, and returns how many moves it has."""
    first, count, top = seat * len(out), 0, -np.inf
    untried = records.mean_value(edges, index, first, len(out), nodes[index].value[seat])
    for action in range(len(out)):
        if edges[index, first + action].child != ILLEGAL:
            out[action] = records.move_value(edges[index, first + action], untried)
            count, top = count + 1, max(top, out[action])
    rate, total = tree.boldness * np.sqrt(nodes[index].visits + 1.0), 0.0
    for action in range(len(out)):
        edge = edges[index, first + action]
        is_legal = edge.child != ILLEGAL
        out[action] = (edge.prior + 1e-9) * np.exp(rate * (out[action] - top)) if is_legal else 0.0
        total += out[action]
    for action in range(len(out) if count else 0):
        out[action] /= total
    return count


@njit
def descend(
    tree: Any,
    nodes: np.ndarray,
    edges: np.ndarray,
    index: int,
    shares: np.ndarray,
    actions: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Samples a move for every seat at a node, and returns the child that they lead to."""
    width, is_root = shares.shape[1], index == tree.root
    strategy, weights, column = scratch[:width], scratch[width:], -1
    uniform = max(EXPLORATION, tree.exploration * is_root)
    for seat in range(len(actions)):
        count, actions[seat] = hedge(tree, nodes, edges, index, seat, strategy), -1
        if count:
            for action in range(width):
                if is_root:
                    shares[seat, action] += strategy[action] * min(nodes[index].visits + 1, _RAMP)
                if edges[index, seat * width + action].child != ILLEGAL:
                    strategy[action] += uniform * (1 / count - strategy[action])
            actions[seat] = chance.weighted(tree, strategy)
            weights[seat] = 1 / strategy[actions[seat]]
            column = seat * width + actions[seat] if column < 0 else column
    child = records.follow(tree, nodes, edges[index, column], index, actions)
    for seat in range(len(actions)):
        nodes[child].weights[seat] = weights[seat]
    return child


@njit
def select(
    trees: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    simulations: int,
    per_tree: int,
    actions: np.ndarray,
    found: np.ndarray,
    shares: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """As `turns.select`. `shares` [B, S, A] sums the roots' strategies; `scratch` is [A + S]."""
    count = 0
    for i in range(len(trees)):
        tree, root = trees[i], nodes[trees[i].root]
        while root.pending < per_tree and root.visits + root.pending < simulations:
            index = tree.root
            while nodes[index].status == OPEN:
                index = descend(tree, nodes, edges, index, shares[i], actions, scratch)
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
    values: np.ndarray,
    actions: np.ndarray,
    shares: np.ndarray,
    threshold: float,
    scratch: np.ndarray,
) -> None:
    """As `turns.conclude`. A move under `threshold` times the likeliest is never played."""
    width = shares.shape[2]
    for i in range(len(trees)):
        tree, root = trees[i], nodes[trees[i].root]
        for seat in range(shares.shape[1]):
            policy, total, first = policies[i, seat], shares[i, seat].sum(), seat * width
            untried = records.mean_value(edges, tree.root, first, width, root.value[seat])
            values[i, seat], least = untried, 0.0
            for action in range(width):
                edge = edges[tree.root, first + action]
                policy[action] = shares[i, seat, action] / total if total else edge.prior
                values[i, seat] += policy[action] * (records.move_value(edge, untried) - untried)
                least = max(least, threshold * policy[action])
            for action in range(width):
                scratch[action] = policy[action] if policy[action] >= least else 0.0
            actions[i, seat] = chance.weighted(tree, scratch[:width])
