"""MCTS-Solver: proven results of a combinatorial game, in plies (after Winands et al. 2008)."""

from typing import Any

import numpy as np

from mrl.kernels.jit import njit
from mrl.search.kernels.records import DRAW, UNPROVEN, WIN


@njit(inline=True)
def merit(proof: int) -> int:
    """Returns a sort key: early win > late win > unproven or drawn > late loss > early loss."""
    return 0 if proof == DRAW else int(proof)


@njit(inline=True)
def earlier(proof: int, plies: int) -> int:
    """Returns a proof as it stands `plies` plies earlier, for the same seat."""
    if proof == DRAW:
        return DRAW
    return max(int(proof) - plies, DRAW + 1) if proof > 0 else min(int(proof) + plies, -DRAW - 1)


@njit
def settle(node: Any, edges: np.ndarray, discount: float) -> bool:
    """Sets a node's proof and value if its edges prove its result, and returns whether they do.

    A position is won if one move wins. Otherwise it is proven once all of its moves are.
    """
    best, is_open = edges[node.first[0]].proof, False
    for at in range(node.first[0], node.first[1]):
        is_open |= edges[at].proof == UNPROVEN
        if merit(edges[at].proof) > merit(best):
            best = edges[at].proof
    if is_open and best <= DRAW:
        return False
    node.proof = best
    worth = 0.0 if best == DRAW else np.sign(best) * discount ** float(WIN - abs(best) - 1)
    for seat in range(len(node.value)):
        node.value[seat] = worth if seat == node.mover else -worth
    return True


@njit
def carry(nodes: np.ndarray, edges: np.ndarray, leaf: int, discount: float) -> None:
    """Propagates the result of a terminal or proven leaf upwards, as far as it proves ancestors."""
    node = nodes[leaf]
    while node.parent >= 0:
        parent, proof = nodes[node.parent], int(node.proof)
        if proof == UNPROVEN:
            reward = int(node.reward[parent.mover])
            proof = reward * WIN if reward else DRAW
        elif proof != DRAW and node.mover != parent.mover:
            proof = -proof
        edges[node.moves[0]].proof = earlier(proof, int(node.length))
        if not settle(parent, edges, discount):
            return
        node = parent
