"""Starts the worker process that runs a Unity player, and exchanges messages with it."""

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
from typing import IO, Any

from mrl.base import errors
from mrl.environments.adapters.unity import libraries, worker

_SHUTDOWN_SECONDS = 2
_ports: set[int] = set()  # The ports of this process's open connections.


def _choose_port(first: int | None) -> int:
    """Returns any free port, or the first from `first` on that no open connection here uses."""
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


def _shut_down(process: Any, port: int, log: IO[bytes]) -> None:
    """Closes the worker's input so that the player quits, and then kills the process group."""
    with contextlib.suppress(OSError):
        process.stdin.close()
    select.select([process.stdout], [], [], _SHUTDOWN_SECONDS)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)  # Before `wait`, the id cannot be reused.
    process.wait()
    process.stdout.close()
    log.close()
    _ports.discard(port)


class Connection:
    """A pipe to the worker process. Any failure closes it and ends the worker and the player.

    Attributes:
        port: The port on 127.0.0.1 at which the worker listens for the player.
        close: A finalizer that ends the worker and the player. Only its first call has an effect.
    """

    def __init__(self, build: pathlib.Path, port: int | None, timeout: float):
        """Starts the worker, which starts the player on the first request.

        Args:
            build: The player's executable, for messages.
            port: The first port to try, or `None` for any free port.
            timeout: The seconds to wait for each reply.
        """
        python, self._build, self._timeout = libraries.python(), build, timeout
        self.port = _choose_port(port)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (`_shut_down` closes it)
        self._process: Any = subprocess.Popen(
            [python, "-I", worker.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,
        )
        _ports.add(self.port)
        self.close = weakref.finalize(self, _shut_down, self._process, self.port, self._log)

    def request(self, message: Any, hint: str = "") -> dict[str, Any]:
        """Sends a request and returns the worker's reply. `hint` ends any error message."""
        if not self.close.alive:
            raise errors.Error(f"{self._build} is closed")
        try:
            with contextlib.suppress(BrokenPipeError):  # A dead worker may have left a reply.
                self._process.stdin.write(worker.encode(message))
                self._process.stdin.flush()
            reply = self._receive()
            if "error" in reply:
                raise errors.Error(f"{self._build}: {reply['error']}{self._last_output()}{hint}")
            return reply
        except BaseException:
            self.close()
            raise

    def _receive(self) -> dict[str, Any]:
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

    def _last_output(self) -> str:
        """Returns the last line that the worker or the player printed, for an error message."""
        size = os.fstat(self._log.fileno()).st_size
        text = os.pread(self._log.fileno(), 2000, max(size - 2000, 0)).decode(errors="replace")
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        return f" (last output: {lines[-1][:200]})" if lines else ""
