"""Where compiled kernels are kept between runs.

Numba's own cache goes stale when a callee in another file changes, ignores a change of bounds
checking, needs a writable package folder and raises on a damaged file. This one lives in a folder
of the user's and recompiles what it cannot read. Each kernel is kept under a hash of its code
and of all the kernels and constants that it reaches. So an edit recompiles just what it affects,
in a file or a notebook, and all copies of the same code share their kernels.
"""

import contextlib
import enum
import functools
import getpass
import hashlib
import itertools
import os
import pathlib
import secrets
import sys
import tempfile
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numba
import numpy as np
from numba.core import bytecode, caching, event

from mrl.process import compiling

_LIBRARIES = {
    "numba",
    "numpy",
    *sys.stdlib_module_names,
}  # Their versions are in the folder's name.
_DIGEST = "__kernel_digest__"  # The attribute in which a kernel's function keeps its hash.

# Numba names machine code by counters that restart in every process. Kernels that two processes
# cached for different board sizes could get one name, and a third would run one for the other.
bytecode.FunctionIdentity._unique_ids = itertools.count(secrets.randbits(48))


class _CompileTimer(event.Listener):
    def on_start(self, _: Any) -> None:
        compiling.begin()

    def on_end(self, _: Any) -> None:
        compiling.end()


event.register("numba:compiler_lock", _CompileTimer())


def _fingerprint() -> str:
    """Returns a hash of what all kernels depend on."""
    versions = hashlib.sha256(f"{numba.__version__} {np.__version__}".encode())
    versions.update(f"{numba.config.BOUNDSCHECK} {numba.config.OPT}".encode())
    return versions.hexdigest()[:16]


def digest(value: Any) -> str:
    """Returns a hash of all that compiling some kernels would read now.

    Any of them that was compiled from something else forgets its machine code.
    """
    return hashlib.sha256(_text(value, (), {}).encode()).hexdigest()


def _text(value: Any, names: Iterable[str], known: dict[int, str]) -> str:
    """Spells out a value. Of a module, only the `names` that the code uses can matter."""
    if isinstance(value, numba.core.extending._Intrinsic):
        value = value._defn
    if isinstance(value, numba.core.dispatcher.Dispatcher | types.FunctionType):
        return known.get(id(value)) or _function_text(value, known)
    if isinstance(value, types.ModuleType) and value.__name__.partition(".")[0] not in _LIBRARIES:
        used = {name: vars(value)[name] for name in names if name in vars(value)}
        inner = [name for name in names if not isinstance(used.get(name), types.ModuleType)]
        return _text(used, inner, known)
    if isinstance(value, types.CodeType):
        value = value.co_code, value.co_names, value.co_argcount, *value.co_consts
    elif isinstance(value, enum.EnumType):
        value = tuple(value)
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, dict):
        return str(sorted((str(key), _text(item, names, known)) for key, item in value.items()))
    if isinstance(value, tuple | set | frozenset):
        parts = [_text(item, names, known) for item in value]
        return f"{type(value).__name__}{parts if isinstance(value, tuple) else sorted(parts)}"
    return value.__name__ if isinstance(value, types.ModuleType) else repr(value)


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _function_text(kernel: Any, known: dict[int, str]) -> str:
    is_compiled = not isinstance(kernel, types.FunctionType)
    function = kernel.py_func if is_compiled else kernel
    known[id(kernel)] = f"{function.__module__}.{function.__qualname__}"  # For a recursive call.
    if str(function.__module__).partition(".")[0] in _LIBRARIES - {"__main__"}:
        return known[id(kernel)]
    names, scope = sorted(set(_names(function.__code__))), function.__globals__
    parts = (
        (known[id(kernel)], function.__code__, function.__defaults__),
        {name: scope[name] for name in names if name in scope},
        tuple(cell.cell_contents for cell in function.__closure__ or ()),
        (kernel.targetoptions, kernel.locals) if is_compiled else None,
    )
    text = known[id(kernel)] = hashlib.sha256(_text(parts, names, known).encode()).hexdigest()
    if is_compiled and vars(function).get(_DIGEST, text) != text:
        kernel._reset_overloads()
    vars(function)[_DIGEST] = text
    return text


def _homes() -> Iterator[pathlib.Path]:
    if os.environ.get("MRL_CACHE_DIR"):
        yield pathlib.Path(os.environ["MRL_CACHE_DIR"])
    yield pathlib.Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "mrl")
    with contextlib.suppress(OSError, KeyError):
        # Cache files are code, so a shared temporary folder will do only if it is ours.
        home = pathlib.Path(tempfile.gettempdir(), f"mrl-{getpass.getuser()}")
        home.mkdir(mode=0o700, exist_ok=True)
        if not hasattr(os, "getuid") or home.lstat().st_uid == os.getuid():
            yield home


@functools.cache
def folder() -> pathlib.Path | None:
    """Returns the first cache folder that can be written, if there is one."""
    name = _fingerprint()
    for home in _homes():
        with contextlib.suppress(OSError):
            (home / name).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=home / name).close()
            return home / name
    return None


class _Locator(caching._CacheLocator):
    """Finds a kernel by its hash, where Numba would go by its file's path and time."""

    def __init__(self, function: Callable[..., Any]):
        self._digest, self._name = vars(function)[_DIGEST], str(function.__module__)
        self._py_file = function.__code__.co_filename  # Numba's warnings name it.

    @classmethod
    def from_function(cls, function: Callable[..., Any], _: str) -> "_Locator":
        return cls(function)

    def get_cache_path(self) -> str:
        return os.path.join(str(folder()), self._name)

    def get_source_stamp(self) -> str:
        return self._digest

    def get_disambiguator(self) -> str:
        return self._digest[:24]


class _Located(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class _ForgivingCache(caching.FunctionCache):
    """A cache whose failures cost a compilation and nothing else."""

    _impl_class = _Located

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            compiled = super().load_overload(sig, target_context)
        except Exception:  # A damaged pickle can raise anything.
            with contextlib.suppress(OSError):
                self.flush()
            return None
        # Two processes that save different signatures at once can pick the same file name.
        return compiled if compiled and compiled.signature.args == tuple(sig) else None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


class _LateCache(caching.NullCache):
    """Takes a kernel's hash when it is first called, which is when Numba reads its globals."""

    def __init__(self, kernel: Any):
        self._kernel = kernel

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        digest(self._kernel)
        self._files = _ForgivingCache(self._kernel.py_func)
        return self._files.load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        self._files.save_overload(sig, data)


def attach(kernel: Any) -> None:
    """Gives a Numba dispatcher our cache."""
    if folder() is not None:
        kernel._cache = _LateCache(kernel)
