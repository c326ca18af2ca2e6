"""A read-only view of one node of a search tree, with the attributes of Acme's `Node`."""

import functools
from typing import Any

import numpy as np

from mrl.search import forest as forest_lib
from mrl.search.kernels import records, turns


class Node:
    """A position in a search tree, together with the move that leads to it.

    If the move involves chance, its statistics cover all of its sampled outcomes, and `children`
    are the children of the most visited outcome.

    Attributes:
        seat: The seat that made the move, or at the root the seat that is to act.
    """

    def __init__(self, forest: forest_lib.Forest, index: int, parent: int = -1, action: int = -1):
        """Creates a view of one node. The search calls this constructor.

        Args:
            forest: The forest that holds the node.
            index: The index of the node, or -1 if the move has not been tried.
            parent: The index of the parent node, or -1 at the root.
            action: The index of the move's edge, or -1 at the root and for an illegal move.
        """
        _, nodes, edges = forest.arrays
        self._forest, self._index = forest, index
        self._edge = edges[action] if action >= 0 else None
        self._is_root = parent < 0
        self.seat = int(nodes[index if self._is_root else parent]["mover"])

    @property
    def legal(self) -> bool:
        """Whether the move is legal. An illegal move has the prior 0 and is never visited."""
        return self._is_root or self._edge is not None

    @property
    def prior(self) -> float:
        """The prior probability of the move, including any noise at the root."""
        return float(self._is_root if self._edge is None else self._edge["prior"])

    @property
    def visit_count(self) -> int:
        """The number of simulations that made the move."""
        return int(self._outcomes["visits"].sum())

    @property
    def reward(self) -> float:
        """The reward of the move for the seat that made it, averaged over the sampled outcomes."""
        return float(self._outcomes["reward"][:, self.seat].sum() / max(len(self._outcomes), 1))

    @property
    def total_value(self) -> float:
        """The sum of the returns of the simulations that made the move, for `seat`."""
        return float(self._outcomes["total"][:, self.seat].sum())

    @property
    def value(self) -> float:
        """The mean return for the seat that made the move; at the root, for the seat to act."""
        return self.total_value / max(self.visit_count, 1)

    @property
    def values(self) -> np.ndarray:
        """The mean return for every seat, [S]."""
        return self._outcomes["total"].sum(0) / max(self.visit_count, 1)

    @property
    def terminal(self) -> bool:
        """Whether the move has ended the episode."""
        return self._index >= 0 and bool(self._record["status"] == records.ENDED)

    @functools.cached_property
    def children(self) -> dict[int, "Node"]:
        """A node for every action, legal or not. The dict is empty until this node is expanded."""
        children = {
            action: Node(self._forest, -1, self._index) for action in range(len(self.legal_actions))
        }
        for offset, edge in enumerate(self._edges):
            outcomes = self._siblings(edge["child"])
            child = max(outcomes, key=self._forest.arrays.nodes["visits"].item, default=-1)
            move = self._record["first"][0] + offset
            children[int(edge["action"])] = Node(self._forest, child, self._index, move)
        return children

    @property
    def legal_actions(self) -> np.ndarray:
        """Which children are legal, bool [A]."""
        return self._by_action(True, bool)

    @property
    def children_priors(self) -> np.ndarray:
        """Each child's `prior`, [A]."""
        return self._by_action(self._edges["prior"], np.float64)

    @property
    def children_visits(self) -> np.ndarray:
        """Each child's `visit_count`, [A]."""
        return self._by_action(self._edges["visits"], np.int64)

    @property
    def children_values(self) -> np.ndarray:
        """Each child's `value`, [A]."""
        edges = self._edges
        return self._by_action(edges["total"] / np.maximum(edges["visits"], 1), np.float64)

    @property
    def children_scaled_values(self) -> np.ndarray:
        """Each child's value as PUCT uses it, [A].

        If values are normalised, they are scaled so that the returns in the tree span a range of 2,
        and an unvisited action has the mean value of this node. Otherwise they equal
        `children_values`.
        """
        trees, _, edges = self._forest.arrays
        scale = records.per_unit(trees[0], self._record["mover"])
        untried = turns.first_play_urgency(trees[0], self._record, edges, scale)
        return np.where(self.children_visits > 0, scale * self.children_values, untried)

    @property
    def _record(self) -> Any:
        return self._forest.arrays.nodes[self._index]

    @functools.cached_property
    def _outcomes(self) -> np.ndarray:
        first = self._index if self._edge is None else self._edge["child"]
        return self._forest.arrays.nodes.take(np.array(self._siblings(first), np.int64))

    @functools.cached_property
    def _edges(self) -> np.ndarray:
        is_open = self._index >= 0 and self._record["status"] == records.OPEN
        return self._forest.arrays.edges[slice(*self._record["first"]) if is_open else slice(0)]

    def _siblings(self, index: int) -> list[int]:
        found = []
        while index >= 0:
            found.append(index)
            index = self._forest.arrays.nodes["sibling"][index]
        return found

    def _by_action(self, values: Any, dtype: Any) -> np.ndarray:
        out = np.zeros(self._forest.num_actions if len(self._edges) else 0, dtype)
        out[self._edges["action"]] = values
        return out
