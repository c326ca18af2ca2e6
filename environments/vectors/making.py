"""Makes the fastest kind of batch that plays an environment's own episodes."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np

from mrl import interfaces
from mrl.base import errors, protocols, seeding, settings
from mrl.environments import all_seats, batch, catalogue, one_seat, wrappers
from mrl.environments.adapters import functions
from mrl.environments.vectors import copies, games
from mrl.environments.vectors import trees as tree_tables
from mrl.equilibria import trees
from mrl.fighters import players
from mrl.interfaces import rules, wrapper
from mrl.interfaces import seating as seating_lib
from mrl.runs import limits

MAX_COPIES = 65_536
_MAX_PROCESSES = 4  # For the bots that one of a learner's batches plays against.


def copy_seeds(seed: int, count: int) -> np.ndarray:
    """Returns the seed of each of a batch's copies. The first has the batch's own."""
    seeds = seeding.derive_each(seeding.derive(seed, "copy"), np.arange(count))
    seeds[0] = seed
    return seeds


def make_batch(
    make: Callable[..., dm_env.Environment],
    seed: int,
    episodes: np.ndarray,
    is_taken: Callable[[interfaces.Fighter], bool] = lambda fighter: False,
    for_learning: bool = False,
) -> batch.Batch:
    """Returns a batch of the environments that a function makes.

    Args:
        make: Called with the keywords `seed` and `first_episode`.
        seed: The seed from which the copies' seeds are derived.
        episodes: The number of each copy's first episode. Its length is the number of copies,
            unless the environment is itself a batch.
        is_taken: Says of an opponent whether the caller plays its seats. That is not possible
            behind wrappers other than `StepLimit`, nor where an illegal move does not forfeit.
        for_learning: Whether to truncate endless episodes, to make fewer copies of an environment
            that is costly, and to use a library's own vector form or a game's enumerated tree,
            which have other episodes.
    """
    seeds = copy_seeds(seed, len(episodes))
    first = make(seed=seed, first_episode=int(episodes[0]))
    if isinstance(first, batch.FirstCopy):
        return first.batch

    if for_learning and "make_batch" in vars(first):  # It must not be behind a wrapper.
        first.close()
        return first.make_batch(len(episodes), seed)

    if for_learning:
        seeds, episodes = seeds[: (most := _most_copies(first))], episodes[:most]

    def every_copy() -> list[Any]:
        pairs = zip(seeds[1:].tolist(), episodes[1:].tolist())
        made = [first, *(make(seed=own, first_episode=number) for own, number in pairs)]
        if len({id(_source_of(each)) for each in made}) < len(made):
            raise errors.UsageError(
                "the copies of the environment are one object; give a function that makes a new "
                "one at each call"
            )
        return made

    inner = _without_limit(first)
    if shares_seats(first):
        is_endless = for_learning and not inner.always_ends
        max_steps = limits.MAX_STEPS if is_endless else math.inf
        tree = for_learning and all(map(is_taken, inner.opponents)) and _tree_of(inner.table)
        return games.Seats(
            [inner] if inner.table.batches else list(map(_without_limit, every_copy())),
            seeds,
            episodes,
            [index for index, fighter in enumerate(inner.opponents) if is_taken(fighter)],
            max_steps if inner is first else first.max_episode_steps,
            tree_tables.TreeTables(inner.table, tree, len(seeds)) if tree else None,
        )
    if type(first) is all_seats.AllSeats and first.table.batches:
        return games.EverySeat(first, seeds, episodes)
    return copies.Copies(every_copy(), cuts_endless=for_learning)


def shares_seats(environment: Any) -> bool:
    """Returns whether the caller of a batch of this environment can play other seats too."""
    inner = _without_limit(environment)
    return type(inner) is one_seat.OneSeat and inner.config.illegal == "forfeit"


def _tree_of(table: interfaces.Table) -> trees.Tree | None:
    """Returns the tree of Python rules, if a run enumerates it anyway to compute NashConv."""
    game: Any = table.seating.game
    is_worthwhile = table.batches and table.seating.needs_mixed_play and game.dtype.hasobject
    return trees.if_small(game) if is_worthwhile else None


def _plays_one_game(fighter: Any) -> bool:
    """Returns whether a fighter may have one memory for all its games, as an Acme actor has."""
    return type(fighter) is players.ActorFighter or fighter.needs_terminal


def _most_copies(environment: Any) -> int:
    """Returns the number of copies of an environment that a learner can afford."""
    declared, table = protocols.declared(environment), seating_lib.table_of(environment)
    opponents = declared.opponents if table else ()
    if declared.is_slow_to_start or any(map(_plays_one_game, opponents)):
        return 1
    if any(each.starts_process for each in opponents):
        return max(_MAX_PROCESSES // max(table.num_seats - 1, 1), 1)
    return MAX_COPIES


def _source_of(environment: Any) -> Any:
    """Returns the object that a user made, from behind mrl's wrappers and adapters."""
    while isinstance(environment, wrapper.Wrapper):
        environment = environment.environment
    source = seating_lib.table_of(environment) or environment
    return vars(source).get("adapted_object", source)


def _without_limit(environment: Any) -> Any:
    return environment.environment if type(environment) is wrappers.StepLimit else environment


def make_vector(
    name: Any,
    num_envs: int | None = None,
    *,
    seed: int | None = None,
    first_episode: int = 0,
    opponents: Any = None,
    **config: Any,
) -> batch.Vector:
    """Makes many copies of an environment as one `dm_env` environment with a leading batch axis.

    A game with native or Python rules takes one step of its kernels for all copies, and a stateless
    opponent moves in all its games at once. Other environments are stepped one after another. A
    copy whose episode has ended gives its final observation, and starts again at the next step.

    Args:
        name: Anything that `make` takes, except for a single environment that is already made; or
            a Gymnasium vector environment.
        num_envs: The number of copies. A Gymnasium vector environment has its own.
        seed: The seed that determines every copy's episodes. The first copy plays those of `make`
            with the same seed.
        first_episode: The number of each copy's first episode, as in `make`.
        opponents: The pool of opponents, as in `make`.
        **config: The settings that `make` takes.

    Raises:
        UsageError: If the name or a setting is unknown, or a setting does not apply.
    """
    is_made = not (
        isinstance(name, str | type | functools.partial | interfaces.Game | rules.BaseRules)
        or inspect.isroutine(name)
    )
    if is_made and not functions.is_vector(name):
        raise errors.UsageError(
            f"this {functions.name_of(name)} is one environment; give a function that makes it"
        )
    count = settings.checked("num_envs", num_envs, int | None, 1, MAX_COPIES)
    pool = _fighters(opponents)
    for fighter in filter(_plays_one_game, pool or () if count != 1 else ()):
        raise errors.UsageError(
            f"{fighter.name} follows one game at a time; give a fighter, a function or a run"
        )
    make = functools.partial(catalogue.make, name, opponents=pool, **config)
    episodes = np.full(count or 1, settings.checked("first_episode", first_episode, int, 0))
    made = make_batch(make, seeding.resolve(seed), episodes)
    if made.size != (count or made.size) or (count is None and made.can_idle):
        made.close()
        has = f"this vector has {made.size} copies" if count else "it has no default"
        raise errors.UsageError(f"num_envs is {count}, and {has}")
    return batch.Vector(made)


def _fighters(opponents: Any) -> Any:
    """Makes each opponent's fighter once, so that the copies share it."""
    if isinstance(opponents, list | tuple):
        return list(map(players.as_fighter, opponents))
    return None if opponents is None else [players.as_fighter(opponents)]
