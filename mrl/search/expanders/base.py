"""All that the search asks of rules."""

import abc
from typing import NamedTuple

import numpy as np


class Arrays(NamedTuple):
    """A forest as it stands. `mrl.search.kernels` describes the records."""

    trees: np.ndarray
    nodes: np.ndarray
    edges: np.ndarray


class Leaves(NamedTuple):
    """New positions, before their evaluation. Their nodes have their reward, discount and mover."""

    nodes: np.ndarray  # [K]
    masks: np.ndarray  # bool [K, M * A]
    results: np.ndarray  # int16 [K, M * A]: what is proven of each move.
    asks: np.ndarray  # bool [K, S]: the seats whose evaluation is needed.


class Expander(abc.ABC):
    """Keeps a position for each node of one forest, and makes a round's leaves in one call.

    Shapes: K leaves, S seats, M seats that choose at a node, A actions.
    """

    num_actions: int
    num_seats = num_movers = 1
    #: Whether its results can be proven. See `Game.combinatorial`.
    combinatorial = False
    #: Whether its returns are known to lie between -1 and 1.
    is_normalised = False
    #: How many successive outcomes of a move cover its chance evenly.
    strata = 1
    #: Whether it plays each simulation from the root, and so wants to see every one.
    replays = False

    @abc.abstractmethod
    def open(self, forest: Arrays, roots: np.ndarray) -> Leaves:
        """Puts its positions at the roots [B] of a new forest."""

    @abc.abstractmethod
    def expand(self, forest: Arrays, nodes: np.ndarray) -> Leaves:
        """Plays the moves that lead to each of some nodes [K]."""

    def _blank(self, nodes: np.ndarray) -> Leaves:
        shape = len(nodes), self.num_movers * self.num_actions
        asks = np.zeros((len(nodes), self.num_seats), bool)
        return Leaves(nodes, np.zeros(shape, bool), np.zeros(shape, np.int16), asks)
