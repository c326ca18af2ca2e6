"""The fork server that runs bots. It imports nothing from mrl, and runs on Python 3.9 or later.

The server imports the bots' libraries once, and forks a child for each seat of each game, so every
game starts from fresh module state. Its one argument is the file descriptor of a control socket.
Each message on that socket is a line of JSON that lists libraries to import.

A message that starts a bot also carries four file descriptors: requests and replies, with one line
of JSON for each message; the bot's printed output; and a lifeline, a socket that closes when mrl is
done with the bot or has died. When the bot exits or its lifeline closes, the server kills every
process that the bot started.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import glob
import hashlib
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

SERVERS_FOLDER = "/kaggle_simulations"  # Kaggle unpacks a submission into `agent` below this.
ACCESSES = ".mrl_bots"  # The subfolder of a bot's folder that records which files it has used.
_SEEDED_LIBRARIES = "numpy.random", "torch"
_PR_SET_CHILD_SUBREAPER = 36


class Struct(dict):
    """A dict whose keys are attributes too."""

    def __init__(self, entries: dict[str, Any]):
        dict.__init__(self, entries)
        self.__dict__ = self

    def __reduce__(self) -> tuple[Any, ...]:
        return Struct, (dict(self),)


def _seed_library(module: Any, seed: int) -> None:
    if module.__name__ == "torch":
        module.default_generator.manual_seed(seed)
    else:
        module.seed(seed % 2**32)


def _path_in_bot(path: Any, setup: dict[str, Any]) -> str | None:
    """Returns a path relative to the bot's folder, or `None` if it lies elsewhere."""
    path, folder = os.path.abspath(os.fsdecode(path)), os.path.dirname(setup["path"])
    for start in os.path.join(setup["alias"], "agent"), folder, os.path.realpath(folder):
        if path.startswith(os.path.join(start, "")):
            return os.path.relpath(path, start)
    return None


class _AccessRecorder:
    """An audit hook that records which files the bot writes, and which unexpected files it reads.

    Each access is recorded before it happens, so nothing is missed if the bot is killed.
    """

    def __init__(self, setup: dict[str, Any]):
        self._setup, self._counted = setup, set(setup["files"])
        self._folder, main = os.path.split(setup["path"])
        self._records = os.path.join(self._folder, ACCESSES, main)
        self._seen: set[str] = set()

    def __call__(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            writes = arguments[2] & (os.O_WRONLY | os.O_APPEND | os.O_TRUNC | os.O_EXCL)
            self._on_access(arguments[0], "written" if writes else "read")
        elif event == "os.rename":
            self._on_access(arguments[1], "written")

    def _on_access(self, path: Any, kind: str) -> None:
        with contextlib.suppress(OSError, ValueError):
            name = _path_in_bot(path, self._setup)
            if name is None or name in self._seen or _is_library_or_record(name):
                return
            exists = os.path.isfile(path)
            if exists or kind == "written":  # The first access in a game classifies the file.
                self._seen.add(name)
                if kind == "written" or name not in self._counted:
                    self._record(name, kind, exists)

    def _record(self, name: str, kind: str, exists: bool) -> None:
        key = hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
        if os.path.exists(record := os.path.join(self._records, f"{kind}_{key}.json")):
            return
        entry: dict[str, Any] = {"name": name, "digest": None, "was_counted": name in self._counted}
        if exists and (kind == "read" or entry["was_counted"]):
            with open(os.path.join(self._folder, name), "rb") as content:
                entry["digest"] = hashlib.sha256(content.read()).hexdigest()
        os.makedirs(self._records, exist_ok=True)
        with open(record, "x") as file:
            json.dump({"format_version": 1, **entry}, file)


def _is_library_or_record(name: str) -> bool:
    parts = name.split(os.sep)
    is_python = any(part.startswith("python3") for part in parts[:-1])
    return is_python or bool({ACCESSES, "__pycache__", "site-packages"} & set(parts))


class _ImportHook:
    """An import hook that seeds NumPy and torch, and redirects Kaggle's path in the bot's modules.

    `/kaggle_simulations` in their source is replaced with the local folder that stands in for it.
    """

    def __init__(self, setup: dict[str, Any]):
        self._setup = setup

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name in sys.builtin_module_names:
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
        if spec and spec.origin and name in _SEEDED_LIBRARIES:
            execute, seed = spec.loader.exec_module, self._setup["seed"]

            def execute_and_seed(module: Any) -> None:
                execute(module)
                _seed_library(module, seed)

            spec.loader.exec_module = execute_and_seed
            return spec
        origin = spec.origin if spec and spec.origin else ""
        if not (origin.endswith(".py") and _path_in_bot(origin, self._setup)):
            return None
        source = spec.loader.get_source(name)
        if SERVERS_FOLDER in source:
            code = compile(
                source.replace(SERVERS_FOLDER, self._setup["alias"]), spec.origin, "exec"
            )
            spec.loader.get_code = lambda _: code
        return spec


def _unshadow(folder: str) -> None:
    """Removes Kaggle's game folders from `sys.path`, and unloads modules that shadow the bot's.

    Some of Kaggle's games add their folders to the path, with modules such as `agents`.
    """
    inside = os.path.join("kaggle_environments", "envs")
    own = {name.partition(".")[0] for name in os.listdir(folder)}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in own and inside in str(vars(module).get("__spec__")):
            del sys.modules[name]
    sys.path[:] = [path for path in sys.path if inside not in path]


def load(setup: dict[str, Any]) -> Any:
    """Runs the bot's main file, and returns the last callable that it defines, or `None`.

    As on Kaggle, the bot's folder is on `sys.path` only while the file is loading.
    """
    path, seed, alias = setup["path"], setup["seed"], setup["alias"]
    folder = os.path.dirname(path)
    sys.argv[:] = [path]
    random.seed(seed)
    for name in sys.modules.keys() & _SEEDED_LIBRARIES:
        _seed_library(sys.modules[name], seed)
    if os.path.isdir(folder):
        _unshadow(folder)
    sys.meta_path.insert(0, _ImportHook(setup))
    scope: dict[str, Any] = {}
    sys.path.append(folder)
    exec(compile(setup["source"].replace(SERVERS_FOLDER, alias), path, "exec"), scope)
    sys.path.pop()
    return next((value for value in reversed(scope.values()) if callable(value)), None)


def arguments_of(agent: Any, request: Struct) -> list[Any]:
    """Returns the observation and the configuration, cut to the number that `agent` takes."""
    arguments = [request["observation"], request["configuration"]]
    return arguments[: agent.__code__.co_argcount] if hasattr(agent, "__code__") else arguments


def _limit_memory(extra_bytes: int) -> None:
    """Limits the process's data to its current size plus `extra_bytes`.

    The libraries that are already loaded are not charged to the bot, as they may be another bot's.
    """
    with contextlib.suppress(ValueError, OSError), open("/proc/self/statm") as file:
        extra_bytes += int(file.read().split()[5]) * resource.getpagesize()
    with contextlib.suppress(ValueError, OSError):  # Some systems have no such limit.
        resource.setrlimit(resource.RLIMIT_DATA, (extra_bytes, extra_bytes))


def _encode_foreign(value: Any) -> Any:
    """Encodes a non-JSON value with its type's name, as Kaggle takes no NumPy number as an int."""
    return {"__foreign__": type(value).__name__, "value": getattr(value, "tolist", str)()}


def serve(requests: TextIO, replies: TextIO) -> None:
    """Runs in the bot's process: reads the setup, and answers each request with a JSON line."""
    setup, agent = json.loads(requests.readline()), None
    with contextlib.suppress(OSError):
        os.chdir(setup["cwd"])
    os.environ.clear()
    os.environ.update(setup["environment"])
    _limit_memory(setup["memory"])
    if setup["files"] is not None:
        sys.addaudithook(_AccessRecorder(setup))
    decode = json.JSONDecoder(object_hook=Struct).decode
    encode = json.JSONEncoder(default=_encode_foreign, skipkeys=True).encode
    for line in requests:
        request, started = decode(line), time.perf_counter()
        try:
            if agent is None:  # As on Kaggle, loading is part of the first move.
                agent = load(setup)
            if agent is None or not request:
                reply = json.dumps({"callable": agent is not None})
            else:
                action = agent(*arguments_of(agent, request))
                content = {"action": action, "seconds": time.perf_counter() - started}
                reply = encode(content)
        except BaseException as error:
            frames = error.__traceback__
            while frames and frames.tb_frame.f_code.co_filename == __file__:
                frames = frames.tb_next
            text = "".join(traceback.format_exception(type(error), error, frames))
            reply = json.dumps({"error": text[-8000:]})
        replies.write(reply + "\n")
        replies.flush()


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
    """Makes this process a subreaper on Linux, so that orphaned descendants become its children."""
    if sys.platform == "linux":
        _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


class Server:
    """Forks bots on request, and cleans up their processes when they end."""

    def __init__(self, control: socket.socket):
        self._control = control
        self._bots: dict[int, tuple[int, int]] = {}  # (replies, lifeline) by process id.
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
            if self._control.fileno() in ready and not self._handle_message():
                break
        for bot in list(self._bots):
            self._end(bot)

    def _handle_message(self) -> bool:
        """Handles one control message, and returns whether mrl is still connected."""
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
        gc.freeze()  # A collection in the bot would copy the pages of every library.
        bot = os.fork()
        if bot == 0:
            try:
                os.setsid()  # The server must survive a bot that kills its own process group.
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
        """Kills a bot and its descendants, and writes how it ended to its reply pipe."""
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
        del sys.path[0]  # The modules beside this file would shadow a bot's modules.
    Server(socket.socket(fileno=int(sys.argv[1]))).run()
    os._exit(0)
