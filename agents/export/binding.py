"""What a submission has in place of Numba, where the library that it carries can be loaded.

A kernel looks its arguments' kinds up in that library. One that is not there runs as Python.
"""

import ctypes
import tempfile
import types
from collections.abc import Callable
from typing import Any

import numpy as np

_loaded: dict[str, Any] = {}


def load(library: dict[str, Any]) -> None:
    """Takes what `library.build` returns.

    Raises:
        OSError: it is for another system or processor.
    """
    if not _loaded:
        with tempfile.NamedTemporaryFile(suffix=".so") as file:
            file.write(library["code"].tobytes())
            file.flush()
            functions = ctypes.PyDLL(file.name)
        if not functions.can_run():
            raise OSError("the processor lacks AVX2")
        _loaded.update(functions=functions, entries=library["entries"])


def kind(value: Any) -> Any:
    """Returns all of an argument that its kernel's machine code depends on."""
    if type(value) is np.ndarray:
        return value.dtype, value.ndim, value.flags.c_contiguous
    if type(value) is int:
        return int, value >> 63 > 0
    if isinstance(value, tuple):
        return (*map(kind, value),)
    return value.dtype if isinstance(value, np.generic) else type(value)


def spelled(value: Any) -> str:
    """Returns its kind, but for the layout, in words that every version of NumPy agrees on."""
    if isinstance(value, tuple):
        return f"({','.join(map(spelled, value))})"
    if isinstance(value, np.ndarray | np.generic):
        return f"{value.dtype.descr}{value.ndim if isinstance(value, np.ndarray) else ''}"
    return "<u8" if type(value) is int and value >> 63 > 0 else type(value).__name__


def entry(function: Callable[..., Any], arguments: tuple[Any, ...]) -> str:
    """Names a call. A submission gives the package a name of its own, which is left out."""
    return f"{function.__module__.partition('.')[2]}.{function.__qualname__}{spelled(arguments)}"


def contiguous(value: Any) -> list[bool]:
    """Says of each array in some arguments whether it lies in one piece."""
    if isinstance(value, tuple):
        return [flag for each in value for flag in contiguous(each)]
    return [value.flags.c_contiguous] if isinstance(value, np.ndarray) else []


class Kernel:
    def __init__(self, function: Callable[..., Any], **_: Any):
        self.py_func, self.__module__ = function, function.__module__
        self._found: dict[Any, Callable[[Any], Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        if (key := (*map(kind, arguments),)) not in self._found:
            self._found[key] = self._find(arguments)
        return self._found[key](arguments)

    def _find(self, arguments: tuple[Any, ...]) -> Callable[[Any], Any]:
        has = contiguous(arguments)
        for name, needs in _loaded["entries"].get(entry(self.py_func, arguments), ()):
            if all(given >= needed for given, needed in zip(has, needs)):
                function = _loaded["functions"][name]
                function.argtypes, function.restype = [ctypes.py_object], ctypes.py_object
                return function
        return np.errstate(over="ignore")(lambda given: self.py_func(*given))


njit = Kernel
config = types.SimpleNamespace(DISABLE_JIT=False)
core = types.SimpleNamespace(dispatcher=types.SimpleNamespace(Dispatcher=Kernel))
extending = types.SimpleNamespace(intrinsic=lambda function: None)
