"""Migrations of folders that have no manifest, and so no private logs."""

import contextlib
import csv
import json
import pathlib
import re
import sqlite3
from collections.abc import Iterator
from typing import Any

from mrl.runs import tables
from mrl.runs.migrations import settings

# How mrl's own files began. Users keep theirs, and Kaggle's, under like names.
_EPISODE = (
    rb'\{"name":"[^"]*","title":"[^"]*","schema_version":\d+,"configuration":'
    rb'|\{"format_version":\d+,"transcript":'
)
_FORFEIT = rb".*: (DONE|INVALID|ERROR|TIMEOUT)\n"
_JSON = rb'\{\s*"format_version"'
_TABLE = rb"group,env,agent,"
_PAGE = (
    rb'<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n<meta name="viewport" '
    rb'content="width=device-width, initial-scale=1">\n.*?</title>\n<style>\n'
    rb"body \{ font: 15px/1\.5 system-ui, sans-serif; color: #1c2330;"
)
Entries = Iterator[tuple[pathlib.Path, str | None]]


def is_unsealed_page(content: bytes) -> bool:
    """Whether a file is a page of a release that gave its pages no hash."""
    return bool(re.match(_PAGE, content[:8192], re.DOTALL))


def _beginning_with(folder: pathlib.Path, glob: str, pattern: bytes) -> Iterator[pathlib.Path]:
    for path in filter(pathlib.Path.is_file, sorted(folder.glob(glob))):
        with path.open("rb") as file:
            if re.match(pattern, file.read(8192)):
                yield path


def _run(folder: pathlib.Path) -> Entries:
    yield from ((folder / name, None) for name in ("train.csv", "test.csv"))
    for name in "latest", "best", "final":
        yield from ((folder / f"checkpoints/{name}{x}.npz", "reserved") for x in ("", ".previous"))
    if settings.read(folder / "config.json", "run")["tensorboard"]:
        events = folder.glob("tensorboard/events.out.tfevents.*")
        # Files that end in `.v2` come from a user's own `tf.summary`.
        yield from ((path, "reserved") for path in events if path.suffix != ".v2")
    yield from ((path, "reserved") for path in _beginning_with(folder, "result.json", _JSON))
    yield from ((path, None) for path in _beginning_with(folder, ".lock", rb"\Z"))
    yield folder / "report.html", "page"
    yield folder / "config.json", "reserved"


def _figures(folder: pathlib.Path) -> Entries:
    """A figure's name began with that of an environment in the table."""
    for table in _beginning_with(folder, "results.csv", _TABLE):
        with table.open(encoding="utf-8", errors="replace", newline="") as file:
            names = {"All environments", *(str(row["env"]) for row in csv.DictReader(file))}
        starts = tuple("_".join(re.findall(r"[A-Za-z0-9]+", name)) + "_" for name in names)
        yield from ((x, None) for x in folder.glob("figures/*.pdf") if x.name.startswith(starts))
        yield table, None


def _runs(folder: pathlib.Path, glob: str) -> Iterator[tuple[pathlib.Path, str, dict[str, Any]]]:
    """Yields run folders, each with its path below `runs/` and its settings."""
    for path in _beginning_with(folder, f"runs/{glob}/config.json", _JSON):
        name = path.parent.relative_to(folder / "runs").as_posix()
        yield path.parent, name, settings.read(path, "run")


def _sweep(folder: pathlib.Path) -> Entries:
    """A run's folder was named after its environment, its agent and its seed."""
    plan = settings.read(folder / "sweep.json", "sweep")["plan"]
    for path, name, config in _runs(folder, "*/*/seed_*"):
        env, agent, seed = (config.get(key) for key in ("env", "agent", "seed"))
        safe = re.sub(r"[^\w.=+,-]+", "_", str(env).replace(" ", ","), flags=re.ASCII)[:80]
        own = rf"{re.escape(safe)}(-\w{{6}})?/{re.escape(str(agent))}(,.+)?/seed_{seed}"
        is_planned = env in plan["env"] and agent in plan["agents"] and seed in plan["seeds"]
        if re.fullmatch(own, name) and (is_planned or (path / "result.json").exists()):
            yield path, "run"
    yield from _figures(folder)
    yield folder / "results.csv", None
    yield folder / "report.html", "page"
    yield folder / "sweep.json", "reserved"


def _study(folder: pathlib.Path) -> Entries:
    for path, name, _ in (*_runs(folder, "trial_*"), *_runs(folder, "confirm_*/seed_*")):
        if re.fullmatch(r"trial_\d+|confirm_\d+/seed_\d+", name):
            yield path, "run"
    yield folder / "trials.csv", None
    yield from ((folder / name, "reserved") for name in ("study.db", "study.db-journal"))
    yield folder / "study.json", "reserved"


def _contest(folder: pathlib.Path) -> Entries:
    for path in _beginning_with(folder, "games/[0-9]*.json", _EPISODE):
        if path.stem.isdecimal():
            yield from ((path, None), (path.with_suffix(".html"), None))
    yield from (
        (path, None) for path in _beginning_with(folder, "logs/game_*_seat_*.txt", _FORFEIT)
    )
    yield folder / "games.csv", None
    yield folder / "report.html", "page"
    yield folder / "arena.json", "reserved"


def _bsuite(folder: pathlib.Path) -> Entries:
    for path in _beginning_with(folder, "bsuite_id_-_*.json", _JSON):
        yield from ((path, "reserved"), (path.with_suffix(".csv"), None))


def files_of(folder: pathlib.Path, kind: str) -> list[tuple[str, str | None]]:
    """Returns the entries for a manifest, with `None` for a file that is listed by its hash."""
    find = {"run": _run, "sweep": _sweep, "study": _study, "contest": _contest, "bsuite": _bsuite}
    found = find.get(kind, _figures)(folder)
    return [(path.relative_to(folder).as_posix(), how) for path, how in found if path.exists()]


def log_text(path: pathlib.Path, kind: str, column: str) -> str:
    """Returns the private copy for a log that has none. It rises in `column`."""
    content = path.read_bytes()
    whole, _, last = content.rpartition(b"\n")
    if content.startswith((b"steps,episodes,", b"game,steps,")) and b"\r" not in content:
        is_torn = kind == "contest" or last.count(b",") < content.partition(b"\n")[0].count(b",")
        content = whole if is_torn else content
    required = ["game", "steps"] if kind == "contest" else [column, "steps", "episodes", "seconds"]
    table = tables.read_cells(path, list(dict.fromkeys(required)), content=content)
    table.columns = [re.sub(r"^\S+", lambda word: word[0].lower(), name) for name in table]
    if kind == "contest" and "moves_hash" not in table:  # Such games count as all different.
        table["moves_hash"] = "#" + table["game"]
        for status in [name for name in table if name.startswith("status_")]:
            faults = (table[status].str.upper() != "DONE").astype(int)
            table[status.replace("status", "fault")] = faults
    return table.to_csv(index=False, lineterminator="\n")


def update_in_place(folder: pathlib.Path, kind: str) -> None:
    """Renames the settings in a study's database, which only Optuna reads."""
    if kind != "study" or not (folder / "study.db").is_file():
        return
    agent = json.loads((folder / "study.json").read_bytes())["fixed"].get("agent")
    with (
        contextlib.suppress(sqlite3.Error),  # Opening the study will name the damage.
        contextlib.closing(sqlite3.connect(folder / "study.db")) as database,
        database,
    ):
        old = [name for (name,) in database.execute("SELECT DISTINCT param_name FROM trial_params")]
        for new, name in settings.renamed(agent, dict(zip(old, old))).items():
            database.execute("UPDATE trial_params SET param_name=? WHERE param_name=?", (new, name))
            if name != new == "features":  # Its choices were True and False.
                database.execute(
                    "UPDATE trial_params SET distribution_json=replace(replace(distribution_json, "
                    "'true', ?), 'false', ?) WHERE param_name='features'",
                    (json.dumps(name), json.dumps("default")),
                )
        if agent is None:  # A fighter's trial had only its objective, in which rewards broke ties.
            database.execute(
                "INSERT OR IGNORE INTO trial_user_attributes (trial_id, key, value_json) "
                "SELECT trial_id, 'score', max(0, min(1, round(value, 3))) FROM trial_values"
            )
