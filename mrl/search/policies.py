"""Policies over a node's children.

Given to the search, `puct` and `bfs` are replaced by their compiled twins in `kernels.turns`.
These forms are for calling from a policy of one's own.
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

#: Breaks ties. A search sets it, so that its seed reaches into a user's policy.
TIE_BREAKER: contextvars.ContextVar[np.random.Generator] = contextvars.ContextVar("tie_breaker")


def argmax(values: Any) -> np.int32:
    """Returns the place of the largest value, at random among equals. -inf rules a place out."""
    values = np.asarray(values)
    if not np.isfinite(values.max()):
        raise errors.NumericsError(f"cannot take the argmax of {values}")
    best = np.flatnonzero(values == values.max())
    if len(best) == 1:
        return np.int32(best[0])
    return np.int32((TIE_BREAKER.get(None) or np.random.default_rng()).choice(best))


def bfs(node: node_lib.Node) -> np.int32:
    """Breadth first: the least visited legal move."""
    return argmax(np.where(node.legal_actions, -node.children_visits, -np.inf))


def puct(node: node_lib.Node, ucb_scaling: float = 1.0) -> np.int32:
    """The legal move with the highest Q + c P sqrt(N) / (1 + n), for normalised values Q."""
    reach = ucb_scaling * np.sqrt(max(node.visit_count, 1))
    scores = node.children_scaled_values + reach * node.children_priors / (node.children_visits + 1)
    return argmax(np.where(node.legal_actions, scores, -np.inf))


def visit_count_policy(root: node_lib.Node, temperature: float = 1.0) -> np.ndarray:
    """Returns probabilities [A] in proportion to visits ** (1 / temperature); 0 is greedy."""
    if not temperature >= 0:
        raise errors.UsageError(f"temperature must be at least 0, got {temperature}")
    visits = root.children_visits
    shares = visits / visits.max() if visits.any() else root.legal_actions.astype(float)
    weights = shares ** (1 / temperature) if temperature else (shares == 1).astype(float)
    return weights / weights.sum()


def unwrapped(policy: SearchPolicy) -> tuple[SearchPolicy, dict[str, Any]]:
    """Returns `puct` and its keywords for a partial of it, and any other policy as it is."""
    if isinstance(policy, functools.partial) and policy.func is puct and not policy.args:
        return puct, policy.keywords
    return policy, {}


def select(policy: SearchPolicy, simulations: int, forest: forest_lib.Forest) -> np.ndarray:
    """Returns the next leaf of a forest's one tree under a policy written in Python, or none."""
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
