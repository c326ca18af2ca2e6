"""The expansion of a `BatchedModel`'s leaves. Shapes: K leaves, S seats, W logits."""

import numpy as np

from mrl.kernels.jit import njit
from mrl.search.kernels.records import CHANCE, NOBODY

#: The fields that `fill_leaves` checks, by the number that it returns for a fault.
CHECKED = None, "logits", "values", "rewards", "discounts", "movers"


@njit
def list_moves(
    nodes: np.ndarray,
    edges: np.ndarray,
    leaves: np.ndarray,
    places: np.ndarray,
    parents: np.ndarray,
    moves: np.ndarray,
) -> None:
    """Writes the place of each leaf's parent, and the action or outcome that leads to the leaf."""
    for k in range(len(leaves)):
        node = nodes[leaves[k]]
        parents[k], moves[k] = places[node.parent], edges[node.moves[0]].action


@njit
def fill_leaves(
    nodes: np.ndarray,
    leaves: np.ndarray,
    logits: np.ndarray,
    values: np.ndarray,
    rewards: np.ndarray,
    discounts: np.ndarray,
    movers: np.ndarray,
    widths: tuple[int, int],
    temperature: float,
    masks: np.ndarray,
    priors: np.ndarray,
) -> int:
    """Stores a model's outputs in the leaves' nodes, and fills the zeroed masks and priors [K, W].

    `widths` are the numbers of actions and of outcomes. The priors are not normalised.

    Returns:
        The index in `CHECKED` of a field with an invalid number, or 0.
    """
    for k in range(len(leaves)):
        node, is_chance, top = nodes[leaves[k]], movers[k] == CHANCE, np.float32(-np.inf)
        if not 0 <= discounts[k] <= 1:
            return 4
        for seat in range(values.shape[1]):
            if not (np.isfinite(values[k, seat]) and np.isfinite(rewards[k, seat])):
                return 3 if np.isfinite(values[k, seat]) else 2
            node.reward[seat] = rewards[k, seat]
        node.discount, node.mover = discounts[k], NOBODY
        if discounts[k] == 0:
            continue
        width = widths[1] if is_chance else widths[0]
        if not (0 <= movers[k] < values.shape[1] or (is_chance and width and node.parent >= 0)):
            return 5
        node.mover, node.length = movers[k], int(not is_chance)  # A move is discounted once.
        for action in range(width):
            if not logits[k, action] < np.inf:
                return 1
            top = max(top, logits[k, action])
        if top == -np.inf:
            return 1
        sharpness = np.float32(1 if is_chance else 1 / temperature)
        for action in range(width):
            masks[k, action] = logits[k, action] > -np.inf
            priors[k, action] = np.exp((logits[k, action] - top) * sharpness)
    return 0
