"""Optional members that an environment, a model or an actor may have beyond its base class.

A class does not need to inherit from these protocols. Having the members is enough, even through a
wrapper that forwards them. Test for a protocol with `offers`.
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeGuard, TypeVar, cast

import numpy as np

P = TypeVar("P")


def offers(value: object, protocol: type[P]) -> TypeGuard[P]:
    """Returns whether a value has a protocol's members, including any that a wrapper forwards."""
    return all(hasattr(value, name) for name in _members(cast(type, protocol)))


@functools.cache
def _members(protocol: type) -> tuple[str, ...]:
    names = [*vars(protocol).get("__annotations__", ()), *vars(protocol)]
    return tuple(name for name in names if not name.startswith("_"))


class Seated(Protocol):
    """An environment or a model that is one seat of a game, and can give that seat's `Views`."""

    def view(self, seed: int) -> Any: ...


class Opposed(Protocol):
    """An environment with fighters in the other seats."""

    opponents: Sequence[Any]


class InLeague(Protocol):
    """An environment that tracks the agent's results against each of a pool of opponents."""

    opponents: Sequence[Any]
    standings: Sequence[float]
    meetings: Sequence[tuple[int, float]]

    def chances(self) -> Sequence[float]: ...

    def record_results(self, meetings: Iterable[tuple[int, float]]) -> None: ...

    def set_standings(self, standings: Sequence[float]) -> None: ...


class HasStates(Protocol):
    """A table whose position is a native state array of shape [1]."""

    states: np.ndarray


class HasRoles(Protocol):
    """An environment whose bodies are units, each with a role and, after a step, a parent."""

    roles: np.ndarray


class MayCrash(Protocol):
    """An environment that declares whether its engine can crash the process."""

    may_crash: bool


class Adapting(Protocol):
    """An adapter that names the class that it wraps, which may be a user's class."""

    adapted_class: type


class HasOutcome(Protocol):
    """An environment that reports how its episode ended: 1 for a win, 0 a draw and -1 a loss."""

    outcome: int | None


class MayLackWinner(Protocol):
    """An environment that declares whether `outcome` is meaningful; a lone seat cannot win."""

    has_winner: bool


class KeepsStatistics(Protocol):
    """An environment that normalises by running statistics, which a run saves with its weights."""

    def statistics(self) -> dict[str, Any]: ...

    def set_statistics(self, statistics: Mapping[str, Any], frozen: bool = False) -> None: ...


class Counting(Protocol):
    """An environment that counts events in an episode, such as goals."""

    counts: Mapping[str, float]


class Masking(Protocol):
    """An environment that counts the illegal moves in an episode."""

    illegal_moves: int


class Combining(Protocol):
    """An environment that defines how its bodies' returns combine, in place of their mean."""

    combine_returns: Callable[[np.ndarray], float]


class Ending(Protocol):
    """An environment that declares whether its episodes end however they are played."""

    always_ends: bool


class Disclosing(Protocol):
    """An environment that declares whether a copy of it holds nothing hidden from the agent."""

    hides_nothing: bool


class Oracular(Protocol):
    """A model, a game or an actor that declares whether its planning reads hidden information."""

    oracle: bool


class KeepsMasks(Protocol):
    """An environment with legal-action masks that its observations may leave out."""

    def current_mask(self) -> np.ndarray: ...


class Rendering(Protocol):
    """An environment that can show its position as text."""

    def render(self) -> str: ...


class Reseeding(Protocol):
    """An environment that is slow to start, and can be reused with another seed."""

    def reseed(self, seed: int) -> None: ...


class Closing(Protocol):
    """An object that holds resources that must be freed."""

    def close(self) -> None: ...


class Rewinding(Protocol):
    """An object that can save any number of states and restore each of them repeatedly."""

    def snapshot(self) -> Any: ...

    def restore(self, token: Any) -> None: ...


class Learned(Protocol):
    """A learned model, which is saved in its agent's checkpoints and resets to any observation."""

    def get_learned(self) -> dict[str, Any]: ...

    def set_learned(self, state: dict[str, Any]) -> None: ...


class Acting(Protocol):
    """An object with the methods of `acme.Actor`."""

    def select_action(self, observation: Any) -> Any: ...
    def observe_first(self, timestep: Any) -> None: ...
    def observe(self, action: Any, next_timestep: Any) -> None: ...
    def update(self) -> None: ...


class Saving(Protocol):
    """An object with the methods of `acme.Saveable`."""

    def save(self) -> Any: ...
    def restore(self, state: Any) -> None: ...


class Evaluating(Protocol):
    """An actor that can make a separate actor for evaluation, like `Agent.evaluator`."""

    def evaluator(self, environment: Any, seed: int) -> Any: ...


class Diagnosing(Protocol):
    """An actor that reports metrics for the training log, like `Agent.diagnostics`."""

    def diagnostics(self) -> dict[str, float]: ...


def offers_snapshots(kind: type) -> bool:
    """Returns whether a class defines `snapshot` and `restore`.

    The class is tested and not an instance, because a wrapper that only forwards `snapshot` would
    leave its own state out of the snapshot.
    """
    return offers(kind, Rewinding)


def can_redraw(model: object) -> bool:
    """Returns whether a model has `redraw(seed)` and does not disable it with `redraws = False`."""
    return hasattr(model, "redraw") and getattr(model, "redraws", True)
