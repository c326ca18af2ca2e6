"""Describes environments, agents and fighters for `mrl describe`.

A description is a dict of sections by heading. A section is a text or a dict of named values.
"""

import json
import textwrap
from typing import Any

import numpy as np
import tree
from dm_env import specs

from mrl import interfaces
from mrl.agents import catalogue as agents
from mrl.base import errors
from mrl.environments import catalogue as environments
from mrl.environments import games
from mrl.environments.adapters import kaggle
from mrl.environments.adapters.kaggle import engines
from mrl.experiments.lib import seats
from mrl.interfaces import bodies
from mrl.interfaces import seating as seating_lib
from mrl.networks import catalogue as networks
from mrl.search import catalogue as models


def catalogue() -> dict[str, Any]:
    """Returns a one-line summary of every environment, agent, network, model and fighter."""
    libraries = {f"{name}:NAME": text for name, text in environments.ADAPTERS.summaries.items()}
    fighters = dict(agents.FIGHTERS.summaries)
    for name, fighter in _built_in_fighters().items():
        if options := ",".join(f"{key}={value}" for key, value in vars(fighter).items()):
            fighters[name] += f" ({name}:{options})"
    return {
        "environments": {**games.GAMES.summaries, **environments.SOLO.summaries, **libraries},
        "agents": agents.AGENTS.summaries,
        "networks": networks.NETWORKS.summaries,
        "models": models.MODELS.summaries,
        "fighters": {
            **fighters,
            "kaggle:NAME": "one of Kaggle's own agents",
            "FILE.py": "a Kaggle-style bot",
            "self": "in training, the learner's past versions",
            "FOLDER": "the best checkpoint of a run",
        },
    }


def _built_in_fighters() -> dict[str, interfaces.Fighter]:
    """Builds each fighter that is registered as a class, with its default options.

    A user's fighter is left out, since it may have no defaults.
    """
    kinds = {name: agents.FIGHTERS[name] for name in agents.FIGHTERS.summaries}
    return {name: kind() for name, kind in kinds.items() if isinstance(kind, type)}


def _spec_text(spec: specs.Array) -> str:
    """Formats an array spec as its dtype, shape and bounds, or as its number of values."""
    if isinstance(spec, specs.DiscreteArray):
        return f"one of {spec.num_values}"
    bounded = isinstance(spec, specs.BoundedArray) and 0 not in spec.shape
    bounds = f" in [{spec.minimum.min():g}, {spec.maximum.max():g}]" if bounded else ""
    return f"{spec.dtype} {list(spec.shape)}{bounds}"


def _json_game(name: str, config: dict[str, Any], seed: int) -> dict[str, Any]:
    """Describes a Kaggle game whose observations are JSON, from Kaggle's specification."""
    table: Any = environments.load(name, seed, 0, config)
    table.start(seed)
    engine = engines.sample(name.removeprefix("kaggle:"))
    observation, configuration = table.view(0, seed).kaggle(0)
    fields = engine.specification.observation
    return {
        "environment": {
            "name": name,
            "seats": table.num_seats,
            "agents": "none, until an encoding turns its JSON into arrays",
            "fighters": [f"kaggle:{each}" for each in engine.agents],
        },
        "specs of one seat": {
            **{f"observations.{key}": _schema_text(fields.get(key, {})) for key in observation},
            "actions": _schema_text(engine.specification.action),
        },
        "configuration": json.loads(json.dumps(configuration)),
        "start": table.render(),
    }


def _schema_text(schema: dict[str, Any]) -> str:
    """Formats a JSON schema as its type and its description, on one line."""
    kinds = schema.get("type", "any")
    kind = " or ".join(kinds) if isinstance(kinds, list) else kinds
    return ": ".join(filter(None, [kind, " ".join(schema.get("description", "").split())]))


def environment(name: str, config: dict[str, Any], seed: int) -> dict[str, Any]:
    """Describes an environment's seats, specs and first position, and who can play it.

    Args:
        name: The environment's name.
        config: The environment's settings.
        seed: The seed of the first position.
    """
    library, _, game = name.partition(":")
    if library == "kaggle" and game not in (*kaggle.NAMES, "football"):
        return _json_game(name, config, seed)
    factory = seats.SeatFactory(name, config=config)
    seating, team_spec = factory.seating, bodies.MultiAgentSpec(factory.seating.spec)
    with factory(seed=seed) as seat:
        table, observation = seating_lib.table_of(seat), seat.reset().observation
        drawn: Any = seat if library in ("atari", "minatar") else table
        start = drawn.render() if drawn else None
    if team_spec.is_plural:
        observation = tree.map_structure(lambda part: part[0], observation.observation)
    with np.printoptions(precision=3, threshold=200, linewidth=90):
        start = start or str(observation)
    fighters = [key for key, each in _built_in_fighters().items() if not each.refusal(seating)]
    return {
        "environment": {
            "name": name,
            "seats": table.num_seats if table else 1,
            "bodies": team_spec.count,
            "agents": [each for each in agents.AGENTS.summaries if _supports(each, seating)],
            "fighters": fighters,
        },
        "specs of one seat": {
            ".".join(map(str, path)): _spec_text(spec)
            for path, spec in tree.flatten_with_path(seating.spec)
        },
        **({"configuration": seating.game.config.plain()} if seating.game else {}),
        "start, as the first body sees it" if team_spec.is_plural else "start": start,
    }


def _supports(agent: str, seating: interfaces.Seating) -> bool:
    """Returns whether an agent can train in a seat without any setting being changed."""
    try:
        agents.AGENTS[agent].tuned(seating, {})
    except errors.UsageError:
        return False
    return True


def agent(name: str, env: str | None, env_config: dict[str, Any]) -> dict[str, Any]:
    """Describes an agent's settings: its defaults, or its preset for an environment.

    Args:
        name: The agent's name.
        env: The name of the environment whose preset applies, or `None` for the defaults.
        env_config: The environment's settings.
    """
    kind = agents.AGENTS[name]
    if not env:
        return {name: kind().as_dict()}
    seat = seats.SeatFactory(env, (), env_config, kind.default_opponent)
    return {name: kind.tuned(seat.seating, {}).as_dict()}


def as_text(facts: dict[str, Any]) -> str:
    """Formats a description, with each section indented under its heading."""
    sections = []
    for heading, content in facts.items():
        if isinstance(content, dict):
            width = max(map(len, content), default=0) + 2
            content = "\n".join(
                f"{key:<{width}}{', '.join(map(str, value)) if isinstance(value, list) else value}"
                for key, value in content.items()
            )
        sections.append(f"{heading}\n{textwrap.indent(content, '  ')}")
    return "\n\n".join(sections)
