"""Searches many positions at once, in a game's rules or in a batched model."""

import functools
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import tree

from mrl import interfaces
from mrl.base import errors, seeding, settings
from mrl.search import batched, forest, games
from mrl.search import guide as guide_lib
from mrl.search.config import PlanConfig
from mrl.search.expanders import batched as batched_expander


class Guidance(NamedTuple):
    """A trained network as a search's evaluator."""

    features: interfaces.Features  # The network's input.
    network: guide_lib.RowNetwork
    options: dict[str, Any]  # The fields of `PlanConfig` under which its values were learned.


@runtime_checkable
class Guiding(Protocol):
    """A run, as `agents.load` returns it."""

    def guidance(self, game: interfaces.Game) -> Guidance: ...


def grow(
    game: interfaces.Game,
    states: np.ndarray,
    seeds: np.ndarray,
    config: PlanConfig,
    guide: guide_lib.NetworkEvaluator | None = None,
    deadline: float | None = None,
    seats: np.ndarray | None = None,
    first_moves: np.ndarray | None = None,
) -> forest.Forest:
    """Grows a tree from each state with its own seed. Without a guide, leaves are rolled out.

    The states are taken as they are, so the caller must have redrawn them. `seats` [B] are those
    whose moves are wanted, if not all are. `first_moves` is as in `Forest.grow`.
    """
    expander = games.expander(game, states, config)
    evaluate: forest.Evaluate = expander.roll_out
    if guide:
        evaluate = functools.partial(guide.evaluate, expander, config.prior_temperature)
    trees = forest.Forest(expander, seeds, config, config.explore, own_seats=seats)
    return trees.grow(evaluate, None, deadline, not guide, first_moves)


def search(*arguments: Any, **options: Any) -> forest.Plans:
    """Returns the results of the trees that `grow` grows from the same arguments."""
    return grow(*arguments, **options).conclude()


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


def grow_in_model(
    model: batched.BatchedModel,
    observations: Any,
    legal: np.ndarray,
    seeds: np.ndarray,
    config: PlanConfig,
    deadline: float | None = None,
    first_moves: np.ndarray | None = None,
) -> forest.Forest:
    """Grows a tree in a model from each of B observations, given its `legal` actions [B, A]."""
    expander = batched_expander.BatchedExpander(
        model, observations, legal, config.prior_temperature
    )
    trees = forest.Forest(expander, seeds, config, config.explore)
    return trees.grow(expander.evaluate, None, deadline, first_moves=first_moves)


def search_model(
    model: batched.BatchedModel,
    observations: Any,
    legal: np.ndarray,
    seeds: np.ndarray,
    config: PlanConfig,
    deadline: float | None = None,
) -> forest.Plans:
    """Returns the results of `grow_in_model`, without the model's chance outcomes."""
    trees = grow_in_model(model, observations, legal, seeds, config, deadline)
    policies, priors, *rest = trees.conclude()
    return forest.Plans(policies[..., : model.num_actions], priors[..., : model.num_actions], *rest)


def _root_masks(model: batched.BatchedModel, observations: Any, legal_actions: Any) -> np.ndarray:
    """Returns the legal actions [B, A] of a batch of observations. By default all are legal."""
    is_listed = isinstance(observations, list)
    first = observations if is_listed else next(iter(tree.flatten(observations)), ())
    shape = len(first) if is_listed or np.ndim(first) else 0, model.num_actions
    if not shape[0]:
        raise errors.UsageError("a search needs a batch of one or more observations")
    if legal_actions is None:
        legal_actions = getattr(observations, "legal_actions", np.ones(shape))
    if (legal := np.asarray(legal_actions) > 0).shape != shape:
        raise errors.UsageError(
            f"legal_actions must have the shape {list(shape)}, not {list(legal.shape)}"
        )
    if not legal.any(1).all():
        raise errors.UsageError("cannot search a position that has no legal action")
    return legal


def plan(
    game: interfaces.Game | batched.BatchedModel,
    states: Any,
    network: guide_lib.RowNetwork | Guiding | None = None,
    *,
    seed: int | None = None,
    cache_size: int = 0,
    legal_actions: np.ndarray | None = None,
    **options: Any,
) -> forest.Plans:
    """Searches a batch of unfinished positions, whether seats take turns or move at once.

    In a game, chance is sampled, and what a seat cannot know is redrawn for that seat. A game of
    several seats that might hide something and has no `redraw` is refused, unless `oracle=True`.

    Args:
        game: the rules, or a `BatchedModel`. A model evaluates its own leaves, and so takes no
            `network`.
        states: the positions, [B], as `game.start` and `game.step` return them. For a model they
            are what its root function takes: a list of B, or arrays with a leading axis of B.
        network: the evaluator of leaves. It is a run from `agents.load`, whose `discount` then is
            the default; or a function from `game.features` [K, D] to logits [K, A] and values. The
            values are the seat's own, [K], or where seats take turns every seat's from its own on,
            [K, S]. Without an evaluator, each leaf gets the result of a random game.
        seed: for ties, samples and chance.
        cache_size: the number of the network's evaluations to keep.
        legal_actions: for a model, the mask at the roots, [B, A]. By default it is that of `states`
            if they are an `OLT`, and otherwise all actions are legal.
        **options: the fields of `PlanConfig`.
    """
    settings.refuse_unknown("search", options, PlanConfig)
    if isinstance(game, batched.BatchedModel):
        if network or cache_size:
            raise errors.UsageError("a model evaluates its own leaves: give no network or cache")
        legal = _root_masks(game, states, legal_actions)
        seeds = seeding.derive_each(seeding.resolve(seed), np.arange(len(legal)))
        return search_model(game, states, legal, seeds, PlanConfig(**options))
    if legal_actions is not None:
        raise errors.UsageError("a game's rules know its legal actions: give no legal_actions")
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
