"""Actions of any structure as agents see them: one flat vector, or one numbered choice."""

import math
import reprlib
from typing import Any

import numpy as np
import tree
from dm_env import specs

from mrl.base import errors

MAX_COMBINATIONS = 10_000  # Of an action that is several choices.
MAX_CHOICES = 1 << 24  # Of a single one.


def bounds(spec: specs.Array) -> tuple[np.ndarray, np.ndarray]:
    """Returns a spec's lowest and highest values, in its shape. Without any they are infinite."""
    low, high = getattr(spec, "minimum", -np.inf), getattr(spec, "maximum", np.inf)
    return np.broadcast_to(low, spec.shape), np.broadcast_to(high, spec.shape)


class Layout:
    """Lays the parts of an action end to end, as a vector [K].

    Attributes:
        leaves: the parts' specs.
        low, high: the vector's bounds.
        is_whole, is_real: whether all of its numbers are of that kind.
    """

    def __init__(self, spec: Any):
        self._spec, self.leaves = spec, tree.flatten(spec)
        self._is_nested = not isinstance(spec, specs.Array)
        self.low, self.high = (
            np.concatenate(each, None) for each in zip(*map(bounds, self.leaves))
        )
        self.is_whole = all(leaf.dtype.kind in "biu" for leaf in self.leaves)
        self.is_real = all(leaf.dtype.kind == "f" for leaf in self.leaves)
        self._ends = np.cumsum([math.prod(leaf.shape) for leaf in self.leaves])[:-1]

    def pack(self, action: Any, batch_shape: tuple[int, ...] = ()) -> np.ndarray:
        """Returns the vectors [..., K] of one action, or of stacked ones."""
        if not self._is_nested:
            return np.reshape(action, (*batch_shape, -1))
        parts = tree.flatten_up_to(self._spec, action, check_types=False)
        return np.concatenate([np.reshape(part, (*batch_shape, -1)) for part in parts], -1)

    def unpack(self, vectors: np.ndarray) -> Any:
        """The reverse of `pack`, in the spec's types."""
        parts = [
            part.reshape(vectors.shape[:-1] + leaf.shape).astype(leaf.dtype)[()]
            for leaf, part in zip(
                self.leaves, np.split(vectors, self._ends, -1) if self._is_nested else [vectors]
            )
        ]
        return tree.unflatten_as(self._spec, parts) if self._is_nested else parts[0]


class Choices:
    """Numbers the actions of a spec of whole numbers from 0, the last part changing fastest.

    A mask of legal actions goes by these numbers.

    Attributes:
        count: A, how many actions there are.
        sizes: how many values each of an action's numbers can take.
    """

    def __init__(self, spec: Any, who: str = "the agent"):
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
        """Returns `None` where the actions cannot be numbered."""
        try:
            return cls(spec)
        except errors.UsageError:
            return None

    def action(self, number: Any) -> Any:
        """Returns the action of a number, or the stacked ones of an array of numbers."""
        if self._type:
            return self._type(number)
        return self.layout.unpack(np.stack(np.unravel_index(number, self.sizes), -1) + self._low)

    def number(self, action: Any, batch_shape: tuple[int, ...] = ()) -> Any:
        """The reverse of `action`."""
        if self._type:
            return action
        offsets = self.layout.pack(action, batch_shape).astype(np.int64) - self._low
        return np.ravel_multi_index(tuple(np.moveaxis(offsets, -1, 0)), self.sizes)


def _fitted(spec: specs.Array, value: Any) -> Any:
    """Returns a value in its spec's type. Raises `ValueError` if it is none of the spec's."""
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


def _text(spec: specs.Array) -> str:
    low, high = bounds(spec)
    kind = "real" if spec.dtype.kind == "f" else "whole"
    what = f"{kind} numbers of shape {spec.shape}" if spec.shape else f"a {kind} number"
    return f"{what} from {low.min():g} to {high.max():g}"


class Check:
    """Called with an action, it returns that in the spec's types, or names it in an error."""

    def __init__(self, name: str, spec: Any):
        self._name, self._spec = name, spec
        self._count = spec.num_values if isinstance(spec, specs.DiscreteArray) else 0

    def __call__(self, action: Any) -> Any:
        if isinstance(action, int | np.integer) and 0 <= action < self._count:
            return self._spec.dtype.type(action)
        try:
            return tree.map_structure_up_to(
                self._spec, _fitted, self._spec, action, check_types=False
            )
        except (ValueError, TypeError, KeyError):
            shown = action.tolist() if isinstance(action, np.ndarray | np.generic) else action
            wanted = " and ".join(map(_text, tree.flatten(self._spec)))
            raise errors.IllegalMoveError(
                f"the agent {self._name} returned the action {reprlib.repr(shown)}, which is "
                f"outside its spec: {wanted}"
            ) from None
