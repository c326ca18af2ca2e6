"""Snapshots of environments that cannot be copied: the seed, and the actions since."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Trail(NamedTuple):
    """A position, as the last link of a chain that starts at a reset."""

    earlier: "Trail | None"
    move: Any  # An action; in the first link, the seed.


def retrace(
    current: Trail | None,
    target: Trail | None,
    start: Callable[[int], Any],
    play: Callable[[Any], Any],
) -> None:
    """Brings an environment to `target`, from `current` if that lies on the way."""
    links = []
    while target is not None and target is not current:
        links.append(target)
        target = target.earlier
    for link in reversed(links):
        (start if link.earlier is None else play)(link.move)
