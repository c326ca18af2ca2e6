"""Converts masks in the formats of `Space.sample` to one flat mask over all joint actions."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tree

from mrl.base import lazy

spaces = lazy.require("gymnasium", "gymnasium").spaces


def combined(space: Any, mask: Any) -> np.ndarray:
    """Returns the legal joint actions as bool [A], in the order of `actions.Choices`.

    If the mask allows no value for one component of the action, that component's first value is
    legal, as in `Space.sample`.

    Raises:
        ValueError: If the mask does not fit the action space.
    """
    parts = [part if part.any() else np.arange(len(part)) == 0 for part in _components(space, mask)]
    return functools.reduce(np.logical_and.outer, parts).ravel()


def allows_any(mask: Any) -> bool:
    """Returns whether a possibly nested mask has any nonzero entry."""
    return any(np.any(part) for part in tree.flatten(mask))


def _components(space: Any, mask: Any) -> Iterator[np.ndarray]:
    """Yields a boolean mask for each scalar component of an action."""
    if isinstance(space, spaces.Dict):
        if not (mask is None or (isinstance(mask, Mapping) and mask.keys() <= space.keys())):
            raise ValueError("expected a dict with the action's keys")
        for key in sorted(space.keys()):
            yield from _components(space[key], None if mask is None else mask.get(key))
    elif isinstance(space, spaces.Tuple):
        part_masks = [None] * len(space) if mask is None else mask
        for part, part_mask in zip(space, part_masks, strict=True):
            yield from _components(part, part_mask)
    elif isinstance(space, spaces.MultiBinary) and np.size(mask) == np.prod(space.shape):
        # An entry of 0 or 1 is the value that the bit must take, and 2 allows either.
        for value in np.ravel(2 if mask is None else mask):
            yield np.array([value != 1, value != 0])
    else:
        sizes = _component_sizes(space)
        flags = np.ones(sizes.sum()) if mask is None else _flatten(mask)
        if len(flags) != sizes.sum():
            raise ValueError(f"expected {sizes.sum()} entries, got {len(flags)}")
        if ((flags != 0) & (flags != 1)).any():
            raise ValueError("expected only 0 and 1")
        yield from np.split(flags != 0, sizes.cumsum()[:-1])


def _component_sizes(space: Any) -> np.ndarray:
    """Returns the number of values of each scalar component of a space."""
    if isinstance(space, spaces.Box):
        return np.ravel(space.high.astype(np.int64) - space.low + 1)
    if isinstance(space, spaces.MultiBinary):
        return np.full(np.prod(space.shape), 2)
    return np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)


def _flatten(mask: Any) -> np.ndarray:
    """Flattens the mask of a `MultiDiscrete`, which may be nested or already concatenated."""
    if isinstance(mask, tuple | list) and any(
        isinstance(x, tuple | list | np.ndarray) for x in mask
    ):
        return np.concatenate([_flatten(part) for part in mask])
    return np.ravel(mask)
