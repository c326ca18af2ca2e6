"""A Kaggle-style file as a fighter."""

import ast
import copy
import dataclasses
import hashlib
import importlib.util
import json
import os
import pathlib
import warnings
from typing import Any

from mrl import interfaces
from mrl.agents.files import process
from mrl.base import errors, settings
from mrl.environments.games import kaggle_game
from mrl.process import compiling

MAX_BYTES = 100 << 20  # Kaggle's limit on a submission.
_GRACE_SECONDS = 1.0  # For starting the process and passing messages, which the clock leaves out.


@dataclasses.dataclass(frozen=True)
class Limits(settings.Settings):
    """`overage` is the bank of seconds beyond `actTimeout`; `memory_mb` caps the bot's data."""

    overage: float = settings.bounded(kaggle_game.OVERAGE_SECONDS, 0)
    memory_mb: int = settings.bounded(4096, 32, 1 << 30)


def _read(path: str) -> tuple[str, ast.Module]:
    try:
        if os.path.getsize(path) > MAX_BYTES:
            raise errors.UsageError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
        raw = pathlib.Path(path).read_bytes()
        encoding = json.detect_encoding(raw)
        source = importlib.util.decode_source(raw) if encoding == "utf-8" else raw.decode(encoding)
        syntax = ast.parse(source, path)
        compile(syntax, path, "exec")
    except OSError as error:
        raise errors.UsageError(f"cannot read the fighter {path}: {error.strerror}") from None
    except errors.UsageError:
        raise
    except UnicodeError as error:
        raise errors.UsageError(f"{path} is not Unicode text ({error}); save it as UTF-8") from None
    except (SyntaxError, ValueError, RecursionError) as error:
        raise errors.UsageError(f"{path} has a syntax error: {error}") from None
    if encoding != "utf-8" or raw.decode(errors="ignore").encode() != raw:
        warnings.warn(
            f"Kaggle would not load {path}: it reads only UTF-8 without a BOM", stacklevel=1
        )
    return source, syntax


class FileFighter(interfaces.Fighter):
    """Runs the file anew for each game, under Kaggle's clock.

    That contains a bot's faults. It is no sandbox: the bot can do all that its user can.
    """

    def __init__(self, path: str, options: dict[str, Any]):
        if os.name != "posix":
            raise errors.UsageError("files as fighters need Linux or macOS; on Windows, use WSL")
        settings.refuse_unknown("bot file", options, Limits)
        self.name, self._limits = path, Limits(**options)
        source, syntax = _read(path)
        self.version = hashlib.sha256(source.encode(errors="replace")).hexdigest()[:16]
        self._setup = {
            "path": os.path.abspath(path),
            "source": source,
            "memory": self._limits.memory_mb << 20,
        }
        self._process: process.BotProcess | None = None
        self._overage, self._used = self._limits.overage, 0.0
        self._began = compiling.clock()
        if not any(isinstance(each, ast.FunctionDef | ast.ClassDef) for each in syntax.body):
            self._check_for_callable()

    def __deepcopy__(self, memo: dict[int, Any]) -> "FileFighter":
        if self._process is not None:
            raise errors.UsageError(
                f"a game against {self.name} cannot be copied once it has begun"
            )
        return copy.copy(self)

    def _check_for_callable(self) -> None:
        """Only running it can tell. A file that fails or stalls in that will lose its games."""
        trial = process.BotProcess({**self._setup, "seed": 0})
        try:
            reply = trial.ask({}, min(self._overage, 10) + _GRACE_SECONDS)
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
        if self._process is None:
            self._process = process.BotProcess({**self._setup, "seed": int(views.seeds[0])})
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
