"""Turns names and settings into games and environments."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

import dm_env

from mrl import interfaces
from mrl.base import errors, lazy, registry, seeding, settings
from mrl.environments import all_seats, games, native, one_seat, table_wrappers, team, wrappers
from mrl.environments.adapters import functions
from mrl.environments.games import kaggle_game
from mrl.fighters import players

#: Each entry is `load(argument, seed, first_episode, config)`, for the name `prefix:argument`. It
#: returns a one-seat environment or a `Table`.
ADAPTERS = registry.Registry("environment library")
for _name, _module, _example in (
    ("bsuite", "bsuite.environment", "catch/0"),
    ("kaggle", "kaggle", "halite"),
    ("openspiel", "openspiel", "othello"),
    ("pettingzoo", "pettingzoo.inward", "tictactoe_v3"),
    ("gymnasium", "gymnasium.inward", "CartPole-v1"),
    ("football", "football.scenario", "academy_3_vs_1_with_keeper"),
    ("unity", "unity.environment", "Reacher.x86_64"),
):
    ADAPTERS.add(_name, f"mrl.environments.adapters.{_module}:load", f"such as {_name}:{_example}")
#: Native environments of one seat. Each entry is `load(seed, first_episode, config)`.
SOLO = registry.Registry("environment")
SOLO.add("reacher", "mrl.environments.reacher:load", "twenty arms that follow moving targets")
_ONE_SEAT = ("bsuite", "dm_env", "football", "gymnasium", "unity")
_WITH_LIMITS = ("gymnasium", "pettingzoo")  # Of their own, which `max_episode_steps` can raise.
#: The settings for `mrl play`, by name or prefix.
WATCHING = {"reacher": {"record": True}, "unity": {"watch": True}}


@dataclasses.dataclass(frozen=True)
class TableConfig(settings.Settings):
    """What can be set for any many-seat game.

    Attributes:
        reward: `raw`, `rank`, or a function of the native state before a move, the one after it,
            and a seat.
        record: whether `environment.table.episode()` returns the game so far.
        team: whether all seats are the bodies of one, as in a cooperative game.
        position: a Kaggle step or observation, from which every episode of a native game starts.
    """

    reward: Any = "raw"
    record: bool = False
    team: bool = False
    position: Any = None


@dataclasses.dataclass(frozen=True)
class WrapperConfig(settings.Settings):
    max_episode_steps: int | None = settings.bounded(None, 1)
    frame_stack: int | None = settings.bounded(None, 1, 1024)
    single_precision: bool = False


ARGUMENTS = ("name", "seed", "opponents", "first_episode")  # Of `make`, so no setting's names.
VIEW_KEYS = (*one_seat.SeatConfig.names(), *WrapperConfig.names())


def game(name: str, **config: Any) -> interfaces.Game:
    """Returns the rules of a registered game, or of `openspiel:NAME`, given its own keys."""
    return games.make(name, config)


def _own_keys(config: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in config.items() if k not in (*VIEW_KEYS, *TableConfig.names())}


def _library(name: str, config: dict[str, Any]) -> str:
    """Returns the prefix of a name, or the library of what a registered function makes."""
    is_function = name in games.GAMES and not games.has_rules(name) and not games.is_encoding(name)
    return functions.library(name, _own_keys(config)) if is_function else name.partition(":")[0]


def has_sides(name: str, config: dict[str, Any], fighters: int) -> bool:
    """Whether that many fighters would meet at a table, and not one play alone or for a team."""
    if name in SOLO or _library(name, config) in _ONE_SEAT or config.get("team"):
        return False
    table = load(name, 0, 0, config) if fighters == 1 else None
    return not (isinstance(table, interfaces.Table) and table.is_cooperative)


def is_gymnasium(name: str, config: dict[str, Any]) -> bool:
    return _library(name, config) == "gymnasium"


def imports_a_module(name: str) -> bool:
    """Whether a name is of the form `library:module:Name-v0`."""
    return name.partition(":")[0] in _WITH_LIMITS and name.count(":") > 1


def as_trained(name: str, recorded: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """Returns the settings under which a run sees an environment as it did in its training.

    Args:
        name: the environment.
        recorded: the run's own settings, which have `masks` or `team` if it saw it so.
        config: the other settings with which the environment is to be made.
    """
    library = _library(name, config)
    if library == "unity":
        return {key: recorded[key] for key in recorded.keys() & {"channels"}}
    key = {"gymnasium": "masks", "pettingzoo": "team"}.get(library)
    return {key: recorded.get(key, False)} if key else {}


def completed(name: str, recorded: dict[str, Any]) -> dict[str, Any]:
    """Returns a run's own settings of its environment, with those that `as_trained` adds."""
    return as_trained(name, recorded, recorded) | recorded


def load(
    name: Any, seed: int, first_episode: int, config: dict[str, Any]
) -> interfaces.Table | dm_env.Environment:
    """Returns what a name or an object stands for, before any view or wrapper."""
    given, name = name, name if isinstance(name, str) else functions.name_of(name)
    prefix, colon, argument = name.partition(":")
    own, options = _own_keys(config), TableConfig.pick(config)
    if given is name and name in games.GAMES:
        games.refuse_clashes(name, config.keys() - own.keys())
    if given is not name:
        _refuse(config, ["position"], "only a game that is given by its name can start from one")
        source = functions.of_object(given, seed, first_episode, own)
    elif colon:
        _refuse(config, ["position"], "only a native game can start from one")
        if prefix in _WITH_LIMITS and (steps := WrapperConfig.pick(config).max_episode_steps):
            own["max_episode_steps"] = steps
        source = ADAPTERS[prefix](argument, seed, first_episode, own)
    elif name in SOLO:
        _refuse(
            config,
            ["reward", "position", "team", *one_seat.SeatConfig.names()],
            f"{name} has one player",
        )
        return SOLO[name](
            seed, first_episode, {k: v for k, v in config.items() if k not in VIEW_KEYS}
        )
    elif games.has_rules(name):
        rules = games.make(name, own, (*VIEW_KEYS, *TableConfig.names()))
        if not isinstance(rules, kaggle_game.KaggleGame):
            _refuse(config, ["position"], f"{name} is not one of Kaggle's games")
        position = None if options.position is None else rules.from_kaggle(options.position)
        source = native.GameTable(rules, position)
    elif name in games.GAMES:
        _refuse(config, ["position"], "only a native game can start from one")
        if games.is_encoding(name):
            source = lazy.load("mrl.environments.adapters.kaggle.encoded:load")(name, own)
        else:
            source = functions.load(name, seed, first_episode, own)
    elif "/" in name:
        raise errors.UsageError(f"unknown environment {name!r}; did you mean 'bsuite:{name}'?")
    else:
        names = [
            *games.GAMES.summaries,
            *SOLO.summaries,
            *(f"{prefix}:NAME" for prefix in ADAPTERS.summaries),
        ]
        raise errors.unknown("environment", name, names)

    if not isinstance(source, interfaces.Table):
        _refuse(
            config, [*TableConfig.names(), *one_seat.SeatConfig.names()], f"{name} has one player"
        )
        return source
    if callable(options.reward):
        source = table_wrappers.Rewarded(source, options.reward)
    elif settings.checked("reward", options.reward, Literal["raw", "rank"]) == "rank":
        source = table_wrappers.Ranked(source)
    return table_wrappers.Recorded(source) if options.record and not source.records else source


def make(
    name: Any,
    *,
    seed: int | None = None,
    opponents: Any = None,
    first_episode: int = 0,
    **config: Any,
) -> dm_env.Environment:
    """Makes an environment.

    Args:
        name: a registered one such as `connectx`, or `library:name` such as `bsuite:catch/0`.
            Or an object: `Rules`, a `Game`, a `dm_env`, Gymnasium or PettingZoo environment, or a
            class or function that makes one. A `dm_env` environment keeps its own chance.
        seed: makes the sequence of episodes repeatable.
        opponents: a fighter, Kaggle-style function or actor, or a list of them to draw from. With
            opponents the environment is one seat of the game, and without them all seats.
        first_episode: where in the seed's sequence of episodes to begin.
        **config: the game's own keys, and the fields of `TableConfig`, `SeatConfig` and
            `WrapperConfig`.
    """
    seed = seeding.resolve(seed)
    first_episode = settings.checked("first_episode", first_episode, int, 0)
    wrapping = WrapperConfig.pick(config)
    source = load(name, seed, first_episode, config)
    if opponents is not None and (
        isinstance(opponents, str) or not isinstance(opponents, Sequence)
    ):
        opponents = [opponents]

    environment: dm_env.Environment
    if not isinstance(source, interfaces.Table):
        if opponents:
            source.close()
            raise errors.UsageError(f"an opponent does not apply: {name} has one player")
        environment = source
    elif TableConfig.pick(config).team:
        _refuse(config, one_seat.SeatConfig.names(), "a team has all seats")
        if opponents:
            raise errors.UsageError("an opponent does not apply: a team has all seats")
        environment = team.Team(source, seed, first_episode)
    elif opponents is None:
        _refuse(config, one_seat.SeatConfig.names(), "without opponents the caller plays all seats")
        environment = all_seats.AllSeats(source, seed, first_episode)
    elif not opponents and source.num_seats > 1:
        raise errors.UsageError("opponents is empty; leave it out to play all seats")
    else:
        pool = [players.as_fighter(opponent) for opponent in opponents]
        seat_config = one_seat.SeatConfig.pick(config)
        environment = one_seat.OneSeat(source, pool, seat_config, seed, first_episode)

    if wrapping.max_episode_steps:
        environment = wrappers.StepLimit(environment, wrapping.max_episode_steps)
    if wrapping.frame_stack:
        environment = wrappers.FrameStack(environment, wrapping.frame_stack)
    if wrapping.single_precision:
        environment = wrappers.SinglePrecision(environment)
    return environment


def _refuse(config: dict[str, Any], keys: Sequence[str], reason: str) -> None:
    for key in keys:
        if key in config:
            raise errors.UsageError(f"{key} does not apply: {reason}")
