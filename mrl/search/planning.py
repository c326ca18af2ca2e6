"""The search's entry for many positions of a game at once."""

import functools
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import errors, seeding, settings
from mrl.search import forest, games
from mrl.search import guide as guide_lib
from mrl.search.config import PlanConfig


def search(
    game: interfaces.Game,
    states: np.ndarray,
    seeds: np.ndarray,
    config: PlanConfig,
    guide: guide_lib.Guide | None = None,
    deadline: float | None = None,
    seats: np.ndarray | None = None,
) -> forest.Plans:
    """Searches each state with its own seed. Without a guide, leaves are rolled out.

    `seats` [B] are those whose moves are wanted, if not all are.
    """
    expander = games.expander(game, states, config)
    evaluate: forest.Evaluate = expander.roll_out
    if guide:
        evaluate = functools.partial(guide.evaluate, expander, config.prior_temperature)
    return (
        forest.Forest(expander, seeds, config, config.explore, own_seats=seats)
        .grow(evaluate, None, deadline, by_rollouts=not guide)
        .conclude()
    )


def plan(
    game: interfaces.Game,
    states: np.ndarray,
    network: guide_lib.RowNetwork | None = None,
    *,
    seed: int | None = None,
    cache_size: int = 0,
    **options: Any,
) -> forest.Plans:
    """Searches a batch of unfinished positions, whether seats take turns or move at once.

    Chance is sampled. Whatever else a state holds is taken as known, so `game.redraw` it first
    where a seat must not see all.

    Args:
        game: the rules.
        states: [B].
        network: takes rows of `game.features`, [K, D], and returns logits [K, A] and values: the
            seat's own, [K], or where seats take turns every seat's from its own on, [K, S]. Without
            one, each leaf is evaluated by a random game.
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
