"""Kernels that write entities and their pairs into the flat observation of an `EntityLayout`."""

from typing import Any

import numpy as np
from numba import literal_unroll

from mrl.base import errors
from mrl.kernels.jit import njit


@njit
def _write(out: np.ndarray, index: int, features: tuple[Any, ...]) -> None:
    """Writes a tuple of numbers, which may have different types, from `out[index]` onwards."""
    for feature in literal_unroll(features):
        out[index] = feature
        index += 1


def entity_writer(layout: Any, name: str) -> Any:
    """Returns the kernel `append(out, *features)`, which adds one entity to an observation.

    Make the kernel once, at the top level of the module that has the game's kernels, and call it
    in `observe`. Entities are numbered in the order in which they are added. The kernel raises
    `RulesError` if the set is full, or if the number of features is not the set's `size`.

    Args:
        layout: The game's `EntityLayout`.
        name: The name of one of the layout's sets.
    """
    if name not in layout.sets:
        raise errors.unknown("set of entities", name, layout.sets)
    (counter, start, limit, size), length = layout.places[name], layout.size
    too_many = f"the game has more than {limit:,} {name}, which is its layout's limit"
    misfit = f"each of the {name} needs {size} features, and `out` the layout's observation_spec"

    def append(out: np.ndarray, *features: Any) -> None:
        if len(features) != size or len(out) != length:
            raise errors.RulesError(misfit)
        if not 0 <= out[counter] < limit:
            raise errors.RulesError(too_many)
        _write(out, start + int(out[counter]) * size, features)
        out[counter] += 1

    return njit(append)


def pair_writer(layout: Any, name: str) -> Any:
    """Returns the kernel `write(out, chooser, target, *features)`, which describes one pair.

    `chooser` and `target` are the numbers of two entities in their sets, and `chooser` is 0 if the
    seat makes the choice. A pair that is not written has zeros. The kernel raises `RulesError` if a
    number is beyond its set's limit, or if the number of features is not the part's `pair_size`.

    Args:
        layout: The game's `EntityLayout`.
        name: The name of one of the layout's parts that has pair features.
    """
    if name not in (parts := layout.parts.keys() & layout.places.keys()):
        raise errors.unknown("part with pair features", name, parts)
    (_, start, _, size), part, length = layout.places[name], layout.parts[name], layout.size
    choosers, targets = layout.limit(part.of), layout.limit(part.points_at)
    too_many = f"a pair of {name} is beyond its layout's limits, which are {choosers} × {targets}"
    misfit = f"each pair of {name} needs {size} features, and `out` the layout's observation_spec"

    def write(out: np.ndarray, chooser: int, target: int, *features: Any) -> None:
        if len(features) != size or len(out) != length:
            raise errors.RulesError(misfit)
        if not (0 <= chooser < choosers and 0 <= target < targets):
            raise errors.RulesError(too_many)
        _write(out, start + (chooser * targets + target) * size, features)

    return njit(write)
