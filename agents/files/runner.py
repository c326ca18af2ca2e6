"""The program that runs one bot for one game. It imports nothing of mrl, so that it starts fast.

Its arguments are three pipes: requests and replies, which carry a line of JSON each, and a lifeline
that is never written to. The bot runs in a child. When the bot ends, or the lifeline closes because
mrl is done or dead, this process kills its whole group.
"""

import contextlib
import json
import os
import random
import resource
import signal
import sys
import threading
import time
import traceback
from typing import Any, TextIO


class Struct(dict[str, Any]):
    """A dict whose keys are attributes too."""

    def __init__(self, entries: dict[str, Any]):
        super().__init__(entries)
        self.__dict__ = self

    def __reduce__(self) -> tuple[Any, ...]:
        return Struct, (dict(self),)


def load(path: str, source: str, seed: int) -> Any:
    """Kaggle's rule: the agent is the last callable that the file defines or imports."""
    sys.argv[:] = [path]
    sys.path.append(os.path.dirname(path))
    random.seed(seed)
    scope: dict[str, Any] = {}
    exec(compile(source, path, "exec"), scope)
    if "numpy" in sys.modules and "seed" not in source:  # A bot that seeds itself is left alone.
        sys.modules["numpy"].random.seed(seed % 2**32)
    return next((value for value in reversed(scope.values()) if callable(value)), None)


def answer(agent: Any, request: Struct) -> Any:
    arguments = [request["observation"], request["configuration"]]
    if hasattr(agent, "__code__"):
        arguments = arguments[: agent.__code__.co_argcount]
    return agent(*arguments)


def serve(requests: TextIO, replies: TextIO) -> None:
    setup, agent = json.loads(requests.readline()), None
    with contextlib.suppress(ValueError, OSError):  # Some systems have no such limit.
        resource.setrlimit(resource.RLIMIT_DATA, (setup["memory"], setup["memory"]))
    for line in requests:
        request, started = json.loads(line, object_hook=Struct), time.perf_counter()
        try:
            if agent is None:  # As on Kaggle, loading is part of the first move.
                agent = load(setup["path"], setup["source"], setup["seed"])
            if agent is None or not request:
                reply = json.dumps({"callable": agent is not None})
            else:
                content = {
                    "action": answer(agent, request),
                    "seconds": time.perf_counter() - started,
                }
                # Kaggle takes no NumPy number for an int, so none must turn into one here.
                reply = json.dumps(
                    content, default=lambda value: f"<{type(value).__name__}>", skipkeys=True
                )
        except BaseException as error:
            frames = error.__traceback__
            while frames and frames.tb_frame.f_code.co_filename == __file__:
                frames = frames.tb_next
            reply = json.dumps(
                {"error": "".join(traceback.format_exception(type(error), error, frames))[-8000:]}
            )
        print(reply, file=replies, flush=True)


def main() -> None:
    requests, replies, lifeline = map(int, sys.argv[1:])
    bot = os.fork()
    if bot == 0:
        os.close(lifeline)
        serve(os.fdopen(requests), os.fdopen(replies, "w"))
        os._exit(0)
    os.close(requests)

    def watch_lifeline() -> None:
        os.read(lifeline, 1)
        os.kill(bot, signal.SIGKILL)

    threading.Thread(target=watch_lifeline, daemon=True).start()
    code = os.waitstatus_to_exitcode(os.waitpid(bot, 0)[1])
    cause = f"exited with status {code}" if code >= 0 else f"was killed ({signal.strsignal(-code)})"
    os.set_blocking(replies, False)
    with contextlib.suppress(OSError):
        os.write(replies, f"{json.dumps({'error': f'the process {cause}'})}\n".encode())
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
