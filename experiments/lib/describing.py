"""Facts about what mrl offers, as sections of named values."""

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
from mrl.interfaces import fighter as fighter_lib
from mrl.networks import catalogue as networks


def catalogue() -> dict[str, Any]:
    libraries = {f"{name}:NAME": text for name, text in environments.ADAPTERS.summaries.items()}
    fighters = {}
    for name, summary in agents.FIGHTERS.summaries.items():
        options = ",".join(f"{k}={v}" for k, v in _built_in(name).items())
        fighters[name] = f"{summary} ({name}:{options})" if options else summary
    return {
        "environments": {**games.GAMES.summaries, **environments.SOLO.summaries, **libraries},
        "agents": agents.AGENTS.summaries,
        "networks": networks.NETWORKS.summaries,
        "fighters": {
            **fighters,
            "kaggle:NAME": "one of Kaggle's own agents",
            "FILE.py": "a Kaggle-style bot",
            "self": "in training, the learner's past versions",
            "FOLDER": "the best checkpoint of a run",
        },
    }


def _built_in(name: str) -> dict[str, Any]:
    """Returns a fighter's default options. A user's may have none, and is not made."""
    kind = agents.FIGHTERS[name]
    return vars(kind()) if isinstance(kind, type) else {}


def _spec_text(spec: specs.Array) -> str:
    if isinstance(spec, specs.DiscreteArray):
        return f"one of {spec.num_values}"
    bounded = isinstance(spec, specs.BoundedArray) and 0 not in spec.shape
    bounds = f" in [{spec.minimum.min():g}, {spec.maximum.max():g}]" if bounded else ""
    return f"{spec.dtype} {list(spec.shape)}{bounds}"


def _kaggle_game(name: str, config: dict[str, Any], seed: int) -> dict[str, Any]:
    """Describes one of Kaggle's games that has JSON in place of arrays, from its specification."""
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
    kinds = schema.get("type", "any")
    kind = " or ".join(kinds) if isinstance(kinds, list) else kinds
    return ": ".join(filter(None, [kind, " ".join(schema.get("description", "").split())]))


def environment(name: str, config: dict[str, Any], seed: int) -> dict[str, Any]:
    """Returns an environment's seats, specs and first position, and who can play it."""
    library, _, game = name.partition(":")
    if library == "kaggle" and game not in (*kaggle.NAMES, "football"):
        return _kaggle_game(name, config, seed)
    factory = seats.SeatFactory(name, config=config)
    seating, team_spec = factory.seating, bodies.MultiAgentSpec(factory.seating.spec)
    with factory(seed=seed) as made:
        table, observation = fighter_lib.table_of(made), made.reset().observation
    if team_spec.is_plural:
        observation = tree.map_structure(lambda part: part[0], observation.observation)
    with np.printoptions(precision=3, threshold=200, linewidth=90):
        sample = table.render() if table else str(observation)
    kinds = {name: agents.FIGHTERS[name] for name in agents.FIGHTERS.summaries}
    fighters = [
        n for n, kind in kinds.items() if isinstance(kind, type) and not kind().refusal(seating)
    ]
    return {
        "environment": {
            "name": name,
            "seats": table.num_seats if table else 1,
            "bodies": team_spec.count,
            "agents": [each for each in agents.AGENTS.summaries if _fits(each, seating)],
            "fighters": fighters,
        },
        "specs of one seat": {
            ".".join(map(str, path)): _spec_text(spec)
            for path, spec in tree.flatten_with_path(seating.spec)
        },
        **({"configuration": seating.game.config.plain()} if seating.game else {}),
        "start, as the first body sees it" if team_spec.is_plural else "start": sample,
    }


def _fits(agent: str, seating: interfaces.Seating) -> bool:
    try:
        agents.AGENTS[agent].tuned(seating, {})
    except errors.UsageError:
        return False
    return True


def agent(name: str, env: str | None, env_config: dict[str, Any]) -> dict[str, Any]:
    """Returns an agent's settings: its defaults, or its preset for an environment."""
    kind = agents.AGENTS[name]
    config = kind.tuned(seats.SeatFactory(env, config=env_config).seating, {}) if env else kind()
    return {name: config.as_dict()}


def as_text(facts: dict[str, Any]) -> str:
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
