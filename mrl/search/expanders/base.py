"""The interface between the search and the rules or the model that it plans in."""

import abc
from typing import NamedTuple

import numpy as np

from mrl import interfaces


class Arrays(NamedTuple):
    """The current record arrays of a forest, which `mrl.search.kernels` describes."""

    trees: np.ndarray
    nodes: np.ndarray
    edges: np.ndarray


class Leaves(NamedTuple):
    """K new positions that await evaluation. Their nodes' reward, discount and mover are set."""

    nodes: np.ndarray  # [K]: the indices of the nodes.
    masks: np.ndarray  # bool [K, M * A]: the legal actions of each mover.
    results: np.ndarray  # int16 [K, M * A]: the proven result of each action, as in `edge.proof`.
    asks: np.ndarray  # bool [K, S]: the seats whose evaluation is needed.


class Expander(abc.ABC):
    """Stores the position of each node of a forest, and expands a round's leaves in one call.

    An expander has the role of mctx's `recurrent_fn`, without the evaluation. Shapes: K leaves, S
    seats, M seats that choose at a node, A actions.
    """

    num_actions: int
    num_seats = num_movers = 1
    #: Whether the search can prove wins, draws and losses. See `Game.combinatorial`.
    combinatorial = False
    #: Whether returns are known to lie between -1 and 1.
    is_normalised = False
    #: The number of successive outcomes of a move that form one stratified sample.
    strata = 1
    #: Whether each simulation is replayed from the root, even one that ends at a terminal node.
    replays = False

    @abc.abstractmethod
    def open(self, forest: Arrays, roots: np.ndarray) -> Leaves:
        """Stores the root positions at the node indices `roots` [B], and returns them as leaves."""

    @abc.abstractmethod
    def expand(self, forest: Arrays, nodes: np.ndarray) -> Leaves:
        """Plays the move that leads to each of `nodes` [K], and returns the new leaves."""

    def _empty_leaves(self, nodes: np.ndarray) -> Leaves:
        shape = len(nodes), self.num_movers * self.num_actions
        asks = np.zeros((len(nodes), self.num_seats), bool)
        return Leaves(nodes, np.zeros(shape, bool), np.zeros(shape, np.int16), asks)


class GameExpander(Expander):
    """An expander whose roots are states of a `Game`."""

    def __init__(self, game: interfaces.Game, roots: np.ndarray):
        self.game, self._roots = game, roots
        self.num_seats, self.num_actions = game.num_seats, game.num_actions
        self.num_movers, self.combinatorial = game.num_movers, game.combinatorial
        self.is_normalised = game.combinatorial or game.plays_for_rank

    @abc.abstractmethod
    def rows(self, features: interfaces.Features, leaves: Leaves, asks: np.ndarray) -> np.ndarray:
        """Returns features [R, D] for the R columns (leaf index, node, seat) of `asks` [3, R]."""

    @abc.abstractmethod
    def roll_out(self, leaves: Leaves) -> tuple[np.ndarray, np.ndarray]:
        """Evaluates each of the latest leaves by one random rollout, with a uniform prior."""

    def balance(self, leaves: Leaves, values: np.ndarray) -> None:
        """Shifts simultaneous seats' `values` [K, S] in place to match a known total, if any."""
