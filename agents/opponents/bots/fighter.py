"""A Kaggle submission as a fighter."""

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

_GRACE_SECONDS = 1.0  # For passing messages, which the clock leaves out.


@dataclasses.dataclass(frozen=True)
class Limits(settings.Settings):
    """A bot's options that are mrl's own. Any other sets one of its module-level constants.

    Attributes:
        overage: the bank of seconds beyond `actTimeout`; by default the game's.
        memory_mb: caps the bot's data.
        python: the interpreter that runs it; by default mrl's.
    """

    overage: float | None = settings.bounded(None, 0)
    memory_mb: int = settings.bounded(4096, 32, 1 << 30)
    python: str | None = None


class FileFighter(interfaces.Fighter):
    """Runs a file, a folder or an archive anew for each game, under Kaggle's clock.

    That contains a bot's faults. It is no sandbox: the bot can do all that its user can.

    Attributes:
        bundle: its files.
        source: the text of the main one, with any constants set.
        python: the interpreter that runs it.
    """

    def __init__(self, path: str, options: dict[str, Any]):
        if os.name != "posix":
            raise errors.UsageError("files as fighters need Linux or macOS; on Windows, use WSL")
        self.name, self._limits, self.bundle = path, Limits.pick(options), bundles.Bundle(path)
        self.python = _interpreter(self._limits.python)
        is_ours, main = self.python == sys.executable, self.bundle.main
        shown = os.path.join(path, main) if bundles.is_bundle(path) else path
        source = sources.read(self.bundle.files[main], shown, is_ours)
        values = {key: value for key, value in options.items() if key not in Limits.names()}
        for key in sorted(values.keys() - (known := sources.constants(source) if values else {})):
            raise errors.unknown("bot file setting", key, [*known, *Limits.names()])
        self.source = sources.with_constants(source, values)
        covered = (self.source + self.bundle.digest).encode(errors="replace")
        self.version = hashlib.sha256(covered).hexdigest()[:16]
        names, sets_variables = scanning.libraries(self.bundle.files, main)
        self._libraries = process.Libraries(tuple(names), is_exclusive=sets_variables)
        self._process: process.BotProcess | None = None
        self._overage, self._used = self._limits.overage, 0.0
        self._began = compiling.clock()
        process.runner_of(self.python, self._libraries).send(names)  # It imports as mrl starts.
        kinds = map(type, ast.parse(self.source).body) if is_ours else [ast.FunctionDef]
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
        """Only running it can tell. A file that fails or stalls in that will lose its games."""
        trial = process.BotProcess(self.python, self._libraries, self.setup(0))
        try:
            reply = trial.ask(
                {}, min(10 if self._overage is None else self._overage, 10) + _GRACE_SECONDS
            )
        finally:
            trial.stop()
        if reply == {"callable": False}:
            raise errors.UsageError(f"{self.name} has no callable to be its agent")

    def refusal(self, seating: interfaces.Seating) -> str | None:
        return None if seating.kaggle else "a bot file needs one of Kaggle's games"

    def enter(self) -> "FileFighter":
        fresh = copy.copy(self)
        fresh._began = compiling.clock()
        return fresh

    def act(self, views: interfaces.Views) -> list[Any]:
        observation, configuration = views.kaggle(0)
        if self.fault:  # Some engines go on asking.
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
        free = configuration["actTimeout"]
        in_game = self._left_of_game(configuration["runTimeout"], views.seating)
        allowed = min(free + self._overage, in_game)
        reply = self._process.ask(request, allowed + _GRACE_SECONDS)
        if reply is not None and "action" not in reply:
            return self._forfeit("ERROR", str(reply.get("error", "the file has no callable")))
        if reply is None or reply["seconds"] > allowed:
            whose = "the game's runTimeout" if allowed == in_game else "its clock"
            return self._forfeit("TIMEOUT", f"no move within the {allowed:.2f} s left of {whose}")
        self._overage -= max(reply["seconds"] - free, 0)
        self._used += reply["seconds"]
        return [views.from_kaggle(0, reply["action"])]

    def _left_of_game(self, run_timeout: float, seating: interfaces.Seating) -> float:
        """`runTimeout` is for all seats together. A bot within its share of it is not to blame."""
        share = run_timeout / (seating.game.num_seats if seating.game else 2)
        return max(run_timeout - (compiling.clock() - self._began), share - self._used, 0)

    def leave(self) -> None:
        if self._process is not None:
            self._process.stop()
            self.output = self._process.output

    def _forfeit(self, status: str, message: str) -> list[Any]:
        self.fault = interfaces.Fault(status, message)
        self.leave()
        return [None]


def _interpreter(name: str | None) -> str:
    """Takes a program, or the folder of a virtual environment."""
    if name is None:
        return sys.executable
    path = os.path.expanduser(name)
    found = shutil.which(os.path.join(path, "bin/python") if os.path.isdir(path) else path)
    if found is None:
        raise errors.UsageError(f"there is no Python {name!r}")
    return os.path.abspath(found)
