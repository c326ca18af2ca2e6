"""Runs a Kaggle submission as a fighter."""

import ast
import copy
import dataclasses
import hashlib
import os
import shutil
import sys
from typing import Any

from mrl import interfaces
from mrl.agents.opponents.bots import bundles, process, scanning, sources
from mrl.base import errors, settings
from mrl.environments.games import kaggle_game
from mrl.process import compiling

_GRACE_SECONDS = 1.0  # Extra time for passing messages, which is not charged to the bot.


@dataclasses.dataclass(frozen=True)
class Limits(settings.Settings):
    """The options of a bot that mrl interprets. Any other option sets a constant in its main file.

    Attributes:
        overage: The seconds that the bot may use beyond `actTimeout`, summed over a game. By
            default it is the game's `remainingOverageTime`.
        memory_mb: The limit on the memory that the bot allocates, in MiB.
        python: The Python interpreter or virtual environment that runs the bot. By default it is
            the interpreter that runs mrl.
    """

    overage: float | None = settings.bounded(None, 0)
    memory_mb: int = settings.bounded(4096, 32, 1 << 30)
    python: str | None = None


class FileFighter(interfaces.Fighter):
    """Runs a bot's file, folder or archive under Kaggle's time limits, in a new process each game.

    The process isolates mrl from the bot's crashes and hangs. It is not a sandbox: the bot can do
    anything that the user can.

    Attributes:
        bundle: The bot's files.
        source: The source of the main file, with any constants replaced.
        python: The path of the interpreter that runs the bot.
    """

    starts_process = True

    def __init__(self, path: str, options: dict[str, Any]):
        """Reads and checks the bot.

        Args:
            path: A Python file, a folder with `main.py`, or a `.tar.gz` archive.
            options: Fields of `Limits`, and new values for module-level constants of the main file.
        """
        if os.name != "posix":
            raise errors.UsageError("files as fighters need Linux or macOS; on Windows, use WSL")
        self.name, self._limits, self.bundle = path, Limits.pick(options), bundles.Bundle(path)
        self.python = _interpreter(self._limits.python)
        is_our_python, main = self.python == sys.executable, self.bundle.main
        shown = os.path.join(path, main) if bundles.is_bundle(path) else path
        source = sources.read(self.bundle.files[main], shown, is_our_python)
        values = {key: value for key, value in options.items() if key not in Limits.names()}
        for key in sorted(values.keys() - (known := sources.constants(source) if values else {})):
            raise errors.unknown("bot file setting", key, [*known, *Limits.names()])
        self.source = sources.with_constants(source, values)
        covered = (self.source + self.bundle.digest).encode(errors="replace")
        self.version = hashlib.sha256(covered).hexdigest()[:16]
        names, sets_variables = scanning.libraries(self.bundle.files, main)
        self._libraries = process.Libraries(tuple(names), is_exclusive=sets_variables)
        self._process: process.BotProcess | None = None
        self._overage, self._seconds_used = self._limits.overage, 0.0
        self._began = compiling.clock()
        process.get_runner(self.python, self._libraries).send(names)  # Starts importing early.
        kinds = map(type, ast.parse(self.source).body) if is_our_python else [ast.FunctionDef]
        if not {ast.FunctionDef, ast.ClassDef} & set(kinds):
            self._check_for_callable()

    def setup(self, seed: int) -> dict[str, Any]:
        """Returns what `runner` needs in order to load the bot."""
        folder = self.bundle.folder()
        return {
            "path": os.path.join(folder, self.bundle.main),
            "files": list(self.bundle.files) if folder == self.bundle.home else None,
            "alias": self.bundle.alias(),
            "source": self.source,
            "memory": self._limits.memory_mb << 20,
            "seed": seed,
        }

    def __deepcopy__(self, memo: dict[int, Any]) -> "FileFighter":
        if self._process is not None:
            raise errors.UsageError(
                f"a game against {self.name} cannot be copied once it has begun"
            )
        return copy.copy(self)

    def _check_for_callable(self) -> None:
        """Loads the bot in a trial process, and raises `UsageError` if it defines no callable.

        A bot that fails or stalls while loading passes this check, and forfeits its games instead.
        """
        trial = process.BotProcess(self.python, self._libraries, self.setup(0))
        try:
            seconds = 10 if self._overage is None else min(self._overage, 10)
            reply = trial.ask({}, seconds + _GRACE_SECONDS)
        finally:
            trial.stop()
        if reply == {"callable": False}:
            raise errors.UsageError(f"{self.name} has no callable to be its agent")

    def refusal(self, seating: interfaces.Seating) -> str | None:
        return seating.bot_refusal if seating.kaggle else "a bot file needs one of Kaggle's games"

    def enter(self) -> "FileFighter":
        fresh = copy.copy(self)
        fresh._began = compiling.clock()
        return fresh

    def act(self, views: interfaces.Views) -> list[Any]:
        observation, configuration = views.kaggle_uncopied(0)
        if self.fault:  # Some engines keep asking a seat for moves after it has failed.
            return [None]
        if self._process is None:
            self._setup = self.setup(int(views.seeds[0]))
            self._process = process.BotProcess(self.python, self._libraries, self._setup)
        if self._overage is None:
            self._overage = observation.get("remainingOverageTime", kaggle_game.OVERAGE_SECONDS)
        request = {
            "observation": {**observation, "remainingOverageTime": self._overage},
            "configuration": {**configuration, "__raw_path__": self._setup["path"]},
        }
        act_timeout = configuration["actTimeout"]
        in_game = self._run_time_left(configuration["runTimeout"], views.seating)
        allowed = min(act_timeout + self._overage, in_game)
        reply = self._process.ask(request, allowed + _GRACE_SECONDS)
        if reply is not None and "action" not in reply:
            return self._forfeit("ERROR", str(reply.get("error", "the file has no callable")))
        if reply is None or reply["seconds"] > allowed:
            whose = "the game's runTimeout" if allowed == in_game else "its clock"
            return self._forfeit("TIMEOUT", f"no move within the {allowed:.2f} s left of {whose}")
        self._overage -= max(reply["seconds"] - act_timeout, 0)
        self._seconds_used += reply["seconds"]
        return [views.from_kaggle(0, reply["action"])]

    def _run_time_left(self, run_timeout: float, seating: interfaces.Seating) -> float:
        """Returns the seconds that the bot may still use under the game's `runTimeout`.

        `runTimeout` covers all seats together. A bot can always use its equal share of that time,
        even if other seats were slow.
        """
        share = run_timeout / (seating.game.num_seats if seating.game else 2)
        return max(run_timeout - (compiling.clock() - self._began), share - self._seconds_used, 0)

    def leave(self) -> None:
        if self._process is not None:
            self._process.stop()
            self.output = self._process.output

    def _forfeit(self, status: str, message: str) -> list[Any]:
        self.fault = interfaces.Fault(status, message)
        self.leave()
        return [None]


def _interpreter(name: str | None) -> str:
    """Returns the path of a Python interpreter, given a program or a virtual environment."""
    if name is None:
        return sys.executable
    path = os.path.expanduser(name)
    found = shutil.which(os.path.join(path, "bin/python") if os.path.isdir(path) else path)
    if found is None:
        raise errors.UsageError(f"there is no Python {name!r}")
    return os.path.abspath(found)
