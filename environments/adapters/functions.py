"""Makes environments from users' functions and objects, through the adapter of their library."""

import copy
import functools
import inspect
from typing import Any

import dm_env

from mrl import interfaces
from mrl.base import errors, lazy, seeding, settings
from mrl.environments import games, native
from mrl.interfaces import rules as rules_lib
from mrl.interfaces import wrapper
from mrl.rules import game as rules_game


def _factory(name: str, seed: int, config: dict[str, Any]) -> functools.partial[Any]:
    """Returns a registered function, bound to its keywords and, if it takes one, a seed."""
    kwargs = {key: value for key, value in config.items() if key != "masks"}
    if "seed" in inspect.signature(games.GAMES[name]).parameters:
        kwargs["seed"] = seed % 2**31
    return functools.partial(games.call, name, **games.keywords(name, kwargs))


def _library_of(name: str, instance: Any) -> str:
    """Returns an environment's library. It reads class names, so it imports no unused library."""
    libraries = [kind.__module__.partition(".")[0] for kind in type(instance).__mro__]
    if isinstance(instance, dm_env.Environment):
        return "dm_env"
    for library in "pettingzoo", "gymnasium":
        if library in libraries:
            return library
    raise errors.UsageError(
        f"{name} must be a class of interfaces.Rules, or make a dm_env, Gymnasium or PettingZoo "
        f"environment; it made {type(instance).__name__}"
    )


def is_vector(instance: Any) -> bool:
    """Returns whether an object is a Gymnasium vector environment, without importing Gymnasium."""
    return any(x.__module__ == "gymnasium.vector.vector_env" for x in type(instance).__mro__)


def library(name: str, config: dict[str, Any]) -> str:
    """Returns the library (`dm_env`, `pettingzoo` or `gymnasium`) of a registered function."""
    library_name = _library_of(name, instance := _factory(name, 0, config)())
    instance.close()
    return library_name


def load(
    name: str, seed: int, first_episode: int, config: dict[str, Any]
) -> interfaces.Table | dm_env.Environment:
    """Calls the function that is registered as `name`, and adapts the environment it returns."""
    make = _factory(name, seeding.derive(seed, first_episode), config)
    return _adapt(name, make, make(), seed, first_episode, config)


def _adapt(
    name: str, make: Any, instance: Any, seed: int, first_episode: int, config: dict[str, Any]
) -> interfaces.Table | dm_env.Environment:
    """Wraps `instance` in its library's adapter, which calls `make` when it needs a copy."""
    library_name = _library_of(name, instance)
    if "masks" in config and library_name != "gymnasium":
        raise errors.UsageError(f"masks does not apply: {name} is not of Gymnasium")
    if library_name == "dm_env":
        return instance
    if is_vector(instance):
        wrap_vector = lazy.load("mrl.environments.adapters.gymnasium.vector:wrap")
        return wrap_vector(name, instance, seed, first_episode, config)
    unused = [instance]

    def first_or_new() -> Any:
        return unused.pop() if unused else make()

    wrap = lazy.load(f"mrl.environments.adapters.{library_name}.inward:wrap")
    if library_name == "pettingzoo":
        return wrap(name, first_or_new, instance)
    return wrap(name, first_or_new, seed, first_episode, config)


def name_of(source: Any) -> str:
    """Returns the name of a function or class, or the class name of an unwrapped instance."""
    inner = getattr(source, "unwrapped", source)
    return str(getattr(source, "__name__", type(inner).__name__))


def load_object(
    source: Any, seed: int, first_episode: int, config: dict[str, Any]
) -> interfaces.Table | dm_env.Environment:
    """Returns the environment or table for an object that is passed to `make` in place of a name.

    Args:
        source: A class or function that `register` would accept, or an instance made by one.
        seed: The seed from which each episode's seed is derived.
        first_episode: The number of the first episode to play.
        config: Keyword arguments for the class or function, and Gymnasium's `masks`. An instance
            accepts only `masks`.
    """
    name, kwargs = name_of(source), {key: value for key, value in config.items() if key != "masks"}
    if inspect.isclass(source) and issubclass(source, interfaces.Game):
        settings.refuse_unknown(name, kwargs, source.Config)
        kind: Any = source
        source, kwargs = kind(kind.Config(**kwargs)), {}
    if isinstance(source, type | functools.partial) or inspect.isroutine(source):
        if "seed" in inspect.signature(source).parameters:
            kwargs["seed"] = seeding.derive(seed, first_episode) % 2**31
        make = functools.partial(source, **kwargs)
        try:
            instance = make()
        except Exception as error:
            raise errors.RulesError(f"cannot make {name} ({errors.located(error)})") from error
    else:
        for key in kwargs:
            raise errors.UsageError(f"{key} does not apply: this {name} is already made")
        instance, make = source, functools.partial(copy.deepcopy, source)
    if isinstance(instance, rules_lib.BaseRules):
        instance = rules_game.RulesGame(name, instance, kwargs)
    if isinstance(instance, interfaces.Game):
        return native.GameTable(instance, None)
    if isinstance(instance, interfaces.Table):
        return instance
    adapted = _adapt(name, make, instance, seed, first_episode, config)
    inner: Any = adapted.environment if isinstance(adapted, wrapper.Masked) else adapted
    if adapted is not instance:
        inner.adapted_object = instance  # By which a vector tells whether its copies are one.
    return adapted
