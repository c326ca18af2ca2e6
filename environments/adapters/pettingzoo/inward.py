"""Loads PettingZoo's games by name, as tables."""

import contextlib
import functools
import importlib
import importlib.util
import re
from collections.abc import Callable
from typing import Any

from mrl import interfaces
from mrl.base import errors, inheritance, lazy, settings
from mrl.interfaces import actions
from mrl.runs import limits

pettingzoo = lazy.require("pettingzoo", "pettingzoo")
engines = lazy.load("mrl.environments.adapters.gymnasium.engines")
tables = lazy.load("mrl.environments.adapters.pettingzoo.tables")


def _search_registries(name: str) -> tuple[dict[str, Callable[..., Any]], set[str]]:
    """Returns a game's factories by API (`aec`, `parallel`), and the names of all known games."""
    found: dict[str, Callable[..., Any]] = {}
    names = set()
    for kind in ("aec", "parallel"):
        registry = getattr(pettingzoo, f"{kind}_registry")
        inheritance.join(kind, registry)
        for key in [*registry, *inheritance.unclaimed(kind)]:
            names.add(short := re.sub(r"-(v\d+)$", r"_\1", key.rpartition("/")[2]))
            if name in (key, short, key.rpartition("/")[2], re.sub(r"-(v\d+)$", r"_\1", key)):
                inheritance.claim(kind, key)
                found[kind] = functools.partial(pettingzoo.make, kind, key)
    return found, names


def _factories(name: str) -> dict[str, Callable[..., Any]]:
    """Returns a game's factories by API, importing `mpe2` if the game is not yet registered."""
    found, names = _search_registries(name)
    if not found and importlib.util.find_spec("mpe2"):
        importlib.import_module("mpe2")  # The particle worlds register on import.
        found, names = _search_registries(name)
    elif not found and "simple" in name:
        raise errors.UsageError(f"{name} needs mpe2; run: pip install mpe2")
    if not found:
        raise errors.unknown("PettingZoo environment", name, names)
    return found


def _try_a_step(table: interfaces.Table) -> None:
    """Plays one step, so that a bad setting fails while the game is being loaded."""
    spec = table.seating.spec.actions
    choices, idle = actions.Choices.of(spec), [spec.generate_value()] * table.num_seats
    table.start(0)
    table.play(choices.action(table.look().legal_actions.argmax(1)) if choices else idle)


def load(name: str, seed: int, first_episode: int, config: dict[str, Any]) -> interfaces.Table:
    """Returns the table of `pettingzoo:<name>`.

    Args:
        name: The game's name, optionally after the module that registers it: `module:Name-v0`.
        seed: Unused, because a table is seeded when each game starts.
        first_episode: Unused, for the same reason.
        config: Keyword arguments for the game. `parallel` chooses between the parallel API, which
            is the default if the game has it, and the turn-based (AEC) API. `max_episode_steps`
            raises the game's `max_cycles` if that is lower and was not given.
    """
    name, config = engines.import_prefix(name), dict(config)
    factories, steps = _factories(name), config.pop("max_episode_steps", 0)
    parallel = settings.checked("parallel", config.pop("parallel", "parallel" in factories), bool)
    kind = "parallel" if parallel else "aec"
    if kind not in factories:
        raise errors.UsageError(f"{name} has no {'parallel' if parallel else 'turn-based'} form")

    def table_with(config: dict[str, Any]) -> Any:
        make = functools.partial(engines.construct, name, factories[kind], config)
        table_class = tables.ParallelTable if parallel else tables.TurnTable
        return table_class(name, make, max(steps, limits.MAX_STEPS))

    table = table_with(config)
    if table.max_cycles is not None and table.max_cycles < steps and "max_cycles" not in config:
        with contextlib.suppress(errors.UsageError):  # The game may not accept `max_cycles`.
            table = table_with({**config, "max_cycles": steps})
    if config:
        with engines.blame_settings(table.seating.name, config):
            _try_a_step(table)
    return table


def wrap(name: str, make: Callable[[], Any], sample: Any) -> interfaces.Table:
    """Returns the table for a function that makes PettingZoo environments.

    Args:
        name: The game's name, for messages.
        make: A function that returns a new instance of the environment.
        sample: One instance, whose class shows whether the API is parallel or turn-based.
    """
    is_parallel = isinstance(sample, pettingzoo.ParallelEnv)
    return (tables.ParallelTable if is_parallel else tables.TurnTable)(name, make, limits.MAX_STEPS)
