"""Random numbers for kernels: SplitMix64 on the `rng` field of any record."""

from typing import Any

import numpy as np

from mrl.kernels.jit import njit

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@njit
def mix(seed: Any, key: int) -> Any:
    """Derives a 64-bit seed from `seed` and `key`. Different keys give unrelated seeds."""
    z = np.uint64(seed) + (np.uint64(key) + np.uint64(1)) * _GOLDEN
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@njit
def bits(record: Any) -> Any:
    """Draws 64 random bits, and advances `record.rng`."""
    record.rng += _GOLDEN
    return mix(record.rng, 0)


@njit
def scale(word: Any, count: int) -> int:
    """Turns 64 random bits into an integer in [0, count)."""
    return int(np.int64(((word >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32)))


@njit
def below(record: Any, count: int) -> int:
    """Draws an integer uniformly from [0, count).

    Args:
        record: A state, or any record with a uint64 field `rng`, which the draw advances.
        count: The number of possible results, below 2³².
    """
    return scale(bits(record), count)


@njit
def uniform(record: Any) -> float:
    """Draws a real number uniformly from [0, 1).

    Args:
        record: A state, or any record with a uint64 field `rng`, which the draw advances.
    """
    return float(bits(record) >> np.uint64(11)) * 2.0**-53


@njit
def pick(mask: np.ndarray, word: Any) -> int:
    """Returns the index of a uniformly random true entry of `mask`, or 0 if there is none.

    Args:
        mask: Booleans [N].
        word: 64 random bits as a uint64, which determine the result.
    """
    count = 0
    for index in range(len(mask)):
        count += mask[index] != 0
    left = scale(word, count)
    place = 0
    for index in range(len(mask)):  # No branch: its outcome could not be predicted.
        left -= mask[index] != 0
        place += left >= 0
    return place if count else 0


@njit
def weighted(record: Any, weights: np.ndarray) -> int:
    """Draws an index with probability proportional to its weight, or 0 if all weights are 0.

    Args:
        record: A state, or any record with a uint64 field `rng`, which the draw advances.
        weights: Non-negative numbers [N], which need not sum to 1.
    """
    left, place = uniform(record) * weights.sum(), 0
    for index in range(len(weights)):
        if weights[index] > 0 and left >= 0:
            left, place = left - weights[index], index
    return place


@njit
def normal(record: Any) -> float:
    """Draws from the standard normal distribution (Box and Muller 1958)."""
    return np.sqrt(-2 * np.log(1 - uniform(record))) * np.cos(2 * np.pi * uniform(record))


@njit
def log_gamma(record: Any, shape: float) -> float:
    """Draws the log of a Gamma(shape, 1) variable (Marsaglia and Tsang 2000), free of underflow."""
    if shape == 1:
        return np.log(1e-300 - np.log(1 - uniform(record)))
    boost = np.log(1 - uniform(record)) / shape if shape < 1 else 0.0
    d = shape + (shape < 1) - 1 / 3
    while True:
        x = normal(record)
        v = (1 + x / np.sqrt(9 * d)) ** 3
        if v > 0 and np.log(1 - uniform(record)) < x * x / 2 + d * (1 - v + np.log(v)):
            return np.log(d * v) + boost
