"""Finds the versions of the user's code and fighters that a command's results will depend on."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

from mrl import interfaces
from mrl.agents import learners
from mrl.base import protocols
from mrl.environments import catalogue, games, table_wrappers
from mrl.networks import catalogue as networks
from mrl.process import plugins, sources


def of_engine(env: Any, source: Any) -> dict[str, str]:
    """Returns the version of the class behind a Gymnasium or PettingZoo environment or table."""
    while isinstance(source, table_wrappers.TableWrapper):
        source = source.table
    if not protocols.offers(source, protocols.Adapting):
        return {}
    version = sources.of_class(source.adapted_class)
    return {f"class behind {env}": version} if version else {}


def of(
    env: Any = None,
    agent: str | None = None,
    agent_config: Mapping[str, Any] | None = None,
    fighters: Iterable[interfaces.Fighter] = (),
) -> dict[str, str]:
    """Returns a result's `depends_on`. The environment must have been made already."""
    network = str((agent_config or {}).get("network")).partition(":")[0]
    found = {f"plugin {name}": version for name, version in plugins.versions().items()}
    for label, registry, name in (
        ("environment", games.GAMES, env),
        ("agent", learners.AGENTS, agent),
        ("network", networks.NETWORKS, network),
    ):
        found[f"{label} {name}"] = registry.versions.get(str(name), "")
    if catalogue.imports_a_module(str(env)):
        found[f"module of {env}"] = sources.of_module(sys.modules[env.split(":")[1]])
    found |= {f"fighter {fighter.name}": fighter.version for fighter in fighters}
    return {name: version for name, version in found.items() if version}
