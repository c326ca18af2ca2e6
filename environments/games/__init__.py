"""The registry of games and environments, and the built-in games: one file or folder each."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from mrl import interfaces
from mrl.base import errors, lazy, registry
from mrl.environments import encodings
from mrl.interfaces import rules as rules_lib
from mrl.rules import game as rules_game

T = TypeVar("T")

#: Each entry is a class of `Game` or of `Rules`, or a function that makes an environment.
GAMES = registry.Registry("game", is_inherited=True)
#: Names that are not games, and that a user's must not hide.
RESERVED = ("reacher",)


def register(name: str, *, summary: str | None = None) -> Callable[[T], T]:
    """A decorator that names a game or an environment, for `make` and for every command.

    It takes a class of `Rules`, `SimultaneousRules`, `Game` or `KaggleEncoding`, or a function that
    makes a `dm_env`, Gymnasium or PettingZoo environment. The keywords of the class or function, or
    the fields of a `Game`'s `Config`, are the `--env_config` keys; a function that takes `seed` is
    given one.
    Registering a name of yours again replaces it, so a notebook's cell can be edited and run again.

    Args:
        name: letters, digits, `_` and `-`.
        summary: for `mrl describe`; by default the first line of the docstring.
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
    """Whether a name is that of a registered game, and not of a function."""
    if name not in GAMES:
        return False
    return inspect.isclass(kind := GAMES[name]) and issubclass(
        kind, interfaces.Game | rules_lib.BaseRules
    )


def is_encoding(name: str) -> bool:
    return (
        name in GAMES
        and inspect.isclass(kind := GAMES[name])
        and issubclass(kind, encodings.KaggleEncoding)
    )


def refuse_clashes(name: str, given: Iterable[str]) -> None:
    """Refuses a key that is `given` to mrl, but may be meant for what is registered."""
    for key in inspect.signature(GAMES[name]).parameters.keys() & given:
        raise errors.UsageError(f"{name} has the keyword {key}, which mrl uses itself; rename it")


def keywords(name: str, config: Mapping[str, Any], others: Any = ()) -> dict[str, Any]:
    """Returns `config` with a class's or function's defaults. `others` are keys that mrl takes."""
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
    """Calls a registered class or function, or says where in the user's code that fails."""
    try:
        return GAMES[name](*arguments, **values)
    except errors.Error:
        raise
    except (Exception, SystemExit) as error:
        raise errors.RulesError(f"cannot make {name} ({errors.located(error)})") from error


def make(name: str, config: Mapping[str, Any], others: Any = ()) -> Any:
    """Returns a registered game, or one of OpenSpiel's. `others` is as in `keywords`."""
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
