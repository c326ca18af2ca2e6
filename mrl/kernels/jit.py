"""The `njit` shim that kernel files import.

With `NUMBA_DISABLE_JIT=1` the same kernels run as plain Python, for debugging.
"""

import functools
import types
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from mrl.kernels import cache

COMPILED = not numba.config.DISABLE_JIT


def njit(
    function: Callable[..., Any] | None = None,
    *,
    allocates: bool = False,
    reorders: bool = False,
    inline: bool = False,
) -> Any:
    """Compiles and caches a kernel.

    Args:
        function: the kernel.
        allocates: whether it, or a kernel that it calls, creates an array. The others are compiled
            without reference counting, which would cost more than most of them do.
        reorders: whether its sums of real numbers may be taken in any order, to use vectors.
        inline: whether other kernels always get a copy of its code, in place of a call.
    """
    if function is None:
        return functools.partial(njit, allocates=allocates, reorders=reorders, inline=inline)
    if not COMPILED:
        kernel: Any = np.errstate(over="ignore")(function)  # Generators wrap around on purpose.
        kernel.py_func = function
    else:
        liberties = {"contract", "reassoc"} if reorders else False
        # Without the GIL, the threads that watch for Ctrl-C and for a lost parent still run.
        kernel = numba.njit(
            function,
            _nrt=allocates,
            nogil=True,
            error_model="numpy",
            fastmath=liberties,
            forceinline=inline,
        )
        cache.attach(kernel)
    kernel.allocates = allocates
    return kernel


def is_kernel(value: Any) -> bool:
    """Whether a value is a compiled function, or would be if compiling were on."""
    return callable(value) and (not COMPILED or isinstance(value, numba.core.dispatcher.Dispatcher))


_pinned: dict[tuple[types.ModuleType, str], types.ModuleType] = {}


def pinned(rules: types.ModuleType) -> types.ModuleType:
    """Returns a module of a game's kernels as they are now, which a later edit leaves alone.

    Kernels whose helpers or constants have changed since they were compiled are compiled anew.
    """
    if not COMPILED:
        return rules
    kernels = {name: value for name, value in vars(rules).items() if is_kernel(value)}
    key = rules, cache.digest(kernels)
    if key not in _pinned:
        _pinned[key] = types.ModuleType(rules.__name__)
        vars(_pinned[key]).update(kernels)
    return _pinned[key]


@functools.cache
def specialise(template: types.ModuleType, rules: types.ModuleType, **others: Any) -> Any:
    """Returns a copy of `template` whose global `rules`, and any `others`, are one game's.

    Passing the rules as an argument or in a closure would keep Numba from caching the result.
    """
    copy = types.ModuleType(template.__name__)
    scope = {**vars(template), "rules": rules, **others}
    for name, kernel in vars(template).items():
        if is_kernel(kernel) and kernel.__module__ == template.__name__:
            function = types.FunctionType(kernel.py_func.__code__, scope, name)
            scope[name] = njit(function, allocates=kernel.allocates)
    vars(copy).update(scope)
    return copy
