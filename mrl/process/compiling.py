"""A clock that stands still while kernels or networks compile, for budgets in minutes."""

import contextlib
import time
from collections.abc import Iterator

_depth = 0
_began = _seconds = 0.0


def begin() -> None:
    global _depth, _began
    if _depth == 0:
        _began = time.monotonic()
    _depth += 1


def end() -> None:
    global _depth
    _depth -= 1
    if _depth == 0:
        add(time.monotonic() - _began)


@contextlib.contextmanager
def timed() -> Iterator[None]:
    begin()
    try:
        yield
    finally:
        end()


def add(more: float) -> None:
    """Counts time that this process spent waiting for another one to compile."""
    global _seconds
    _seconds += more


def seconds() -> float:
    """Returns how long this process has compiled."""
    return _seconds


def clock() -> float:
    """Returns `time.monotonic()` less the time spent compiling."""
    return time.monotonic() - _seconds
