"""The program that runs bots. It imports nothing of mrl, so that any Python from 3.9 on can be it.

It imports the bots' libraries once, and forks a child for each seat of each game, which so starts
from fresh module state. Its argument is a socket. Each message there is a line of JSON with the
libraries to import; one that starts a game also brings four descriptors: requests and replies,
which carry a line of JSON each, the bot's output, and a lifeline. When the bot ends, or its
lifeline closes because mrl is done or dead, this process kills all that the bot started.
"""

from __future__ import annotations

import contextlib
import ctypes
import glob
import importlib
import importlib.machinery
import json
import os
import random
import resource
import select
import signal
import socket
import sys
import time
import traceback
from typing import Any, TextIO

SERVERS_FOLDER = "/kaggle_simulations"  # A submission is unpacked into its `agent`.
_PR_SET_CHILD_SUBREAPER = 36


class Struct(dict):
    """A dict whose keys are attributes too."""

    def __init__(self, entries: dict[str, Any]):
        super().__init__(entries)
        self.__dict__ = self

    def __reduce__(self) -> tuple[Any, ...]:
        return Struct, (dict(self),)


class _Hooks:
    """Seeds NumPy if and when the bot loads it, and shows its own modules where their folder is."""

    def __init__(self, seed: int, folder: str, alias: str):
        self._seed, self._folder, self._alias = seed % 2**32, os.path.join(folder, ""), alias

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name in sys.builtin_module_names:
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
        if spec and name == "numpy.random":
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (execute(module), module.seed(self._seed))
            return spec
        origin = os.path.realpath(spec.origin) if spec and spec.origin else ""
        if not (origin.startswith(self._folder) and origin.endswith(".py")):
            return None
        source = spec.loader.get_source(name)
        if SERVERS_FOLDER in source:
            code = compile(source.replace(SERVERS_FOLDER, self._alias), spec.origin, "exec")
            spec.loader.get_code = lambda _: code
        return spec


def _unshadow(folder: str) -> None:
    """Some of Kaggle's games put folders of theirs on the path, with modules such as `agents`."""
    inside = os.path.join("kaggle_environments", "envs")
    own = {name.partition(".")[0] for name in os.listdir(folder)}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in own and inside in str(vars(module).get("__spec__")):
            del sys.modules[name]
    sys.path[:] = [path for path in sys.path if inside not in path]


def load(setup: dict[str, Any]) -> Any:
    """Kaggle's rule: siblings can be imported while loading, and the last callable is the agent."""
    path, seed, alias = setup["path"], setup["seed"], setup["alias"]
    folder = os.path.dirname(path)
    sys.argv[:] = [path]
    random.seed(seed)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(seed % 2**32)
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(seed)
    if os.path.isdir(folder):
        _unshadow(folder)
    sys.meta_path.insert(0, _Hooks(seed, os.path.realpath(folder), alias))
    scope: dict[str, Any] = {}
    sys.path.append(folder)
    exec(compile(setup["source"].replace(SERVERS_FOLDER, alias), path, "exec"), scope)
    sys.path.pop()
    return next((value for value in reversed(scope.values()) if callable(value)), None)


def answer(agent: Any, request: Struct) -> Any:
    arguments = [request["observation"], request["configuration"]]
    if hasattr(agent, "__code__"):
        arguments = arguments[: agent.__code__.co_argcount]
    return agent(*arguments)


def _limit_memory(more: int) -> None:
    """The libraries that are loaded already may be another bot's, and do not count."""
    with contextlib.suppress(ValueError, OSError), open("/proc/self/statm") as file:
        more += int(file.read().split()[5]) * resource.getpagesize()
    with contextlib.suppress(ValueError, OSError):  # Some systems have no such limit.
        resource.setrlimit(resource.RLIMIT_DATA, (more, more))


def _plain(value: Any) -> Any:
    """Kaggle takes no NumPy number for an int, so none must turn into one here."""
    return {"__foreign__": type(value).__name__, "value": getattr(value, "tolist", str)()}


def serve(requests: TextIO, replies: TextIO) -> None:
    setup, agent = json.loads(requests.readline()), None
    with contextlib.suppress(OSError):
        os.chdir(setup["cwd"])
    os.environ.clear()
    os.environ.update(setup["environment"])
    _limit_memory(setup["memory"])
    for line in requests:
        request, started = json.loads(line, object_hook=Struct), time.perf_counter()
        try:
            if agent is None:  # As on Kaggle, loading is part of the first move.
                agent = load(setup)
            if agent is None or not request:
                reply = json.dumps({"callable": agent is not None})
            else:
                action = answer(agent, request)
                content = {"action": action, "seconds": time.perf_counter() - started}
                reply = json.dumps(content, default=_plain, skipkeys=True)
        except BaseException as error:
            frames = error.__traceback__
            while frames and frames.tb_frame.f_code.co_filename == __file__:
                frames = frames.tb_next
            text = "".join(traceback.format_exception(type(error), error, frames))
            reply = json.dumps({"error": text[-8000:]})
        print(reply, file=replies, flush=True)


def _children() -> list[int]:
    with contextlib.suppress(OSError), open(f"/proc/self/task/{os.getpid()}/children") as file:
        return list(map(int, file.read().split()))
    found = []
    for status in glob.glob("/proc/[0-9]*/stat"):  # Not all kernels list a process's children.
        with contextlib.suppress(OSError, IndexError), open(status, "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(status.split("/")[2]))
    return found


def _adopt_orphans() -> None:
    """On Linux, what a descendant leaves behind then becomes this process's child."""
    if sys.platform == "linux":
        _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


class Server:
    def __init__(self, control: socket.socket):
        self._control = control
        self._bots: dict[int, tuple[int, int]] = {}  # Each one's replies and lifeline, by its id.
        self._signals, self._wake = os.pipe()
        os.set_blocking(self._wake, False)
        signal.set_wakeup_fd(self._wake)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        _adopt_orphans()

    def run(self) -> None:
        while True:
            lifelines = {lifeline: bot for bot, (_, lifeline) in self._bots.items()}
            ready = select.select([self._control.fileno(), self._signals, *lifelines], [], [])[0]
            for bot in (lifelines[each] for each in ready if each in lifelines):
                self._end(bot)
            if self._signals in ready:
                os.read(self._signals, 4096)
                for bot in list(self._bots):
                    ended, status = os.waitpid(bot, os.WNOHANG)
                    if ended:
                        self._end(bot, status)
            if self._control.fileno() in ready and not self._obey():
                break
        for bot in list(self._bots):
            self._end(bot)

    def _obey(self) -> bool:
        """Returns whether mrl is still there."""
        line, descriptors, _, _ = socket.recv_fds(self._control, 1, 4)
        while line and not line.endswith(b"\n"):
            line += self._control.recv(1) or b"[]\n"
        for name in json.loads(line or "[]"):
            with contextlib.suppress(BaseException):  # The bot will meet the same error itself.
                importlib.import_module(name)
        if descriptors:
            self._start(*descriptors)
        return bool(line)

    def _start(self, requests: int, replies: int, output: int, lifeline: int) -> None:
        bot = os.fork()
        if bot == 0:
            try:
                os.setsid()  # A bot that kills its own group must leave this process to tidy up.
                _adopt_orphans()
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os.dup2(output, 1)
                os.dup2(output, 2)
                others = [each for pair in self._bots.values() for each in pair]
                for each in (self._control.detach(), self._signals, self._wake, lifeline, *others):
                    os.close(each)
                serve(os.fdopen(requests), os.fdopen(replies, "w"))
            finally:
                os._exit(0)
        os.close(requests)
        os.close(output)
        self._bots[bot] = replies, lifeline
        with contextlib.suppress(OSError):
            os.write(lifeline, str(bot).encode())

    def _end(self, bot: int, status: int | None = None) -> None:
        replies, lifeline = self._bots.pop(bot)
        with contextlib.suppress(OSError):
            os.killpg(bot, signal.SIGKILL)
        if status is None:
            os.kill(bot, signal.SIGKILL)
            status = os.waitpid(bot, 0)[1]
        code = os.waitstatus_to_exitcode(status)
        cause = (
            f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"
        )
        os.set_blocking(replies, False)
        with contextlib.suppress(OSError):
            os.write(replies, f"{json.dumps({'error': f'the process {cause}'})}\n".encode())
        while orphans := set(_children()) - self._bots.keys():
            for orphan in orphans:
                os.kill(orphan, signal.SIGKILL)
                os.waitpid(orphan, 0)
        os.close(replies)
        os.close(lifeline)


if __name__ == "__main__":
    _LIBC = ctypes.CDLL(None)
    if sys.path[0] == os.path.dirname(os.path.abspath(__file__)):
        del sys.path[0]  # Its neighbours would hide a bot's modules.
    Server(socket.socket(fileno=int(sys.argv[1]))).run()
    os._exit(0)
