"""The batched tree search: a forest of trees that grow together in rounds.

Shapes: B trees, K leaves, S seats, M seats that choose at a node, A actions.
"""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl.base import errors
from mrl.process import interrupts
from mrl.search import config as config_lib
from mrl.search.expanders import base
from mrl.search.kernels import backup, records, simultaneous, turns

MAX_EDGES = 100_000_000  # 32 bytes each.
MAX_LEAF_BATCH = config_lib.MAX_LEAF_BATCH
_TYPICAL_NUM_EDGES = 64  # Edges allocated per node at first. The array grows if more are needed.

#: Evaluates K leaves. Returns priors, float32 [K, M * A], and values, float64 [K, S].
Evaluate = Callable[[base.Leaves], tuple[np.ndarray, np.ndarray]]


class Plans(NamedTuple):
    """The results of B searches, for S seats and A actions.

    A seat that is not to act has a policy of zeros and the move 0.

    Attributes:
        policies: The improved policies, shape [B, S, A]. With simultaneous moves these are the
            seats' mixed strategies.
        priors: The priors at the roots, shape [B, S, A]. An action that was ruled out before the
            search has the prior 0.
        values: Each seat's expected return from the root onwards, shape [B, S].
        moves: The action that each seat should play, shape [B, S].
        simulations: The number of simulations run, shape [B]. A search stops early once its result
            is proven.
        proven: Whether the result of each root is proven, bool [B].
    """

    policies: np.ndarray
    priors: np.ndarray
    values: np.ndarray
    moves: np.ndarray
    simulations: np.ndarray
    proven: np.ndarray


def _record_dtype(fields: Sequence[tuple[Any, ...]]) -> np.dtype:
    return np.dtype((np.record, np.dtype(list(fields), align=True)))


_EDGE = _record_dtype(records.EDGE)


@functools.cache
def _node_dtype(num_seats: int, num_movers: int) -> np.dtype:
    return _record_dtype(records.node_fields(num_seats, num_movers))


@functools.cache
def _tree_dtype(num_seats: int) -> np.dtype:
    return _record_dtype(records.tree_fields(num_seats))


def usual_moves(width: int) -> int:
    """Returns the number of edges to allocate for a node that can have up to `width` edges."""
    return min(width, _TYPICAL_NUM_EDGES)


def max_simulations(width: int, num_trees: int = 1) -> int:
    """Returns the number of simulations per tree that fit in memory, with `width` = M * A."""
    return MAX_EDGES // (num_trees * max(usual_moves(width), 8))


def check_size(simulations: int, width: int, num_trees: int = 1) -> None:
    """Raises `UsageError` if `simulations` exceeds `max_simulations(width, num_trees)`."""
    if simulations > (most := max_simulations(width, num_trees)):
        raise errors.UsageError(f"{simulations} simulations are too many; the limit here is {most}")


@functools.lru_cache(64)
def _tree_template(
    config: config_lib.PlanConfig, num_seats: int, is_normalised: bool, **given: Any
) -> np.ndarray:
    """Returns a tree record, shape [1], with the settings that all trees of a forest share."""
    fields = {**config.as_dict(), "value_unit": config.value_unit or float(is_normalised), **given}
    if config.fpu_reduction is None:
        fields["fpu_reduction"] = np.nan if fields["value_unit"] else 0.0
    template = np.zeros(1, _tree_dtype(num_seats))
    for name in fields.keys() & set(template.dtype.names or ()) - {"root"}:
        template[name] = fields[name]
    return template


class Forest:
    """A batch of search trees, one for each root position of an expander.

    Attributes:
        arrays: The record arrays of the trees, nodes and edges.
        num_actions: The number of actions, A.
    """

    def __init__(
        self,
        expander: base.Expander,
        seeds: Sequence[int] | np.ndarray,
        config: config_lib.PlanConfig,
        has_noise: bool,
        breadth_first: bool = False,
        own_seats: np.ndarray | None = None,
    ):
        """Allocates the trees, each with an unexpanded root.

        Args:
            expander: Holds the root positions and plays the moves.
            seeds: The seed of each tree, shape [B], from which the tree takes all its randomness.
            config: The settings of the search.
            has_noise: Whether to apply `config.exploration_fraction` at the roots.
            breadth_first: Whether to select the least visited action instead of using PUCT.
            own_seats: The seat for which each tree is searched, shape [B], or `None` for all seats.
                It matters only with `config.others_rate`.
        """
        self._expander, self._config, self.num_actions = expander, config, expander.num_actions
        seats, movers, size = expander.num_seats, expander.num_movers, config.num_simulations + 1
        check_size(config.num_simulations, movers * self.num_actions, len(seeds))
        rule = records.GUMBEL if config.root == "gumbel" else records.PUCT
        template = _tree_template(
            config,
            seats,
            expander.is_normalised,
            rule=records.BFS if breadth_first else rule,
            prove=config.prove and expander.combinatorial,
            exploration_fraction=config.exploration_fraction * has_noise,
            strata=expander.strata,
            replays=expander.replays,
            seat=-1,
        )
        trees = np.empty(len(seeds), template.dtype)
        nodes = np.empty(len(seeds) * size, _node_dtype(seats, movers))
        edges = np.empty(len(nodes) * usual_moves(movers * self.num_actions), _EDGE)
        records.plant(trees, nodes, np.array(seeds, np.uint64), template)
        if own_seats is not None and config.others_rate is not None:
            trees["seat"] = own_seats
        self.arrays, self._next_free_edge = base.Arrays(trees, nodes, edges), 0
        self._roots = np.arange(0, len(nodes), size)
        self._chosen = np.empty(movers, np.int64)
        # Each root's noise if seats take turns, and otherwise the running sums of its strategies.
        self._root_buffer = np.zeros((len(seeds), *[movers][: movers > 1], self.num_actions))
        self._scratch = np.zeros(self.num_actions + seats)

    def grow(
        self,
        evaluate: Evaluate,
        select: Callable[["Forest"], np.ndarray] | None = None,
        deadline: float | None = None,
        by_rollouts: bool = False,
        first_moves: np.ndarray | None = None,
    ) -> "Forest":
        """Runs the simulations, in rounds of selection, expansion, evaluation and backup.

        A small tree yields fewer than `leaf_batch` leaves per round, because a leaf that is
        selected while others await their evaluation is selected less well.

        Args:
            evaluate: Returns the priors and values of a round's leaves.
            select: A replacement for the compiled selection. It returns the node indices of new
                leaves, or an empty array when the search is done.
            deadline: The value of `time.monotonic()` after which no round begins.
            by_rollouts: Whether each value from `evaluate` is the return of one random rollout.
            first_moves: The only move that one mover may play at each root, shape [B], as its index
                in the root's mask [M * A].

        Returns:
            This forest.
        """
        self.arrays.trees["has_estimates"] = not by_rollouts
        roots = self._expander.open(self.arrays, self._roots)
        if not roots.masks.any(axis=1).all():
            raise errors.UsageError("cannot search a position that has no legal action")
        evaluation = evaluate(roots)
        if first_moves is not None:
            rows, masks = np.arange(len(self._roots)), roots.masks
            masks.reshape(len(rows), -1, self.num_actions)[
                rows, first_moves // self.num_actions
            ] = 0
            masks[rows, first_moves] = True
        self._back_up(roots, *evaluation)
        if len(self._chosen) == 1:
            turns.add_noise(*self.arrays, self._root_buffer)
        spent = 0
        while deadline is None or time.monotonic() < deadline:
            interrupts.check()
            per_tree = min(self._config.leaf_batch, 4 + spent // 64)
            spent += per_tree
            nodes = select(self) if select else self._select(per_tree)
            if len(nodes) == 0:
                break
            leaves = self._expander.expand(self.arrays, nodes)
            self._back_up(leaves, *evaluate(leaves))
        return self

    def conclude(self) -> Plans:
        """Returns the policies, values and moves at the roots."""
        shape = len(self._roots), self._expander.num_seats, self.num_actions
        policies, priors = np.zeros(shape), np.zeros(shape, np.float32)
        found = policies, priors, np.zeros(shape[:2]), np.zeros(shape[:2], np.int64)
        if len(self._chosen) == 1:
            turns.conclude(*self.arrays, *found)
        else:
            threshold = 0.0 if self._config.explore else self._config.threshold
            simultaneous.conclude(*self.arrays, *found, self._root_buffer, threshold, self._scratch)
        nodes = self.arrays.nodes
        proven = nodes["proof"][self._roots] != records.UNPROVEN
        return Plans(*found, nodes["visits"][self._roots], proven)

    def _select(self, per_tree: int) -> np.ndarray:
        found = np.empty(len(self._roots) * per_tree, np.int64)
        arguments = *self.arrays, self._config.num_simulations, per_tree, self._chosen, found
        if len(self._chosen) == 1:
            return found[: turns.select(*arguments, self._root_buffer)]
        return found[: simultaneous.select(*arguments, self._root_buffer, self._scratch)]

    def _back_up(self, leaves: base.Leaves, priors: np.ndarray, values: np.ndarray) -> None:
        room = len(self.arrays.edges) - self._next_free_edge
        if room < leaves.masks.size and room < (needed := np.count_nonzero(leaves.masks)):
            self._grow_edges(self._next_free_edge + int(needed))
        self._next_free_edge = backup.back_up(
            *self.arrays,
            self._next_free_edge,
            leaves.nodes,
            leaves.masks,
            leaves.results,
            priors,
            values,
        )
        if self._next_free_edge < 0:
            raise errors.NumericsError("the network or model gave the search a NaN or an infinity")

    def _grow_edges(self, needed: int) -> None:
        if needed > MAX_EDGES:
            raise errors.UsageError(f"a search holds {MAX_EDGES:,} moves; use fewer simulations")
        edges = np.empty(min(2 * needed, MAX_EDGES), _EDGE)
        edges[: self._next_free_edge] = self.arrays.edges[: self._next_free_edge]
        self.arrays = self.arrays._replace(edges=edges)
