"""The stand-in for Numba in a submission whose compiled library can be loaded.

A kernel looks up the types of its arguments in that library. A call that the library lacks runs as
plain Python.
"""

import ctypes
import re
import tempfile
import types
from collections.abc import Callable
from typing import Any

import numpy as np

_loaded: dict[str, Any] = {}


def load(library: dict[str, Any]) -> None:
    """Loads the library that `library.build` returned, unless one is loaded already.

    Raises:
        OSError: The library is for another system or processor.
    """
    if not _loaded:
        with tempfile.NamedTemporaryFile(suffix=".so") as file:
            file.write(library["code"].tobytes())
            file.flush()
            functions = ctypes.PyDLL(file.name)
        if not functions.can_run():
            raise OSError("the processor lacks AVX2")
        _loaded.update(functions=functions, entries=library["entries"])


def _type_key(value: Any) -> Any:
    """Returns a hashable key for an argument's type and layout, which is quick to compute."""
    if type(value) is np.ndarray:
        return value.dtype, value.ndim, value.flags.c_contiguous
    if type(value) is int:
        return int, value >> 63 > 0
    if isinstance(value, tuple):
        return (*map(_type_key, value),)
    return value.dtype if isinstance(value, np.generic) else type(value)


def type_name(value: Any) -> str:
    """Returns a value's type, without its layout, as text that is the same in every NumPy."""
    if isinstance(value, tuple):
        return f"({','.join(map(type_name, value))})"
    if isinstance(value, np.ndarray | np.generic):
        return f"{value.dtype.descr}{value.ndim if isinstance(value, np.ndarray) else ''}"
    return "<u8" if type(value) is int and value >> 63 > 0 else type(value).__name__


def entry_name(function: Callable[..., Any], arguments: tuple[Any, ...]) -> str:
    """Names a call in the library, without the packages that a submission renames or adds."""
    module = re.sub(r"^mrl(_[0-9a-f]{8})?\.(user\.)?", "", function.__module__)
    return f"{module}.{function.__qualname__}{type_name(arguments)}"


def contiguity(value: Any) -> list[bool]:
    """Returns whether each array in a nested tuple of arguments is C-contiguous."""
    if isinstance(value, tuple):
        return [flag for each in value for flag in contiguity(each)]
    return [value.flags.c_contiguous] if isinstance(value, np.ndarray) else []


class Kernel:
    """A function that runs its machine code from the library, or else its Python code."""

    def __init__(self, function: Callable[..., Any]):
        self.py_func, self.__module__ = function, function.__module__
        self._found: dict[Any, Callable[[Any], Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        if (key := (*map(_type_key, arguments),)) not in self._found:
            self._found[key] = self._find(arguments)
        return self._found[key](arguments)

    def _find(self, arguments: tuple[Any, ...]) -> Callable[[Any], Any]:
        layouts = contiguity(arguments)
        for name, needs in _loaded["entries"].get(entry_name(self.py_func, arguments), ()):
            if all(given >= needed for given, needed in zip(layouts, needs)):
                function = _loaded["functions"][name]
                function.argtypes, function.restype = [ctypes.py_object], ctypes.py_object
                return function
        return np.errstate(over="ignore")(lambda given: self.py_func(*given))


def njit(function: Any = None, **_: Any) -> Any:
    """Stands in for `numba.njit`, with or without options."""
    return Kernel(function) if callable(function) else Kernel


literal_unroll = tuple
config = types.SimpleNamespace(DISABLE_JIT=False)
extending = types.SimpleNamespace(
    intrinsic=lambda function: None, is_jitted=lambda value: isinstance(value, Kernel)
)
