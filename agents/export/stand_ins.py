"""What a submission has in place of the libraries that mrl imports and that playing never runs.

This one module answers to all of their names. Any other name in it is an empty class, which will
do for an annotation or a base class.
"""

import collections
import sys
import types
from typing import Any

import numpy as np

specs = sys.modules[__name__]
config = types.SimpleNamespace(DISABLE_JIT=True)  # Numba's, where there is no Numba.
EnvironmentSpec = collections.namedtuple(
    "EnvironmentSpec", "observations actions rewards discounts"
)


class Array:
    def __init__(self, shape: Any, dtype: Any, name: str = ""):
        self.shape, self.dtype = tuple(shape), np.dtype(dtype)


class BoundedArray(Array):
    def __init__(self, shape: Any, dtype: Any, minimum: Any, maximum: Any, name: str = ""):
        super().__init__(shape, dtype)
        self.minimum, self.maximum = np.asarray(minimum), np.asarray(maximum)


class DiscreteArray(BoundedArray):
    def __init__(self, num_values: int, dtype: Any, name: str = ""):
        super().__init__((), dtype, 0, num_values - 1)


def attach(*_: Any) -> None:
    """Compiled kernels are not cached."""


def digest(*_: Any) -> str:
    """Nor are they edited."""
    return ""


class _Empty(type):
    def __getattr__(cls, name: str) -> type:
        return __getattr__(name)


def __getattr__(name: str) -> type:
    if name.startswith("_"):
        raise AttributeError(name)
    return _Empty(name, (), {})
