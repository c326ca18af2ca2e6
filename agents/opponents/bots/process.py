"""The client of `runner`: starts that program, and exchanges messages with bots under deadlines."""

import contextlib
import json
import os
import pathlib
import select
import signal
import socket
import subprocess
import time
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl.base import errors

MAX_OUTPUT = 1 << 16  # Bytes of a bot's printed output that are kept for each game.
_HEAD_BYTES = 1 << 13  # This many of them come from the start, and the rest from the end.
_MAX_REPLY = 1 << 22
_START_SECONDS = 120  # For importing libraries.
_RUNNER = str(pathlib.Path(__file__).with_name("runner.py"))


class Libraries(NamedTuple):
    """The libraries that the runner imports once, before any of a bot's games.

    Attributes:
        names: The names of the modules to import.
        is_exclusive: Whether the runner must have imported no other libraries, because the bot sets
            environment variables that libraries read on import.
    """

    names: tuple[str, ...] = ()
    is_exclusive: bool = False


def _environment() -> dict[str, str]:
    # Beside other bots, torch's threads spin as they wait for a core, and a move takes far longer.
    defaults = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1"}
    return {**defaults, **os.environ, "PYTHONIOENCODING": "utf-8:backslashreplace"}


class _Runner:
    """A handle on a `runner` process, which forks bots and exits when this process does."""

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
        """Asks the runner to import libraries and, given four `descriptors`, to fork a bot."""
        new = [name for name in libraries if name not in self._imported]
        self._imported.update(new)
        if new or descriptors:
            with contextlib.suppress(OSError):  # `BotProcess` detects a dead runner.
                socket.send_fds(self._control, [b" "], descriptors)
                self._control.sendall(json.dumps(new).encode() + b"\n")


_runners: dict[tuple[Any, ...], _Runner] = {}


def get_runner(python: str, libraries: Libraries) -> _Runner:
    """Returns a live runner, and starts one if necessary.

    Bots share a runner unless they differ in interpreter, `PYTHON*` variables or exclusive
    libraries.
    """
    variables = [each for each in os.environ.items() if each[0].startswith("PYTHON")]
    key = os.getpid(), python, libraries.is_exclusive and libraries.names, *variables
    if key not in _runners or _runners[key].process.poll() is not None:
        _runners[key] = _Runner(python)
    return _runners[key]


def _decode_numpy(entries: dict[str, Any]) -> Any:
    """Restores a NumPy value in a reply to its type, which decides whether an engine accepts it."""
    if entries.keys() != {"__foreign__", "value"}:
        return entries
    kind = np.sctypeDict.get(entries["__foreign__"], np.array)
    return kind(entries["value"])


_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_decode = json.JSONDecoder(object_hook=_decode_numpy).decode


def _kill_session(session: int) -> None:
    for path in pathlib.Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getsid(int(path.name)) == session:
                os.kill(int(path.name), signal.SIGKILL)


def _stop(runner: _Runner, bot: int, lifeline: socket.socket, pipes: list[int]) -> None:
    """Ends a bot by closing its lifeline, and closes its pipes."""
    with contextlib.suppress(OSError):
        lifeline.shutdown(socket.SHUT_WR)
    if not select.select([lifeline], [], [], 1)[0] or runner.process.poll() is not None:
        _kill_session(bot)  # The runner did not end the bot's processes.
    lifeline.close()
    for pipe in pipes:
        os.close(pipe)


class BotProcess:
    """The process of one bot in one game. Calling `stop`, or garbage collection, ends it."""

    def __init__(self, python: str, libraries: Libraries, setup: dict[str, Any]):
        """Forks the bot from a runner.

        Args:
            python: The path of the interpreter.
            libraries: The libraries to import in advance. If that fails, the bot imports them.
            setup: The result of `FileFighter.setup`, which is sent before the first request.
        """
        none_ahead = libraries._replace(names=())
        if not (self._start(python, libraries) or self._start(python, none_ahead)):
            raise errors.UsageError(f"{python} cannot run bots; it must be Python 3.9 or later")
        place = {"cwd": os.getcwd(), "environment": _environment()}
        self._unsent = json.dumps(setup | place).encode() + b"\n"
        self._head, self._tail, self._dropped = b"", b"", 0

    def _start(self, python: str, libraries: Libraries) -> bool:
        """Asks a runner to fork the bot, and returns whether it did."""
        (bot_requests, self._requests), (self._replies, bot_replies) = os.pipe(), os.pipe()
        (self._printed, bot_output), (lifeline, bot_lifeline) = os.pipe(), socket.socketpair()
        theirs = bot_requests, bot_replies, bot_output, bot_lifeline.detach()
        ours, runner = [self._requests, self._replies, self._printed], get_runner(python, libraries)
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
        """The text that the bot has printed. Beyond `MAX_OUTPUT` bytes, the middle is left out."""
        gap = f"\n[{self._dropped:,} more bytes]\n".encode() if self._dropped else b""
        return (self._head + gap + self._tail).decode(errors="replace")

    def ask(self, request: dict[str, Any], seconds: float) -> dict[str, Any] | None:
        """Sends a request, and returns the reply, or `None` if none comes within `seconds`."""
        line = _encode(request).encode() + b"\n"
        unsent, self._unsent = self._send(memoryview(self._unsent + line)), b""
        reply, deadline, waiting = b"", time.monotonic() + seconds, select.poll()
        waiting.register(self._replies, select.POLLIN)
        waiting.register(self._printed, select.POLLIN)
        if unsent:
            waiting.register(self._requests, select.POLLOUT)
        while b"\n" not in reply:
            if (left := deadline - time.monotonic()) < 0:
                return None
            for pipe, _ in waiting.poll(1000 * min(left, 60)):
                if pipe == self._replies:
                    chunk = os.read(pipe, 1 << 16)
                    reply += chunk if chunk and len(reply) < _MAX_REPLY else b"\n"
                elif pipe == self._printed:
                    if not self._read_output():
                        waiting.unregister(pipe)
                elif not (unsent := self._send(unsent)):
                    waiting.unregister(pipe)
        if waiting.poll(0):  # The bot may have printed just before it replied.
            self._read_output()
        try:
            return dict(_decode(reply.partition(b"\n")[0].decode()))
        except (ValueError, TypeError, RecursionError):
            return {"error": "the process ended, or its reply was too large or unreadable"}

    def _send(self, unsent: memoryview) -> memoryview:
        """Writes as much as the request pipe accepts, and returns the remainder."""
        try:
            return unsent[os.write(self._requests, unsent) :]
        except BrokenPipeError:
            return unsent[:0]

    def _read_output(self) -> bool:
        """Reads the bot's pending printed output, and returns whether the pipe is still open."""
        try:
            chunk = os.read(self._printed, 1 << 20)
        except BlockingIOError:
            return True
        room = _HEAD_BYTES - len(self._head)
        self._head, rest = self._head + chunk[:room], self._tail + chunk[room:]
        self._tail = rest[_HEAD_BYTES - MAX_OUTPUT :]
        self._dropped += len(rest) - len(self._tail)
        return bool(chunk)
