"""Where compiled kernels are kept between runs.

Numba's own cache goes stale when a callee in another file changes, ignores a change of bounds
checking, needs a writable package folder and raises on a damaged file. This one lives in a folder
of the user's and recompiles what it cannot read. Each file's kernels are kept under a hash of its
source and of the kernel files that it imports, so an edit recompiles only what it can affect, and
all copies of the same code share their kernels.
"""

import contextlib
import functools
import getpass
import hashlib
import itertools
import os
import pathlib
import secrets
import tempfile
import types
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from numba.core import bytecode, caching, event

from mrl.process import compiling

_DIGEST = "__kernel_digest__"  # The global in which a module of kernels keeps its hash.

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
    digest = hashlib.sha256(f"{numba.__version__} {np.__version__}".encode())
    digest.update(f"{numba.config.BOUNDSCHECK} {numba.config.OPT}".encode())
    digest.update(pathlib.Path(__file__).with_name("jit.py").read_bytes())
    return digest.hexdigest()[:16]


def _digest(function: Callable[..., Any]) -> str:
    """Returns a hash of a kernel's file, and of those of the kernels that it can call."""
    scope, used = function.__globals__, set()
    for value in scope.values():
        if isinstance(value, numba.core.dispatcher.Dispatcher):
            other = value.py_func.__globals__
        else:
            other = vars(value) if isinstance(value, types.ModuleType) else scope
        if other is not scope and _DIGEST in other:
            used.add(other[_DIGEST])
    source = pathlib.Path(function.__code__.co_filename).read_bytes()
    return hashlib.sha256(repr((scope["__name__"], sorted(used))).encode() + source).hexdigest()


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
        self._digest = function.__globals__[_DIGEST]
        self._name = f"{function.__module__}-{self._digest[:16]}"
        self._line = function.__code__.co_firstlineno
        self._py_file = function.__code__.co_filename  # Numba's warnings name it.

    @classmethod
    def from_function(cls, function: Callable[..., Any], _: str) -> "_Locator":
        return cls(function)

    def get_cache_path(self) -> str:
        return os.path.join(str(folder()), self._name)

    def get_source_stamp(self) -> str:
        return self._digest

    def get_disambiguator(self) -> str:
        return str(self._line)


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


def attach(dispatcher: Any, function: Callable[..., Any]) -> None:
    """Gives a Numba dispatcher our cache."""
    try:
        function.__globals__[_DIGEST] = _digest(function)
    except (OSError, KeyError):  # It has no source file, so nothing that calls it is found again.
        function.__globals__[_DIGEST] = secrets.token_hex()
        return
    if folder() is not None:
        dispatcher._cache = _ForgivingCache(function)
