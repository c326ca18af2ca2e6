"""Search policies, which select a child of a node, and the policy given by visit counts.

When `puct` or `bfs` is passed to a search, the search runs the compiled equivalent in
`kernels.turns`. The Python versions are for calling from a custom policy.
"""

import contextvars
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mrl.base import errors
from mrl.search import forest as forest_lib
from mrl.search import node as node_lib
from mrl.search.kernels import backup, records

SearchPolicy = Callable[[node_lib.Node], Any]

#: The generator that breaks ties. A search sets it, so that its seed also controls a user's policy.
TIE_BREAKER: contextvars.ContextVar[np.random.Generator] = contextvars.ContextVar("tie_breaker")


def argmax(values: Any) -> np.int32:
    """Returns the index of the largest value, breaking ties at random.

    Args:
        values: The scores, shape [A]. A score of -inf excludes its index.

    Raises:
        NumericsError: If the largest value is not finite.
    """
    values = np.asarray(values)
    if not np.isfinite(values.max()):
        raise errors.NumericsError(f"cannot take the argmax of {values}")
    best = np.flatnonzero(values == values.max())
    if len(best) == 1:
        return np.int32(best[0])
    return np.int32((TIE_BREAKER.get(None) or np.random.default_rng()).choice(best))


def bfs(node: node_lib.Node) -> np.int32:
    """Selects the least visited legal action, which makes the search breadth-first.

    Args:
        node: An expanded node.
    """
    return argmax(np.where(node.legal_actions, -node.children_visits, -np.inf))


def puct(node: node_lib.Node, ucb_scaling: float = 1.0) -> np.int32:
    """Selects the legal action with the highest PUCT score, Q + c P sqrt(N) / (1 + n).

    Q is the action's normalised value, P its prior, n its visit count and N the node's visit count.

    Args:
        node: An expanded node.
        ucb_scaling: The weight constant c.
    """
    bonus = ucb_scaling * np.sqrt(max(node.visit_count, 1)) * node.children_priors
    scores = node.children_scaled_values + bonus / (node.children_visits + 1)
    return argmax(np.where(node.legal_actions, scores, -np.inf))


def visit_count_policy(root: node_lib.Node, temperature: float = 1.0) -> np.ndarray:
    """Returns action probabilities [A] proportional to `visits ** (1 / temperature)`.

    If no action has been visited, the probabilities are uniform over the legal actions.

    Args:
        root: The root of a finished search.
        temperature: The temperature, at least 0. At 0 the most visited actions share all the
            probability.
    """
    if not temperature >= 0:
        raise errors.UsageError(f"temperature must be at least 0, got {temperature}")
    visits = root.children_visits
    shares = visits / visits.max() if visits.any() else root.legal_actions.astype(float)
    weights = shares ** (1 / temperature) if temperature else (shares == 1).astype(float)
    return weights / weights.sum()


def unwrap_partial(policy: SearchPolicy) -> tuple[SearchPolicy, dict[str, Any]]:
    """Returns `puct` and its keywords for a partial of `puct`, and otherwise `(policy, {})`."""
    if isinstance(policy, functools.partial) and policy.func is puct and not policy.args:
        return puct, policy.keywords
    return policy, {}


def select(policy: SearchPolicy, simulations: int, forest: forest_lib.Forest) -> np.ndarray:
    """Descends a forest's only tree with a Python policy, and returns the next leaf to expand.

    The result is an array of one node index, or an empty array once `simulations` have been run.
    """
    trees, nodes, edges = forest.arrays
    while nodes[0]["visits"] < simulations:
        index, parent, move = 0, -1, -1
        while nodes[index]["status"] == records.OPEN:
            node = node_lib.Node(forest, index, parent, move)
            choice, legal = policy(node), np.flatnonzero(node.legal_actions)
            if choice not in legal:
                raise errors.IllegalMoveError(
                    f"the search policy chose {choice!r}, which is not among node.legal_actions"
                )
            parent, move = index, nodes[index]["first"][0] + np.searchsorted(legal, choice)
            index = records.follow(trees[0], nodes, edges[move], parent, np.array([move]))
        if backup.reach_leaf(trees[0], nodes, edges, index):
            return np.array([index])
    return np.empty(0, np.int64)
