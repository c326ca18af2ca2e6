"""Registered functions, as environments of whichever library theirs belong to."""

import functools
import inspect
from typing import Any

import dm_env

from mrl import interfaces
from mrl.base import errors, lazy, seeding
from mrl.environments import games

_ADAPTERS = "mrl.environments.adapters.{}.inward:wrap"


def _maker(name: str, seed: int, config: dict[str, Any]) -> Any:
    own = {key: value for key, value in config.items() if key != "masks"}
    if "seed" in inspect.signature(games.GAMES[name]).parameters:
        own["seed"] = seed % 2**31
    return functools.partial(games.call, name, **games.keywords(name, own))


def _library_of(name: str, made: Any) -> str:
    """Goes by the names of its classes, so as to import no library that is not in use."""
    libraries = [kind.__module__.partition(".")[0] for kind in type(made).__mro__]
    for library in "dm_env", "pettingzoo", "gymnasium":
        if library in libraries:
            return library
    raise errors.UsageError(
        f"{name} must be a class of interfaces.Rules, or make a dm_env, Gymnasium or PettingZoo "
        f"environment; it made {type(made).__name__}"
    )


def library(name: str, config: dict[str, Any]) -> str:
    """Returns `dm_env`, `pettingzoo` or `gymnasium`."""
    found = _library_of(name, made := _maker(name, 0, config)())
    made.close()
    return found


def load(
    name: str, seed: int, first_episode: int, config: dict[str, Any]
) -> interfaces.Table | dm_env.Environment:
    make = _maker(name, seeding.derive(seed, first_episode), config)
    found = _library_of(name, made := make())
    if "masks" in config and found != "gymnasium":
        raise errors.UsageError(f"masks does not apply: {name} is not of Gymnasium")
    if found == "dm_env":
        return made
    made.close()
    if found == "pettingzoo":
        return lazy.load(_ADAPTERS.format(found))(name, make, made)
    return lazy.load(_ADAPTERS.format(found))(name, make, seed, first_episode, config)
