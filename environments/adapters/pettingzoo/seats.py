"""One spec for all seats of a game, whose own spaces may differ."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tree
from dm_env import specs

from mrl.base import copying, errors
from mrl.environments.adapters.gymnasium import reading
from mrl.interfaces import actions
from mrl.interfaces import observation as observation_lib
from mrl.networks import encoding


def _padded(array: Any, shape: Sequence[int], dtype: Any) -> Any:
    """Adds zeros at the end of each axis."""
    out = np.zeros(shape, dtype)
    out[tuple(map(slice, np.shape(array)))] = array
    return out[()]


def _union(*leaves: specs.Array) -> specs.Array:
    """Returns the spec that holds the values of some of one rank, once they are padded."""
    shape = tuple(map(max, zip(*(leaf.shape for leaf in leaves))))
    dtype, name = np.result_type(*(leaf.dtype for leaf in leaves)), leaves[0].name
    lows, highs = (
        [_padded(bound, shape, dtype) for bound in each]
        for each in zip(*map(actions.bounds, leaves))
    )
    low, high = np.min(lows, 0), np.max(highs, 0)
    if not all(map(observation_lib.is_categorical, leaves)):
        return specs.BoundedArray(shape, dtype, low, high, name)
    if shape == () and low == 0:
        return specs.DiscreteArray(int(high) + 1, dtype, name)
    return observation_lib.Categorical(shape, dtype, low, high, name)


def _outline(spec: Any) -> list[Any]:
    return [
        (path, len(leaf.shape), observation_lib.is_categorical(leaf))
        for path, leaf in tree.flatten_with_path(spec)
    ]


def _are_equal(each: Sequence[Any]) -> bool:
    return all(_outline(spec) == _outline(each[0]) and spec == each[0] for spec in each)


class Observations(copying.Shared):
    """Smaller observations are padded with zeros. Those of unlike structure become vectors first.

    Attributes:
        spec: that of every seat's.
    """

    def __init__(self, readers: Sequence[reading.Reader]):
        self._readers = readers
        own = [observation_lib.without_mask(reader.observation_spec) for reader in readers]
        self._encodings: list[encoding.Encoding] = []
        self._pads = not _are_equal(own)
        if any(_outline(spec) != _outline(own[0]) for spec in own):
            self._encodings = [encoding.Expanded(spec, encoding.LINEAR) for spec in own]
            own = [specs.Array((each.size,), np.float32, "observation") for each in self._encodings]
        self.spec = tree.map_structure(_union, *own) if self._pads else own[0]

    def read(self, seat: int, given: Any) -> Any:
        """Takes the engine's observation, or `None` for a seat that has had none."""
        if given is None:
            return tree.map_structure(_blank, self.spec)
        seen = observation_lib.without_mask(self._readers[seat].observation(given))
        if self._encodings:
            seen = self._encodings[seat].encode(seen)
        if not self._pads:
            return seen
        return tree.map_structure(
            lambda spec, x: _padded(x, spec.shape, spec.dtype), self.spec, seen
        )


def _blank(spec: specs.BoundedArray) -> Any:
    return np.clip(np.zeros(spec.shape), spec.minimum, spec.maximum).astype(spec.dtype)[()]


class Actions(copying.Shared):
    """An action is one array: the parts of a nested one end to end, and a shorter one padded.

    A seat's mask rules out the choices that only other seats have.

    Attributes:
        spec: that of every seat's.
        mask_size: A; 1 where actions cannot be numbered.
    """

    def __init__(self, name: str, readers: Sequence[reading.Reader]):
        self._readers = readers
        own = [reader.action_spec for reader in readers]
        self._layouts = layouts = list(map(actions.Layout, own))
        if not (all(x.is_whole for x in layouts) or all(x.is_real for x in layouts)):
            raise errors.UsageError(f"{name} mixes discrete and continuous actions")
        if len({getattr(spec, "shape", None) for spec in own} - {None}) != 1 or not all(
            isinstance(spec, specs.Array) for spec in own
        ):
            own = list(map(_as_vector, layouts))
        self._differ = not _are_equal(own)
        self.spec = _union(*own) if self._differ else own[0]
        self._common = actions.Layout(self.spec)
        self._choices = actions.Choices.of(self.spec)
        self.mask_size = self._choices.count if self._choices else 1
        self._places: list[np.ndarray] = []  # The common numbers of each seat's own actions.
        if self._differ and layouts[0].is_whole:
            self._places = [self._numbers(name, reader.choices) for reader in readers]

    def mask(self, seat: int, given: Any) -> np.ndarray:
        own = self._readers[seat].mask(given)
        if not self._places:
            return own
        mask = np.zeros(self.mask_size, np.float32)
        mask[self._places[seat]] = own
        return mask

    def for_engine(self, seat: int, move: Any, given_mask: Any) -> Any:
        """Takes a move that fits `spec`. Returns the seat's own action; `None` if illegal."""
        layout, reader, vector = self._layouts[seat], self._readers[seat], np.ravel(move)
        if self._places and self._choices:
            if self._choices.number(move) not in self._places[seat]:
                return None
        elif self._differ:  # Only overstepping the common bounds is the caller's own doing.
            size = len(layout.low)
            low = np.where(layout.low > self._common.low[:size], layout.low, -np.inf)
            high = np.where(layout.high < self._common.high[:size], layout.high, np.inf)
            vector = vector[:size].clip(low, high)
        action = reader.action(layout.unpack(vector[: len(layout.low)]))
        return None if reader.forbids(given_mask, action) else action

    def _numbers(self, name: str, own: actions.Choices | None) -> np.ndarray:
        if own is None or self._choices is None:
            raise errors.UsageError(
                f"the seats of {name} have different actions, with more than "
                f"{actions.MAX_COMBINATIONS:,} combinations"
            )
        vectors = own.layout.pack(own.action(np.arange(own.count)), (own.count,))
        padded = _padded(vectors, (own.count, len(self._common.low)), np.int64)
        return self._choices.number(padded.reshape(own.count, *self.spec.shape), (own.count,))


def _as_vector(layout: actions.Layout) -> specs.Array:
    kind = observation_lib.Categorical if layout.is_whole else specs.BoundedArray
    dtype = np.int64 if layout.is_whole else layout.low.dtype
    return kind(layout.low.shape, dtype, layout.low, layout.high, "action")
