"""The registry of games and environments, and the built-in games, each in a file or folder."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from mrl import interfaces
from mrl.base import errors, lazy, registry
from mrl.environments import encodings
from mrl.interfaces import rules as rules_lib
from mrl.rules import game as rules_game

T = TypeVar("T")

#: Each entry is a subclass of `Game`, `Rules` or `KaggleEncoding`, or an environment factory.
GAMES = registry.Registry("game", is_inherited=True)
#: Built-in environments outside this registry, whose names a user's game must not take.
RESERVED = ("reacher",)


def register(name: str, *, summary: str | None = None) -> Callable[[T], T]:
    """Returns a decorator that registers a game or environment for `make` and every command.

    Decorate a subclass of `Rules`, `SimultaneousRules`, `Game` or `KaggleEncoding`, or a function
    that makes a `dm_env`, Gymnasium or PettingZoo environment. The keywords of the class or
    function, or the fields of a `Game`'s `Config`, become the `--env_config` keys. A function with
    a parameter `seed` is passed a seed.

    Registering one of your names again replaces the entry, so a notebook cell can be edited and run
    again.

    Args:
        name: The name to register, made of letters, digits, `_` and `-`.
        summary: The description that `mrl describe` shows. By default it is the first line of the
            docstring.

    Raises:
        UsageError: If the name is malformed, or is that of a built-in environment.
    """
    registry.check_name(name)
    if name in RESERVED:
        raise errors.UsageError(f"the game name {name!r} is taken")

    def add(target: T) -> T:
        GAMES.register(name, target, summary, "a game of yours")
        return target

    return add


for _name, _path, _summary in (
    ("connectx", "connectx:ConnectX", "Connect Four on any board"),
    ("tictactoe", "tictactoe:TicTacToe", "three in a row on 3×3"),
    ("halite", "halite:Halite", "fleets that mine a torus"),
    ("hungry_geese", "hungry_geese:HungryGeese", "snakes on a torus"),
    ("rps", "rps:RPS", "rock, paper, scissors, 999 times"),
    ("mab", "mab:MAB", "shared bandits that wear out"),
):
    register(_name, summary=_summary)(f"{__name__}.{_path}")

KAGGLE_GAMES = tuple(GAMES.summaries)


def has_rules(name: str) -> bool:
    """Returns whether a name is registered for a subclass of `Game` or of `Rules`."""
    return _is_registered_subclass(name, interfaces.Game, rules_lib.BaseRules)


def users_rules_for(kaggle_name: str) -> list[str]:
    """Returns the names of the rules that users have registered for one of Kaggle's games."""
    names = filter(has_rules, (name for name in GAMES.summaries if name not in KAGGLE_GAMES))
    return [name for name in names if GAMES[name].kaggle_game == kaggle_name]


def for_kaggle(name: str, configuration: Mapping[str, Any], num_seats: int) -> Any:
    """Returns the registered rules `name`, with those of Kaggle's settings that they take."""
    kind, given = GAMES[name], {**configuration, "players": num_seats}
    is_compiled = issubclass(kind, interfaces.Game)
    keys = kind.Config.names() if is_compiled else inspect.signature(kind).parameters
    return make(name, {key: given[key] for key in keys if key in given})


def is_encoding(name: str) -> bool:
    """Returns whether a name is registered for a subclass of `KaggleEncoding`."""
    return _is_registered_subclass(name, encodings.KaggleEncoding)


def _is_registered_subclass(name: str, *bases: type) -> bool:
    return name in GAMES and inspect.isclass(kind := GAMES[name]) and issubclass(kind, bases)


def refuse_clashes(name: str, given: Iterable[str]) -> None:
    """Raises `UsageError` if a setting for mrl is also a keyword of the registered callable.

    Args:
        name: The registered name.
        given: The keys that the user set and that mrl handles itself.
    """
    for key in inspect.signature(GAMES[name]).parameters.keys() & given:
        raise errors.UsageError(f"{name} has the keyword {key}, which mrl uses itself; rename it")


def keywords(name: str, config: Mapping[str, Any], others: Iterable[str] = ()) -> dict[str, Any]:
    """Returns the keyword arguments for a registered callable: its defaults updated by `config`.

    Args:
        name: The registered name.
        config: The user's settings.
        others: The keys that mrl handles itself, which the error for an unknown key also suggests.

    Raises:
        UsageError: If a key is unknown, or a required keyword has no value.
    """
    parameters = inspect.signature(GAMES[name]).parameters.values()
    named = {
        p.name: p.default for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }
    if not any(p.kind is p.VAR_KEYWORD for p in parameters):
        for key in config.keys() - named.keys():
            raise errors.unknown(f"{name} setting", key, [*named, *others])
    for key, value in (values := {**named, **config}).items():
        if value is inspect.Parameter.empty:
            raise errors.UsageError(f"{name} needs a value for {key}, as in --env_config={key}=...")
    return values


def call(name: str, /, *arguments: Any, **values: Any) -> Any:
    """Calls a registered class or function. A failure becomes a `RulesError` with its location."""
    try:
        return GAMES[name](*arguments, **values)
    except errors.Error:
        raise
    except (Exception, SystemExit) as error:
        raise errors.RulesError(f"cannot make {name} ({errors.located(error)})") from error


def make(name: str, config: Mapping[str, Any], others: Iterable[str] = ()) -> Any:
    """Returns the `Game` for a registered name or `openspiel:NAME`, with `keywords`' arguments."""
    if name.startswith("openspiel:"):
        return lazy.load("mrl.environments.adapters.openspiel:game")(name.partition(":")[2], config)
    kind = GAMES[name]
    if not has_rules(name):
        raise errors.UsageError(f"{name} is an environment, and has no rules to plan with")
    if issubclass(kind, rules_lib.BaseRules):
        values = keywords(name, config, others)
        return rules_game.RulesGame(name, call(name, **values), values)
    for key in config.keys() - set(kind.Config.names()):
        raise errors.unknown(f"{name} setting", key, [*kind.Config.names(), *others])
    if "name" not in vars(kind):
        kind.name = name
    return call(name, kind.Config(**config))
