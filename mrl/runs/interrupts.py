"""Turns Ctrl-C and SIGTERM into a request to stop between episodes."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def deferred() -> Iterator[threading.Event]:
    """Yields an event that the first signal sets. A second one interrupts at once."""
    requested = threading.Event()

    def handle(*_: Any) -> None:
        if requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = [signal.signal(number, handle) for number in numbers]
    try:
        yield requested
    finally:
        for number, handler in zip(numbers, before):
            signal.signal(number, handler)
