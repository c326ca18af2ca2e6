"""PettingZoo's games by name."""

import contextlib
import functools
import importlib
import importlib.util
import re
from collections.abc import Callable
from typing import Any

from mrl import interfaces
from mrl.base import errors, lazy, settings
from mrl.interfaces import actions
from mrl.process import inheritance
from mrl.runs import limits

pettingzoo = lazy.require("pettingzoo", "pettingzoo")
engines = lazy.load("mrl.environments.adapters.gymnasium.engines")
tables = lazy.load("mrl.environments.adapters.pettingzoo.tables")


def _registered(name: str) -> tuple[dict[str, Callable[..., Any]], set[str]]:
    """Returns how to make a game, under `aec` or `parallel` or both, and the names of all."""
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


def _makers(name: str) -> dict[str, Callable[..., Any]]:
    found, names = _registered(name)
    if not found and importlib.util.find_spec("mpe2"):
        importlib.import_module("mpe2")  # The particle worlds register on import.
        found, names = _registered(name)
    elif not found and "simple" in name:
        raise errors.UsageError(f"{name} needs mpe2; run: pip install mpe2")
    if not found:
        raise errors.unknown("PettingZoo environment", name, names)
    return found


def _try_a_step(table: interfaces.Table) -> None:
    spec = table.seating.spec.actions
    choices, idle = actions.Choices.of(spec), [spec.generate_value()] * table.num_seats
    table.start(0)
    table.play(choices.action(table.look().legal_actions.argmax(1)) if choices else idle)


def load(name: str, seed: int, first_episode: int, config: dict[str, Any]) -> interfaces.Table:
    """The key `parallel` picks between the two forms of a game; the rest go to PettingZoo."""
    name, config = engines.imported(name), dict(config)
    makers, steps = _makers(name), config.pop("max_episode_steps", 0)
    parallel = settings.checked("parallel", config.pop("parallel", "parallel" in makers), bool)
    kind = "parallel" if parallel else "aec"
    if kind not in makers:
        raise errors.UsageError(f"{name} has no {'parallel' if parallel else 'turn-based'} form")

    def table_with(config: dict[str, Any]) -> Any:
        make = functools.partial(engines.made, name, makers[kind], config)
        form = tables.ParallelTable if parallel else tables.TurnTable
        return form(name, make, max(steps, limits.MAX_STEPS))

    table = table_with(config)
    if table.cycles is not None and table.cycles < steps and "max_cycles" not in config:
        with contextlib.suppress(errors.UsageError):  # Its limit is then one of its rules.
            table = table_with({**config, "max_cycles": steps})
    if config:
        with engines.blaming(table.seating.name, config):
            _try_a_step(table)
    return table


def wrap(name: str, make: Callable[[], Any], sample: Any) -> interfaces.Table:
    """Returns the table of a function, given one of the environments that it makes."""
    is_parallel = isinstance(sample, pettingzoo.ParallelEnv)
    return (tables.ParallelTable if is_parallel else tables.TurnTable)(name, make, limits.MAX_STEPS)
