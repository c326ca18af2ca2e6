"""Whether the seats of a PettingZoo game are one team, as its author or its manual says."""

from typing import Any

#: By the start of the name of the module that defines a game. The first that fits counts.
_KNOWN = {
    # These pay each agent its own score in some games, but the manual calls them cooperative.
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
    """Returns `None` for a game that neither declares it in its `metadata`, nor is known."""
    declared = getattr(environment, "metadata", {}).get("is_cooperative")
    if declared is not None:
        return bool(declared)
    module = type(environment.unwrapped).__module__
    return next((is_one for start, is_one in _KNOWN.items() if module.startswith(start)), None)
