"""A read-only window on one node of a search tree, with the attributes of Acme's `Node`."""

import functools

import numpy as np

from mrl.search import forest as forest_lib
from mrl.search.kernels import records


class Node:
    """A position in a search tree, together with the move that leads to it.

    Attributes:
        seat: the one that made the move; at the root, the one to act.
    """

    def __init__(self, forest: forest_lib.Forest, index: int, parent: int = -1, action: int = -1):
        self._forest = forest
        self._index = index
        self._node = forest.nodes[index] if index >= 0 else None
        self._edge = forest.edges[parent, action] if parent >= 0 else None
        self.seat = int(forest.nodes[parent if parent >= 0 else index]["mover"])

    @property
    def legal(self) -> bool:
        """Whether the move is legal. An illegal one has no prior and is never visited."""
        return self._index != records.ILLEGAL

    @property
    def prior(self) -> float:
        return 1.0 if self._edge is None else float(self._edge["prior"])

    @property
    def visit_count(self) -> int:
        return 0 if self._node is None else int(self._node["visits"])

    @property
    def reward(self) -> float:
        """What the move paid the seat that made it."""
        return 0.0 if self._node is None else float(self._node["reward"][self.seat])

    @property
    def total_value(self) -> float:
        return 0.0 if self._node is None else float(self._node["total"][self.seat])

    @property
    def value(self) -> float:
        """The mean return for the seat that made the move; at the root, for the seat to act."""
        return self.total_value / max(self.visit_count, 1)

    @property
    def values(self) -> np.ndarray:
        """The mean return for every seat, [S]."""
        if self._node is None:
            return np.zeros(self._forest.nodes.dtype["total"].shape)
        return self._node["total"] / max(self.visit_count, 1)

    @property
    def terminal(self) -> bool:
        return self._node is not None and bool(self._node["status"] == records.ENDED)

    @property
    def _edges(self) -> np.ndarray:
        if self._node is None or self._node["status"] != records.OPEN:
            return self._forest.edges[0, :0]
        return self._forest.edges[self._index]

    @functools.cached_property
    def children(self) -> dict[int, "Node"]:
        """A node for every action, legal or not. Empty until this one is expanded."""
        return {
            action: Node(self._forest, child, self._index, action)
            for action, child in enumerate(self._edges["child"].tolist())
        }

    @property
    def legal_actions(self) -> np.ndarray:
        """Which children are legal, bool [A]."""
        return self._edges["child"] != records.ILLEGAL

    @property
    def children_priors(self) -> np.ndarray:
        return self._edges["prior"].astype(np.float64)

    @property
    def children_visits(self) -> np.ndarray:
        return self._edges["visits"].astype(np.int64)

    @property
    def children_values(self) -> np.ndarray:
        return self._edges["total"] / np.maximum(self._edges["visits"], 1)
