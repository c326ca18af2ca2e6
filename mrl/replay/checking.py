"""Keeps NaN and infinity out of replay buffers, where they would spoil every later checkpoint."""

import math
from typing import Any

import numpy as np

from mrl.base import errors

MAX_F32 = float(np.finfo(np.float32).max)


def check_finite(**values: Any) -> None:
    """Checks that some values are finite and within the range of float32.

    Args:
        **values: Numbers or arrays, each under the name that an error should give it. A value of
            `None` is skipped.

    Raises:
        NumericsError: If a value is NaN, infinite or too large for float32.
    """
    for name, value in values.items():
        if not (value is None or _fits_float32(value)):
            raise errors.NumericsError(
                f"a NaN or infinite {name} would spoil the loss, and is not stored"
            )


def _fits_float32(value: Any) -> bool:
    if isinstance(value, int | float | np.number):
        return math.fabs(value) <= MAX_F32
    array = np.asarray(value)
    return bool((np.abs(array) <= MAX_F32 if array.dtype == float else np.isfinite(array)).all())
