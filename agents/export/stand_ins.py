"""A submission's stand-ins for the modules that mrl imports but that playing never runs.

This module is imported in place of each module in `loading.REPLACED`, and in place of a missing
Numba. Any name that it does not define is an empty class, which serves as an annotation or a base.
"""

import collections
import sys
import types
from typing import Any

import numpy as np

specs = sys.modules[__name__]
config = types.SimpleNamespace(DISABLE_JIT=True)  # Stands in for `numba.config`.
EnvironmentSpec = collections.namedtuple(
    "EnvironmentSpec", "observations actions rewards discounts"
)


class Array:
    def __init__(self, shape: Any, dtype: Any, name: str = ""):
        self.shape, self.dtype, self.name = tuple(shape), np.dtype(dtype), name


class BoundedArray(Array):
    def __init__(self, shape: Any, dtype: Any, minimum: Any, maximum: Any, name: str = ""):
        super().__init__(shape, dtype, name)
        self.minimum, self.maximum = np.asarray(minimum), np.asarray(maximum)


class DiscreteArray(BoundedArray):
    def __init__(self, num_values: int, dtype: Any = np.int32, name: str = ""):
        super().__init__((), dtype, 0, num_values - 1, name)
        self.num_values = num_values


literal_unroll = tuple  # Stands in for `numba.literal_unroll`.


def njit(function: Any = None, **_: Any) -> Any:
    """Stands in for `numba.njit` in a user's file, with or without options."""
    return np.errstate(over="ignore")(function) if callable(function) else njit


def attach(*_: Any) -> None:
    """Stands in for `cache.attach`. A submission does not cache its kernels."""


def digest(*_: Any) -> str:
    """Stands in for `cache.digest`. A submission's kernels never change."""
    return ""


class _Empty(type):
    def __getattr__(cls, name: str) -> type:
        return __getattr__(name)


def __getattr__(name: str) -> type:
    if name.startswith("_"):
        raise AttributeError(name)
    return _Empty(name, (), {})
