"""The program that runs one bot for one game. It imports nothing of mrl, so that it starts fast.

Its arguments are three pipes: requests and replies, which carry a line of JSON each, and a lifeline
that is never written to. The bot runs in a child. When the bot ends, or the lifeline closes because
mrl is done or dead, this process kills all that the bot started.
"""

import contextlib
import ctypes
import glob
import importlib.machinery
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

_PR_SET_CHILD_SUBREAPER = 36


class Struct(dict[str, Any]):
    """A dict whose keys are attributes too."""

    def __init__(self, entries: dict[str, Any]):
        super().__init__(entries)
        self.__dict__ = self

    def __reduce__(self) -> tuple[Any, ...]:
        return Struct, (dict(self),)


class NumpySeeder:
    """An import hook that seeds NumPy's global generator, if and when the bot loads it."""

    def __init__(self, seed: int):
        self._seed = seed % 2**32

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec: Any = name == "numpy.random" and importlib.machinery.PathFinder.find_spec(name, path)
        if spec:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (execute(module), module.seed(self._seed))
        return spec or None


def load(path: str, source: str, seed: int) -> Any:
    """Kaggle's rule: siblings can be imported while loading, and the last callable is the agent."""
    sys.argv[:] = [path]
    random.seed(seed)
    sys.meta_path.insert(0, NumpySeeder(seed))
    scope: dict[str, Any] = {}
    sys.path.append(os.path.dirname(path))
    exec(compile(source, path, "exec"), scope)
    sys.path.pop()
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


def kill_orphans() -> None:
    """Ends what the bot started outside its group. On Linux that has become this process's."""
    while True:
        orphans = []
        for status in glob.glob("/proc/[0-9]*/stat"):  # Not all kernels list a process's children.
            with contextlib.suppress(OSError, IndexError), open(status, "rb") as file:
                if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    orphans.append(status.split("/")[2])
        if not orphans:
            return
        for orphan in map(int, orphans):
            os.kill(orphan, signal.SIGKILL)
            os.waitpid(orphan, 0)


def main() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    requests, replies, lifeline = map(int, sys.argv[1:])
    bot = os.fork()
    if bot == 0:
        os.setpgid(0, 0)  # A bot that kills its own group must leave this process to tidy up.
        os.close(lifeline)
        serve(os.fdopen(requests), os.fdopen(replies, "w"))
        os._exit(0)
    os.close(requests)

    def watch_lifeline() -> None:
        os.read(lifeline, 1)
        with contextlib.suppress(ProcessLookupError):
            os.kill(bot, signal.SIGKILL)

    threading.Thread(target=watch_lifeline, daemon=True).start()
    code = os.waitstatus_to_exitcode(os.waitpid(bot, 0)[1])
    cause = f"exited with status {code}" if code >= 0 else f"was killed ({signal.strsignal(-code)})"
    os.set_blocking(replies, False)
    with contextlib.suppress(OSError):
        os.write(replies, f"{json.dumps({'error': f'the process {cause}'})}\n".encode())
    with contextlib.suppress(OSError):
        os.killpg(bot, signal.SIGKILL)
    kill_orphans()
    os._exit(0)


if __name__ == "__main__":
    main()
