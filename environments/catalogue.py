"""Turns names and settings into games and environments."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import dm_env

from mrl import errors, interfaces, players, registry, seeding, settings
from mrl.environments import all_seats, native, one_seat, wrappers

GAMES = registry.Registry("environment")
GAMES.add("connectx", "mrl.environments.games.connectx:ConnectX", "Connect Four on any board")
GAMES.add("tictactoe", "mrl.environments.games.tictactoe:TicTacToe", "three in a row on 3×3")

#: Each entry is `open(argument, seed, first_episode, config)`, for the name `prefix:argument`. It
#: returns a one-seat environment or a `Table`.
ADAPTERS = registry.Registry("environment library")
ADAPTERS.add(
    "bsuite", "mrl.environments.adapters.bsuite.environment:load", "such as bsuite:catch/0"
)


@dataclasses.dataclass(frozen=True)
class WrapperConfig(settings.Settings):
    max_episode_steps: int | None = settings.bounded(None, 1)
    single_precision: bool = False


_VIEW_SETTINGS = (one_seat.SeatConfig, WrapperConfig)


def game(name: str, **config: Any) -> interfaces.Game:
    """Returns the native rules of that name. `config` takes Kaggle's configuration keys."""
    kind = GAMES[name]
    settings.refuse_unknown(name, config, kind.Config)
    return kind(kind.Config(**config))


def load(
    name: str, seed: int, first_episode: int, config: dict[str, Any]
) -> interfaces.Table | dm_env.Environment:
    """Returns what a name stands for, before any view or wrapper."""
    prefix, colon, argument = name.partition(":")
    shared = [key for kind in _VIEW_SETTINGS for key in kind.names()]
    own = {key: value for key, value in config.items() if key not in shared}
    if colon:
        return ADAPTERS[prefix](argument, seed, first_episode, own)
    if name not in GAMES and "/" in name:
        raise errors.UsageError(f"unknown environment {name!r}; did you mean 'bsuite:{name}'?")
    if name not in GAMES:
        names = [*GAMES.summaries, *(f"{prefix}:NAME" for prefix in ADAPTERS.summaries)]
        raise errors.unknown("environment", name, names)
    settings.refuse_unknown(name, config, GAMES[name].Config, *_VIEW_SETTINGS)
    return native.GameTable(game(name, **own))


def make(
    name: str,
    *,
    seed: int | None = None,
    opponents: Any = None,
    first_episode: int = 0,
    **config: Any,
) -> dm_env.Environment:
    """Makes an environment.

    Args:
        name: a native game such as `connectx`, or `library:name` such as `bsuite:catch/0`.
        seed: makes the sequence of episodes repeatable.
        opponents: a fighter, Kaggle-style function or actor, or a list of them to draw from. With
            opponents the environment is one seat of the game, and without them all seats.
        first_episode: where in the seed's sequence of episodes to begin.
        **config: the game's own keys, the fields of `SeatConfig`, and the wrappers
            `max_episode_steps` and `single_precision`.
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
        _refuse_seating(config, opponents, f"{name} has one player")
        environment = source
    elif opponents is None:
        _refuse_seating(config, None, "without opponents the caller plays all seats")
        environment = all_seats.AllSeats(source, seed, first_episode)
    elif not opponents:
        raise errors.UsageError("opponents is empty; leave it out to play all seats")
    else:
        pool = [players.as_fighter(opponent) for opponent in opponents]
        seat_config = one_seat.SeatConfig.pick(config)
        environment = one_seat.OneSeat(source, pool, seat_config, seed, first_episode)

    if wrapping.max_episode_steps:
        environment = wrappers.StepLimit(environment, wrapping.max_episode_steps)
    if wrapping.single_precision:
        environment = wrappers.SinglePrecision(environment)
    return environment


def _refuse_seating(config: dict[str, Any], opponents: Any, reason: str) -> None:
    given = [key for key in one_seat.SeatConfig.names() if key in config]
    if opponents or given:
        raise errors.UsageError(f"{given[0] if given else 'an opponent'} does not apply: {reason}")
