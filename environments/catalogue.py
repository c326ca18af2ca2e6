"""Builds games and environments from their names and settings."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

import dm_env

from mrl import interfaces
from mrl.base import errors, lazy, registry, seeding, settings
from mrl.environments import (
    all_seats,
    batch,
    games,
    native,
    one_seat,
    table_wrappers,
    team,
    wrappers,
)
from mrl.environments.adapters import functions
from mrl.environments.games import bridge
from mrl.fighters import players

#: The loaders of other libraries, by prefix. For the name `prefix:argument`, the entry is called as
#: `load(argument, seed, first_episode, config)` and returns a one-seat environment or a `Table`.
ADAPTERS = registry.Registry("environment library")
for _name, _module, _example in (
    ("bsuite", "bsuite.environment", "catch/0"),
    ("kaggle", "kaggle", "halite"),
    ("openspiel", "openspiel", "othello"),
    ("pettingzoo", "pettingzoo.inward", "tictactoe_v3"),
    ("gymnasium", "gymnasium.inward", "CartPole-v1"),
    ("minatar", "minatar", "breakout"),
    ("atari", "atari", "Pong"),
    ("football", "football.scenario", "academy_3_vs_1_with_keeper"),
    ("unity", "unity.environment", "Reacher.x86_64"),
):
    ADAPTERS.add(_name, f"mrl.environments.adapters.{_module}:load", f"such as {_name}:{_example}")
#: Native environments of one seat. Each entry is `load(seed, first_episode, config)`.
SOLO = registry.Registry("environment")
SOLO.add("reacher", "mrl.environments.reacher:load", "twenty arms that follow moving targets")
_ONE_SEAT_LIBRARIES = ("atari", "bsuite", "dm_env", "football", "gymnasium", "minatar", "unity")
# These libraries have time limits of their own, which `max_episode_steps` can raise.
_TIME_LIMITED = ("gymnasium", "pettingzoo")
# The fields of `WrapperConfig` that are part of a library's standard preprocessing.
_USUAL_WRAPPERS = {"atari:": {"frame_stack": 4}}
#: The settings that `mrl play` adds so that an environment can be watched, by name or prefix.
WATCHING = {"reacher": {"record": True}, "unity": {"watch": True}}
#: The defaults that a run records, by prefix, because `as_trained` reads their absence otherwise.
RECORDED = {"football": {"observation": "tactical"}}


@dataclasses.dataclass(frozen=True)
class TableConfig(settings.Settings):
    """The settings that every game with several seats accepts.

    Attributes:
        reward: What the seats are paid: `raw` for the game's rewards, `rank` for a final reward by
            rank, or a function `reward(state_before, state_after, seat)` of the native states
            around a move.
        record: Whether to record the game, so that `environment.table.episode()` returns the moves
            so far.
        team: Whether all seats are played as the bodies of one team, as in a cooperative game.
        position: A Kaggle step or observation from which every episode of a native game starts.
    """

    reward: Any = "raw"
    record: bool = False
    team: bool = False
    position: Any = None


@dataclasses.dataclass(frozen=True)
class WrapperConfig(settings.Settings):
    """The settings that wrap any environment.

    Attributes:
        max_episode_steps: The number of steps after which `StepLimit` truncates an episode.
        frame_stack: The number of consecutive observations that `FrameStack` stacks.
        single_precision: Whether `SinglePrecision` casts 64-bit numbers to 32 bits.
    """

    max_episode_steps: int | None = settings.bounded(None, 1)
    frame_stack: int | None = settings.bounded(None, 1, 1024)
    single_precision: bool = False


#: The named arguments of `make`, which no setting may be called.
ARGUMENTS = ("name", "seed", "opponents", "first_episode")
_SEAT_KEYS = one_seat.SeatConfig.names()
#: The settings that affect how a game is presented to the caller, and not the game itself.
VIEW_KEYS = (*_SEAT_KEYS, *WrapperConfig.names())


def game(name: str, **config: Any) -> interfaces.Game:
    """Returns the rules of a game, for search or batched simulation.

    Args:
        name: The name of a registered game, such as `connectx`, or `openspiel:NAME`.
        **config: The game's settings, such as `rows=5`.
    """
    if not isinstance(name, str):
        raise errors.UsageError("game takes a name; give your rules one with environments.register")
    return games.make(name, config)


def _game_config(config: dict[str, Any]) -> dict[str, Any]:
    """Returns the settings that are meant for the game, leaving out those that mrl handles."""
    return {k: v for k, v in config.items() if k not in (*VIEW_KEYS, *TableConfig.names())}


def _library(name: str, config: dict[str, Any]) -> str:
    """Returns a name's prefix or, for a registered function, the library of its environment."""
    is_function = name in games.GAMES and not games.has_rules(name) and not games.is_encoding(name)
    return functions.library(name, _game_config(config)) if is_function else name.partition(":")[0]


def is_competitive(name: str, config: dict[str, Any], fighters: int) -> bool:
    """Returns whether the fighters would oppose each other, and not play alone or as one team.

    Args:
        name: The name of the environment.
        config: The settings of the environment.
        fighters: The number of fighters. A single one plays all seats of a cooperative game.
    """
    if name in SOLO or _library(name, config) in _ONE_SEAT_LIBRARIES or config.get("team"):
        return False
    table = load(name, 0, 0, config) if fighters == 1 else None
    return not (isinstance(table, interfaces.Table) and table.is_cooperative)


def is_gymnasium(name: str, config: dict[str, Any]) -> bool:
    """Returns whether a name, with these settings, stands for a Gymnasium environment."""
    return _library(name, config) == "gymnasium"


def imports_a_module(name: str) -> bool:
    """Returns whether a name has the form `library:module:Name-v0`, which imports `module`."""
    return name.partition(":")[0] in _TIME_LIMITED and name.count(":") > 1


def as_trained(name: str, recorded: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """Returns the settings that show a run the same observations as during its training.

    Args:
        name: The name of the environment.
        recorded: The environment settings that the run saved. They include `masks`, `team`,
            `channels`, `observation` or `text_features` if the run was trained with those.
        config: The other settings with which the environment is to be made.
    """
    library = _library(name, config)
    if library in ("unity", "openspiel"):
        return {key: recorded[key] for key in recorded.keys() & {"channels", "text_features"}}
    if library == "football":
        return {"observation": recorded.get("observation", "vector")}
    key = {"gymnasium": "masks", "pettingzoo": "team"}.get(library)
    return {key: recorded.get(key, False)} if key else {}


def completed(name: str, recorded: dict[str, Any]) -> dict[str, Any]:
    """Returns a run's saved environment settings, with the defaults that `as_trained` adds."""
    return as_trained(name, recorded, recorded) | recorded


def load(
    name: Any, seed: int, first_episode: int, config: dict[str, Any]
) -> interfaces.Table | dm_env.Environment:
    """Returns the table or one-seat environment for a name, without opponents or `Wrapper`s.

    The arguments are those of `make`. A table comes with the rewards and the recording that
    `TableConfig` asks for.
    """
    given, name = name, name if isinstance(name, str) else functions.name_of(name)
    prefix, colon, argument = name.partition(":")
    game_config, options = _game_config(config), TableConfig.pick(config)
    if given is name and name in games.GAMES:
        games.refuse_clashes(name, config.keys() - game_config.keys())
    if given is not name:
        _reject(config, ["position"], "only a game that is given by its name can start from one")
        source = functions.load_object(given, seed, first_episode, game_config)
    elif colon:
        _reject(config, ["position"], "only a native game can start from one")
        if prefix in _TIME_LIMITED and (steps := WrapperConfig.pick(config).max_episode_steps):
            game_config["max_episode_steps"] = steps
        source = ADAPTERS[prefix](argument, seed, first_episode, game_config)
    elif name in SOLO:
        _reject(config, ["reward", "position", "team", *_SEAT_KEYS], f"{name} has one player")
        solo_config = {k: v for k, v in config.items() if k not in VIEW_KEYS}
        return SOLO[name](seed, first_episode, solo_config)
    elif games.has_rules(name):
        rules = games.make(name, game_config, (*VIEW_KEYS, *TableConfig.names()))
        if rules.kaggle_game is None:
            _reject(config, ["position"], f"{name} is not one of Kaggle's games")
        given = options.position
        source = native.GameTable(
            rules, None if given is None else bridge.Bridge(rules).read(given)
        )
    elif name in games.GAMES:
        _reject(config, ["position"], "only a native game can start from one")
        if games.is_encoding(name):
            source = lazy.load("mrl.environments.adapters.kaggle.encoded:load")(name, game_config)
        else:
            source = functions.load(name, seed, first_episode, game_config)
    elif "/" in name:
        raise errors.UsageError(f"unknown environment {name!r}; did you mean 'bsuite:{name}'?")
    else:
        libraries = [f"{prefix}:NAME" for prefix in ADAPTERS.summaries]
        names = [*games.GAMES.summaries, *SOLO.summaries, *libraries]
        raise errors.unknown("environment", name, names)

    if not isinstance(source, interfaces.Table):
        _reject(config, [*TableConfig.names(), *_SEAT_KEYS], f"{name} has one player")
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
    """Makes a `dm_env` environment from a name or an object.

    Args:
        name: A registered name such as `connectx`, or `library:name` such as `bsuite:catch/0`. It
            may also be an object: `Rules`, a `Game`, a `dm_env`, Gymnasium or PettingZoo
            environment, or a class or function that makes one of these.
        seed: The seed that determines the sequence of episodes. A `dm_env` environment that is
            passed as an object keeps its own random state.
        opponents: A fighter or its name, a Kaggle-style function or an actor, or a list of them
            from which the opponents of each episode are drawn. With opponents the caller plays one
            seat of the game, and without them all seats.
        first_episode: The index of the first episode in the seed's sequence of episodes.
        **config: The game's settings, and the fields of `TableConfig`, `SeatConfig` and
            `WrapperConfig`.

    Raises:
        UsageError: If the name or a setting is unknown, or a setting does not apply.
    """
    seed = seeding.resolve(seed)
    first_episode = settings.checked("first_episode", first_episode, int, 0)
    prefix, colon, _ = name.partition(":") if isinstance(name, str) else ("", "", "")
    wrapper_config = WrapperConfig.pick(_USUAL_WRAPPERS.get(prefix + colon, {}) | config)
    source = load(name, seed, first_episode, config)
    if isinstance(opponents, str) or not isinstance(opponents, Sequence | None):
        opponents = [opponents]

    environment: dm_env.Environment
    if not isinstance(source, interfaces.Table):
        if opponents:
            source.close()
            raise errors.UsageError(f"an opponent does not apply: {name} has one player")
        environment = source
    elif TableConfig.pick(config).team:
        _reject(config, _SEAT_KEYS, "a team has all seats")
        if opponents:
            raise errors.UsageError("an opponent does not apply: a team has all seats")
        environment = team.Team(source, seed, first_episode)
    elif opponents is None:
        _reject(config, _SEAT_KEYS, "without opponents the caller plays all seats")
        environment = all_seats.AllSeats(source, seed, first_episode)
    elif not opponents and source.num_seats > 1:
        raise errors.UsageError("opponents is empty; leave it out to play all seats")
    else:
        pool = [players.as_fighter(opponent) for opponent in opponents]
        seat_config = one_seat.SeatConfig.pick(config)
        environment = one_seat.OneSeat(source, pool, seat_config, seed, first_episode)

    if isinstance(environment, batch.FirstCopy):
        _reject(config, WrapperConfig.names(), "wrap a vector environment in Gymnasium's wrappers")
    if wrapper_config.max_episode_steps:
        environment = wrappers.StepLimit(environment, wrapper_config.max_episode_steps)
    if wrapper_config.frame_stack:
        environment = wrappers.FrameStack(environment, wrapper_config.frame_stack)
    if wrapper_config.single_precision:
        environment = wrappers.SinglePrecision(environment)
    return environment


def _reject(config: dict[str, Any], keys: Sequence[str], reason: str) -> None:
    """Raises `UsageError`, with the reason, if `config` has any of the keys."""
    for key in keys:
        if key in config:
            raise errors.UsageError(f"{key} does not apply: {reason}")
