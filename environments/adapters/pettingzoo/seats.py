"""Gives all seats of a game the same specs, even if their PettingZoo spaces differ."""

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


def _padded(array: Any, shape: Sequence[int], dtype: np.dtype | type) -> np.ndarray:
    """Pads an array to `shape` with zeros at the end of each axis."""
    out = np.zeros(shape, dtype)
    out[tuple(map(slice, np.shape(array)))] = array
    return out[()]


def _union(*leaves: specs.Array) -> specs.Array:
    """Returns the smallest spec that holds the padded values of several specs of equal rank."""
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


def _structure(spec: Any) -> list[tuple[Any, int, bool]]:
    """Returns the path, rank and categorical flag of each leaf of a spec."""
    return [
        (path, len(leaf.shape), observation_lib.is_categorical(leaf))
        for path, leaf in tree.flatten_with_path(spec)
    ]


def _are_equal(each: Sequence[Any]) -> bool:
    return all(_structure(spec) == _structure(each[0]) and spec == each[0] for spec in each)


class Observations(copying.Shared):
    """Converts each seat's observations to a spec that all seats share.

    Smaller observations are padded with zeros. If the seats' observations differ in structure, they
    are encoded as flat vectors first.

    Attributes:
        spec: The shared observation spec.
    """

    def __init__(self, readers: Sequence[reading.Reader]):
        self._readers = readers
        own = [observation_lib.without_mask(reader.observation_spec) for reader in readers]
        self._encodings: list[encoding.Encoding] = []
        self._needs_padding = not _are_equal(own)
        if any(_structure(spec) != _structure(own[0]) for spec in own):
            self._encodings = [encoding.Expanded(spec, encoding.LINEAR) for spec in own]
            own = [specs.Array((each.size,), np.float32, "observation") for each in self._encodings]
        self.spec = tree.map_structure(_union, *own) if self._needs_padding else own[0]

    def read(self, seat: int, raw: Any) -> Any:
        """Converts the engine's observation for a seat. `None`, for no observation, gives zeros."""
        if raw is None:
            return tree.map_structure(_blank, self.spec)
        observation = observation_lib.without_mask(self._readers[seat].observation(raw))
        if self._encodings:
            observation = self._encodings[seat].encode(observation)
        if not self._needs_padding:
            return observation
        return tree.map_structure(
            lambda spec, x: _padded(x, spec.shape, spec.dtype), self.spec, observation
        )


def _blank(spec: specs.BoundedArray) -> np.ndarray:
    """Returns zeros, clipped to a spec's bounds."""
    return np.clip(np.zeros(spec.shape), spec.minimum, spec.maximum).astype(spec.dtype)[()]


class Actions(copying.Shared):
    """Converts between each seat's own actions and an action spec that all seats share.

    A shared action is one array. The parts of a nested action are concatenated, and a shorter
    action is padded. A seat's mask rules out the choices that only other seats have.

    Attributes:
        spec: The shared action spec.
        mask_size: The number A of shared actions, or 1 if the actions cannot be enumerated.
    """

    def __init__(self, name: str, readers: Sequence[reading.Reader]):
        self._readers = readers
        own = [reader.action_spec for reader in readers]
        self._layouts = layouts = list(map(actions.Layout, own))
        if not (all(x.is_whole for x in layouts) or all(x.is_real for x in layouts)):
            raise errors.UsageError(f"{name} mixes discrete and continuous actions")
        are_arrays = all(isinstance(spec, specs.Array) for spec in own)
        if not are_arrays or len({spec.shape for spec in own}) != 1:
            own = list(map(_as_vector, layouts))
        self._specs_differ = not _are_equal(own)
        self.spec = _union(*own) if self._specs_differ else own[0]
        self._shared_layout = actions.Layout(self.spec)
        self._choices = actions.Choices.of(self.spec)
        self.mask_size = self._choices.count if self._choices else 1
        self._indices: list[np.ndarray] = []  # By seat, its actions' shared indices.
        if self._specs_differ and layouts[0].is_whole:
            self._indices = [self._shared_indices(name, reader.choices) for reader in readers]

    def mask(self, seat: int, raw: Any) -> np.ndarray:
        """Converts a seat's raw mask to a mask over the shared actions, float32 [A]."""
        own = self._readers[seat].mask(raw)
        if not self._indices:
            return own
        mask = np.zeros(self.mask_size, np.float32)
        mask[self._indices[seat]] = own
        return mask

    def for_engine(self, seat: int, move: Any, raw_mask: Any) -> Any:
        """Converts a move that fits `spec` to the seat's own action, or to `None` if illegal."""
        layout, reader, vector = self._layouts[seat], self._readers[seat], np.ravel(move)
        if self._indices and self._choices:
            if self._choices.number(move) not in self._indices[seat]:
                return None
        elif self._specs_differ:
            # Clip only to those of the seat's bounds that are tighter than the shared spec's. A
            # value beyond the shared bounds is the caller's choice, and reaches the engine.
            size = len(layout.low)
            low = np.where(layout.low > self._shared_layout.low[:size], layout.low, -np.inf)
            high = np.where(layout.high < self._shared_layout.high[:size], layout.high, np.inf)
            vector = vector[:size].clip(low, high)
        action = reader.action(layout.unpack(vector[: len(layout.low)]))
        return None if reader.forbids(raw_mask, action) else action

    def _shared_indices(self, name: str, own: actions.Choices | None) -> np.ndarray:
        """Returns the index among the shared actions of each of one seat's own actions."""
        if own is None or self._choices is None:
            raise errors.UsageError(
                f"the seats of {name} have different actions, with more than "
                f"{actions.MAX_COMBINATIONS:,} combinations"
            )
        vectors = own.layout.pack(own.action(np.arange(own.count)), (own.count,))
        padded = _padded(vectors, (own.count, len(self._shared_layout.low)), np.int64)
        return self._choices.number(padded.reshape(own.count, *self.spec.shape), (own.count,))


def _as_vector(layout: actions.Layout) -> specs.Array:
    kind = observation_lib.Categorical if layout.is_whole else specs.BoundedArray
    dtype = np.int64 if layout.is_whole else layout.low.dtype
    return kind(layout.low.shape, dtype, layout.low, layout.high, "action")
