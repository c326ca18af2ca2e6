"""The one search: a batch of trees, and the rounds in which they grow.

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
_USUAL_MOVES = 64  # Room is made for this many legal moves a node, and grows if there are more.

#: Returns priors, float32 [K, M * A], and values, float64 [K, S].
Evaluate = Callable[[base.Leaves], tuple[np.ndarray, np.ndarray]]


class Plans(NamedTuple):
    """What searches found. A seat that is not to act has a policy of zeros, and the move 0.

    Attributes:
        policies: [B, S, A]; with simultaneous moves, each seat's mixed strategy.
        priors: [B, S, A]; 0 for a move that was ruled out from the start.
        values: [B, S], what each seat can expect to gain from here on.
        moves: [B, S], what to play.
        simulations: [B]; fewer than asked for, once a result is proven.
        proven: bool [B].
    """

    policies: np.ndarray
    priors: np.ndarray
    values: np.ndarray
    moves: np.ndarray
    simulations: np.ndarray
    proven: np.ndarray


def _records(fields: Sequence[tuple[Any, ...]]) -> np.dtype:
    return np.dtype((np.record, np.dtype(list(fields), align=True)))


_EDGE = _records(records.EDGE)


@functools.cache
def _node_dtype(num_seats: int, num_movers: int) -> np.dtype:
    return _records(records.node_fields(num_seats, num_movers))


@functools.cache
def _tree_dtype(num_seats: int) -> np.dtype:
    return _records(records.tree_fields(num_seats))


def usual_moves(width: int) -> int:
    """Returns how many edges a node is expected to have, if it could have `width`."""
    return min(width, _USUAL_MOVES)


def most_simulations(width: int, num_trees: int = 1) -> int:
    """Returns how many fit in memory, with up to `width` edges a node."""
    return MAX_EDGES // (num_trees * max(usual_moves(width), 8))


def check_size(simulations: int, width: int, num_trees: int = 1) -> None:
    if simulations > (most := most_simulations(width, num_trees)):
        raise errors.UsageError(f"{simulations} simulations are too many; the limit here is {most}")


@functools.lru_cache(64)
def _template(
    config: config_lib.PlanConfig, num_seats: int, is_normalised: bool, **given: Any
) -> np.ndarray:
    """Returns one tree with the settings of all."""
    fields = {**config.as_dict(), "value_unit": config.value_unit or float(is_normalised), **given}
    if config.fpu_reduction is None:
        fields["fpu_reduction"] = np.nan if fields["value_unit"] else 0.0
    template = np.zeros(1, _tree_dtype(num_seats))
    for name in fields.keys() & set(template.dtype.names or ()) - {"root"}:
        template[name] = fields[name]
    return template


class Forest:
    """One tree for each of an expander's positions.

    Attributes:
        arrays: the trees, nodes and edges.
        num_actions: A.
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
        """Plants the trees.

        Args:
            expander: has the positions.
            seeds: [B]. Each tree takes all its randomness from its own.
            config: the settings.
            has_noise: whether its `exploration_fraction` applies.
            breadth_first: whether that rule replaces PUCT.
            own_seats: [B], if each tree is searched for one seat.
        """
        self._expander, self._config, self.num_actions = expander, config, expander.num_actions
        seats, movers, size = expander.num_seats, expander.num_movers, config.num_simulations + 1
        check_size(config.num_simulations, movers * self.num_actions, len(seeds))
        rule = records.GUMBEL if config.root == "gumbel" else records.PUCT
        template = _template(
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
        self.arrays, self._free = base.Arrays(trees, nodes, edges), 0
        self._roots = np.arange(0, len(nodes), size)
        self._chosen = np.empty(movers, np.int64)
        # Where seats take turns, a root's noise; otherwise the sums of its strategies.
        self._shares = np.zeros((len(seeds), *[movers][: movers > 1], self.num_actions))
        self._scratch = np.zeros(self.num_actions + seats)

    def grow(
        self,
        evaluate: Evaluate,
        select: Callable[["Forest"], np.ndarray] | None = None,
        deadline: float | None = None,
        by_rollouts: bool = False,
    ) -> "Forest":
        """Runs the simulations, in rounds of selection, expansion, evaluation and backup.

        A young tree gives fewer leaves a round than `leaf_batch`, since a leaf that is chosen
        before the others are evaluated is chosen less well.

        Args:
            evaluate: gives the leaves' priors and values.
            select: replaces the compiled selection. It returns new leaves, and none when done.
            deadline: the `time.monotonic()` after which no round begins.
            by_rollouts: whether each value is that of one random game.
        """
        self.arrays.trees["has_estimates"] = not by_rollouts
        roots = self._expander.open(self.arrays, self._roots)
        if not roots.masks.any(axis=1).all():
            raise errors.UsageError("cannot search a position that has no legal action")
        self._back_up(roots, *evaluate(roots))
        if len(self._chosen) == 1:
            turns.add_noise(*self.arrays, self._shares)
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
        """Returns what the search found."""
        shape = len(self._roots), self._expander.num_seats, self.num_actions
        policies, priors = np.zeros(shape), np.zeros(shape, np.float32)
        found = policies, priors, np.zeros(shape[:2]), np.zeros(shape[:2], np.int64)
        if len(self._chosen) == 1:
            turns.conclude(*self.arrays, *found)
        else:
            threshold = 0.0 if self._config.explore else self._config.threshold
            simultaneous.conclude(*self.arrays, *found, self._shares, threshold, self._scratch)
        nodes = self.arrays.nodes
        proven = nodes["proof"][self._roots] != records.UNPROVEN
        return Plans(*found, nodes["visits"][self._roots], proven)

    def _select(self, per_tree: int) -> np.ndarray:
        found = np.empty(len(self._roots) * per_tree, np.int64)
        arguments = *self.arrays, self._config.num_simulations, per_tree, self._chosen, found
        if len(self._chosen) == 1:
            return found[: turns.select(*arguments, self._shares)]
        return found[: simultaneous.select(*arguments, self._shares, self._scratch)]

    def _back_up(self, leaves: base.Leaves, priors: np.ndarray, values: np.ndarray) -> None:
        room = len(self.arrays.edges) - self._free
        if room < leaves.masks.size and room < (needed := np.count_nonzero(leaves.masks)):
            self._make_room(self._free + int(needed))
        self._free = backup.back_up(
            *self.arrays, self._free, leaves.nodes, leaves.masks, leaves.results, priors, values
        )
        if self._free < 0:
            raise errors.NumericsError("the network or model gave the search a NaN or an infinity")

    def _make_room(self, needed: int) -> None:
        if needed > MAX_EDGES:
            raise errors.UsageError(f"a search holds {MAX_EDGES:,} moves; use fewer simulations")
        edges = np.empty(min(2 * needed, MAX_EDGES), _EDGE)
        edges[: self._free] = self.arrays.edges[: self._free]
        self.arrays = self.arrays._replace(edges=edges)
