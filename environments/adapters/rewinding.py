"""Restores an environment that cannot be copied, by replaying its seed and actions."""

from collections.abc import Callable
from typing import Any, NamedTuple

from mrl.models import generators


class History(NamedTuple):
    """The history of an episode as a linked list, which identifies a position.

    Attributes:
        previous: The history before `event`, or `None` for the reset that starts the episode.
        event: An action or a `generators.Reseeding`. In the first link it is the episode's seed.
    """

    previous: "History | None"
    event: Any


class KeepsHistory:
    """The base of adapters that keep a `History`, including each reseeding made by a search."""

    _history: History | None

    def record_reseeding(self, reseeding: generators.Reseeding) -> None:
        self._history = History(self._history, reseeding)


def replay(
    current: History | None, target: History | None, start: Callable[[int], Any], play: Any
) -> None:
    """Brings an environment to the position `target` by replaying its history.

    Args:
        current: The environment's present history. If `target` extends it, only the rest is
            replayed. Otherwise the episode restarts.
        target: The history to reach.
        start: The adapter's method that starts an episode from a seed.
        play: The adapter's bound method that plays one action. Reseedings are applied to its
            `__self__`.
    """
    links = []
    while target is not None and target is not current:
        links.append(target)
        target = target.previous
    for link in reversed(links):
        if isinstance(link.event, generators.Reseeding):
            link.event.repeat(play.__self__)
        else:
            (start if link.previous is None else play)(link.event)
