"""Masks in the forms that a space's `sample` takes, as one mask over all of its actions."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tree

from mrl.base import lazy

spaces = lazy.require("gymnasium", "gymnasium").spaces


def combined(space: Any, mask: Any) -> np.ndarray:
    """Returns bool [A], in the order of `Choices`. Raises `ValueError` if the mask does not fit.

    A choice that its mask leaves no value takes the first, as in `sample`.
    """
    parts = [part if part.any() else np.arange(len(part)) == 0 for part in _parts(space, mask)]
    return functools.reduce(np.logical_and.outer, parts).ravel()


def marks_any(mask: Any) -> bool:
    return any(np.any(part) for part in tree.flatten(mask))


def _parts(space: Any, mask: Any) -> Iterator[np.ndarray]:
    """Yields a mask for each number of an action."""
    if isinstance(space, spaces.Dict):
        if not (mask is None or (isinstance(mask, Mapping) and mask.keys() <= space.keys())):
            raise ValueError("expected a dict with the action's keys")
        for key in sorted(space.keys()):
            yield from _parts(space[key], None if mask is None else mask.get(key))
    elif isinstance(space, spaces.Tuple):
        for part, its_mask in zip(
            space, [None] * len(space) if mask is None else mask, strict=True
        ):
            yield from _parts(part, its_mask)
    elif isinstance(space, spaces.MultiBinary) and np.size(mask) == np.prod(space.shape):
        for value in np.ravel(
            2 if mask is None else mask
        ):  # The value that it must take; 2 is any.
            yield np.array([value != 1, value != 0])
    else:
        sizes = _sizes(space)
        flags = np.ones(sizes.sum()) if mask is None else _joined(mask)
        if len(flags) != sizes.sum():
            raise ValueError(f"expected {sizes.sum()} entries, got {len(flags)}")
        if ((flags != 0) & (flags != 1)).any():
            raise ValueError("expected only 0 and 1")
        yield from np.split(flags != 0, sizes.cumsum()[:-1])


def _sizes(space: Any) -> np.ndarray:
    if isinstance(space, spaces.Box):
        return np.ravel(space.high.astype(np.int64) - space.low + 1)
    if isinstance(space, spaces.MultiBinary):
        return np.full(np.prod(space.shape), 2)
    return np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)


def _joined(mask: Any) -> np.ndarray:
    """A `MultiDiscrete`'s masks may be nested, or laid end to end already."""
    if isinstance(mask, tuple | list) and any(
        isinstance(x, tuple | list | np.ndarray) for x in mask
    ):
        return np.concatenate([_joined(part) for part in mask])
    return np.ravel(mask)
