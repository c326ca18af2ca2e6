"""Snapshots of environments that cannot be copied: the seed, and the actions since."""

from collections.abc import Callable
from typing import Any, NamedTuple

from mrl.models import generators


class Trail(NamedTuple):
    """A position, as the last link of a chain that starts at a reset."""

    earlier: "Trail | None"
    move: Any  # An action or a `generators.Reseeding`; in the first link, the seed.


class Retraced:
    """The base of an adapter that keeps a `Trail`, which must record a search's new seeds too."""

    _trail: Trail | None

    def note_reseeding(self, reseeding: generators.Reseeding) -> None:
        self._trail = Trail(self._trail, reseeding)


def retrace(
    current: Trail | None,
    target: Trail | None,
    start: Callable[[int], Any],
    play: Any,
) -> None:
    """Brings an environment to `target`, from `current` if that lies on the way.

    `start` and `play` are bound methods of the environment's adapter.
    """
    links = []
    while target is not None and target is not current:
        links.append(target)
        target = target.earlier
    for link in reversed(links):
        if isinstance(link.move, generators.Reseeding):
            link.move.repeat(play.__self__)
        else:
            (start if link.earlier is None else play)(link.move)
