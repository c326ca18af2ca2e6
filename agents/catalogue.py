"""Turns names into agents' settings and into fighters."""

import os
import re
from typing import Any

from mrl import errors, interfaces, players, registry, settings

#: Each entry is an `AgentConfig` class.
AGENTS = registry.Registry("agent")
AGENTS.add("dqn", "mrl.agents.dqn.config:DQNConfig", "deep Q-learning, for discrete actions")
AGENTS.add("mcts", "mrl.agents.mcts.config:MCTSConfig", "search guided by a learned network")

#: Each entry is a `Fighter` class that is also its own `Settings`.
FIGHTERS = registry.Registry("fighter")
FIGHTERS.add("random", "mrl.agents.scripted.random:Random", "any legal move")
FIGHTERS.add("negamax", "mrl.agents.scripted.negamax:Negamax", "alpha-beta to a fixed depth")
FIGHTERS.add("mcts", "mrl.agents.scripted.rollouts:RolloutMCTS", "search with random rollouts")


def _split(description: str) -> tuple[str, dict[str, Any]]:
    """Reads `name` or `name:key=value,key=value`. A path may itself hold a colon."""
    name, colon, options = description.rpartition(":")
    if not colon or os.path.exists(description) or ("=" not in options and name not in FIGHTERS):
        return description, {}
    return name, settings.parse(re.split(r",(?=\s*\w+\s*=)", options))


def fighter(player: Any, **options: Any) -> interfaces.Fighter:
    """Returns a fighter.

    Args:
        player: a name (`negamax`), a name with options (`mcts:simulations=200`), a run folder, a
            Kaggle-style function or an `acme.Actor`.
        **options: the same as options in the name.
    """
    if not isinstance(player, str | os.PathLike):
        settings.refuse_unknown("fighter", options)
        return players.as_fighter(player)
    name, named_options = _split(os.fspath(player))
    options = {**named_options, **options}
    if name in FIGHTERS:
        settings.refuse_unknown(name, options, FIGHTERS[name])
        return FIGHTERS[name](**options)
    if os.path.isdir(name):
        from mrl.agents import trained

        return trained.RunFighter(name, options)
    if os.sep in name:
        raise errors.UsageError(f"there is no run folder {name!r}")
    raise errors.unknown("fighter", name, FIGHTERS.summaries)
