"""The other end of `runner`: starts it, and talks to a bot without waiting past a deadline."""

import contextlib
import json
import os
import pathlib
import select
import selectors
import signal
import socket
import subprocess
import time
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl.base import errors

MAX_OUTPUT = 1 << 16  # Bytes that are kept of what a bot prints in a game,
_FIRST_OUTPUT = 1 << 13  # of which these are from its start and the others from its end.
_MAX_REPLY = 1 << 22
_START_SECONDS = 120  # For importing libraries.
_RUNNER = str(pathlib.Path(__file__).with_name("runner.py"))


class Libraries(NamedTuple):
    """The modules to import once, before any of a bot's games."""

    names: tuple[str, ...] = ()
    #: Whether no others may be loaded: the bot sets variables that they would read on import.
    is_exclusive: bool = False


def _environment() -> dict[str, str]:
    # Beside other bots, torch's threads spin as they wait for a core, and a move takes far longer.
    defaults = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1"}
    return {**defaults, **os.environ, "PYTHONIOENCODING": "utf-8:backslashreplace"}


class _Runner:
    """A process that forks bots for this process, and ends with it."""

    def __init__(self, python: str):
        self._control, theirs = socket.socketpair()
        try:
            self.process = subprocess.Popen(
                [python, "-u", "-B", _RUNNER, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                env=_environment(),
            )
        except OSError as error:
            raise errors.UsageError(f"cannot run the Python {python}: {error.strerror}") from None
        finally:
            theirs.close()
        self._imported: set[str] = set()

    def send(self, libraries: Sequence[str], descriptors: Sequence[int] = ()) -> None:
        new = [name for name in libraries if name not in self._imported]
        self._imported.update(new)
        if new or descriptors:
            with contextlib.suppress(OSError):  # Whoever waits for it will notice.
                socket.send_fds(self._control, [b" "], descriptors)
                self._control.sendall(json.dumps(new).encode() + b"\n")


_runners: dict[tuple[Any, ...], _Runner] = {}


def runner_of(python: str, libraries: Libraries) -> _Runner:
    """Returns a live runner. Bots share one, unless they need it to have started otherwise."""
    variables = [each for each in os.environ.items() if each[0].startswith("PYTHON")]
    key = os.getpid(), python, libraries.is_exclusive and libraries.names, *variables
    if key not in _runners or _runners[key].process.poll() is not None:
        _runners[key] = _Runner(python)
    return _runners[key]


def _revived(entries: dict[str, Any]) -> Any:
    """NumPy's numbers come back as what they were, since an engine may take or refuse them."""
    if entries.keys() != {"__foreign__", "value"}:
        return entries
    kind = np.sctypeDict.get(entries["__foreign__"], np.array)
    return kind(entries["value"])


def _kill_session(session: int) -> None:
    for path in pathlib.Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getsid(int(path.name)) == session:
                os.kill(int(path.name), signal.SIGKILL)


def _stop(runner: _Runner, bot: int, lifeline: socket.socket, pipes: list[int]) -> None:
    with contextlib.suppress(OSError):
        lifeline.shutdown(socket.SHUT_WR)
    if not select.select([lifeline], [], [], 1)[0] or runner.process.poll() is not None:
        _kill_session(bot)  # The runner could not tidy up.
    lifeline.close()
    for pipe in pipes:
        os.close(pipe)


class BotProcess:
    """One bot, from its first move until `stop`."""

    def __init__(self, python: str, libraries: Libraries, setup: dict[str, Any]):
        """If importing the `libraries` ahead fails, the bot is left to import them itself."""
        none_ahead = libraries._replace(names=())
        if not (self._start(python, libraries) or self._start(python, none_ahead)):
            raise errors.UsageError(f"{python} cannot run bots; it must be Python 3.9 or later")
        place = {"cwd": os.getcwd(), "environment": _environment()}
        self._unsent = json.dumps(setup | place).encode() + b"\n"
        self._first, self._last, self._dropped = b"", b"", 0

    def _start(self, python: str, libraries: Libraries) -> bool:
        (its_requests, self._requests), (self._replies, its_replies) = os.pipe(), os.pipe()
        (self._printed, its_output), (lifeline, its_lifeline) = os.pipe(), socket.socketpair()
        theirs = its_requests, its_replies, its_output, its_lifeline.detach()
        ours, runner = [self._requests, self._replies, self._printed], runner_of(python, libraries)
        runner.send(libraries.names, theirs)
        for pipe in theirs:
            os.close(pipe)
        for pipe in ours:
            os.set_blocking(pipe, False)
        bot = 0
        with contextlib.suppress(OSError, ValueError):
            if select.select([lifeline], [], [], _START_SECONDS)[0]:
                bot = int(lifeline.recv(32))
        self.stop = weakref.finalize(self, _stop, runner, bot or -1, lifeline, ours)
        if not bot:
            runner.process.kill()
            runner.process.wait()
            self.stop()
        return bool(bot)

    @property
    def output(self) -> str:
        gap = f"\n[{self._dropped:,} more bytes]\n".encode() if self._dropped else b""
        return (self._first + gap + self._last).decode(errors="replace")

    def ask(self, request: dict[str, Any], seconds: float) -> dict[str, Any] | None:
        """Returns the reply, or `None` if none came in time."""
        unsent, self._unsent = memoryview(self._unsent + json.dumps(request).encode() + b"\n"), b""
        reply, deadline = b"", time.monotonic() + seconds
        with selectors.DefaultSelector() as selector:
            selector.register(self._requests, selectors.EVENT_WRITE)
            selector.register(self._replies, selectors.EVENT_READ)
            selector.register(self._printed, selectors.EVENT_READ)
            while b"\n" not in reply:
                if time.monotonic() > deadline:
                    return None
                for ready, _ in selector.select(min(deadline - time.monotonic(), 60)):
                    if ready.fd == self._replies:
                        chunk = os.read(self._replies, 1 << 16)
                        reply += chunk if chunk and len(reply) < _MAX_REPLY else b"\n"
                    elif ready.fd == self._printed:
                        if not self._listen():
                            selector.unregister(self._printed)
                    elif not (unsent := self._send(unsent)):
                        selector.unregister(self._requests)
        self._listen()
        try:
            return dict(json.loads(reply.partition(b"\n")[0], object_hook=_revived))
        except (ValueError, TypeError, RecursionError):
            return {"error": "the process ended, or its reply was too large or unreadable"}

    def _send(self, unsent: memoryview) -> memoryview:
        try:
            return unsent[os.write(self._requests, unsent) :]
        except BrokenPipeError:
            return unsent[:0]

    def _listen(self) -> bool:
        """Takes in what was printed. Returns whether more can come."""
        try:
            chunk = os.read(self._printed, 1 << 20)
        except BlockingIOError:
            return True
        room = _FIRST_OUTPUT - len(self._first)
        self._first, rest = self._first + chunk[:room], self._last + chunk[room:]
        self._last = rest[_FIRST_OUTPUT - MAX_OUTPUT :]
        self._dropped += len(rest) - len(self._last)
        return bool(chunk)
