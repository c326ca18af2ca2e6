"""A batch of search trees, and the rounds in which they grow.

Shapes: B trees, K leaves, S seats, M seats that choose at a node, A actions.
"""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl import errors
from mrl.process import interrupts
from mrl.search.kernels import backup, records, simultaneous, turns

MAX_EDGES = 100_000_000  # 32 bytes each.
MAX_LEAF_BATCH = 4096


class Leaves(NamedTuple):
    """New positions, before their evaluation. Their nodes have their reward, discount and mover."""

    nodes: np.ndarray  # [K]
    masks: np.ndarray  # bool [K, M * A]
    results: np.ndarray  # int8 [K, M * A]: what is proven of each move.
    asks: np.ndarray  # bool [K, S]: the seats whose evaluation is needed.


#: Returns priors, float32 [K, M * A], and values, float64 [K, S].
Evaluate = Callable[[Leaves], tuple[np.ndarray, np.ndarray]]


class Plans(NamedTuple):
    """What searches found. A seat that is not to act has a policy of zeros, and the move 0."""

    policies: np.ndarray  # [B, S, A]; with simultaneous moves, each seat's mixed strategy.
    priors: np.ndarray  # [B, S, A]: 0 for a move that was ruled out from the start.
    values: np.ndarray  # [B, S]: what each seat can expect to gain from here on.
    moves: np.ndarray  # [B, S]: what to play.
    simulations: np.ndarray  # [B]: fewer than asked for, once a result is proven.
    proven: np.ndarray  # bool [B]


def _records(fields: Sequence[tuple[Any, ...]]) -> np.dtype:
    return np.dtype((np.record, np.dtype(list(fields), align=True)))


_TREE, _EDGE = _records(records.TREE), _records(records.EDGE)
_DEFAULTS = {"discount": 1.0, "ucb_scaling": 1.0, "doubt": np.nan}


@functools.cache
def _node_dtype(num_seats: int, num_movers: int) -> np.dtype:
    return _records(records.node_fields(num_seats, num_movers))


def most_simulations(width: int, num_trees: int = 1) -> int:
    """Returns how many fit in memory, with `width` edges a node."""
    return MAX_EDGES // (num_trees * max(width, 8))


def check_size(simulations: int, width: int, num_trees: int = 1) -> None:
    if simulations > (most := most_simulations(width, num_trees)):
        raise errors.UsageError(f"{simulations} simulations are too many; the limit here is {most}")


class Forest:
    """B trees with room for `simulations` each. `mrl.search.kernels` describes the arrays."""

    def __init__(
        self,
        seeds: Sequence[int] | np.ndarray,
        *,
        simulations: int,
        num_actions: int,
        num_seats: int,
        num_movers: int = 1,
        **fields: Any,
    ):
        """`fields` are those of `records.TREE`."""
        check_size(simulations, num_movers * num_actions, len(seeds))
        self.simulations = simulations
        self.roots = np.arange(len(seeds)) * (simulations + 1)
        self.trees = np.zeros(len(seeds), _TREE)
        seeds = np.array(seeds, np.uint64)
        own = {"rng": seeds, "noise_seed": ~seeds, "root": self.roots}
        for name, value in {**_DEFAULTS, **fields, **own}.items():
            self.trees[name] = value
        capacity = len(seeds) * (simulations + 1)
        self.nodes = np.empty(capacity, _node_dtype(num_seats, num_movers))
        self.edges = np.empty((capacity, num_movers * num_actions), _EDGE)
        self._arrays = self.trees, self.nodes, self.edges
        self._actions = np.empty(num_movers, np.int64)
        self._shares = np.zeros((len(seeds), num_seats, num_actions))
        self._scratch = np.zeros(num_actions + num_seats)
        records.clear(self.trees, self.nodes)

    def plant(self, roots: Leaves, priors: np.ndarray, values: np.ndarray) -> None:
        """Opens the roots, given their evaluation."""
        if not roots.masks.any(axis=1).all():
            raise errors.UsageError("cannot search a position that has no legal action")
        self._back_up(roots, priors, values)

    def select(self, per_tree: int) -> np.ndarray:
        """Returns up to that many new leaves of each tree: none, once the search is done."""
        found = np.empty(len(self.trees) * per_tree, np.int64)
        arguments = *self._arrays, self.simulations, per_tree, self._actions, found
        if len(self._actions) == 1:
            return found[: turns.select(*arguments)]
        return found[: simultaneous.select(*arguments, self._shares, self._scratch)]

    def grow(
        self,
        expand: Callable[[np.ndarray], Leaves],
        evaluate: Evaluate,
        *,
        leaf_batch: int = 1,
        select: Callable[[int], np.ndarray] | None = None,
        deadline: float | None = None,
    ) -> None:
        """Runs the simulations of every planted tree.

        Args:
            expand: plays the moves that lead to some nodes, in the model.
            evaluate: gives the leaves' priors and values.
            leaf_batch: the most leaves that a tree gives in one round. A young tree gives fewer,
                since a leaf that is chosen before the others are evaluated is chosen less well.
            select: replaces the compiled selection.
            deadline: the `time.monotonic()` after which no round begins.
        """
        select, spent = select or self.select, 0
        while deadline is None or time.monotonic() < deadline:
            interrupts.check()
            per_tree = min(leaf_batch, 4 + spent // 64)
            spent += per_tree
            nodes = select(per_tree)
            if len(nodes) == 0:
                return
            leaves = expand(nodes)
            self._back_up(leaves, *evaluate(leaves))

    def conclude(self, threshold: float = 0.0) -> Plans:
        """A simultaneous move whose chance is under `threshold` times the best is not played."""
        shape = self._shares.shape
        found = np.zeros(shape), np.zeros(shape[:2]), np.zeros(shape[:2], np.int64)
        if len(self._actions) == 1:
            turns.conclude(*self._arrays, *found)
        else:
            simultaneous.conclude(*self._arrays, *found, self._shares, threshold, self._scratch)
        proven = self.nodes["proof"][self.roots] != records.UNPROVEN
        priors = self.edges["prior"][self.roots].reshape(shape[0], -1, shape[2])
        priors = priors * found[0].any(2, keepdims=True)
        return Plans(found[0], priors, *found[1:], self.nodes["visits"][self.roots], proven)

    def _back_up(self, leaves: Leaves, priors: np.ndarray, values: np.ndarray) -> None:
        if not backup.back_up(*self._arrays, *leaves[:3], priors, values):
            raise errors.NumericsError("the network or model gave the search a NaN or an infinity")
