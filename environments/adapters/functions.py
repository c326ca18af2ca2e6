"""Users' functions and objects, as environments of whichever library they belong to."""

import copy
import functools
import inspect
from typing import Any

import dm_env

from mrl import interfaces
from mrl.base import errors, lazy, seeding, settings
from mrl.environments import games, native
from mrl.interfaces import rules as rules_lib
from mrl.rules import game as rules_game

_ADAPTERS = "mrl.environments.adapters.{}.inward:wrap"


def _maker(name: str, seed: int, config: dict[str, Any]) -> Any:
    own = {key: value for key, value in config.items() if key != "masks"}
    if "seed" in inspect.signature(games.GAMES[name]).parameters:
        own["seed"] = seed % 2**31
    return functools.partial(games.call, name, **games.keywords(name, own))


def _library_of(name: str, made: Any) -> str:
    """Goes by the names of its classes, so as to import no library that is not in use."""
    libraries = [kind.__module__.partition(".")[0] for kind in type(made).__mro__]
    if isinstance(made, dm_env.Environment):
        return "dm_env"
    for library in "pettingzoo", "gymnasium":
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
    return _adapted(name, make, make(), seed, first_episode, config)


def _adapted(
    name: str, make: Any, made: Any, seed: int, first_episode: int, config: dict[str, Any]
) -> interfaces.Table | dm_env.Environment:
    """`made` is the one to play, and `make` returns another like it."""
    found = _library_of(name, made)
    if "masks" in config and found != "gymnasium":
        raise errors.UsageError(f"masks does not apply: {name} is not of Gymnasium")
    if found == "dm_env":
        return made
    unused = [made]

    def first_or_new() -> Any:
        return unused.pop() if unused else make()

    if found == "pettingzoo":
        return lazy.load(_ADAPTERS.format(found))(name, first_or_new, made)
    return lazy.load(_ADAPTERS.format(found))(name, first_or_new, seed, first_episode, config)


def name_of(source: Any) -> str:
    inner = getattr(source, "unwrapped", source)
    return str(getattr(source, "__name__", type(inner).__name__))


def of_object(
    source: Any, seed: int, first_episode: int, config: dict[str, Any]
) -> interfaces.Table | dm_env.Environment:
    """Takes what `register` does, or an instance of that. Only the former has keys of its own."""
    name, own = name_of(source), {key: value for key, value in config.items() if key != "masks"}
    if inspect.isclass(source) and issubclass(source, interfaces.Game):
        settings.refuse_unknown(name, own, source.Config)
        kind: Any = source
        source, own = kind(kind.Config(**own)), {}
    if (
        inspect.isclass(source)
        or inspect.isroutine(source)
        or isinstance(source, functools.partial)
    ):
        if "seed" in inspect.signature(source).parameters:
            own["seed"] = seeding.derive(seed, first_episode) % 2**31
        make = functools.partial(source, **own)
        try:
            made = make()
        except Exception as error:
            raise errors.RulesError(f"cannot make {name} ({errors.located(error)})") from error
    else:
        for key in own:
            raise errors.UsageError(f"{key} does not apply: this {name} is already made")
        made, make = source, functools.partial(copy.deepcopy, source)
    if isinstance(made, rules_lib.BaseRules):
        made = rules_game.RulesGame(name, made, own)
    if isinstance(made, interfaces.Game):
        return native.GameTable(made, None)
    return (
        made
        if isinstance(made, interfaces.Table)
        else _adapted(name, make, made, seed, first_episode, config)
    )
