"""The `njit` decorator, and the binding of shared kernels to one game's rules.

With `NUMBA_DISABLE_JIT=1` the same kernels run as plain Python, for debugging.
"""

import functools
import types
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from mrl.kernels import cache, numba_internals

COMPILED = not numba.config.DISABLE_JIT


def njit(
    function: Callable[..., Any] | None = None,
    *,
    allocates: bool = False,
    reorders: bool = False,
    inline: bool = False,
) -> Any:
    """A decorator that compiles a function with Numba, and caches the machine code on disk.

    The kernel releases the GIL, and divides by zero as NumPy does, without an exception.

    Args:
        function: The function to compile. Leave it out to give options, as in `@njit(inline=True)`.
        allocates: Whether the kernel, or a kernel that it calls, creates an array. Other kernels
            are compiled without reference counting, which would cost more than most of them do.
        reorders: Whether floating-point sums may be taken in any order, so that they can use
            vector instructions.
        inline: Whether a calling kernel always gets a copy of this one's code in place of a call.

    Returns:
        The kernel, which compiles when it is first called. Without `function`, a decorator.
    """
    if function is None:
        return functools.partial(njit, allocates=allocates, reorders=reorders, inline=inline)
    if not COMPILED:
        kernel: Any = np.errstate(over="ignore")(function)  # Random bits wrap around on purpose.
        kernel.py_func = function
    else:
        fastmath = {"contract", "reassoc"} if reorders else False
        # Without the GIL, the threads that watch for Ctrl-C and for a lost parent still run.
        kernel = numba_internals.njit(
            function,
            counts_references=allocates,
            nogil=True,
            error_model="numpy",
            fastmath=fastmath,
            forceinline=inline,
        )
        cache.attach(kernel)
    kernel.allocates = allocates
    return kernel


def is_kernel(value: Any) -> bool:
    """Whether a value is a compiled function, or would be if compiling were on."""
    return callable(value) and (not COMPILED or numba.extending.is_jitted(value))


_pinned: dict[tuple[types.ModuleType, str], types.ModuleType] = {}


def pinned(rules: types.ModuleType) -> types.ModuleType:
    """Returns a snapshot of a game's module of kernels, which a later edit does not change.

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
    """Returns a copy of a module of shared kernels that calls one game's rules.

    The rules are bound as a global, since Numba cannot cache a kernel that gets them as an argument
    or in a closure.

    Args:
        template: A module whose kernels call a global named `rules`.
        rules: The game's module of kernels.
        **others: Values for other globals of `template`.
    """
    copy = types.ModuleType(template.__name__)
    scope = {**vars(template), "rules": rules, **others}
    for name, kernel in vars(template).items():
        if is_kernel(kernel) and kernel.__module__ == template.__name__:
            function = types.FunctionType(kernel.py_func.__code__, scope, name)
            scope[name] = njit(function, allocates=kernel.allocates)
    vars(copy).update(scope)
    return copy
