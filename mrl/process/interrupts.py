"""Handles Ctrl-C and SIGTERM: stops where work can be saved, and forces an exit if that is slow."""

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
_FINISH_SECONDS = 2.0  # Time allowed for the current episode, batch or evaluation to finish.
_INTERRUPT_SECONDS, _EXIT_SECONDS = 4.0, 6.0
_TICK_SECONDS = 0.1

_abandon_at = math.inf
_is_saving = False
_received = threading.Event()
_cancellations: dict[int, threading.Event] = {}  # By thread.


class StopRequested(KeyboardInterrupt):
    """Raised by `check` after a stop was requested, at a point where an agent can be saved."""


@contextlib.contextmanager
def deferred() -> Iterator[threading.Event]:
    """Defers SIGINT and SIGTERM, and yields an event that the first signal sets.

    A second signal raises `KeyboardInterrupt` at once.
    """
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
    """Delays SIGINT and SIGTERM until the block ends, so that a few quick file changes complete."""
    with deferred() as requested:
        yield
    if requested.is_set():
        signal.raise_signal(signal.SIGINT)


@contextlib.contextmanager
def cancelled_by(event: threading.Event) -> Iterator[None]:
    """Makes `check` raise in this thread while an event is set, which another thread may do."""
    _cancellations[threading.get_ident()] = event
    try:
        yield
    finally:
        del _cancellations[threading.get_ident()]


def check() -> None:
    """Raises `StopRequested` if a deferred signal is over two seconds old. For long loops."""
    if _cancellations and (event := _cancellations.get(threading.get_ident())) and event.is_set():
        raise StopRequested
    if _abandon_at < math.inf and time.monotonic() > _abandon_at:
        raise StopRequested


@contextlib.contextmanager
def saving() -> Iterator[None]:
    """Pauses the countdown of `enforce` while the block runs, so that a save can complete."""
    global _is_saving
    before, _is_saving = _is_saving, True
    try:
        yield
    finally:
        _is_saving = before


@contextlib.contextmanager
def quiet_on_closed_pipe() -> Iterator[None]:
    """Exits with status 1 and no traceback if the reader of stdout, such as `head`, has closed."""
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python flushes once more as it exits.
        sys.exit(1)


def was_received() -> bool:
    """Returns whether SIGINT or SIGTERM has arrived since `enforce` was called.

    Catching `KeyboardInterrupt` is not enough, because a library may turn it into another
    exception.
    """
    return _received.is_set()


def enforce(exit_message: str) -> None:
    """Makes SIGINT and SIGTERM end this process within seconds, whatever the main thread does.

    Python runs signal handlers only between bytecode instructions, and so never inside compiled
    code. A watchdog thread therefore waits for the signal, sends SIGTERM after 4 seconds, and exits
    the process after 6. Files are replaced atomically or appended to, so this exit is as safe as a
    kill.

    Args:
        exit_message: The line to print on standard error if the exit has to be forced.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Makes SIGTERM run cleanup code.
    wakeup_reader, wakeup_writer = socket.socketpair()
    wakeup_writer.setblocking(False)
    signal.set_wakeup_fd(wakeup_writer.detach(), warn_on_full_buffer=False)

    def send_sigterm() -> None:
        os.kill(os.getpid(), signal.SIGTERM)

    def on_unraisable(event: Any, default_hook: Any = sys.unraisablehook) -> None:
        """Resends a signal whose exception Python dropped, in a finaliser or a GC callback."""
        if isinstance(event.exc_value, KeyboardInterrupt):
            threading.Timer(_TICK_SECONDS, send_sigterm).start()
        else:
            default_hook(event)

    def wait(seconds: float) -> None:
        while seconds > 0:
            time.sleep(_TICK_SECONDS)
            seconds -= 0 if _is_saving else _TICK_SECONDS

    def watch() -> None:
        while wakeup_reader.recv(1)[0] not in _SIGNALS:
            pass
        _received.set()
        wait(_INTERRUPT_SECONDS)
        send_sigterm()
        wait(_EXIT_SECONDS - _INTERRUPT_SECONDS)
        with contextlib.suppress(OSError):
            os.write(2, f"{exit_message}\n".encode())
        os._exit(130)

    sys.unraisablehook = on_unraisable
    threading.Thread(target=watch, daemon=True).start()
