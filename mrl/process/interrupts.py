"""Ctrl-C and SIGTERM: a stop at a point where work can be saved, and one that is never late."""

import contextlib
import math
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

_SIGNALS = signal.SIGINT, signal.SIGTERM
_FINISH_SECONDS = 2.0  # For the episode, batch or test that is under way.
_INTERRUPT_SECONDS, _EXIT_SECONDS = 4.0, 6.0
_TICK_SECONDS = 0.1

_abandon_at = math.inf
_is_saving = False
_received = threading.Event()


class Abandoned(KeyboardInterrupt):
    """A requested stop, raised by `check` where every agent is in a state that can be saved."""


@contextlib.contextmanager
def deferred() -> Iterator[threading.Event]:
    """Yields an event that the first signal sets. A second one interrupts at once."""
    global _abandon_at
    requested = threading.Event()

    def handle(*_: Any) -> None:
        global _abandon_at
        if requested.is_set():
            raise KeyboardInterrupt
        _abandon_at = time.monotonic() + _FINISH_SECONDS
        requested.set()

    numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    before = [signal.signal(number, handle) for number in numbers]
    try:
        yield requested
    finally:
        for number, handler in zip(numbers, before):
            signal.signal(number, handler)
        if requested.is_set():
            _abandon_at = math.inf


@contextlib.contextmanager
def held() -> Iterator[None]:
    """Lets a few quick changes to files all happen before a signal takes effect."""
    with deferred() as requested:
        yield
    if requested.is_set():
        signal.raise_signal(signal.SIGINT)


def check() -> None:
    """Raises `Abandoned` if a deferred stop has waited long enough. Long loops call it."""
    if _abandon_at < math.inf and time.monotonic() > _abandon_at:
        raise Abandoned


@contextlib.contextmanager
def saving() -> Iterator[None]:
    """Marks work that `enforce` waits for, however long it takes."""
    global _is_saving
    before, _is_saving = _is_saving, True
    try:
        yield
    finally:
        _is_saving = before


@contextlib.contextmanager
def quiet_on_closed_pipe() -> Iterator[None]:
    """Exits with 1 and no traceback if the reader of the output, such as `head`, has gone."""
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python flushes once more as it exits.
        sys.exit(1)


def was_received() -> bool:
    """Whether a signal has come since `enforce`. Libraries may turn one into any exception."""
    return _received.is_set()


def enforce(last_words: str) -> None:
    """Makes a signal end this process within seconds, whatever its main thread is doing.

    Python runs a handler only between its own instructions, and so never inside a kernel. A thread
    therefore hears of the signal, repeats it if the work goes on, and at last exits. Files are
    replaced atomically or appended to, so that is as safe as a kill.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that all is tidied up.
    ours, handlers = socket.socketpair()
    handlers.setblocking(False)
    signal.set_wakeup_fd(handlers.detach(), warn_on_full_buffer=False)

    def repeat() -> None:
        os.kill(os.getpid(), signal.SIGTERM)

    def on_unraisable(event: Any, otherwise: Any = sys.unraisablehook) -> None:
        """Python drops an exception that falls in a finaliser or a garbage collector's callback."""
        if isinstance(event.exc_value, KeyboardInterrupt):
            threading.Timer(_TICK_SECONDS, repeat).start()
        else:
            otherwise(event)

    def wait(seconds: float) -> None:
        while seconds > 0:
            time.sleep(_TICK_SECONDS)
            seconds -= 0 if _is_saving else _TICK_SECONDS

    def watch() -> None:
        while ours.recv(1)[0] not in _SIGNALS:
            pass
        _received.set()
        wait(_INTERRUPT_SECONDS)
        repeat()
        wait(_EXIT_SECONDS - _INTERRUPT_SECONDS)
        with contextlib.suppress(OSError):
            os.write(2, f"{last_words}\n".encode())
        os._exit(130)

    sys.unraisablehook = on_unraisable
    threading.Thread(target=watch, daemon=True).start()
