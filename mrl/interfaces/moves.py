"""Checks one seat's action before it reaches a table."""

from typing import Any

import numpy as np
from dm_env import specs


class Moves:
    """Actions of one spec: a choice, an array of choices, or an array of real numbers.

    Only a single choice must obey its mask. In an array, a choice that the mask rules out has no
    effect, as an order to a ship that does not exist.
    """

    def __init__(self, spec: specs.BoundedArray):
        self._shape = spec.shape
        self._low, self._high = spec.minimum, spec.maximum
        self._is_whole = np.issubdtype(spec.dtype, np.integer)
        self._count = int(spec.maximum) + 1 if self._is_whole and spec.shape == () else 0
        self._invalid = -1 if self._is_whole else np.nan  # Every table takes it as a forfeit.

    def read(self, action: Any) -> Any:
        """Returns the action if it fits the spec, and otherwise one that forfeits."""
        if type(action) is not int or not self._count:
            try:
                action = np.asarray(action)
            except ValueError:  # It is ragged.
                return self._invalid
            if action.shape != self._shape or action.dtype.kind not in (
                "iu" if self._is_whole else "iuf"
            ):
                return self._invalid
        if self._count:
            return int(action) if 0 <= int(action) < self._count else -1
        return action if ((self._low <= action) & (action <= self._high)).all() else self._invalid

    def read_each(self, actions: Any) -> Any:
        """`read` for a batch. An array of whole numbers passes: the rules check its range."""
        is_array = isinstance(actions, np.ndarray) and actions.dtype.kind == "i"
        if is_array and actions.shape[1:] == self._shape:
            return actions
        return [np.broadcast_to(self.read(action), self._shape) for action in actions]

    def is_legal(self, move: Any, mask: np.ndarray) -> bool:
        """Judges what `read` returned."""
        if self._count:
            return move >= 0 and bool(mask[move])
        return move is not self._invalid

    def idle(self, num_seats: int) -> np.ndarray:
        """Returns a joint action to fill in."""
        return np.zeros((num_seats, *self._shape), np.int64 if self._is_whole else np.float64)

    def describe(self, mask: np.ndarray) -> str:
        if self._count:
            return str(np.flatnonzero(mask).tolist())
        return f"arrays of shape {self._shape} from {self._low.min()} to {self._high.max()}"
