"""Conversions between structured actions and what agents use: a flat vector or a single index."""

import math
import reprlib
from typing import Any

import numpy as np
import tree
from dm_env import specs

from mrl.base import errors

MAX_COMBINATIONS = 10_000  # The most actions in a spec of several integers.
MAX_CHOICES = 1 << 24  # The most actions in a spec of one integer.


def bounds(spec: specs.Array) -> tuple[np.ndarray, np.ndarray]:
    """Returns a spec's minimum and maximum, broadcast to its shape; infinite if it is unbounded."""
    low, high = getattr(spec, "minimum", -np.inf), getattr(spec, "maximum", np.inf)
    return np.broadcast_to(low, spec.shape), np.broadcast_to(high, spec.shape)


class Layout:
    """Flattens a possibly nested action into one vector [K], and restores it.

    Attributes:
        leaves: The specs of the action's arrays, in the order of the vector.
        low: The lower bounds of the vector, shape [K].
        high: The upper bounds of the vector, shape [K].
        is_whole: Whether every entry is an integer or a bool.
        is_real: Whether every entry is a floating-point number.
    """

    def __init__(self, spec: Any):
        self._spec, self.leaves = spec, tree.flatten(spec)
        self._is_nested = not isinstance(spec, specs.Array)
        lows, highs = zip(*map(bounds, self.leaves))
        self.low, self.high = np.concatenate(lows, None), np.concatenate(highs, None)
        self.is_whole = all(leaf.dtype.kind in "biu" for leaf in self.leaves)
        self.is_real = all(leaf.dtype.kind == "f" for leaf in self.leaves)
        self._ends = np.cumsum([math.prod(leaf.shape) for leaf in self.leaves])[:-1]

    def pack(self, action: Any, batch_shape: tuple[int, ...] = ()) -> np.ndarray:
        """Flattens an action with the leading axes `batch_shape` to [*batch_shape, K]."""
        if not self._is_nested:
            return np.reshape(action, (*batch_shape, -1))
        parts = tree.flatten_up_to(self._spec, action, check_types=False)
        return np.concatenate([np.reshape(part, (*batch_shape, -1)) for part in parts], -1)

    def unpack(self, vectors: np.ndarray) -> Any:
        """Converts vectors [..., K] to actions with the spec's structure and dtypes."""
        pieces = np.split(vectors, self._ends, -1) if self._is_nested else [vectors]
        parts = [
            piece.reshape(vectors.shape[:-1] + leaf.shape).astype(leaf.dtype)[()]
            for leaf, piece in zip(self.leaves, pieces)
        ]
        return tree.unflatten_as(self._spec, parts) if self._is_nested else parts[0]


class Choices:
    """Maps the actions of a bounded integer spec to the indices 0 to A - 1, in row-major order.

    A mask of legal actions is indexed in the same way.

    Attributes:
        count: The number of actions, A.
        sizes: The number of values that each integer of an action can take.
    """

    def __init__(self, spec: Any, who: str = "the agent"):
        """Enumerates the actions of a spec.

        Args:
            spec: An action spec, possibly nested.
            who: The subject of the error message, such as the name of an agent.

        Raises:
            UsageError: If the actions are not bounded integers, or if there are too many.
        """
        self.layout = layout = Layout(spec)
        if not (layout.is_whole and np.isfinite([layout.low, layout.high]).all()):
            found = " and ".join(f"{x.dtype} actions of shape {x.shape}" for x in layout.leaves)
            raise errors.UsageError(
                f"{who} needs one discrete action a step; the environment has {found}"
            )
        self._low = layout.low.astype(np.int64)
        self.sizes = [int(high) - int(low) + 1 for low, high in zip(layout.low, layout.high)]
        self.count = math.prod(self.sizes)
        if self.count > (most := MAX_CHOICES if len(self.sizes) == 1 else MAX_COMBINATIONS):
            raise errors.UsageError(
                f"{who} needs one discrete action a step; the environment's {len(self.sizes)} "
                f"choice(s) have more than the limit of {most:,} combinations"
            )
        is_number = isinstance(spec, specs.Array) and spec.shape == () and self._low[0] == 0
        self._type = spec.dtype.type if is_number else None

    @classmethod
    def of(cls, spec: Any) -> "Choices | None":
        """Returns the `Choices` of a spec, or `None` if its actions cannot be enumerated."""
        try:
            return cls(spec)
        except errors.UsageError:
            return None

    def action(self, number: Any) -> Any:
        """Returns the action with an index, or stacked actions for an array of indices."""
        if self._type:
            return self._type(number)
        return self.layout.unpack(np.stack(np.unravel_index(number, self.sizes), -1) + self._low)

    def number(self, action: Any, batch_shape: tuple[int, ...] = ()) -> Any:
        """Returns the index of an action, or the indices of actions stacked in `batch_shape`."""
        if self._type:
            return action
        offsets = self.layout.pack(action, batch_shape).astype(np.int64) - self._low
        return np.ravel_multi_index(tuple(np.moveaxis(offsets, -1, 0)), self.sizes)


def _cast_to_spec(spec: specs.Array, value: Any) -> Any:
    """Casts a value to the spec's dtype, or raises `ValueError` if it does not fit the spec."""
    given = np.asarray(value)
    if given.shape != spec.shape or given.dtype.kind not in "biuf":
        raise ValueError
    with np.errstate(all="ignore"):
        cast = given.astype(spec.dtype)
    low, high = bounds(spec)
    is_same = np.isfinite(cast) if spec.dtype.kind == "f" else cast == given
    if not (is_same & (low <= cast) & (cast <= high)).all():
        raise ValueError
    return cast[()]


def _describe_spec(spec: specs.Array) -> str:
    low, high = bounds(spec)
    kind = "real" if spec.dtype.kind == "f" else "whole"
    what = f"{kind} numbers of shape {spec.shape}" if spec.shape else f"a {kind} number"
    return f"{what} from {low.min():g} to {high.max():g}"


class Check:
    """A callable that casts an action to its spec's dtypes, or raises `IllegalMoveError`."""

    def __init__(self, name: str, spec: Any):
        self._name, self._spec = name, spec
        self._count = spec.num_values if isinstance(spec, specs.DiscreteArray) else 0

    def __call__(self, action: Any) -> Any:
        if isinstance(action, int | np.integer) and 0 <= action < self._count:
            return self._spec.dtype.type(action)
        try:
            parts = tree.flatten_up_to(self._spec, action, check_types=False)
            cast = list(map(_cast_to_spec, tree.flatten(self._spec), parts))
            return tree.unflatten_as(self._spec, cast)
        except (ValueError, TypeError, KeyError):
            shown = action.tolist() if isinstance(action, np.ndarray | np.generic) else action
            wanted = " and ".join(map(_describe_spec, tree.flatten(self._spec)))
            raise errors.IllegalMoveError(
                f"the agent {self._name} returned the action {reprlib.repr(shown)}, which is "
                f"outside its spec: {wanted}"
            ) from None
