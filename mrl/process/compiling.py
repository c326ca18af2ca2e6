"""A clock that stands still while kernels or networks compile, for budgets in minutes.

mrl's kernels and networks always stop the clock. Other code that Numba compiles, such as a user's
own `numba.njit` functions, stops it only within `timed_run`.
"""

import contextlib
import time
from collections.abc import Callable, Iterator

Watcher = Callable[[], contextlib.AbstractContextManager[None]]

_depth = 0
_began = _seconds = 0.0
_watchers: list[Watcher] = []
_runs: list[contextlib.ExitStack] = []  # The timed runs that are under way.


@contextlib.contextmanager
def timed() -> Iterator[None]:
    """Counts the time in this block as compile time. Nested blocks count once."""
    global _depth, _began
    if _depth == 0:
        _began = time.monotonic()
    _depth += 1
    try:
        yield
    finally:
        _depth -= 1
        if _depth == 0:
            add(time.monotonic() - _began)


def add_watcher(watcher: Watcher) -> None:
    """Registers a context manager that times a compiler, to be active during every timed run."""
    _watchers.append(watcher)
    for run in _runs:
        run.enter_context(watcher())


@contextlib.contextmanager
def timed_run() -> Iterator[None]:
    """Marks work that has a budget of time, during which all of Numba's compiling is counted."""
    with contextlib.ExitStack() as run:
        _runs.append(run)
        run.callback(_runs.remove, run)
        for watcher in _watchers:
            run.enter_context(watcher())
        yield


def add(more: float) -> None:
    """Counts `more` seconds as compile time, such as those spent waiting for a worker's."""
    global _seconds
    _seconds += more


def seconds() -> float:
    """Returns how many seconds this process has spent compiling."""
    return _seconds


def clock() -> float:
    """Returns `time.monotonic()` less the time spent compiling."""
    return time.monotonic() - _seconds
