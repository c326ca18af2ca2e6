"""Optional members that an environment, a model or an actor may have beyond its base class.

A class does not need to inherit from anything here. Having the members is enough, even through a
wrapper that forwards them. `Declared` lists an environment's members that stand alone, and
`declared` reads them. Members that only work together form a protocol, which `offers` tests for, so
that one unrelated attribute of the same name is not mistaken for the whole ability.
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeGuard, TypeVar, cast

import numpy as np

P = TypeVar("P")


class Declared:
    """What an environment may declare by plain attributes and methods, and the default of each.

    Attributes:
        always_ends: Whether every episode ends, however it is played.
        hides_nothing: Whether a copy of the environment holds nothing hidden from the agent.
        may_crash: Whether the engine can crash its process.
        is_slow_to_start: Whether a learner should make only one copy for each batch in play.
        adapted_class: The class that an adapter wraps, which may be a user's class.
        opponents: The fighters in the other seats.
        outcome: How the episode ended: 1 for a win, 0 for a draw and -1 for a loss. An environment
            without this attribute does not define winning.
        has_winner: Whether an `outcome`, if there is one, is meaningful. A lone seat cannot win.
        illegal_moves: The number of illegal moves in the episode.
        counts: The numbers of other events in the episode, such as goals, by name.
        combine_returns: Combines the bodies' returns [N] into one score, in place of their mean.
        current_mask: Returns the mask of legal actions, which the observations may leave out.
        render: Returns the position as text.
        view: Given a seed, returns the `Views` of the one seat of a game that the environment is.
    """

    always_ends: bool = False
    hides_nothing: bool = False
    may_crash: bool = False
    is_slow_to_start: bool = False
    adapted_class: type | None = None
    opponents: Sequence[Any] = ()
    outcome: int | None = None
    has_winner: bool = True
    illegal_moves: int = 0
    counts: Mapping[str, float] = {}
    combine_returns: Callable[[np.ndarray], float] | None = None
    current_mask: Callable[[], np.ndarray] | None = None
    render: Callable[[], str] | None = None
    view: Callable[[int], Any] | None = None


class _Reader:
    def __init__(self, source: object):
        self._source = source

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name, getattr(Declared, name))


def declared(source: object) -> Declared:
    """Returns what an environment, or a table or a model, declares.

    Each member is read when it is used. Some change during an episode, and a user's environment may
    have a property that cannot be read before its first reset.
    """
    return cast(Declared, _Reader(source))


def offers(value: object, protocol: type[P]) -> TypeGuard[P]:
    """Returns whether a value has a protocol's members, including any that a wrapper forwards.

    An abstract class, such as `acme.Actor`, can serve as the protocol.
    """
    return all(hasattr(value, name) for name in _members(cast(type, protocol)))


@functools.cache
def _members(protocol: type) -> tuple[str, ...]:
    names = [*vars(protocol).get("__annotations__", ()), *vars(protocol)]
    return tuple(name for name in names if not name.startswith("_"))


class InLeague(Protocol):
    """An environment that tracks the agent's results against each of a pool of opponents."""

    opponents: Sequence[Any]
    standings: Sequence[float]
    meetings: Sequence[tuple[int, float]]

    def chances(self) -> Sequence[float]: ...

    def record_results(self, meetings: Iterable[tuple[int, float]]) -> None: ...

    def set_standings(self, standings: Sequence[float]) -> None: ...


class KeepsStatistics(Protocol):
    """An environment that normalises by running statistics, which a run saves with its weights."""

    def statistics(self) -> dict[str, Any]: ...

    def set_statistics(self, statistics: Mapping[str, Any], frozen: bool = False) -> None: ...


class Rewinding(Protocol):
    """An object that can save any number of states and restore each of them repeatedly."""

    def snapshot(self) -> Any: ...

    def restore(self, token: Any) -> None: ...


class Learned(Protocol):
    """A learned model, which is saved in its agent's checkpoints and resets to any observation."""

    def get_learned(self) -> dict[str, Any]: ...

    def set_learned(self, state: dict[str, Any]) -> None: ...


def offers_snapshots(kind: type) -> bool:
    """Returns whether a class defines `snapshot` and `restore`.

    The class is tested and not an instance, because a wrapper that only forwards `snapshot` would
    leave its own state out of the snapshot.
    """
    return offers(kind, Rewinding)


def can_redraw(model: object) -> bool:
    """Returns whether a model has `redraw(seed)` and does not disable it with `redraws = False`."""
    return hasattr(model, "redraw") and getattr(model, "redraws", True)
