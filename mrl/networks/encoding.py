"""Encodes observations of any structure as flat float32 vectors.

Replay stores these flat observations, and a loss receives batches of them, [B, D]. A network sees
categories one-hot and bytes scaled. The object that does so for one part is that part's *form*.
"""

import contextlib
import contextvars
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tree
from dm_env import specs

from mrl.base import errors
from mrl.interfaces import actions
from mrl.interfaces import observation as observation_lib
from mrl.replay import observations

MAX_CATEGORIES = 100_000  # In one part of an observation.
KEY = "encoding"  # In an agent's state: its scheme.
#: The schemes by which a network sees observations. With `RAW` it gets every number as it is. With
#: the others categories are one-hot, and bytes are scaled: by `LINEAR` all alike, and by `DEFAULT`
#: so that small codes stay apart, unless their array has the size of a picture.
RAW, LINEAR, DEFAULT = "raw", "by spec", "by spec and size"
BYTE_SCALE = np.float32(1 / 255)
PICTURE_SIDE = 32  # From this height and width on, an array of bytes is a picture.
_BYTES_SIDE = 16  # From this on, bytes without bounds are scaled, and replay keeps them as bytes.

_scheme = contextvars.ContextVar("scheme", default=DEFAULT)


@contextlib.contextmanager
def encoded_as(scheme: str) -> Iterator[None]:
    """A context in which new agents encode observations as a saved agent did.

    Args:
        scheme: the value under `encoding` in the saved agent's state.
    """
    if scheme not in (RAW, LINEAR, DEFAULT):
        raise errors.unknown("encoding", scheme, (RAW, LINEAR, DEFAULT))
    token = _scheme.set(scheme)
    try:
        yield
    finally:
        _scheme.reset(token)


def raw_observations(raw: bool = True) -> contextlib.AbstractContextManager[None]:
    """A context in which new agents neither one-hot categories nor scale bytes.

    Args:
        raw: pass `False` for the default encoding.
    """
    return encoded_as(RAW if raw else DEFAULT)


def present_scheme() -> str:
    """Returns the scheme that an agent made now would use."""
    return _scheme.get()


class OneHot:
    """Turns K categories into a column for each value of each. A value out of range has none.

    Attributes:
        sources, values: for each column, which category it tests, and for what.
        shape: the categories' own and a new last axis, where they are a grid; otherwise flat.
    """

    def __init__(self, spec: specs.BoundedArray):
        self._low, high = (np.ravel(bound) for bound in actions.bounds(spec))
        sizes = [int(top) - int(low) + 1 for low, top in zip(self._low, high)]
        if sum(sizes) > MAX_CATEGORIES:
            raise errors.UsageError(
                f"the {spec.name or 'observation'} has {sum(sizes):,} categories, and a network "
                f"takes up to {MAX_CATEGORIES:,}; describe a quantity as a Box"
            )
        self._starts = np.cumsum(sizes) - sizes
        self.sources = np.repeat(np.arange(len(sizes)), sizes)
        offsets = np.arange(sum(sizes)) - self._starts[self.sources]
        self.values = (self._low[self.sources] + offsets).astype(np.float32)
        is_grid = len(spec.shape) > 1 and len(set(sizes)) == 1
        self.shape = (*spec.shape, sizes[0]) if is_grid else (sum(sizes),)

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        return columns[..., self.sources] == self.values

    def inverse(self, flat: np.ndarray) -> np.ndarray:
        return self._low + [part.argmax() for part in np.split(flat, self._starts[1:])]


class Scaled:
    """Scales the bytes of a picture to the range from 0 to 1."""

    def __init__(self, spec: specs.Array):
        self.shape = spec.shape

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        return columns * BYTE_SCALE

    def inverse(self, flat: np.ndarray) -> np.ndarray:
        return np.rint(flat / BYTE_SCALE).clip(0, 255)


class CodesOrPixels:
    """Scales a small array of bytes, which may hold either codes or pixels, and loses neither.

    Where at least half of a channel's values in an observation are at most 15, those are multiplied
    by -1/4. All other values are divided by 255. Codes such as 1 and 2 then stay apart, a bright
    picture is only scaled, and a value's sign shows which scale was used.

    Attributes:
        by_channel: [B, cells, channels]. A flat array or a single plane has one channel.
    """

    LARGEST_CODE, CODE_SCALE = np.float32(15), np.float32(-1 / 4)

    def __init__(self, spec: specs.Array):
        self.shape, channels = spec.shape, spec.shape[-1] if len(spec.shape) > 2 else 1
        self.by_channel = (-1, math.prod(spec.shape) // channels, channels)

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        cells = columns.reshape(self.by_channel)
        are_small = cells <= self.LARGEST_CODE
        are_codes = are_small & (2 * are_small.sum(1, keepdims=True) >= cells.shape[1])
        return (cells * np.where(are_codes, self.CODE_SCALE, BYTE_SCALE)).reshape(columns.shape)

    def inverse(self, flat: np.ndarray) -> np.ndarray:
        return np.rint(flat / np.where(flat < 0, self.CODE_SCALE, BYTE_SCALE)).clip(0, 255)


def _form(spec: specs.Array, scheme: str) -> OneHot | Scaled | CodesOrPixels | None:
    if scheme != RAW and observation_lib.is_categorical(spec):
        return OneHot(spec)
    if isinstance(spec, specs.BoundedArray):
        spans_bytes = spec.shape != () and np.all(spec.maximum == 255)
    else:
        spans_bytes = sum(side >= _BYTES_SIDE for side in spec.shape) >= 2
    if scheme == RAW or spec.dtype != np.uint8 or not spans_bytes:
        return None
    return Scaled(spec) if scheme == LINEAR or is_picture(spec) else CodesOrPixels(spec)


def is_picture(spec: specs.Array) -> bool:
    return spec.dtype == np.uint8 and sum(side >= PICTURE_SIDE for side in spec.shape) >= 2


def _is_many_bytes(spec: specs.Array) -> bool:
    return spec.dtype == np.uint8 and math.prod(spec.shape) >= _BYTES_SIDE**2


def _columns(sizes: Sequence[int]) -> list[slice]:
    ends = [0, *itertools.accumulate(sizes)]
    return list(map(slice, ends, ends[1:]))


class Encoding:
    """Flattens an observation by concatenating its leaves. Whole numbers are exact up to 2**24.

    Categories stay single numbers, which keeps replay small. A `BoundNetwork` applies the `forms`
    as its first step.

    Attributes:
        spec: the observation's spec.
        leaves: the spec's leaves, each with the columns that it takes.
        seen_leaves: the leaves other than an `OLT`'s `legal_actions` and `terminal`.
        forms: the form of each leaf, or `None` for a leaf that a network sees unchanged.
        scheme: the rule by which the forms were chosen.
        size: D, the length of a flat observation.
        mask: the columns of the legal actions, if the observation is an `OLT`.
    """

    def __init__(self, spec: Any, scheme: str | None = None):
        """Lays out a spec. By default the scheme is the one that `encoded_as` has set."""
        self.spec, self.scheme = spec, scheme or present_scheme()
        self._paths, leaves = zip(*tree.flatten_with_path(spec))
        for leaf in leaves:
            if np.dtype(leaf.dtype).kind not in "biuf":
                raise errors.UsageError(f"a network cannot take observations of type {leaf.dtype}")
        self.leaves = list(zip(leaves, _columns([math.prod(leaf.shape) for leaf in leaves])))
        self.forms = [_form(leaf, self.scheme) for leaf in leaves]
        self.seen_leaves = self.leaves
        if observation_lib.is_masked(spec):
            self.seen_leaves = self.leaves[: len(tree.flatten(spec.observation))]
        self._nested = tree.is_nested(spec)
        self._lay_out([at for _, at in self.leaves])

    def encode(self, observation: Any) -> np.ndarray:
        """Returns one flat observation, [D]."""
        return self._flattened(observation)

    def encode_batch(self, observations: Sequence[Any] | Any) -> np.ndarray:
        """Returns flat observations [B, D] for a list of observations, or for a stacked nest."""
        if not self._nested:
            return np.array(observations, np.float32).reshape(-1, self.leaves[0][1].stop)
        if isinstance(observations, list):
            return np.array([self._flattened(observation) for observation in observations])
        parts = [part.reshape(len(part), -1) for part in tree.flatten(observations)]
        return np.concatenate(parts, 1, dtype=np.float32)

    def ongoing(self, flat: np.ndarray) -> np.ndarray:
        """Makes flat `OLT`s [..., D] from an episode's end look like ongoing ones, in place.

        An episode that was cut short bootstraps from its last observation. That has no legal action
        and a `terminal` of 1, and a network is never trained on such an input.
        """
        if self.mask:
            if len(self.spec.legal_actions.shape) < 2:  # No part of an action need have a choice.
                flat[..., self.mask] += ~flat[..., self.mask].any(-1, keepdims=True)
            flat[..., self._terminal] = 0
        return flat

    def decode(self, flat: np.ndarray) -> Any:
        """Restores the structure and the dtypes of one flat observation."""
        parts = [flat[at].reshape(leaf.shape).astype(leaf.dtype) for leaf, at in self.leaves]
        return tree.unflatten_as(self.spec, parts) if self._nested else parts[0]

    def pictures(self) -> list[observations.ImageColumns]:
        """Returns the columns that a replay can keep as bytes."""
        return [
            observations.ImageColumns(at, 1.0, observation_lib.frames_in(leaf))
            for leaf, at in self.leaves
            if _is_many_bytes(leaf)
        ]

    def record(self) -> dict[str, str]:
        """Returns the entry that records the scheme in an agent's saved state."""
        return {KEY: self.scheme}

    def check(self, state: dict[str, Any]) -> None:
        """Refuses the state of a network that saw these observations in another way."""
        saved = Encoding(self.spec, state[KEY]).forms
        if list(map(type, saved)) != list(map(type, self.forms)):
            raise errors.UsageError(
                "the saved network saw its observations in another way; make the agent inside "
                f"`with networks.encoded_as({state[KEY]!r}):` to restore it"
            )

    def _flattened(self, observation: Any) -> np.ndarray:
        if self._nested:
            return np.concatenate(tree.flatten(observation), None, dtype=np.float32)
        return np.array(observation, np.float32).reshape(self.leaves[0][1].stop)

    def _lay_out(self, columns: list[slice]) -> None:
        self.size, named = columns[-1].stop, dict(zip(self._paths, columns))
        is_masked = observation_lib.is_masked(self.spec)
        self.mask: slice | None = named[("legal_actions",)] if is_masked else None
        self._terminal = named.get(("terminal",), slice(0))


class Expanded(Encoding):
    """An encoding that applies the forms itself, for networks that take one flat vector."""

    def __init__(self, spec: Any, scheme: str | None = None):
        super().__init__(spec, scheme)
        shapes = [(form or leaf).shape for form, (leaf, _) in zip(self.forms, self.leaves)]
        self.expanded_columns = _columns(list(map(math.prod, shapes)))
        self._lay_out(self.expanded_columns)

    def encode(self, observation: Any) -> np.ndarray:
        return self._expanded(super().encode(observation))

    def encode_batch(self, observations: Sequence[Any] | Any) -> np.ndarray:
        return self._expanded(super().encode_batch(observations))

    def decode(self, flat: np.ndarray) -> Any:
        if any(self.forms):
            pairs = zip(self.forms, self.expanded_columns)
            flat = np.concatenate(
                [form.inverse(flat[at]) if form else flat[at] for form, at in pairs]
            )
        return super().decode(flat)

    def pictures(self) -> list[observations.ImageColumns]:
        return [
            observations.ImageColumns(
                at, BYTE_SCALE if form else 1.0, observation_lib.frames_in(leaf)
            )
            for (leaf, _), at, form in zip(self.leaves, self.expanded_columns, self.forms)
            if _is_many_bytes(leaf) and not isinstance(form, OneHot | CodesOrPixels)
        ]

    def seen_spec(self) -> Any:
        """Returns the specs of the observation's parts after their forms, without any mask."""
        shapes = [(form or leaf).shape for form, (leaf, _) in zip(self.forms, self.seen_leaves)]
        nest = self.spec.observation if self.mask else self.spec
        return tree.unflatten_as(nest, [specs.Array(shape, np.float32) for shape in shapes])

    def _expanded(self, flat: np.ndarray) -> np.ndarray:
        if not any(self.forms):
            return flat
        pairs = zip(self.forms, (flat[..., at] for _, at in self.leaves))
        return np.concatenate([form(x) if form else x for form, x in pairs], -1, dtype=np.float32)
