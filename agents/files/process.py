"""The other end of `runner`: starts it, and talks to it without ever waiting past a deadline."""

import contextlib
import json
import os
import pathlib
import selectors
import signal
import subprocess
import sys
import time
import weakref
from typing import Any

MAX_OUTPUT = 1 << 16  # Bytes that are kept of what a bot prints in a game.
_MAX_REPLY = 1 << 22
_RUNNER = str(pathlib.Path(__file__).with_name("runner.py"))


def _kill_session(session: int) -> None:
    for path in pathlib.Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getsid(int(path.name)) == session:
                os.kill(int(path.name), signal.SIGKILL)


def _stop(process: subprocess.Popen[bytes], lifeline: int, pipes: list[int]) -> None:
    os.close(lifeline)
    try:
        process.wait(1)
    except subprocess.TimeoutExpired:
        pass
    finally:
        process.kill()
        if process.wait():  # It could not tidy up, so the bot's group may be left.
            _kill_session(process.pid)
        for pipe in pipes:
            os.close(pipe)


class BotProcess:
    """One bot, from its first move until `stop`."""

    def __init__(self, setup: dict[str, Any]):
        (its_requests, self._requests), (self._replies, its_replies) = os.pipe(), os.pipe()
        (its_lifeline, lifeline), (self._printed, its_output) = os.pipe(), os.pipe()
        theirs = (its_requests, its_replies, its_lifeline)
        process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-B", _RUNNER, *map(str, theirs)],
            stdin=subprocess.DEVNULL,
            stdout=its_output,
            stderr=its_output,
            pass_fds=theirs,
            start_new_session=True,
            env={"PYTHONHASHSEED": "0", **os.environ, "PYTHONIOENCODING": "utf-8:backslashreplace"},
        )
        for pipe in (*theirs, its_output):
            os.close(pipe)
        ours = [self._requests, self._replies, self._printed]
        for pipe in ours:
            os.set_blocking(pipe, False)
        self.stop = weakref.finalize(self, _stop, process, lifeline, ours)
        self._unsent = json.dumps(setup).encode() + b"\n"
        self._output, self._dropped = b"", 0

    @property
    def output(self) -> str:
        rest = f"\n[{self._dropped:,} more bytes]" if self._dropped else ""
        return self._output.decode(errors="replace") + rest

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
            return dict(json.loads(reply.partition(b"\n")[0]))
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
        kept = chunk[: MAX_OUTPUT - len(self._output)]
        self._output, self._dropped = self._output + kept, self._dropped + len(chunk) - len(kept)
        return bool(chunk)
