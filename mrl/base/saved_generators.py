"""Saves and restores the states of Python's and NumPy's global generators.

This happens around every move of a bot. The libraries' own functions convert the 624 words of a
Mersenne Twister one by one, which takes 100 µs in all and far longer than a simple bot's move. So
the words' memory is copied instead, wherever the generator is of the stock kind.
"""

import ctypes
import functools
import random
import sys
from typing import Any

import numpy as np

_Twister = ctypes.c_char * (625 * 4)  # The 624 words of the state, and the position in them.
_PYTHON: Any = random.seed.__self__  # type: ignore[attr-defined]


def _python_memory() -> Any:
    """Returns the memory of Python's generator, or `None` unless it holds what `getstate` does."""
    header = object.__basicsize__
    fits = type(_PYTHON).__basicsize__ >= header + ctypes.sizeof(_Twister)
    if sys.implementation.name != "cpython" or not fits:
        return None
    memory = _Twister.from_address(id(_PYTHON) + header)
    position, *words = memoryview(memory.raw).cast("I")
    return memory if (*words, position) == _PYTHON.getstate()[1] else None


@functools.lru_cache(1)
def _numpy_memory(bits: Any) -> Any:
    """Returns the memory of a bit generator, or `None` unless it holds what `state` does."""
    if type(bits) is not np.random.MT19937:
        return None
    memory, state = _Twister.from_address(bits.ctypes.state_address), bits.state["state"]
    is_same = memoryview(memory.raw).cast("I").tolist() == [*state["key"], state["pos"]]
    return memory if is_same else None


_PYTHON_MEMORY = _python_memory()


def save_python() -> Any:
    """Returns the state of the `random` module, for `restore_python`."""
    if _PYTHON_MEMORY is None:
        return random.getstate()
    return _PYTHON_MEMORY.raw, _PYTHON.gauss_next


def restore_python(saved: Any) -> None:
    """Restores a result of `save_python`."""
    if _PYTHON_MEMORY is None:
        random.setstate(saved)
    else:
        _PYTHON_MEMORY.raw, _PYTHON.gauss_next = saved


def save_numpy() -> Any:
    """Returns the state of `np.random`, which stays undefined until `restore_numpy` is called."""
    bits = np.random.get_bit_generator()  # type: ignore[attr-defined]
    if (memory := _numpy_memory(bits)) is None:
        return bits, np.random.get_state(legacy=False)
    # NumPy draws normal deviates in pairs, and keeps the spare one outside the bit generator. A
    # draw that leaves the memory unchanged has returned that spare.
    words, deviate = memory.raw, np.random.standard_normal()
    if memory.raw != words:
        return bits, words
    return bits, {**bits.state, "has_gauss": 1, "gauss": deviate}


def restore_numpy(saved: Any) -> None:
    """Restores a result of `save_numpy`."""
    bits, state = saved
    # Setting the bit generator discards any spare deviate.
    np.random.set_bit_generator(bits)  # type: ignore[attr-defined]
    if isinstance(state, bytes):
        _numpy_memory(bits).raw = state
    else:
        np.random.set_state(state)
