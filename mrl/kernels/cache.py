"""Where compiled kernels are kept between runs.

Numba's own cache goes stale when a callee in another file changes, ignores a change of bounds
checking, needs a writable package folder and raises on a damaged file. This one lives in a folder
of the user's, named by a hash of every kernel source and setting, and recompiles what it cannot
read.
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
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from numba.core import bytecode, caching

# Numba names machine code by counters that restart in every process. Kernels that two processes
# cached for different board sizes could get one name, and a third would run one for the other.
bytecode.FunctionIdentity._unique_ids = itertools.count(secrets.randbits(48))


def _fingerprint() -> str:
    digest = hashlib.sha256(f"{numba.__version__} {np.__version__}".encode())
    digest.update(f"{numba.config.BOUNDSCHECK} {numba.config.OPT}".encode())
    package = pathlib.Path(__file__).parent.parent
    for parent, _, names in sorted(os.walk(package, followlinks=True)):
        for name in sorted(name for name in names if name.endswith(".py")):
            source = pathlib.Path(parent, name).read_bytes()
            if b"njit" in source:
                digest.update(source)
    return digest.hexdigest()[:16]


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


class _ForgivingCache(caching.FunctionCache):
    """A cache whose failures cost a compilation and nothing else."""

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
    """Gives a Numba dispatcher our cache, leaving the user's own Numba settings as they were."""
    if folder() is None:
        return
    before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder())
    try:
        with contextlib.suppress(RuntimeError):  # The function has no source file.
            dispatcher._cache = _ForgivingCache(function)
    finally:
        numba.config.CACHE_DIR = before
