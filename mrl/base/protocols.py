"""What an environment, a model or a loop may offer beyond its base class.

Nothing needs to inherit from these: having the members is enough, also through a wrapper that
forwards them. `offers` asks.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeGuard, TypeVar, cast

import numpy as np

P = TypeVar("P")


def offers(value: object, protocol: type[P]) -> TypeGuard[P]:
    """Whether a value has a protocol's members. `isinstance` would not look through a wrapper."""
    return all(hasattr(value, name) for name in _members(cast(type, protocol)))


@functools.cache
def _members(protocol: type) -> tuple[str, ...]:
    names = [*vars(protocol).get("__annotations__", ()), *vars(protocol)]
    return tuple(name for name in names if not name.startswith("_"))


class Named(Protocol):
    """Has a name for messages and logs."""

    name: str


class OfGame(Protocol):
    """Follows a `Game`, if `game` is one."""

    game: Any


class AtTable(Protocol):
    """Is a view of a `Table`."""

    table: Any


class HasSeating(Protocol):
    """Is a `Table`."""

    seating: Any


class Seated(Protocol):
    """Is one seat of a game, which it can show as `Views`."""

    def view(self, seed: int) -> Any: ...


class Opposed(Protocol):
    """Has fighters in the other seats."""

    opponents: Sequence[Any]


class InLeague(Protocol):
    """Keeps count of how its caller does against each of its opponents."""

    opponents: Sequence[Any]
    standings: Sequence[float]
    meetings: Sequence[tuple[int, float]]

    def chances(self) -> Sequence[float]: ...

    def count_meetings(self, meetings: Any) -> None: ...

    def set_standings(self, standings: Sequence[float]) -> None: ...


class HasStates(Protocol):
    """Is a table whose position is a state [1] of its game."""

    states: np.ndarray


class HasUnits(Protocol):
    """Is a game in which a seat moves a changing number of units."""

    units: Any


class HasRoles(Protocol):
    """Is a view of units: each has a kind, and after a step the place of its `parents`."""

    roles: np.ndarray


class MayCrash(Protocol):
    """Says whether its engine can take the process down."""

    may_crash: bool


class Adapting(Protocol):
    """Adapts an environment of another library, whose class may be the user's."""

    adapted_class: type


class HasOutcome(Protocol):
    """Says how its episode ended: 1, 0 or -1 for a win, a draw or a loss."""

    outcome: int | None


class MayLackWinner(Protocol):
    """Says whether its `outcome` means anything. A lone seat has nobody to win against."""

    has_winner: bool


class KeepsStatistics(Protocol):
    """Normalises what it shows by running statistics, which a run must save with its weights."""

    def statistics(self) -> dict[str, Any]: ...

    def set_statistics(self, statistics: Mapping[str, Any], frozen: bool = False) -> None: ...


class Counting(Protocol):
    """Counts things of its own in an episode, such as goals."""

    counts: Mapping[str, float]


class Masking(Protocol):
    """Counts the illegal moves of an episode."""

    illegal_moves: int


class Combining(Protocol):
    """Scores an episode by other than the mean of its bodies' returns."""

    combine_returns: Callable[[np.ndarray], float]


class Ending(Protocol):
    """Says whether its episodes end however they are played."""

    always_ends: bool


class Disclosing(Protocol):
    """Says whether a copy of it would know nothing that its agent could not."""

    hides_nothing: bool


class Oracular(Protocol):
    """Says whether planning in it sees what the agent could not."""

    oracle: bool


class KeepsMasks(Protocol):
    """Has masks that its observations may leave out."""

    def current_mask(self) -> np.ndarray: ...


class Rendering(Protocol):
    """Can show its position as text."""

    def render(self) -> str: ...


class Reseeding(Protocol):
    """Is slow to start, and can go on with another seed instead."""

    def reseed(self, seed: int) -> None: ...


class Closing(Protocol):
    """Holds something that must be freed."""

    def close(self) -> None: ...


class Rewinding(Protocol):
    """Can return to any of many earlier states, as often as asked."""

    def snapshot(self) -> Any: ...

    def restore(self, token: Any) -> None: ...


class Redrawing(Protocol):
    """Can replace what its agent cannot know, future chance included, by a fresh guess."""

    def redraw(self, seed: int) -> None: ...


class MayRedraw(Protocol):
    """Says whether its `redraw` does anything."""

    redraws: bool


class Learned(Protocol):
    """Is a model that adds to its agent's checkpoints, and can `reset` to any observation."""

    def get_learned(self) -> dict[str, Any]: ...

    def set_learned(self, state: dict[str, Any]) -> None: ...


class Acting(Protocol):
    """Is an `acme.Actor`, by its methods."""

    def select_action(self, observation: Any) -> Any: ...
    def observe_first(self, timestep: Any) -> None: ...
    def observe(self, action: Any, next_timestep: Any) -> None: ...
    def update(self) -> None: ...


class Saving(Protocol):
    """Is an `acme.Saveable`, by its methods."""

    def save(self) -> Any: ...
    def restore(self, state: Any) -> None: ...


class Evaluating(Protocol):
    """Is an actor that makes another for tests, as `Agent.evaluator` does."""

    def evaluator(self, environment: Any, seed: int) -> Any: ...


class Diagnosing(Protocol):
    """Is an actor with columns for the log, as from `Agent.diagnostics`."""

    def diagnostics(self) -> dict[str, float]: ...


def offers_snapshots(kind: type) -> bool:
    """Asks the class: a wrapper that forwards `snapshot` would lose its own state."""
    return offers(kind, Rewinding)


def can_redraw(model: object) -> bool:
    return offers(model, Redrawing) and (not offers(model, MayRedraw) or model.redraws)
