"""Keeps NaN and infinity out of the stores, where they would spoil every later checkpoint."""

import math
from typing import Any

import numpy as np

from mrl.base import errors

_LARGEST = float(np.finfo(np.float32).max)


def check_finite(**values: Any) -> None:
    """Raises `NumericsError`, with its keyword, at a value that float32 cannot hold."""
    for name, value in values.items():
        if not (value is None or _fits(value)):
            raise errors.NumericsError(
                f"a NaN or infinite {name} would spoil the loss, and is not stored"
            )


def _fits(value: Any) -> bool:
    if isinstance(value, int | float | np.number):
        return math.fabs(value) <= _LARGEST
    array = np.asarray(value)
    return bool((np.abs(array) <= _LARGEST if array.dtype == float else np.isfinite(array)).all())
