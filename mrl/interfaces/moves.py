"""Checks one seat's action before it reaches a table."""

import dataclasses
from typing import Any

import numpy as np
from dm_env import specs

from mrl.interfaces import actions as actions_lib


class Moves:
    """Actions of one spec: a choice, an array of choices, or an array of real numbers.

    Choices must obey a mask that has an entry for each of their combinations. Under a mask with a
    row for each choice, one that is ruled out has no effect, as an order to a ship that does not
    exist. What becomes of a real number outside its bounds is up to the engine.
    """

    def __init__(self, spec: specs.BoundedArray):
        self._shape = spec.shape
        self._low, self._high = spec.minimum, spec.maximum
        self._is_whole = np.issubdtype(spec.dtype, np.integer)
        self._choices = actions_lib.Choices.of(spec)
        is_one = self._is_whole and spec.shape == ()
        self._range = range(int(spec.minimum), int(spec.maximum) + 1) if is_one else None
        # Every table takes it as a forfeit.
        self._invalid = min(int(self._low.min()), 0) - 1 if self._is_whole else np.nan

    def read(self, action: Any) -> Any:
        """Returns the action if it fits the spec, and otherwise one that forfeits."""
        if type(action) is not int or not self._range:
            try:
                action = np.asarray(action)
            except ValueError:  # It is ragged.
                return self._invalid
            if action.shape != self._shape or action.dtype.kind not in (
                "iu" if self._is_whole else "iuf"
            ):
                return self._invalid
        if self._range:
            return int(action) if int(action) in self._range else self._invalid
        if not self._is_whole:
            return action if np.isfinite(action).all() else self._invalid
        return action if ((self._low <= action) & (action <= self._high)).all() else self._invalid

    def forfeit(self, status: str) -> Any:
        """Returns the move of a seat that could not make one."""
        return self._invalid

    def read_each(self, actions: Any) -> Any:
        """`read` for a batch. An array of whole numbers passes: the rules check its range."""
        is_array = isinstance(actions, np.ndarray) and actions.dtype.kind == "i"
        if is_array and actions.shape[1:] == self._shape:
            return actions
        return [np.broadcast_to(self.read(action), self._shape) for action in actions]

    def fits(self, move: Any) -> bool:
        """Whether what `read` returned is an action at all."""
        return move in self._range if self._range else move is not self._invalid

    def is_legal(self, move: Any, mask: np.ndarray) -> bool:
        """Judges what `read` returned."""
        if self._range:
            return move in self._range and bool(mask[move - self._range.start])
        if not self.fits(move):
            return False
        if self._choices and mask.shape == (self._choices.count,):
            return bool(mask[self._choices.number(move)])
        return True

    def idle(self, num_seats: int) -> np.ndarray:
        """Returns a joint action to fill in."""
        return np.zeros((num_seats, *self._shape), np.int64 if self._is_whole else np.float64)

    def describe(self, mask: np.ndarray) -> str:
        if self._choices and mask.shape == (self._choices.count,):
            return str(self._choices.action(np.flatnonzero(mask)).tolist())
        return f"arrays of shape {self._shape} from {self._low.min()} to {self._high.max()}"


@dataclasses.dataclass(frozen=True)
class Sent:
    """An action in an engine's own form, or the `fault` (ERROR or TIMEOUT) in its place."""

    action: Any = None
    fault: str | None = None


class SentMoves(Moves):
    """Actions of any form, which only their engine can judge. Their spec is of type `object`."""

    def __init__(self) -> None:
        pass

    def read(self, action: Any) -> Sent:
        if action is None:
            return self.forfeit("ERROR")
        return action if isinstance(action, Sent) else Sent(action)

    def forfeit(self, status: str) -> Sent:
        return Sent(fault=status)

    def is_legal(self, move: Any, mask: np.ndarray) -> bool:
        return move.fault is None

    def idle(self, num_seats: int) -> np.ndarray:
        return np.full(num_seats, Sent())

    def describe(self, mask: np.ndarray) -> str:
        return "those that the engine takes"


class MixedMoves(Moves):
    """Actions of a spec, among which those in the engine's own form pass."""

    def read(self, action: Any) -> Any:
        return action if isinstance(action, Sent) else super().read(action)

    def forfeit(self, status: str) -> Sent:
        return Sent(fault=status)

    def is_legal(self, move: Any, mask: np.ndarray) -> bool:
        return move.fault is None if isinstance(move, Sent) else super().is_legal(move, mask)

    def idle(self, num_seats: int) -> np.ndarray:
        return np.full(num_seats, Sent())


def of(seating: Any) -> Moves:
    spec = seating.spec.actions
    if seating.encoder:
        return MixedMoves(spec)
    return SentMoves() if spec.dtype == object else Moves(spec)
