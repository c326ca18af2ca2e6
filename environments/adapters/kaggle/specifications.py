"""What Kaggle declares about a game, so that rules which name it need not repeat it."""

import functools
import json
from typing import Any

from mrl.base import errors
from mrl.environments.adapters.kaggle import actions, engines, replays
from mrl.environments.games import kaggle_game


@functools.cache
def defaults(name: str) -> dict[str, Any]:
    """Returns a game's default configuration, without a seed. Do not modify the result."""
    configuration = json.loads(json.dumps(engines.sample(name).configuration))
    return {key: value for key, value in configuration.items() if key not in engines.SEED_KEYS}


def seen_in(name: str, step: Any, seat: int) -> dict[str, Any]:
    """Returns the observation that a seat's agent receives at a step of a game."""
    seen = replays.seen_in(step, seat, engines.sample(name).specification.observation)
    return kaggle_game.FULL_CLOCK | seen


def checked_action(name: str, action: Any) -> tuple[bool, Any]:
    """Returns whether an action fits a game's schema, and a copy with its defaults filled in."""
    fault, checked = _action_schema(name).read(action)
    return fault is None, checked


@functools.cache
def _action_schema(name: str) -> actions.ActionSchema:
    return actions.ActionSchema(engines.sample(name).specification)


def new_game(name: str, configuration: dict[str, Any], num_seats: int, seed: int) -> Any:
    """Returns Kaggle's runner at the start of a game, with `seed` as its setting if it has one."""
    specification = engines.sample(name).specification
    if num_seats not in specification.agents:
        raise errors.RulesError(f"{name} is for {specification.agents} players, not {num_seats}")
    seeds = {key: seed for key in engines.SEED_KEYS if key in specification.configuration}
    engine = engines.make(name, seeds | configuration, seed)
    with engines.seeded(seed):
        engine.reset(num_seats)
    return engine


@functools.cache
def seat_field(name: str, num_seats: int) -> tuple[str, int]:
    """Returns the observation field that numbers the seats, and its value for seat 0.

    The name is empty for a game such as rps, in which an agent is not told its seat.
    """
    step = new_game(name, {}, num_seats, 1).state
    seen = [seen_in(name, step, seat) for seat in range(num_seats)]
    for key, first in seen[0].items():
        values = [each.get(key) for each in seen]
        if num_seats > 1 and type(first) is int and values == [*range(first, first + num_seats)]:
            return key, first
    return "", 0
