"""Giving leaves their moves, and carrying their values to the root."""

from typing import Any

import numpy as np

from mrl.kernels.jit import njit
from mrl.search.kernels import proofs
from mrl.search.kernels.records import (
    ALL,
    ENDED,
    ILLEGAL,
    LOSS,
    NOBODY,
    OPEN,
    PENDING,
    UNPROVEN,
    UNTRIED,
)


@njit
def open_node(
    node: Any, moves: np.ndarray, mask: np.ndarray, results: np.ndarray, prior: np.ndarray
) -> None:
    """Gives a node its moves. Each mover's prior is renormalised over those not known to lose."""
    node.status = ENDED
    width = len(moves) // len(node.actions)
    for first in range(0, len(moves) if node.mover != NOBODY else 0, width):
        count, mass = 0, 0.0
        for column in range(first, first + width):
            edge = moves[column]
            edge.total, edge.weight, edge.visits, edge.pending = 0.0, 0.0, 0, 0
            edge.child = UNTRIED if mask[column] else ILLEGAL
            edge.proof, edge.plies = results[column], 2 if results[column] == LOSS else 1
            if mask[column]:
                node.status = OPEN
            if mask[column] and results[column] != LOSS:
                count, mass = count + 1, mass + prior[column]
        scale, floor = (1 / mass, 0.0) if mass > 0 else (0.0, 1 / max(count, 1))
        for column in range(first, first + width):
            counts = mask[column] and results[column] != LOSS
            moves[column].prior = prior[column] * scale + floor if counts else 0.0


@njit
def instead(nodes: np.ndarray, moves: np.ndarray, node: Any, seat: int, action: int) -> float:
    """Returns a seat's mean return had it made another move towards `node`, or NaN if untried."""
    first, width = 0, len(moves) // len(node.actions)
    while node.actions[first] < 0:
        first += 1
    child = moves[first * width + (action if first == seat else node.actions[first])].child
    total, visits = 0.0, 0
    while child >= 0:
        other, same = nodes[child], True
        for mover in range(len(node.actions)):
            same &= other.actions[mover] == (action if mover == seat else node.actions[mover])
        if same:
            total, visits = total + other.total[seat], visits + other.visits
        child = other.sibling
    return total / visits if visits else np.nan


@njit
def credit_all(nodes: np.ndarray, moves: np.ndarray, node: Any, seat: int) -> bool:
    """Credits each of a seat's moves with what it earns against the others' moves to `node`.

    That takes the noise of the seat's own draw away. It returns False, and does nothing, until
    every one of them has been tried against those.
    """
    width = len(moves) // len(node.actions)
    for action in range(width):
        is_legal = moves[seat * width + action].child != ILLEGAL
        if is_legal and np.isnan(instead(nodes, moves, node, seat, action)):
            return False
    for action in range(width):
        edge = moves[seat * width + action]
        if edge.child != ILLEGAL:
            edge.total += instead(nodes, moves, node, seat, action)
            edge.weight += 1
    return True


@njit
def propagate(nodes: np.ndarray, edges: np.ndarray, leaf: int, was_pending: int) -> None:
    """Adds one simulation that ended at `leaf` to every node and edge up to the root."""
    width = edges.shape[1] // len(nodes[leaf].actions)
    for seat in range(len(nodes[leaf].value)):
        index, gain = leaf, nodes[leaf].value[seat]
        while index >= 0:
            node = nodes[index]
            gain = node.reward[seat] + node.discount * gain
            node.total[seat] += gain
            index = node.parent
            if seat == 0:
                node.visits += 1
                node.pending -= was_pending
            if index < 0:
                break
            at_once = nodes[index].mover == ALL
            mover = seat if at_once else 0
            if (at_once or nodes[index].mover == seat) and node.actions[mover] >= 0:
                edge = edges[index, mover * width + node.actions[mover]]
                edge.visits += 1
                edge.pending -= was_pending
                if not (at_once and credit_all(nodes, edges[index], node, seat)):
                    edge.total += gain * node.weights[mover]
                    edge.weight += node.weights[mover]


@njit
def reach_leaf(tree: Any, nodes: np.ndarray, edges: np.ndarray, leaf: int) -> bool:
    """Ends a descent. Returns whether it is the first to need the model at that leaf."""
    if nodes[leaf].status != PENDING and not tree.resample:
        propagate(nodes, edges, leaf, 0)
        return False
    nodes[leaf].status = PENDING
    index, width = leaf, edges.shape[1] // len(nodes[leaf].actions)
    while index >= 0:
        node = nodes[index]
        node.pending += 1
        index = node.parent
        for mover in range(len(node.actions) if index >= 0 else 0):
            if node.actions[mover] >= 0:
                edges[index, mover * width + node.actions[mover]].pending += 1
    return nodes[leaf].pending == 1


@njit
def back_up(
    trees: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    leaves: np.ndarray,
    masks: np.ndarray,
    results: np.ndarray,
    priors: np.ndarray,
    values: np.ndarray,
) -> bool:
    """Stores and backs up K evaluated leaves. Returns False, at once, on a number that is not one.

    The leaves' nodes have their reward, discount and mover from the model. Shapes: leaves [K];
    masks, the moves' known results and priors [K, M * A]; values [K, S].
    """
    discount = trees[0].discount
    for k in range(len(leaves)):
        node, check = nodes[leaves[k]], 0.0
        for seat in range(len(node.value)):
            node.value[seat] = values[k, seat] if node.discount > 0 else 0.0
            check += node.reward[seat] + node.value[seat]
        for column in range(priors.shape[1] if node.mover != NOBODY else 0):
            check += priors[k, column]
        if not np.isfinite(check):
            return False
        for _ in range(node.length if node.parent >= 0 else 0):
            node.discount *= discount
        open_node(node, edges[leaves[k]], masks[k], results[k], priors[k])
        if trees[0].prove and node.status == OPEN:
            proofs.settle(node, edges[leaves[k]], discount)
        for _ in range(node.pending):
            propagate(nodes, edges, leaves[k], 1)
        if trees[0].prove and (node.status == ENDED or node.proof != UNPROVEN):
            proofs.carry(nodes, edges, leaves[k], discount)
    return True
