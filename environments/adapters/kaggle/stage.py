"""A script that plays one game with an unpacked submission in Kaggle's own runner.

The script imports nothing of mrl, and makes its process resemble Kaggle's servers: mrl cannot be
imported, the user's files cannot be opened, and each seat has its own copy of the submission's
modules. Its argument is a JSON file with the plan that `rehearsing.play` wrote. It appends each
finding as a line of JSON to a file that the plan names, so the findings survive a submission that
crashes the process.
"""

from __future__ import annotations

import contextlib
import errno
import faulthandler
import json
import os
import random
import sys
from collections.abc import Callable
from typing import Any

#: Folders that any machine has in some form, and that libraries read.
_SYSTEM_FOLDERS = (
    "/bin /dev /etc /lib /lib64 /nix /opt /proc /run /sbin /sys /usr /var/lib /Library /System"
)
_GRACE_SECONDS = 2


def _is_within(path: str, *folders: str) -> bool:
    return any(f"{path}/".startswith(os.path.join(folder, "")) for folder in folders)


class _ImportHook:
    """An import hook, which is installed at both ends of `sys.meta_path`.

    The first instance, without `report`, refuses to import mrl. The last instance reports each
    module that no other finder found.
    """

    def __init__(self, report: Callable[..., None] | None = None):
        self._report = report

    def find_spec(self, name: str, *_: Any) -> None:
        if self._report:
            self._report(missing_module=name)
        elif name.partition(".")[0] == "mrl":
            raise ModuleNotFoundError("No module named 'mrl', which Kaggle lacks", name=name)


class _FileMonitor:
    """Hides the user's files from the submission, and reports each file that it looks for."""

    def __init__(self, plan: dict[str, Any], report: Callable[..., None]):
        self._plan, self._report, self._stat = plan, report, os.stat
        self._libraries = [sys.prefix, sys.base_prefix, *sys.path, __file__]
        self._system = [*_SYSTEM_FOLDERS.split(), *filter(os.path.isabs, os.get_exec_path())]
        self._written: set[str] = set()
        self._reported: set[tuple[str, bool]] = set()

    def install(self) -> None:
        sys.addaudithook(self._audit)
        os.stat = self._checked_stat
        for supported in os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks:
            supported.add(os.stat)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Handles the audit events that open, create, rename, list or load files."""
        if event == "open" and not isinstance(arguments[0], int):
            path = os.path.abspath(os.fsdecode(arguments[0]))
            if not arguments[2] & (os.O_WRONLY | os.O_APPEND | os.O_TRUNC | os.O_EXCL):
                self._check_access(path)
            elif self._is_hidden(path) and os.path.dirname(path) != self._plan["temporary"]:
                self._check_access(os.path.dirname(path), is_reported=False)
            if arguments[2] & os.O_CREAT:
                self._record_write(path)
        elif event == "os.mkdir" and not os.path.lexists(arguments[0]):
            self._record_write(os.path.abspath(os.fsdecode(arguments[0])))
        elif event == "os.rename":
            self._record_write(os.path.abspath(os.fsdecode(arguments[1])))
        elif event in ("os.listdir", "os.scandir") and not isinstance(arguments[0], int):
            if "importlib" not in sys._getframe(1).f_code.co_filename:
                self._report(listed=os.path.abspath(os.fsdecode(arguments[0] or ".")))
        elif event == "ctypes.dlopen" and "/" in os.fsdecode(arguments[0] or ""):
            self._check_access(os.path.abspath(os.fsdecode(arguments[0])))

    def _checked_stat(self, path: Any, **options: Any) -> os.stat_result:
        """Replaces `os.stat`, which `os.path.exists` and the like call without an audit event."""
        is_path = not isinstance(path, int) and options.get("dir_fd") is None
        # `path/.` exists only if `path` is a folder, and folders are not hidden.
        if is_path and not os.access(os.path.join(os.fsdecode(path), "."), os.F_OK):
            self._check_access(os.path.abspath(os.fsdecode(path)))
        return self._stat(path, **options)

    def _record_write(self, path: str) -> None:
        if path not in self._written:
            self._written.add(path)
            self._report(written=path)

    def _is_hidden(self, path: str) -> bool:
        if path in self._written or _is_within(path, self._plan["root"], *self._libraries):
            return False
        return _is_within(path, *self._plan["homes"]) or not _is_within(path, *self._system)

    def _check_access(self, path: str, is_reported: bool = True) -> None:
        """Reports an access to a path, and raises `FileNotFoundError` if the path is hidden."""
        is_hidden = self._is_hidden(path)
        if is_reported and (is_hidden or _is_within(path, self._plan["root"])):
            is_found = not is_hidden and os.access(path, os.F_OK)
            if path not in self._written and (path, is_found) not in self._reported:
                self._reported.add((path, is_found))
                self._report(**{"found" if is_found else "missing": path})
        if is_hidden:
            raise FileNotFoundError(errno.ENOENT, "Kaggle would have no such file", path)


def _unshadow(folder: str) -> None:
    """Removes from `sys.path` the game folders that would shadow the submission's modules.

    Some of Kaggle's games add their own folders to the path, with module names such as `agents`.
    """
    own = {name.partition(".")[0] for name in os.listdir(folder)}
    games = [path for path in sys.path if os.path.join("kaggle_environments", "envs") in path]
    for path in games:
        if shadowed := own & {name.partition(".")[0] for name in os.listdir(path)} - {"main"}:
            sys.path.remove(path)
            for name in [name for name in sys.modules if name.partition(".")[0] in shadowed]:
                del sys.modules[name]


def _supervise(agent_class: Any, plan: dict[str, Any], report: Callable[..., None]) -> None:
    """Patches Kaggle's `Agent.act` to end the process if the submission fails or hangs.

    The patch also gives each seat its own copy of the submission's modules.
    """
    original, folder = agent_class.act, os.path.dirname(plan["main"])

    def act(agent: Any, observation: Any) -> Any:
        if agent.raw != plan["main"]:
            return original(agent, observation)
        seconds = agent.configuration.actTimeout + observation.remainingOverageTime
        seconds = min(seconds, agent.configuration.runTimeout)
        faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True, file=2)
        before, own = set(sys.modules), vars(agent).setdefault("own_modules", {})
        sys.modules.update(own)
        action, log = original(agent, observation)
        faulthandler.cancel_dump_traceback_later()
        for name in sys.modules.keys() - before:
            spec = getattr(sys.modules[name], "__spec__", None)
            path = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), ""))
            if path and _is_within(os.path.abspath(path), folder):
                own[name] = sys.modules[name]
        for name in own:
            sys.modules.pop(name, None)
        if isinstance(action, BaseException):
            timed_out = type(action).__name__ == "DeadlineExceeded"
            error = "it ran out of time" if timed_out else f"{type(action).__name__}: {action}"
            report(status="TIMEOUT" if timed_out else "ERROR", error=error)
            os._exit(0)
        return action, log

    agent_class.act = act


def _status(engine: Any, seats: list[int]) -> str:
    """Returns the first fault status of `seats` in any step, or else DONE.

    All steps are searched, because the engine may overwrite a status later.
    """
    for agent in (step[seat] for step in engine.steps for seat in seats):
        if agent.status not in ("ACTIVE", "INACTIVE", "DONE"):
            return agent.status
    for agent in (engine.steps[-1][seat] for seat in seats):  # OpenSpiel's illegal move is DONE.
        info = agent.info or {}
        if info.get("actionSubmitted") is not None and info.get("actionApplied") is None:
            return "INVALID"
    return "DONE"


def play(plan: dict[str, Any], report: Callable[..., None]) -> None:
    """Plays the plan's game, and passes the result and each file access to `report`."""
    sys.path += [path for path in plan["libraries"] if path not in sys.path]
    # Editable installs point to the user's own projects, which Kaggle does not have.
    installed = sys.prefix, sys.base_prefix, *plan["libraries"]
    sys.path[:] = [path for path in sys.path if _is_within(path, *installed)]
    sys.meta_path.insert(0, _ImportHook())
    import kaggle_environments
    import numpy

    random.seed(plan["seed"])
    numpy.random.seed(plan["seed"])
    engine = kaggle_environments.make(plan["game"], plan["configuration"])
    lineup = [plan["main"] if name is None else name for name in plan["lineup"]]
    _unshadow(os.path.dirname(plan["main"]))
    _supervise(kaggle_environments.Agent, plan, report)
    sys.meta_path.append(_ImportHook(report))
    _FileMonitor(plan, report).install()
    try:
        engine.run(lineup)
    except kaggle_environments.errors.DeadlineExceeded as error:
        return report(status="TIMEOUT", error=str(error))
    seats = [seat for seat, name in enumerate(plan["lineup"]) if name is None]
    logs = [step[seats[0]] for step in engine.logs if len(step) > seats[0]]
    logs = [log for log in logs if "duration" in log]
    status, printed = _status(engine, seats), "".join(log["stderr"] for log in logs)
    report(
        status=status,
        reward=engine.state[seats[0]].reward,
        seconds=[log["duration"] for log in logs],
        error=printed if status == "DONE" else "the engine refused one of its moves",
    )


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        plan = json.load(file)
    with open(plan["findings"], "a", encoding="utf-8", buffering=1) as findings:

        def report(**entries: Any) -> None:
            with contextlib.suppress(ValueError):  # A thread may outlive the file.
                findings.write(json.dumps(entries, default=float) + "\n")

        play(plan, report)
    os._exit(0)  # The submission may have threads that would never end.


if __name__ == "__main__":
    main()
