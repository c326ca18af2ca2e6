"""Seed derivation and the seeding of global generators.

All of mrl's randomness derives from one seed. Only users' code draws on the global generators.
"""

import contextlib
import random
import secrets
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mrl.base import settings

_MASK = 2**64 - 1
_LIBRARIES = {"tensorflow", "torch"}
_spare_twisters: list[np.random.BitGenerator] = []  # A new one takes as long as 50 seedings.


def resolve(seed: int | None) -> int:
    """Validates and returns `seed`, or returns a random 64-bit seed if it is `None`."""
    if seed is None:
        return secrets.randbits(64)
    return settings.checked("seed", seed, int, 0, _MASK)


def derive(seed: int, *keys: int | str) -> int:
    """Derives an independent 64-bit seed for a sequence of keys, with SplitMix64's finaliser."""
    for key in keys:
        seed = _mix(seed, zlib.crc32(key.encode()) << 32 if isinstance(key, str) else key)
    return seed


def derive_each(seeds: Any, keys: np.ndarray) -> np.ndarray:
    """Applies `derive` elementwise to broadcast seeds and integer keys, and returns uint64."""
    return _mix(np.array(seeds, np.uint64, ndmin=1), keys.astype(np.uint64))


def choose(probabilities: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Samples an index from each row of `probabilities` [B, A], by its own one of `seeds` [B]."""
    totals = probabilities.cumsum(1)
    uniforms = (derive_each(seeds, np.zeros(1)) >> np.uint64(11)) * 2.0**-53
    return (totals > uniforms[:, None] * totals[:, -1:]).argmax(1)


def seed_globals(seed: int) -> None:
    """Seeds Python's and NumPy's global generators, for a user's agent."""
    random.seed(seed)
    np.random.seed(seed % 2**32)


def with_libraries_seeded(make: Callable[[int], Any], seed: int) -> Any:
    """Seeds the global generators of Python, NumPy, TensorFlow and PyTorch; returns `make(seed)`.

    TensorFlow and PyTorch are seeded only if they are already imported. If `make` imports one of
    them, that library is seeded and `make` is called again.
    """
    loaded = _LIBRARIES & sys.modules.keys()
    seed_globals(seed)
    if "tensorflow" in loaded:
        sys.modules["tensorflow"].random.set_seed(seed % 2**31)
    if "torch" in loaded:
        sys.modules["torch"].manual_seed(seed)
    made = make(seed)
    return made if _LIBRARIES & sys.modules.keys() == loaded else with_libraries_seeded(make, seed)


@contextlib.contextmanager
def global_generators(seed: int) -> Iterator[None]:
    """Seeds Python's and NumPy's global generators, and restores them on exit.

    This happens around every move of a bot, and copying NumPy's state would take longer than a
    simple move. So its bit generator is set aside instead, which drops a cached normal deviate.
    """
    python, numpy = random.getstate(), np.random.get_bit_generator()  # type: ignore[attr-defined]
    twister = _spare_twisters.pop() if _spare_twisters else np.random.MT19937()
    np.random.set_bit_generator(twister)  # type: ignore[attr-defined]
    seed_globals(seed)
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_bit_generator(numpy)  # type: ignore[attr-defined]
        _spare_twisters.append(twister)


def _mix(seed: Any, key: Any) -> Any:
    seed = (seed * 0xD1342543DE82EF95 + (key + 1) * 0x9E3779B97F4A7C15) & _MASK
    seed = ((seed ^ seed >> 30) * 0xBF58476D1CE4E5B9) & _MASK
    seed = ((seed ^ seed >> 27) * 0x94D049BB133111EB) & _MASK
    return seed ^ seed >> 31
