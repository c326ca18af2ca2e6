"""Looks up whether a PettingZoo game is cooperative, in its metadata or a list of known games."""

from typing import Any

#: Whether a game is cooperative, by a prefix of its module's name. The first match counts.
_COOPERATIVE = {
    # Some of these reward each agent separately, but PettingZoo's manual calls them cooperative.
    "pettingzoo.butterfly.": True,
    "pettingzoo.sisl.": True,
    "pettingzoo.atari.entombed_cooperative": True,
    "pettingzoo.": False,
    **dict.fromkeys(
        [f"mpe2.simple_{x}" for x in ("adversary", "crypto", "push", "tag", "world_comm")], False
    ),
    **dict.fromkeys(
        [f"mpe2.simple_{x}" for x in ("formation", "line", "reference", "speaker", "spread")], True
    ),
    "mpe2.collect_treasure": True,
}


def is_team(environment: Any) -> bool | None:
    """Returns whether all agents of a game form one team.

    The key `is_cooperative` of the environment's `metadata` decides. A game without that key is
    looked up among the known games, and the result is `None` if it is not there.
    """
    declared = getattr(environment, "metadata", {}).get("is_cooperative")
    if declared is not None:
        return bool(declared)
    module = type(environment.unwrapped).__module__
    return next((team for prefix, team in _COOPERATIVE.items() if module.startswith(prefix)), None)
