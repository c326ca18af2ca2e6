"""The program that plays one game with an unpacked submission in Kaggle's own runner.

It imports nothing of mrl, and makes its process resemble Kaggle's servers: mrl cannot be imported,
the user's files cannot be opened, and each seat has its own copy of the submission's modules.
Its argument is a JSON file with the plan. It appends its findings, a line of JSON each, to a file
that the plan names, so they outlive a submission that takes the process down.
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
_SYSTEM = (
    "/bin /dev /etc /lib /lib64 /nix /opt /proc /run /sbin /sys /usr /var/lib /Library /System"
)
_GRACE_SECONDS = 2


def _is_within(path: str, *folders: str) -> bool:
    return any(f"{path}/".startswith(os.path.join(folder, "")) for folder in folders)


class _Imports:
    """The first finder refuses mrl. The last one reports the modules that no other found."""

    def __init__(self, report: Callable[..., None] | None = None):
        self._report = report

    def find_spec(self, name: str, *_: Any) -> None:
        if self._report:
            self._report(missing_module=name)
        elif name.partition(".")[0] == "mrl":
            raise ModuleNotFoundError("No module named 'mrl', which Kaggle lacks", name=name)


class _Files:
    """Hides the user's files, and reports each file that the submission looks for."""

    def __init__(self, plan: dict[str, Any], report: Callable[..., None]):
        self._plan, self._report, self._stat = plan, report, os.stat
        self._libraries = [sys.prefix, sys.base_prefix, *sys.path, __file__]
        self._system = [*_SYSTEM.split(), *filter(os.path.isabs, os.get_exec_path())]
        self._written: set[str] = set()
        self._reported: set[tuple[str, bool]] = set()

    def install(self) -> None:
        sys.addaudithook(self._audit)
        os.stat = self._checked_stat
        for supported in os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks:
            supported.add(os.stat)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            path = os.path.abspath(os.fsdecode(arguments[0]))
            if not arguments[2] & (os.O_WRONLY | os.O_APPEND | os.O_TRUNC | os.O_EXCL):
                self._look_for(path)
            elif self._is_hidden(path) and os.path.dirname(path) != self._plan["temporary"]:
                self._look_for(os.path.dirname(path), is_reported=False)
            if arguments[2] & os.O_CREAT:
                self._note_written(path)
        elif event == "os.mkdir" and not os.path.lexists(arguments[0]):
            self._note_written(os.path.abspath(os.fsdecode(arguments[0])))
        elif event == "os.rename":
            self._note_written(os.path.abspath(os.fsdecode(arguments[1])))
        elif event in ("os.listdir", "os.scandir") and not isinstance(arguments[0], int):
            if "importlib" not in sys._getframe(1).f_code.co_filename:
                self._report(listed=os.path.abspath(os.fsdecode(arguments[0] or ".")))
        elif event == "ctypes.dlopen" and "/" in os.fsdecode(arguments[0] or ""):
            self._look_for(os.path.abspath(os.fsdecode(arguments[0])))

    def _checked_stat(self, path: Any, **options: Any) -> os.stat_result:
        """`os.path.exists` and its kin raise no audit event, but they call this."""
        is_path = not isinstance(path, int) and options.get("dir_fd") is None
        if is_path and not os.access(os.path.join(os.fsdecode(path), "."), os.F_OK):  # No folder.
            self._look_for(os.path.abspath(os.fsdecode(path)))
        return self._stat(path, **options)

    def _note_written(self, path: str) -> None:
        if path not in self._written:
            self._written.add(path)
            self._report(written=path)

    def _is_hidden(self, path: str) -> bool:
        if path in self._written or _is_within(path, self._plan["root"], *self._libraries):
            return False
        return _is_within(path, *self._plan["homes"]) or not _is_within(path, *self._system)

    def _look_for(self, path: str, is_reported: bool = True) -> None:
        is_hidden = self._is_hidden(path)
        if is_reported and (is_hidden or _is_within(path, self._plan["root"])):
            is_found = not is_hidden and os.access(path, os.F_OK)
            if path not in self._written and (path, is_found) not in self._reported:
                self._reported.add((path, is_found))
                self._report(**{"found" if is_found else "missing": path})
        if is_hidden:
            raise FileNotFoundError(errno.ENOENT, "Kaggle would have no such file", path)


def _unshadow(folder: str) -> None:
    """Some of Kaggle's games put folders of theirs on the path, with modules such as `agents`."""
    own = {name.partition(".")[0] for name in os.listdir(folder)}
    games = [path for path in sys.path if os.path.join("kaggle_environments", "envs") in path]
    for path in games:
        if shadowed := own & {name.partition(".")[0] for name in os.listdir(path)} - {"main"}:
            sys.path.remove(path)
            for name in [name for name in sys.modules if name.partition(".")[0] in shadowed]:
                del sys.modules[name]


def _supervise(agent_class: Any, plan: dict[str, Any], report: Callable[..., None]) -> None:
    """Wraps each move of a submission, to end the process at its first fault or if it hangs."""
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
            place = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), ""))
            if place and _is_within(os.path.abspath(place), folder):
                own[name] = sys.modules[name]
        for name in own:
            sys.modules.pop(name, None)
        if isinstance(action, BaseException):
            is_late = type(action).__name__ == "DeadlineExceeded"
            error = "it ran out of time" if is_late else f"{type(action).__name__}: {action}"
            report(status="TIMEOUT" if is_late else "ERROR", error=error)
            os._exit(0)
        return action, log

    agent_class.act = act


def _status(engine: Any, seats: list[int]) -> str:
    """Returns the first offence of some seats, which the engine may since have overwritten."""
    for agent in (step[seat] for step in engine.steps for seat in seats):
        if agent.status not in ("ACTIVE", "INACTIVE", "DONE"):
            return agent.status
    for agent in (engine.steps[-1][seat] for seat in seats):  # OpenSpiel's illegal move is DONE.
        info = agent.info or {}
        if info.get("actionSubmitted") is not None and info.get("actionApplied") is None:
            return "INVALID"
    return "DONE"


def play(plan: dict[str, Any], report: Callable[..., None]) -> None:
    sys.path += [path for path in plan["libraries"] if path not in sys.path]
    # Projects that are installed as links to their sources are the user's, and Kaggle has none.
    installed = sys.prefix, sys.base_prefix, *plan["libraries"]
    sys.path[:] = [path for path in sys.path if _is_within(path, *installed)]
    sys.meta_path.insert(0, _Imports())
    import kaggle_environments
    import numpy

    random.seed(plan["seed"])
    numpy.random.seed(plan["seed"])
    engine = kaggle_environments.make(plan["game"], plan["configuration"])
    lineup = [plan["main"] if name is None else name for name in plan["lineup"]]
    _unshadow(os.path.dirname(plan["main"]))
    _supervise(kaggle_environments.Agent, plan, report)
    sys.meta_path.append(_Imports(report))
    _Files(plan, report).install()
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
