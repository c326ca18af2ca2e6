"""The random generator that is passed to Python rules.

A search seeds the generator for every leaf and must know whether the rules used it. The generator's
state is therefore read and written as raw memory, which takes 50 ns where NumPy's `state` property
takes 3 µs.
"""

import ctypes
from typing import Any

import numpy as np

from mrl.kernels import chance
from mrl.kernels.jit import njit

WORDS = 5  # SFC64's a, b, c and counter; then a flag, and a spare 32-bit draw.
STRATA = 6
_ORDER = (0, 3, 1, 4, 2, 5)  # The order of the strata, chosen so that any prefix is spread out.
_SIXTH, _GOLDEN_SIXTH = 2**32 // 6, 442_405_962  # The second is (sqrt(5) - 1) / 2 times the first.
_LOW = np.uint64(2**32 - 1)


class Dice:
    """A NumPy `Generator`, `rng`, whose whole state can be read and written as `memory.raw`."""

    def __init__(self) -> None:
        self.rng = np.random.Generator(np.random.SFC64(0))
        address = self.rng.bit_generator.ctypes.state_address
        self.memory = (ctypes.c_char * (8 * WORDS)).from_address(address)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dice, ()


@njit
def fill(seed: Any, outcome: int, words: np.ndarray) -> None:
    """Fills `words` [WORDS] with the generator state for sample number `outcome` of a move.

    Each state is uniformly random, but successive outcomes are stratified: over six outcomes, the
    first float drawn falls once into each sixth of its range, and so does the first integer. Six
    samples of a die therefore show all of its faces.
    """
    own, shift = chance.mix(seed, outcome + 1), chance.mix(seed, 0)
    offset = np.uint64(_ORDER[outcome % STRATA] * _SIXTH + outcome // STRATA * _GOLDEN_SIXTH)
    real, whole = (shift >> np.uint64(32)) + offset, (shift & _LOW) + offset
    for word in range(1, 4):
        words[word] = chance.mix(own, word)
    words[0] = ((real << np.uint64(32)) | (own & _LOW)) - words[1] - words[3]  # Output: their sum.
    words[4] = (whole << np.uint64(32)) | np.uint64(1)


@njit
def _fill_each(seeds: np.ndarray, keys: np.ndarray, words: np.ndarray) -> None:
    for k in range(len(seeds)):
        fill(chance.mix(seeds[k], keys[k]), 0, words[k])


def listed(words: np.ndarray) -> list[bytes]:
    """Converts generator states [K, WORDS] to byte strings that can be assigned to `memory.raw`."""
    return words.view(f"V{8 * WORDS}").ravel().tolist()


def seeded(seeds: Any, keys: Any) -> list[bytes]:
    """Returns an independent generator state, as bytes, for each pair of a seed and a key."""
    words = np.empty((len(seeds), WORDS), np.uint64)
    _fill_each(np.array(seeds, np.uint64), np.array(keys, np.int64), words)
    return listed(words)
