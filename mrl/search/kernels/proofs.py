"""Certain results of a combinatorial game, with their distances (after Winands et al. 2008)."""

from typing import Any

import numpy as np

from mrl.kernels.jit import njit
from mrl.search.kernels.records import ILLEGAL, UNPROVEN, WIN

_FAR = 30_000


@njit
def merit(edge: Any) -> int:
    """Orders moves by what is certain: a soon win, a late one, no proof or a draw, a late loss."""
    return 0 if edge.proof == UNPROVEN else int(edge.proof) * (_FAR - int(edge.plies))


@njit
def settle(node: Any, moves: np.ndarray, discount: float) -> bool:
    """A position is won if one move wins, and otherwise proven once all of its moves are."""
    best, is_open = -1, False
    for action in range(len(moves)):
        if moves[action].child != ILLEGAL:
            is_open |= moves[action].proof == UNPROVEN
            if best < 0 or merit(moves[action]) > merit(moves[best]):
                best = action
    if is_open and moves[best].proof != WIN:
        return False
    node.proof, node.plies = moves[best].proof, moves[best].plies
    worth = node.proof * discount ** float(node.plies - 1)
    for seat in range(len(node.value)):
        node.value[seat] = worth if seat == node.mover else -worth
    return True


@njit
def carry(nodes: np.ndarray, edges: np.ndarray, leaf: int, discount: float) -> None:
    """Takes the result of an ended or settled leaf up, as far as it is certain."""
    node = nodes[leaf]
    while node.parent >= 0:
        parent, edge = nodes[node.parent], edges[node.parent, node.actions[0]]
        if node.proof == UNPROVEN:
            edge.proof = int(node.reward[parent.mover])
        else:
            edge.proof = node.proof if node.mover == parent.mover else -node.proof
        edge.plies = min(int(node.plies) + int(node.length), _FAR - 1)
        if not settle(parent, edges[node.parent], discount):
            return
        node = parent
