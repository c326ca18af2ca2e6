"""Searching many positions of a native game at once."""

import dataclasses
import functools
from typing import Any, Literal

import numpy as np

from mrl import errors, interfaces, seeding, settings
from mrl.search import forest as forest_lib
from mrl.search import games
from mrl.search import guide as guide_lib
from mrl.search.kernels import records

_MAX_FORESIGHT_WORK = 1 << 17  # Bytes of states that two plies may copy at each leaf.


@dataclasses.dataclass(frozen=True)
class PlanConfig(settings.Settings):
    """How a game is searched.

    Attributes:
        num_simulations: for each position; fewer once its result is proven.
        root: the rule at the root where seats take turns. Below it the rule is PUCT.
        discount: of every move. Under 1, soon wins and late losses are worth more.
        leaf_batch: the most leaves of one tree that are evaluated together.
        prior_temperature: divides the network's logits.
        ucb_scaling: PUCT's c.
        doubt: how far below its position PUCT values an untried move; `None` values it 0.
        considered, value_scale: how many moves Gumbel compares, and its weight of their values.
        prove: whether to back up the certain results of a combinatorial game.
        foresight: whether to look two plies beyond each of its leaves, and play forced moves.
        boldness: how fast a simultaneous seat turns to its better moves, for values near 1.
        threshold: a simultaneous move under this share of the likeliest's chance is not played.
        explore: whether to play as in self-play: with noise at the root, and a sampled move.
        exploration_fraction, dirichlet_alpha: that noise's share (Gumbel has its own) and shape.
    """

    num_simulations: int = settings.bounded(200, 0)
    root: Literal["puct", "gumbel"] = "puct"
    discount: float = settings.bounded(1.0, 0, 1)
    leaf_batch: int = settings.bounded(1, 1, forest_lib.MAX_LEAF_BATCH)
    prior_temperature: float = settings.bounded(1.0, 1e-3)
    ucb_scaling: float = settings.bounded(1.0, 0)
    doubt: float | None = 0.1
    considered: int = settings.bounded(16, 1, 10**9)
    value_scale: float = settings.bounded(0.2, 0)
    prove: bool = True
    foresight: bool = True
    boldness: float = settings.bounded(0.3, 0)
    threshold: float = settings.bounded(0.1, 0, 1)
    explore: bool = False
    exploration_fraction: float = settings.bounded(0.25, 0, 1)
    dirichlet_alpha: float = settings.bounded(1.0, 1e-3)


def foresees(game: interfaces.Game, config: PlanConfig) -> bool:
    """On a very large board the look-ahead would cost more than it saves."""
    affordable = game.num_actions**2 * game.dtype.itemsize <= _MAX_FORESIGHT_WORK
    return config.prove and config.foresight and game.combinatorial and affordable


def search(
    game: interfaces.Game,
    states: np.ndarray,
    seeds: np.ndarray,
    config: PlanConfig,
    guide: guide_lib.Guide | None = None,
    deadline: float | None = None,
) -> forest_lib.Plans:
    """Searches each state with its own seed. Without a guide, leaves are rolled out."""
    forest = forest_lib.Forest(
        seeds,
        simulations=config.num_simulations,
        num_actions=game.num_actions,
        num_seats=game.num_seats,
        num_movers=games.num_movers(game),
        rule=records.GUMBEL if config.root == "gumbel" else records.PUCT,
        doubt=np.nan if config.doubt is None else config.doubt,
        prove=config.prove and game.combinatorial,
        noisy=config.explore,
        exploration=config.exploration_fraction * config.explore,
        **{
            name: getattr(config, name)
            for name in ("discount", "ucb_scaling", "considered", "value_scale", "boldness")
        },
    )
    expander = games.GameExpander(game, forest, states, foresees(game, config))
    evaluate: forest_lib.Evaluate = expander.roll_out
    if guide:
        evaluate = functools.partial(guide.evaluate, expander, config.prior_temperature)
    roots = expander.expand(forest.roots)
    priors, values = evaluate(roots)
    if config.explore and config.root == "puct" and games.num_movers(game) == 1:
        noise = np.random.default_rng(seeds).gamma(config.dirichlet_alpha, size=priors.shape)
        priors, noise = (_shares(each * roots.masks) for each in (priors, noise))
        priors += config.exploration_fraction * (noise - priors)
    forest.plant(roots, priors, values)
    forest.grow(expander.expand, evaluate, leaf_batch=config.leaf_batch, deadline=deadline)
    return forest.conclude(0.0 if config.explore else config.threshold)


def _shares(weights: np.ndarray) -> np.ndarray:
    return (weights / np.maximum(weights.sum(1, keepdims=True), 1e-30)).astype(np.float32)


def plan(
    game: interfaces.Game,
    states: np.ndarray,
    network: guide_lib.RowNetwork | None = None,
    *,
    seed: int | None = None,
    cache_size: int = 0,
    **options: Any,
) -> forest_lib.Plans:
    """Searches a batch of unfinished positions, whether seats take turns or move at once.

    Chance is sampled. Whatever else a state holds is taken as known, so `game.redraw` it first
    where a seat must not see all.

    Args:
        game: the rules.
        states: [B].
        network: takes rows of `game.features`, [K, D], and returns logits [K, A] and the seat's
            values [K]. Without one, each leaf is evaluated by a random game.
        seed: for ties, samples and chance.
        cache_size: how many of the network's answers to keep.
        **options: the fields of `PlanConfig`.
    """
    if reason := games.refusal(game):
        raise errors.UsageError(f"cannot plan: {reason}")
    settings.refuse_unknown("search", options, PlanConfig)
    if not game.acting(states).any(1).all() or len(states) == 0:
        raise errors.UsageError("a search needs one or more positions, and none that is over")
    seeds = seeding.derive_each(seeding.resolve(seed), np.arange(len(states)))
    states = game.copy(states)
    states["rng"] = seeding.derive_each(seeds, np.zeros(1))
    cache_size = settings.checked("cache_size", cache_size, int, 0, 1 << 26)
    guide = guide_lib.Guide(game.features, network, cache_size) if network else None
    return search(game, states, seeds, PlanConfig(**options), guide)
