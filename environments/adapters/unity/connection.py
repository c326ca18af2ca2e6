"""The worker process and its player, seen from mrl."""

import contextlib
import os
import pathlib
import select
import signal
import socket
import subprocess
import tempfile
import time
import weakref
from collections.abc import Callable
from typing import Any

from mrl.base import errors
from mrl.environments.adapters.unity import libraries, worker

_CLOSING_SECONDS = 2
_ports: set[int] = set()  # Those of this process's open connections.


def _take_port(first: int | None) -> int:
    """Returns any free port, or the first from `first` on that this process does not have."""
    port = first or 0
    while port in _ports:
        port += 1
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError as error:
            raise errors.UsageError(
                f"port {port} cannot be used ({error.strerror}); leave out the setting port"
            ) from None
        return int(probe.getsockname()[1])


def _end(process: Any, port: int, log: Any) -> None:
    """Asks the player to quit, and soon ends the whole group anyway."""
    with contextlib.suppress(OSError):
        process.stdin.close()
    select.select([process.stdout], [], [], _CLOSING_SECONDS)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)  # It is not reaped yet, so the id is still its own.
    process.wait()
    process.stdout.close()
    log.close()
    _ports.discard(port)


class Connection:
    """Any failure closes it, and leaves no process."""

    def __init__(self, build: pathlib.Path, port: int | None, timeout: float):
        python, self._build, self._timeout = libraries.python(), build, timeout
        self.port = _take_port(port)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (`_end` closes it)
        self._process: Any = subprocess.Popen(
            [python, "-I", worker.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,
        )
        _ports.add(self.port)
        self._finalizer = weakref.finalize(self, _end, self._process, self.port, self._log)
        self.close: Callable[[], Any] = self._finalizer

    def ask(self, request: Any, hint: str = "") -> Any:
        """Returns the worker's reply. `hint` ends the message of a failure."""
        if not self._finalizer.alive:
            raise errors.Error(f"{self._build} is closed")
        try:
            with contextlib.suppress(BrokenPipeError):  # Its last words are still there to read.
                self._process.stdin.write(worker.encode(request))
                self._process.stdin.flush()
            reply = self._receive()
            if "error" in reply:
                raise errors.Error(f"{self._build}: {reply['error']}{self._last_words()}{hint}")
            return reply
        except BaseException:
            self.close()
            raise

    def _receive(self) -> Any:
        deadline, pipe = time.monotonic() + self._timeout, self._process.stdout.fileno()
        received = bytearray()
        while b"\n" not in received[-(1 << 20) :]:
            if not select.select([pipe], [], [], max(deadline - time.monotonic(), 0))[0]:
                os.killpg(self._process.pid, signal.SIGKILL)
                return {
                    "error": f"the player gave no answer within the timeout of {self._timeout:g} s"
                }
            if not (chunk := os.read(pipe, 1 << 20)):
                return {"error": "the client library's process died"}
            received += chunk
        return worker.decode(bytes(received).splitlines()[-1])

    def _last_words(self) -> str:
        size = os.fstat(self._log.fileno()).st_size
        text = os.pread(self._log.fileno(), 2000, max(size - 2000, 0)).decode(errors="replace")
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        return f" (last output: {lines[-1][:200]})" if lines else ""
