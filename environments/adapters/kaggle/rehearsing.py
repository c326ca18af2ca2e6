"""Plays a submission as Kaggle would: unpacked, in Kaggle's own runner, and away from mrl."""

import contextlib
import dataclasses
import json
import os
import pathlib
import signal
import site
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mrl.base import errors
from mrl.environments.adapters.kaggle import engines

_STAGE = pathlib.Path(__file__).with_name("stage.py")
_SERVERS_FOLDER = b"/kaggle_simulations"  # A submission is unpacked into its `agent`.


class Rehearsal(NamedTuple):
    """How a submission fared in one game in Kaggle's own runner."""

    seat: int
    opponent: str
    status: str
    reward: float | None
    first_seconds: float
    longest_seconds: float  # Of the moves after the first.
    error: str  # The cause of a fault, or else the last line that it wrote to standard error.


@dataclasses.dataclass
class Findings:
    """A rehearsal, and the files that the submission looked for in it.

    Attributes:
        found: the paths in the archive of the files that it used.
        listed: the folders in the archive whose entries it listed.
        missing: the paths that it looked for in its own folder, and that the archive lacks.
        missing_modules: the dotted names that it could not import.
        elsewhere: the paths that it looked for outside its folder. Those that it gave relative
            to the working folder stay relative.
        written: those of `elsewhere` that it created itself.
    """

    rehearsal: Rehearsal
    found: set[str] = dataclasses.field(default_factory=set)
    listed: set[str] = dataclasses.field(default_factory=set)
    missing: set[str] = dataclasses.field(default_factory=set)
    missing_modules: set[str] = dataclasses.field(default_factory=set)
    elsewhere: set[str] = dataclasses.field(default_factory=set)
    written: set[str] = dataclasses.field(default_factory=set)


@dataclasses.dataclass(frozen=True)
class Match:
    """One game to rehearse.

    Attributes:
        game, configuration: what Kaggle's `make` takes.
        lineup: for each seat, one of the game's own agents, or `None` for the submission.
    """

    game: str
    configuration: Mapping[str, Any]
    lineup: Sequence[str | None]
    seed: int = 0

    @classmethod
    def against(cls, game: Any, seat: int, opponent: str | None = None, seed: int = 0) -> "Match":
        """Seats the submission in a native game among copies of an agent; by default its first."""
        lineup: list[str | None] = [opponent or next(iter(engines.sample(game.name).agents))]
        lineup *= game.num_seats
        lineup[seat % game.num_seats] = None
        return cls(game.name, game.kaggle_configuration(), lineup, seed)


def rehearse(
    path: os.PathLike[str], game: Any, seat: int, opponent: str | None = None, seed: int = 0
) -> Rehearsal:
    """Plays a submission in one seat of a native game, and one of Kaggle's agents in the others."""
    return play(pathlib.Path(path), Match.against(game, seat, opponent, seed)).rehearsal


def play(
    submission: pathlib.Path, match: Match, python: str = sys.executable, home: str | None = None
) -> Findings:
    """Plays one game in a new process, whose working folder is empty.

    Args:
        submission: a `.py` file, or an archive that mrl wrote.
        match: the game.
        python: the interpreter of that process.
        home: the folder that the submission came from. It is hidden, like all of the user's files.
    """
    with tempfile.TemporaryDirectory(prefix="mrl_rehearsal_") as name:
        root = pathlib.Path(name).resolve()
        agent, working = root / "kaggle_simulations" / "agent", root / "working"
        for folder in agent, working, root / "home":
            folder.mkdir(parents=True)
        _unpack(submission, agent)
        libraries = [os.path.dirname(engines.library().__path__[0])]
        if python == sys.executable:
            libraries += [x for x in (site.getusersitepackages(), *sys.path) if _is_installed(x)]
        plan = dataclasses.asdict(match) | {
            "root": str(root),
            "main": str(agent / "main.py"),
            "findings": str(findings := root / "findings.jsonl"),
            "libraries": libraries,
            "homes": [x for x in (home, os.getcwd()) if x and x != "/"],
            "temporary": tempfile.gettempdir(),
        }
        (root / "plan.json").write_text(json.dumps(plan))
        findings.touch()
        ending = _run(python, root, working)
        entries = list(map(json.loads, findings.read_bytes().splitlines()))
    result = Findings(_rehearsal(match, next((x for x in entries if "status" in x), ending)))
    for kind, text in (x.popitem() for x in entries if "status" not in x):
        if kind == "missing_module":
            result.missing_modules.add(text)
        elif (path := pathlib.Path(text)).is_relative_to(agent):
            if kind != "written":
                getattr(result, kind).add(os.path.relpath(path, agent))
        elif kind in ("missing", "written") and not path.is_relative_to(root / "home"):
            text = os.path.relpath(path, working) if path.is_relative_to(root) else text
            (result.written if kind == "written" else result.elsewhere).add(text)
    return result


def _is_installed(path: str) -> bool:
    return os.path.basename(path) in ("site-packages", "dist-packages")


def _unpack(submission: pathlib.Path, agent: pathlib.Path) -> None:
    """The servers' folder cannot be made here, so the modules get its stand-in's path instead."""
    if submission.suffix == ".py":
        (agent / "main.py").write_bytes(submission.read_bytes())
    else:
        with tarfile.open(submission) as archive:
            archive.extractall(agent, filter="data")
    for path in filter(pathlib.Path.is_file, agent.rglob("*.py")):
        path.write_bytes(path.read_bytes().replace(_SERVERS_FOLDER, os.fsencode(agent.parent)))


def _run(python: str, root: pathlib.Path, working: pathlib.Path) -> dict[str, Any]:
    """Runs `stage` to its end. Returns the outcome that holds if it has reported none."""
    private = str(root / "home")
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "MRL_"))}
    with (root / "output.txt").open("w+b") as output:
        process = subprocess.Popen(
            [python, "-I", "-B", str(_STAGE), str(root / "plan.json")],
            cwd=working,
            env=variables | {"HOME": private, "TMPDIR": private, "PWD": str(working)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=output,
            start_new_session=True,
        )
        try:
            process.wait()
        finally:
            if os.name == "posix":  # The submission may have started processes of its own.
                with contextlib.suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()
        output.seek(max(output.seek(0, os.SEEK_END) - (1 << 16), 0))
        printed = output.read().decode(errors="replace")
    if "Timeout (" in printed:  # That is how `faulthandler` begins.
        return {"status": "TIMEOUT", "error": "it ran out of time"}
    cause = f"the process ended with status {process.returncode}. {_last_line(printed)}"
    return {"status": "ERROR", "error": cause}


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2][:500]


def _rehearsal(match: Match, outcome: dict[str, Any]) -> Rehearsal:
    first, *later = outcome.get("seconds") or [0.0]
    return Rehearsal(
        seat=list(match.lineup).index(None),
        opponent=next(filter(None, match.lineup), "itself"),
        status=outcome["status"],
        reward=outcome.get("reward"),
        first_seconds=first,
        longest_seconds=max(later, default=0.0),
        error=_last_line(outcome["error"]),
    )


def require(game: str) -> None:
    """Refuses a game that cannot be rehearsed here."""
    if game in ("tictactoe", "football"):
        raise errors.UsageError(f"Kaggle's runner cannot rehearse {game}; add --norehearse")
    try:
        engines.library()
    except errors.UsageError as error:
        raise errors.UsageError(f"a rehearsal needs Kaggle's runner, and {error}") from None
