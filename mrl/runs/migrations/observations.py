"""The observations that the networks of stored runs were trained on, and that no new run gets."""

import zlib
from collections.abc import Callable

import numpy as np

from mrl.base import errors

_CHARACTER_FLAGS = 512


def _character_flags(text: str) -> np.ndarray:
    buckets = [zlib.crc32(f"{at}{x}".encode()) % _CHARACTER_FLAGS for at, x in enumerate(text)]
    return np.bincount(buckets, minlength=_CHARACTER_FLAGS) > 0


def text_features(name: str) -> Callable[[str], np.ndarray]:
    """Returns the encoding with which a stored run saw an OpenSpiel game that has only texts."""
    if name != "format_2":
        raise errors.unknown("text_features", name, ["format_2"])
    return _character_flags
