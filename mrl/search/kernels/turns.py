"""Selection, and the move to play, where seats take turns."""

from typing import Any

import numpy as np

from mrl.kernels import chance
from mrl.kernels.jit import njit
from mrl.search.kernels import backup, gumbel, proofs, records
from mrl.search.kernels.records import BFS, DRAW, GUMBEL, ILLEGAL, OPEN, PENDING, UNPROVEN


@njit
def choose(tree: Any, nodes: np.ndarray, edges: np.ndarray, index: int) -> int:
    """Returns the move to try at a node, or -1 if every one awaits its evaluation.

    PUCT (Silver et al. 2017) maximises Q + c P sqrt(N) / (1 + n). A pending simulation counts as a
    visit that returned -1, which spreads the leaves of a round.
    """
    node, untried = nodes[index], 0.0
    if not np.isnan(tree.doubt):
        mean = records.mean_value(edges, index, 0, edges.shape[1], node.value[node.mover])
        untried = mean - tree.doubt
    reach = tree.ucb_scaling * np.sqrt(max(1, node.visits + node.pending))
    best, best_score, ties = -1, -np.inf, 0
    for action in range(edges.shape[1]):
        edge = edges[index, action]
        if not records.is_candidate(edge):
            continue
        if edge.pending > 0 and nodes[edge.child].status == PENDING:
            continue
        count = edge.visits + edge.pending
        if tree.rule == BFS:
            score = -float(count)
        else:
            value = (edge.total - edge.pending) / count if count else untried
            score = (0.0 if edge.proof == DRAW else value) + reach * edge.prior / (count + 1)
        if score > best_score:
            best, best_score, ties = action, score, 1
        elif score == best_score:
            ties += 1
            if chance.below(tree, ties) == 0:
                best = action
    return best


@njit
def select(
    trees: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    simulations: int,
    per_tree: int,
    actions: np.ndarray,
    found: np.ndarray,
) -> int:
    """Picks up to `per_tree` leaves in each tree that has not had its `simulations`.

    Fills `found` and returns how many there are. None means that the search is done. `actions` [1]
    is scratch space.
    """
    count = 0
    for i in range(len(trees)):
        tree, root = trees[i], nodes[trees[i].root]
        while root.status == OPEN and root.proof == UNPROVEN:
            if root.pending >= per_tree or root.visits + root.pending >= simulations:
                break
            index, action = tree.root, 0
            while action >= 0 and nodes[index].status == OPEN and nodes[index].proof == UNPROVEN:
                if index == tree.root and tree.rule == GUMBEL:
                    action = gumbel.choose(tree, nodes, edges, simulations)
                else:
                    action = choose(tree, nodes, edges, index)
                if action >= 0:
                    actions[0] = action
                    index = records.follow(tree, nodes, edges[index, action], index, actions)
            if action < 0:
                break
            if backup.reach_leaf(tree, nodes, edges, index):
                found[count] = index
                count += 1
    return count


@njit
def favourite(tree: Any, moves: np.ndarray, untried: float) -> int:
    """Returns a soonest proven win, or else the most visited move, or else a latest loss."""
    weight = gumbel.value_weight(tree, moves)
    best, best_key = 0, (-(1 << 30), 0, -np.inf)
    for action in range(len(moves)):
        edge = moves[action]
        if edge.child != ILLEGAL:
            score = edge.total if edge.visits else float(edge.prior)
            if tree.rule == GUMBEL:
                score = gumbel.noise(tree, action) + gumbel.logit(edge, weight, untried)
            key = proofs.merit(edge), int(edge.visits), score
            if key > best_key:
                best, best_key = action, key
    return best


@njit
def fill_policy(tree: Any, root: Any, moves: np.ndarray, untried: float, out: np.ndarray) -> None:
    """Fills the zeroed `out` [A] with the policy that the search has improved the prior to."""
    weight, best = gumbel.value_weight(tree, moves), favourite(tree, moves, untried)
    top = gumbel.logit(moves[best], weight, untried)
    for action in range(len(moves)):
        edge = moves[action]
        if root.proof != UNPROVEN:
            out[action] = edge.child != ILLEGAL and proofs.merit(edge) == proofs.merit(moves[best])
        elif records.is_candidate(edge) and tree.rule == GUMBEL:
            out[action] = np.exp(min(gumbel.logit(edge, weight, untried) - top, 50.0))
        elif records.is_candidate(edge):
            out[action] = edge.visits + edge.prior * (moves[best].visits == 0)
    total = out.sum()
    for action in range(len(moves)):
        out[action] /= total


@njit
def conclude(
    trees: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    policies: np.ndarray,
    values: np.ndarray,
    actions: np.ndarray,
) -> None:
    """Fills the zeroed policies [B, S, A], values [B, S] and moves to play [B, S]."""
    for i in range(len(trees)):
        tree, root, moves = trees[i], nodes[trees[i].root], edges[trees[i].root]
        policy, value = policies[i, root.mover], root.value[root.mover]
        untried = records.mean_value(edges, tree.root, 0, len(moves), value)
        fill_policy(tree, root, moves, untried, policy)
        if root.proof == UNPROVEN:
            value = 0.0
            for action in range(len(moves)):
                value += policy[action] * records.move_value(moves[action], untried)
        for seat in range(values.shape[1]):
            values[i, seat] = value if seat == root.mover else -value / (values.shape[1] - 1)
        if tree.noisy and tree.rule != GUMBEL:
            actions[i, root.mover] = chance.weighted(tree, policy)
        else:
            actions[i, root.mover] = favourite(tree, moves, untried)
