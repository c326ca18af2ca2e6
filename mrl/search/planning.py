"""Searches many positions of a game at once."""

import functools
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from mrl import interfaces
from mrl.base import errors, seeding, settings
from mrl.search import forest, games
from mrl.search import guide as guide_lib
from mrl.search.config import PlanConfig


class Guidance(NamedTuple):
    """A trained network as a search's evaluator."""

    features: interfaces.Features  # The network's input.
    network: guide_lib.RowNetwork
    options: dict[str, Any]  # The fields of `PlanConfig` under which its values were learned.


@runtime_checkable
class Guiding(Protocol):
    """A run, as `agents.load` returns it."""

    def guidance(self, game: interfaces.Game) -> Guidance: ...


def search(
    game: interfaces.Game,
    states: np.ndarray,
    seeds: np.ndarray,
    config: PlanConfig,
    guide: guide_lib.NetworkEvaluator | None = None,
    deadline: float | None = None,
    seats: np.ndarray | None = None,
) -> forest.Plans:
    """Searches each state with its own seed. Without a guide, leaves are rolled out.

    The states are taken as they are, so the caller must have redrawn them.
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


def search_fairly(
    game: interfaces.Game,
    states: np.ndarray,
    seeds: np.ndarray,
    config: PlanConfig,
    guide: guide_lib.NetworkEvaluator | None = None,
) -> forest.Plans:
    """Searches for every acting seat, in a state with all that this seat cannot know redrawn.

    Seats that move at once share one search, unless the game hides something from them.
    """
    if config.oracle:
        return search(game, game.reseed(states, seeds), seeds, config, guide)
    if game.takes_turns or not game.redraws:
        seen = game.redraw(states, game.acting(states).argmax(1), seeds)
        return search(game, seen, seeds, config, guide)
    plans, *others = (
        search(game, game.redraw(states, seat, seeds), seeds + seat, config, guide)
        for seat in range(game.num_seats)
    )
    for seat, its in enumerate(others, 1):
        plans.policies[:, seat], plans.priors[:, seat] = its.policies[:, seat], its.priors[:, seat]
        plans.values[:, seat], plans.moves[:, seat] = its.values[:, seat], its.moves[:, seat]
    return plans


def plan(
    game: interfaces.Game,
    states: np.ndarray,
    network: guide_lib.RowNetwork | Guiding | None = None,
    *,
    seed: int | None = None,
    cache_size: int = 0,
    **options: Any,
) -> forest.Plans:
    """Searches a batch of unfinished positions, whether seats take turns or move at once.

    Chance is sampled, and what a seat cannot know is redrawn for that seat. A game of several seats
    that might hide something and has no `redraw` is refused, unless `oracle=True`.

    Args:
        game: the rules.
        states: the positions, [B], as `game.start` and `game.step` return them.
        network: the evaluator of leaves. It is a run from `agents.load`, whose `discount` then is
            the default; or a function from `game.features` [K, D] to logits [K, A] and values. The
            values are the seat's own, [K], or where seats take turns every seat's from its own on,
            [K, S]. Without an evaluator, each leaf gets the result of a random game.
        seed: for ties, samples and chance.
        cache_size: the number of the network's evaluations to keep.
        **options: the fields of `PlanConfig`.
    """
    settings.refuse_unknown("search", options, PlanConfig)
    features = game.features
    if isinstance(network, Guiding):
        features, network, trained = network.guidance(game)
        options = trained | options
    config = PlanConfig(**options)
    if reason := games.refusal(game, config.oracle or not config.num_simulations):
        raise errors.UsageError(f"cannot plan: {reason}")
    if not game.acting(states).any(1).all() or len(states) == 0:
        raise errors.UsageError("a search needs one or more positions, and none that is over")
    seeds = seeding.derive_each(seeding.resolve(seed), np.arange(len(states)))
    cache_size = settings.checked("cache_size", cache_size, int, 0, 1 << 26)
    guide = guide_lib.NetworkEvaluator(features, network, cache_size) if network else None
    return search_fairly(game, states, seeds, config, guide)
