"""The backup step: it creates the edges of evaluated leaves and propagates values to the root."""

from typing import Any

import numpy as np

from mrl.kernels.jit import njit
from mrl.search.kernels import proofs
from mrl.search.kernels.records import CHANCE, ENDED, NOBODY, OPEN, PENDING, UNPROVEN


@njit(inline=True)
def open_node(
    node: Any, edges: np.ndarray, free: int, mask: np.ndarray, known: np.ndarray, prior: np.ndarray
) -> int:
    """Creates a node's edges from index `free` on, and returns the next unused edge index.

    There is one edge for each legal move. Each mover's prior is renormalised over the moves that
    are not `known` to lose.
    """
    width = len(mask) // len(node.moves) if node.mover != NOBODY else 0
    for mover in range(len(node.moves)):
        first, count, mass = free, 0, 0.0
        for action in range(width):
            column = mover * width + action
            if mask[column]:
                edge, counts = edges[free], known[column] >= 0
                edge.total, edge.weight, edge.visits, edge.pending = 0.0, 0.0, 0, 0
                edge.child, edge.action, edge.proof = -1, action, known[column]
                edge.prior = prior[column] if counts else 0.0
                free, count, mass = free + 1, count + int(counts), mass + float(edge.prior)
        scale, floor = (1 / mass, 0.0) if mass > 0 else (0.0, 1 / max(count, 1))
        for at in range(first, free):
            edges[at].prior = edges[at].prior * scale + (floor if edges[at].proof >= 0 else 0.0)
        node.first[mover], node.first[mover + 1] = first, free
    node.status = OPEN if free > node.first[0] else ENDED
    return free


@njit
def instead(nodes: np.ndarray, edges: np.ndarray, node: Any, seat: int, move: int) -> float:
    """Returns a seat's counterfactual mean return, had it played the edge `move` instead.

    The other seats keep the moves that led to `node`. The result is NaN if that joint move has not
    been tried.
    """
    first = 0
    while node.moves[first] < 0:
        first += 1
    child = edges[move if first == seat else node.moves[first]].child
    total, visits = 0.0, 0
    while child >= 0:
        other, same = nodes[child], True
        for mover in range(len(node.moves)):
            same &= other.moves[mover] == (move if mover == seat else node.moves[mover])
        if same:
            total, visits = total + other.total[seat], visits + other.visits
        child = other.sibling
    return total / visits if visits else np.nan


@njit
def credit(nodes: np.ndarray, edges: np.ndarray, node: Any, seat: int, gain: float) -> None:
    """Updates a simultaneous seat's edge statistics for a simulation that passed `node`.

    Once all of the seat's moves have been tried against the other seats' joint move, every move is
    credited with its counterfactual return, which removes the variance of the seat's own sampling.
    Until then only the sampled move is credited, with the importance-weighted return `gain`.
    """
    first, last = nodes[node.parent].first[seat], nodes[node.parent].first[seat + 1]
    for move in range(first, last):
        if np.isnan(instead(nodes, edges, node, seat, move)):
            edges[node.moves[seat]].total += gain * node.weights[seat]
            edges[node.moves[seat]].weight += node.weights[seat]
            return
    for move in range(first, last):
        edges[move].total += instead(nodes, edges, node, seat, move)
        edges[move].weight += 1


@njit
def stratified_total(tree: Any, nodes: np.ndarray, edge: Any, seat: int, uncounted: int) -> float:
    """Returns the sum of a seat's returns through an edge, weighting its chance outcomes equally.

    The result is the number of visits times the mean of the outcomes' mean returns. Until the first
    set of strata is complete, each missing outcome counts as the network's value of the position
    before the move. The latest visit of the node `uncounted` is left out.
    """
    child, means, outcomes, visits = edge.child, 0.0, 0, 0
    while child >= 0:
        count = nodes[child].visits - int(child == uncounted)
        if count:
            means += nodes[child].total[seat] / count
            outcomes, visits = outcomes + 1, visits + count
        child = nodes[child].sibling
    missing = max(tree.strata - outcomes, 0) if tree.has_estimates else 0
    means += missing * nodes[nodes[edge.child].parent].value[seat]
    return visits * means / max(outcomes + missing, 1)


@njit
def expected_value(nodes: np.ndarray, edges: np.ndarray, node: Any, seat: int) -> float:
    """Returns a seat's value of an afterstate: its outcomes' mean returns, weighted by probability.

    An outcome that has not been visited counts as the afterstate's own evaluation.
    """
    value = node.value[seat]
    for at in range(node.first[0], node.first[1]):
        if edges[at].visits:
            child = nodes[edges[at].child]
            value += edges[at].prior * (child.total[seat] / child.visits - node.value[seat])
    return value


@njit(inline=True)
def propagate(tree: Any, nodes: np.ndarray, edges: np.ndarray, leaf: int, was_pending: int) -> None:
    """Adds one simulation that ended at `leaf` to every node and edge up to the root."""
    at_once = len(nodes[leaf].moves) > 1
    for seat in range(len(tree.low)):
        index, low, high = leaf, tree.low[seat], tree.high[seat]
        sampled = gain = nodes[leaf].value[seat]
        while True:
            node = nodes[index]
            if seat == 0:
                node.visits += 1
                node.pending -= was_pending
            sampled = node.reward[seat] + node.discount * sampled
            gain = node.reward[seat] + node.discount * gain
            if node.mover == CHANCE:  # The gain that brings the node's mean to its expectation.
                expected = node.discount * expected_value(nodes, edges, node, seat)
                gain = node.visits * (node.reward[seat] + expected) - node.total[seat]
            if node.parent < 0:
                node.total[seat] += gain
                break
            low, high, move = min(low, sampled), max(high, sampled), node.moves[seat * at_once]
            if node.lucky and tree.strata > 1 and not at_once:
                before = stratified_total(tree, nodes, edges[move], seat, index)
                node.total[seat] += gain
                gain = stratified_total(tree, nodes, edges[move], seat, -1) - before
            else:
                node.total[seat] += gain
            index = node.parent
            if move >= 0 and (at_once or seat == 0):
                edges[move].visits += 1
                edges[move].pending -= was_pending
            if not at_once:
                edges[move].total += gain if nodes[index].mover == seat else 0.0
            elif move >= 0:
                credit(nodes, edges, node, seat, gain)
        tree.low[seat], tree.high[seat] = low, high


@njit(inline=True)
def reach_leaf(tree: Any, nodes: np.ndarray, edges: np.ndarray, leaf: int) -> bool:
    """Ends a descent at `leaf`, and returns whether the leaf must be passed to the expander.

    A leaf whose value is known is backed up at once. Any other leaf adds a virtual loss to its
    path, and needs the expander only the first time that it is reached in a round.
    """
    node = nodes[leaf]
    if node.status != PENDING and not tree.replays:
        propagate(tree, nodes, edges, leaf, 0)
        return False
    node.status = PENDING
    node.pending += 1
    while node.parent >= 0:
        for mover in range(len(node.moves)):
            if node.moves[mover] >= 0:
                edges[node.moves[mover]].pending += 1
        node = nodes[node.parent]
        node.pending += 1
    return nodes[leaf].pending == 1


@njit
def back_up(
    trees: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    free: int,
    leaves: np.ndarray,
    masks: np.ndarray,
    known: np.ndarray,
    priors: np.ndarray,
    values: np.ndarray,
) -> int:
    """Stores and backs up K evaluated leaves, whose nodes' reward, discount and mover are set.

    Args:
        trees: The forest's tree records.
        nodes: The forest's node records.
        edges: The forest's edge records.
        free: The index of the first unused edge. There must be room for every legal move.
        leaves: The leaves' node indices, shape [K], in the order of their trees.
        masks: The legal moves, bool [K, M * A].
        known: The proven result of each move, shape [K, M * A].
        priors: The unnormalised prior of each move, shape [K, M * A].
        values: Each seat's value at each leaf, shape [K, S].

    Returns:
        The new index of the first unused edge, or -1 if a number was NaN or infinite.
    """
    owner = 0
    for k in range(len(leaves)):
        while leaves[k] >= trees[owner].free:
            owner += 1
        tree, node, check = trees[owner], nodes[leaves[k]], 0.0
        for seat in range(len(node.value)):
            node.value[seat] = values[k, seat] if node.discount > 0 else 0.0
            check += node.reward[seat] + node.value[seat]
        for column in range(priors.shape[1] if node.mover != NOBODY else 0):
            check += priors[k, column]
        if not np.isfinite(check):
            return -1
        for _ in range(node.length if node.parent >= 0 else 0):
            node.discount *= tree.discount
        free = open_node(node, edges, free, masks[k], known[k], priors[k])
        if tree.prove and node.status == OPEN:
            proofs.settle(node, edges, tree.discount)
        for _ in range(node.pending):
            propagate(tree, nodes, edges, leaves[k], 1)
        if tree.prove and (node.status == ENDED or node.proof != UNPROVEN):
            proofs.carry(nodes, edges, leaves[k], tree.discount)
    return free
