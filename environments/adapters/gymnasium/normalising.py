"""Reads and writes the running statistics of Gymnasium's normalising wrappers."""

import copy as copy_lib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mrl.base import errors

#: The attributes in which `NormalizeObservation` and `NormalizeReward` keep a `RunningMeanStd`.
_ATTRIBUTES = {"obs_rms": "observation", "return_rms": "return"}


def layers(environment: Any) -> Iterator[Any]:
    """Yields an environment's wrappers from the outside in, and then the environment itself."""
    while environment is not environment.unwrapped:
        yield environment
        environment = environment.env
    yield environment


def _normalisers(environment: Any) -> dict[str, tuple[Any, Any]]:
    """Returns each normalising wrapper and its moments, under names such as `observation 0`."""
    found: dict[str, tuple[Any, Any]] = {}
    for attribute, label in _ATTRIBUTES.items():
        wrappers = [layer for layer in layers(environment) if attribute in vars(layer)]
        found |= {f"{label} {n}": (x, getattr(x, attribute)) for n, x in enumerate(wrappers)}
    return found


def read(environment: Any) -> dict[str, np.ndarray]:
    """Returns the count, sum and sum of squares of each wrapper's values, stacked as [3, ...]."""
    found = {}
    for name, (_, moments) in _normalisers(environment).items():
        mean, variance = np.float64(moments.mean), np.float64(moments.var)
        found[name] = moments.count * np.array([np.ones_like(mean), mean, variance + mean**2])
    return found


def write(environment: Any, statistics: Mapping[str, np.ndarray], frozen: bool) -> None:
    """Sets the wrappers' moments from the sums that `read` returned.

    If `frozen`, the wrappers stop updating their moments, and rewards pass unscaled, so that scores
    are in the environment's own units.
    """
    wrappers = _normalisers(environment)
    for name, (count, total, squares) in statistics.items():
        if name not in wrappers and name.startswith("observation"):
            raise errors.UsageError(
                "the run was trained behind NormalizeObservation, which this environment lacks"
            )
        if name in wrappers:
            wrapper, moments = wrappers[name]
            moments.count, moments.mean = float(np.max(count)), total / count
            moments.var = np.maximum(squares / count - moments.mean**2, 0)
            if frozen:
                wrapper.update_running_mean = False
            if frozen and name.startswith("return"):
                moments.var = 1 - wrapper.epsilon


def copy(source: Any, target: Any) -> None:
    """Copies the exact moments of `source`'s wrappers to the wrappers of `target`."""
    pairs = zip(_normalisers(source).values(), _normalisers(target).values())
    for (wrapper, moments), (target_wrapper, target_moments) in pairs:
        vars(target_moments).update(copy_lib.deepcopy(vars(moments)))
        target_wrapper.update_running_mean = getattr(wrapper, "update_running_mean", True)
