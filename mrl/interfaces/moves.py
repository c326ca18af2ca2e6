"""Validation of one seat's action before the action reaches a `Table`."""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np
from dm_env import specs

from mrl.interfaces import actions as actions_lib

if TYPE_CHECKING:
    from mrl.interfaces import seating as seating_lib


class Moves:
    """Validates actions against a spec: an integer, an array of integers, or an array of reals.

    If the mask has one entry for each combination of integers, an action must obey the mask. If the
    mask has one row for each integer, a masked-out entry is accepted and has no effect, like an
    order to a ship that does not exist. The engine decides what happens to a real number that is
    out of bounds.
    """

    def __init__(self, spec: specs.BoundedArray):
        self._shape = spec.shape
        self._low, self._high = spec.minimum, spec.maximum
        self._is_integer = np.issubdtype(spec.dtype, np.integer)
        self._choices = actions_lib.Choices.of(spec)
        is_scalar = self._is_integer and spec.shape == ()
        self._range = range(int(spec.minimum), int(spec.maximum) + 1) if is_scalar else None
        # Every table treats this value as a forfeit.
        self._invalid = min(int(self._low.min()), 0) - 1 if self._is_integer else np.nan

    def read(self, action: Any) -> Any:
        """Returns the action if it fits the spec, and otherwise an action that forfeits."""
        if type(action) is not int or not self._range:
            try:
                action = np.asarray(action)
            except ValueError:  # The action is a ragged sequence.
                return self._invalid
            kinds = "iu" if self._is_integer else "iuf"
            if action.shape != self._shape or action.dtype.kind not in kinds:
                return self._invalid
        if self._range:
            return int(action) if int(action) in self._range else self._invalid
        if not self._is_integer:
            return action if np.isfinite(action).all() else self._invalid
        return action if ((self._low <= action) & (action <= self._high)).all() else self._invalid

    def forfeit(self, status: str) -> Any:
        """Returns the action that forfeits for a seat whose `status` is ERROR or TIMEOUT."""
        return self._invalid

    def read_each(self, actions: Any) -> Any:
        """Applies `read` to a batch. An integer array passes as is: the rules check its range."""
        is_array = isinstance(actions, np.ndarray) and actions.dtype.kind == "i"
        if is_array and actions.shape[1:] == self._shape:
            return actions
        return [np.broadcast_to(self.read(action), self._shape) for action in actions]

    def fits(self, move: Any) -> bool:
        """Returns whether a result of `read` fits the spec."""
        return move in self._range if self._range else move is not self._invalid

    def is_legal(self, move: Any, mask: np.ndarray) -> bool:
        """Returns whether a result of `read` fits the spec and is allowed by `mask`."""
        if self._range:
            return move in self._range and bool(mask[move - self._range.start])
        if not self.fits(move):
            return False
        if self._choices and mask.shape == (self._choices.count,):
            return bool(mask[self._choices.number(move)])
        return True

    def idle(self, num_seats: int) -> np.ndarray:
        """Returns a placeholder joint action, shape [S, ...], for the caller to fill in."""
        return np.zeros((num_seats, *self._shape), np.int64 if self._is_integer else np.float64)

    def packed(self, joint: np.ndarray) -> np.ndarray:
        """Returns a joint action from `idle`, once filled in, as an array of numbers if it can."""
        return joint

    def describe(self, mask: np.ndarray) -> str:
        """Returns a description of the legal actions, for an error message."""
        if self._choices and mask.shape == (self._choices.count,):
            return str(self._choices.action(np.flatnonzero(mask)).tolist())
        return f"arrays of shape {self._shape} from {self._low.min()} to {self._high.max()}"


@dataclasses.dataclass(frozen=True)
class EngineAction:
    """An action in the engine's own form, or a `fault` (ERROR or TIMEOUT) in place of an action."""

    action: Any = None
    fault: str | None = None

    def __repr__(self) -> str:  # The arena hashes this text at every move, and the default is slow.
        return f"EngineAction(action={self.action!r}, fault={self.fault!r})"


_NO_ACTION = EngineAction()


def plain(move: Any) -> Any:
    """Returns a move as numbers and lists, or an `EngineAction` in the engine's own form."""
    return move.action if isinstance(move, EngineAction) else np.asarray(move).tolist()


class MixedMoves(Moves):
    """Validates actions against a spec, but passes `EngineAction` actions on to the engine."""

    def read(self, action: Any) -> Any:
        return action if isinstance(action, EngineAction) else super().read(action)

    def forfeit(self, status: str) -> EngineAction:
        return EngineAction(fault=status)

    def is_legal(self, move: Any, mask: np.ndarray) -> bool:
        return (
            move.fault is None if isinstance(move, EngineAction) else super().is_legal(move, mask)
        )

    def idle(self, num_seats: int) -> np.ndarray:
        joint = np.empty(num_seats, object)
        joint.fill(_NO_ACTION)
        return joint


class RulesMoves(MixedMoves):
    """Validates the choices of native rules, and passes bots' `EngineAction`s on to those rules."""

    forfeit = Moves.forfeit

    def idle(self, num_seats: int) -> np.ndarray:
        return np.zeros(num_seats, object)

    def packed(self, joint: np.ndarray) -> np.ndarray:
        if any(isinstance(move, EngineAction) for move in joint):
            return joint
        return np.array([np.broadcast_to(move, self._shape) for move in joint], np.int64)


class SentMoves(MixedMoves):
    """Passes on any action for the engine to validate. The action spec has the dtype `object`."""

    def __init__(self) -> None:
        pass

    def read(self, action: Any) -> EngineAction:
        if action is None:
            return self.forfeit("ERROR")
        return action if isinstance(action, EngineAction) else EngineAction(action)

    def describe(self, mask: np.ndarray) -> str:
        return "those that the engine takes"


def of(seating: "seating_lib.Seating") -> Moves:
    """Returns the validator for the actions of a seating."""
    spec = seating.spec.actions
    if seating.encoder:
        return MixedMoves(spec)
    if seating.game and seating.game.kaggle_game and not seating.game.kaggle_actions_fit:
        return RulesMoves(spec)
    return SentMoves() if spec.dtype == object else Moves(spec)
