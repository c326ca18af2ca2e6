"""The `njit` shim that kernel files import.

With `NUMBA_DISABLE_JIT=1` the same kernels run as plain Python, for debugging.
"""

import functools
import hashlib
import inspect
import types
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from mrl.kernels import cache

COMPILED = not numba.config.DISABLE_JIT


def njit(
    function: Callable[..., Any] | None = None, *, allocates: bool = False, reorders: bool = False
) -> Any:
    """Compiles and caches a kernel.

    Args:
        function: the kernel.
        allocates: whether it, or a kernel that it calls, creates an array. The others are compiled
            without reference counting, which would cost more than most of them do.
        reorders: whether its sums of real numbers may be taken in any order, to use vectors.
    """
    if function is None:
        return functools.partial(njit, allocates=allocates, reorders=reorders)
    if not COMPILED:
        kernel: Any = np.errstate(over="ignore")(function)  # Generators wrap around on purpose.
        kernel.py_func = function
    else:
        liberties = {"contract", "reassoc"} if reorders else False
        # Without the GIL, the threads that watch for Ctrl-C and for a lost parent still run.
        kernel = numba.njit(
            function, _nrt=allocates, nogil=True, error_model="numpy", fastmath=liberties
        )
        cache.attach(kernel, function)
    kernel.allocates = allocates
    return kernel


@functools.cache
def specialise(template: types.ModuleType, rules: types.ModuleType, **others: Any) -> Any:
    """Returns a copy of `template` whose global `rules`, and any `others`, are one game's.

    Passing the rules as an argument or in a closure would keep Numba from caching the result.
    """
    try:
        source = inspect.getsource(rules)
    except OSError:
        source = str(id(rules))
    suffix = hashlib.sha256(source.encode()).hexdigest()[:12]
    copy = types.ModuleType(f"{template.__name__}_{suffix}")
    scope = {**vars(template), "rules": rules, **others}
    for name, kernel in vars(template).items():
        original = getattr(kernel, "py_func", None)
        if original is not None and original.__module__ == template.__name__:
            function = types.FunctionType(original.__code__, scope, name)
            function.__qualname__ = f"{name}_{suffix}"
            scope[name] = njit(function, allocates=kernel.allocates)
    vars(copy).update(scope)
    return copy
