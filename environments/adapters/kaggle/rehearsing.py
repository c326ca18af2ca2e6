"""Rehearses a submission: plays it unpacked in Kaggle's own runner, in a process without mrl."""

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

from mrl import interfaces
from mrl.base import errors
from mrl.environments.adapters.kaggle import engines
from mrl.environments.games import bridge

_STAGE = pathlib.Path(__file__).with_name("stage.py")
_KAGGLE_FOLDER = b"/kaggle_simulations"  # Kaggle unpacks submissions into `agent` here.


class Rehearsal(NamedTuple):
    """The result of a submission's game in Kaggle's own runner.

    Attributes:
        seat: The seat that the submission played.
        opponent: The name of the opposing agent, or `itself` if the submission had every seat.
        status: The submission's final status: DONE, ERROR, TIMEOUT or INVALID.
        reward: The submission's final reward, or `None` if it got none.
        first_seconds: The duration of the first move in seconds.
        longest_seconds: The longest duration of any later move in seconds.
        error: The cause of a fault, or else the last line that the submission wrote to standard
            error.
    """

    seat: int
    opponent: str
    status: str
    reward: float | None
    first_seconds: float
    longest_seconds: float
    error: str


@dataclasses.dataclass
class Findings:
    """The result of a rehearsal, with the files and modules that the submission looked for.

    Attributes:
        rehearsal: The result of the game.
        found: The paths in the archive of the files that the submission used.
        listed: The folders in the archive whose entries the submission listed.
        missing: The paths that the submission looked for in its folder, and the archive lacks.
        missing_modules: The dotted names of the modules that the submission could not import.
        elsewhere: The paths that the submission looked for outside its folder. Paths given relative
            to the working folder stay relative.
        written: The paths outside its folder that the submission created.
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
    """The description of one game to rehearse.

    Attributes:
        game: The game's name, as Kaggle's `make` takes it.
        configuration: The game's configuration, as Kaggle's `make` takes it.
        lineup: For each seat, the name of one of the game's agents, or `None` for the submission.
        seed: The seed of Python's and NumPy's global generators in the runner's process.
    """

    game: str
    configuration: Mapping[str, Any]
    lineup: Sequence[str | None]
    seed: int = 0

    @classmethod
    def against(
        cls, game: interfaces.Game, seat: int, opponent: str | None = None, seed: int = 0
    ) -> "Match":
        """Returns a match against copies of one agent. The arguments are as for `rehearse`."""
        rules = bridge.Bridge(game)
        opponent = opponent or next(iter(engines.sample(rules.name).agents), None)
        lineup = [None if n == seat % game.num_seats else opponent for n in range(game.num_seats)]
        return cls(rules.name, rules.configuration(), lineup, seed)


def rehearse(
    path: os.PathLike[str],
    game: interfaces.Game,
    seat: int,
    opponent: str | None = None,
    seed: int = 0,
) -> Rehearsal:
    """Plays a submission against one of Kaggle's agents, in Kaggle's own runner.

    Args:
        path: The submission: a `.py` file, or an archive that mrl wrote.
        game: The native rules, which give the game's name, configuration and number of seats.
        seat: The submission's seat, modulo the number of seats.
        opponent: The name of the Kaggle agent in all other seats. By default, the game's first.
        seed: The seed of Python's and NumPy's global generators in the runner's process.

    Returns:
        The submission's status, reward and move times.
    """
    return play(pathlib.Path(path), Match.against(game, seat, opponent, seed)).rehearsal


def play(
    submission: pathlib.Path, match: Match, python: str = sys.executable, home: str | None = None
) -> Findings:
    """Plays one game in a new process, whose working folder is empty.

    Args:
        submission: A `.py` file, or an archive that mrl wrote.
        match: The game and its lineup.
        python: The Python interpreter of the new process.
        home: The folder that the submission came from. It is hidden from the submission, like all
            of the user's files.

    Returns:
        The result, with the files and modules that the submission looked for.
    """
    with tempfile.TemporaryDirectory(prefix="mrl_rehearsal_") as name:
        root = pathlib.Path(name).resolve()
        agent, working = root / "kaggle_simulations" / "agent", root / "working"
        for folder in agent, working, root / "home":
            folder.mkdir(parents=True)
        _unpack(submission, agent)
        libraries = [os.path.dirname(engines.library().__path__[0])]
        if python == sys.executable:
            libraries += [x for x in (site.getusersitepackages(), *sys.path) if _is_site_dir(x)]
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
        fallback = _run(python, root, working)
        entries = list(map(json.loads, findings.read_bytes().splitlines()))
    result = Findings(_rehearsal(match, next((x for x in entries if "status" in x), fallback)))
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


def _is_site_dir(path: str) -> bool:
    return os.path.basename(path) in ("site-packages", "dist-packages")


def _unpack(submission: pathlib.Path, agent: pathlib.Path) -> None:
    """Unpacks a submission into the folder `agent`.

    `/kaggle_simulations` cannot be created locally, so that path is replaced in the submission's
    modules by the path of the temporary stand-in.
    """
    if submission.suffix == ".py":
        (agent / "main.py").write_bytes(submission.read_bytes())
    else:
        with tarfile.open(submission) as archive:
            archive.extractall(agent, filter="data")
    for path in filter(pathlib.Path.is_file, agent.rglob("*.py")):
        path.write_bytes(path.read_bytes().replace(_KAGGLE_FOLDER, os.fsencode(agent.parent)))


def _run(python: str, root: pathlib.Path, working: pathlib.Path) -> dict[str, Any]:
    """Runs `stage.py` until it exits. Returns the outcome to assume if it has reported none."""
    temporary_home = str(root / "home")
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "MRL_"))}
    with (root / "output.txt").open("w+b") as output:
        process = subprocess.Popen(
            [python, "-I", "-B", str(_STAGE), str(root / "plan.json")],
            cwd=working,
            env=variables | {"HOME": temporary_home, "TMPDIR": temporary_home, "PWD": str(working)},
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
    if "Timeout (" in printed:  # `faulthandler` starts its timeout report with this text.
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
    """Raises `UsageError` unless Kaggle's runner is installed and can play the game."""
    if game in ("tictactoe", "football"):
        raise errors.UsageError(f"Kaggle's runner cannot rehearse {game}; add --norehearse")
    try:
        engines.library()
    except errors.UsageError as error:
        raise errors.UsageError(f"a rehearsal needs Kaggle's runner, and {error}") from None
