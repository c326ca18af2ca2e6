"""The cache on disk that keeps compiled kernels between runs.

Numba's own cache goes stale when a callee in another file changes, ignores a change of bounds
checking, needs a writable package folder and raises on a damaged file. This cache lives in a folder
of the user's, and recompiles what it cannot read. Each kernel is stored under a digest: a hash of
its code and of all the kernels and constants that it reaches. So an edit, in a file or a notebook,
recompiles just the kernels that it affects, and all copies of the same code share their entries.
"""

import contextlib
import enum
import functools
import getpass
import hashlib
import os
import pathlib
import sys
import tempfile
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numba
import numpy as np

from mrl.kernels import numba_internals
from mrl.process import compiling

# Their code is left out of digests. The versions of Numba and NumPy are in the folder's name.
_LIBRARIES = {"numba", "numpy", *sys.stdlib_module_names}
_DIGEST = "__kernel_digest__"  # The attribute in which a kernel's function keeps its digest.

compiling.add_watcher(functools.partial(numba_internals.watch_compiler, compiling.timed))


def _fingerprint() -> str:
    """Returns a hash of the versions and compiler settings that all kernels depend on."""
    versions = hashlib.sha256(f"{numba.__version__} {np.__version__}".encode())
    versions.update(f"{numba.config.BOUNDSCHECK} {numba.config.OPT}".encode())
    return versions.hexdigest()[:16]


def digest(value: Any) -> str:
    """Returns a hash of the code and constants that a kernel, or a collection of kernels, reaches.

    A kernel whose digest has changed since it was compiled discards its machine code.
    """
    return hashlib.sha256(_text(value, (), {}).encode()).hexdigest()


def _text(value: Any, names: Iterable[str], known: dict[int, str]) -> str:
    """Returns text that changes whenever `value` does.

    Args:
        value: A constant, function, kernel or module that a kernel reaches.
        names: The names that the kernel's code uses. No other attribute of a module can matter.
        known: The text of each function that has been visited, by its `id`.
    """
    value = numba_internals.unwrap_intrinsic(value)
    if numba.extending.is_jitted(value) or isinstance(value, types.FunctionType):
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
        numba_internals.compile_options(kernel) if is_compiled else None,
    )
    text = known[id(kernel)] = hashlib.sha256(_text(parts, names, known).encode()).hexdigest()
    if is_compiled and vars(function).get(_DIGEST, text) != text:
        numba_internals.discard_machine_code(kernel)
    vars(function)[_DIGEST] = text
    return text


def _candidate_roots() -> Iterator[pathlib.Path]:
    if os.environ.get("MRL_CACHE_DIR"):
        yield pathlib.Path(os.environ["MRL_CACHE_DIR"])
    yield pathlib.Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "mrl")
    with contextlib.suppress(OSError, KeyError):
        # Cache files are code, so a folder in the shared temporary one must be this user's.
        root = pathlib.Path(tempfile.gettempdir(), f"mrl-{getpass.getuser()}")
        root.mkdir(mode=0o700, exist_ok=True)
        if not hasattr(os, "getuid") or root.lstat().st_uid == os.getuid():
            yield root


@functools.cache
def folder() -> pathlib.Path | None:
    """Returns the first cache folder that can be written, if there is one."""
    name = _fingerprint()
    for root in _candidate_roots():
        with contextlib.suppress(OSError):
            (root / name).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=root / name).close()
            return root / name
    return None


def attach(kernel: numba_internals.Kernel) -> None:
    """Gives a kernel this cache, and keeps the time that it compiles out of budgets."""

    def locate() -> tuple[str, str]:
        digest(kernel)
        function = kernel.py_func
        return os.path.join(str(folder()), str(function.__module__)), vars(function)[_DIGEST]

    numba_internals.wrap_compilation(kernel, compiling.timed)
    if folder() is not None:
        numba_internals.set_cache(kernel, locate)
