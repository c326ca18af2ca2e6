"""The storage of a batch of search trees."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from mrl import errors
from mrl.search import kernels

MAX_EDGES = 100_000_000  # 24 bytes each.


def _records(fields: Sequence[tuple[Any, ...]]) -> np.dtype:
    return np.dtype((np.record, np.dtype(list(fields), align=True)))


_TREE, _EDGE = _records(kernels.TREE), _records(kernels.EDGE)


@functools.cache
def _node_dtype(num_seats: int) -> np.dtype:
    return _records(kernels.node_fields(num_seats))


def check_size(simulations: int, num_actions: int, num_trees: int = 1) -> None:
    """Refuses a search that would not fit in memory."""
    if num_trees * simulations * max(num_actions, 8) > MAX_EDGES:
        most = MAX_EDGES // (num_trees * max(num_actions, 8))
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
        rule: int = kernels.PUCT,
        ucb_scaling: float = 1.0,
        prove: bool = False,
        resample: bool = False,
    ):
        check_size(simulations, num_actions, len(seeds))
        self.simulations = simulations
        self.roots = np.arange(len(seeds)) * (simulations + 1)
        self.trees = np.array(
            [
                (seed, ucb_scaling, root, root, rule, prove, resample)
                for seed, root in zip(seeds, self.roots)
            ],
            _TREE,
        )
        capacity = len(seeds) * (simulations + 1)
        self.nodes = np.empty(capacity, _node_dtype(num_seats))
        self.edges = np.empty((capacity, num_actions), _EDGE)

    def plant(self, movers: np.ndarray, masks: np.ndarray, priors: np.ndarray) -> None:
        """Opens the roots, given movers [B], masks [B, A] and priors [B, A]."""
        if not masks.any(axis=1).all():
            raise errors.UsageError("cannot search a position that has no legal action")
        if not np.isfinite(priors).all():
            raise errors.NumericsError("the network gave the search a NaN or infinite prior")
        kernels.plant(self.trees, self.nodes, self.edges, movers, masks, priors.astype(np.float32))

    def best_moves(self) -> np.ndarray:
        """Returns the move that each search favours, [B]."""
        out = np.empty(len(self.trees), np.int64)
        kernels.best_moves(self.trees, self.edges, out)
        return out

    def proof(self, tree: int) -> int | None:
        """Returns the result of best play for the seat to act at a root, if it is proven."""
        proof = int(self.nodes[self.roots[tree]]["proof"])
        return None if proof == kernels.UNPROVEN else proof
