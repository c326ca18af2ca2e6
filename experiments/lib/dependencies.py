"""Finds the versions of the user's code and fighters that a command's results will depend on."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import dm_env

from mrl import interfaces
from mrl.agents import learners
from mrl.base import protocols, sources
from mrl.environments import catalogue, games, table_wrappers
from mrl.networks import catalogue as networks
from mrl.process import plugins
from mrl.search import catalogue as models


def of_engine(env: str, source: dm_env.Environment | interfaces.Table) -> dict[str, str]:
    """Returns the version of the class behind a Gymnasium or PettingZoo environment.

    Args:
        env: The environment's name.
        source: The environment or its table. Any other kind of environment gives an empty dict.
    """
    while isinstance(source, table_wrappers.TableWrapper):
        source = source.table
    if not (adapted_class := protocols.declared(source).adapted_class):
        return {}
    version = sources.of_class(adapted_class)
    return {f"class behind {env}": version} if version else {}


def of(
    env: str | None = None,
    agent: str | None = None,
    agent_config: Mapping[str, Any] | None = None,
    fighters: Iterable[interfaces.Fighter] = (),
) -> dict[str, str]:
    """Returns the `depends_on` of a result: a version for each piece of user code that it uses.

    Args:
        env: The environment's name. It must have been made already, so that its module is loaded.
        agent: The agent's name.
        agent_config: The agent's settings, of which only `network` and `model` are read.
        fighters: The fighters that take part.
    """
    network, model = (
        str((agent_config or {}).get(x)).partition(":")[0] for x in ("network", "model")
    )
    versions = {f"plugin {name}": version for name, version in plugins.versions().items()}
    for label, registry, name in (
        ("environment", games.GAMES, env),
        ("agent", learners.AGENTS, agent),
        ("network", networks.NETWORKS, network),
        ("model", models.MODELS, model),
    ):
        versions[f"{label} {name}"] = registry.versions.get(str(name), "")
    if catalogue.imports_a_module(str(env)):
        versions[f"module of {env}"] = sources.of_module(sys.modules[str(env).split(":")[1]])
    versions |= {f"fighter {fighter.name}": fighter.version for fighter in fighters}
    return {name: version for name, version in versions.items() if version}
