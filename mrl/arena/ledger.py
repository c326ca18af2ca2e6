"""The folder of a battle or tournament: its settings, a CSV row a game, and each game's logs."""

import collections
import contextlib
import os
import pathlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mrl.arena import playing, schedules
from mrl.base import errors
from mrl.interfaces import table
from mrl.runs import files, folder, logs, replacing

VERSION = 2  # In version 1 a tournament had no ladder, and sampled its tables.
MAX_LOGS = 1000  # Files of forfeits, and as many of output alone.
_SEAT_COLUMNS = ("fighter", "name", "reward", "place", "status")
# How mrl's own episodes and logs begin. Users keep theirs, and Kaggle's, under like names.
_EPISODE = re.compile(
    rb'\{"name":"[^"]*","title":"[^"]*","schema_version":\d+,"configuration":'
    rb'|\{"format_version":\d+,"transcript":'
)
_LOG = re.compile(rf".*: ({'|'.join(playing.STATUSES)})\n".encode())


def _begins(path: pathlib.Path, pattern: re.Pattern[bytes]) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(pattern.match(file.read(8192)))


def own_episodes(games_folder: pathlib.Path, pattern: str = "*.json") -> list[pathlib.Path]:
    """Returns the episodes that a battle or tournament saved there, in the order of its games."""
    numbered = (path for path in games_folder.glob(pattern) if path.stem.isdecimal())
    return sorted((p for p in numbered if _begins(p, _EPISODE)), key=lambda path: int(path.stem))


def stored(path: files.PathLike) -> dict[str, Any]:
    """Returns the settings of the games that a folder holds; none if it holds no games of mrl's."""
    settings_path = files.path_of(path) / "arena.json"
    return files.read_json(settings_path, VERSION) if folder.is_ours(settings_path, VERSION) else {}


def _goes_on(key: str, earlier: dict[str, Any], settings: dict[str, Any]) -> bool:
    """A tournament may gain fighters, and has taken its ladder from the folder."""
    old, new = earlier.get(key), settings[key]
    if "ladder" in settings and key in ("fighters", "fighter versions") and isinstance(old, list):
        return old == new[: len(old)]
    return old == new or key in ("tables", "founders", "ladder")


class Ledger:
    """`arena.json`, `games.csv`, `logs/`, and what a command adds: `games/` and `report.html`."""

    def __init__(self, path: files.PathLike, names: Sequence[str], schedule: schedules.Schedule):
        self.path = files.path_of(path)
        self._settings_path, self._games_path = self.path / "arena.json", self.path / "games.csv"
        self._names = names
        self._schedule = schedule
        self._logs: collections.Counter[bool] = collections.Counter()

    @contextlib.contextmanager
    def opened(self, settings: dict[str, Any], resume: bool, overwrite: bool) -> Iterator[None]:
        """Claims the folder. Games that it holds must be of the same settings to be resumed."""
        settings = files.recordable(settings)
        with folder.exclusive(self.path / ".lock", self.path), contextlib.ExitStack() as stack:
            if not folder.is_ours(self._settings_path, VERSION):
                if resume and self._settings_path.exists():
                    files.read_json(self._settings_path, VERSION)  # It may say what is wrong.
                names = "arena.json", "games.csv", "logs", "games", "report.html"
                for path in (self.path / name for name in names):
                    if path.is_file() or (path.is_dir() and any(path.iterdir())):
                        raise errors.UsageError(f"{path} is in the way; choose another --out_dir")
            elif overwrite:
                stack.enter_context(replacing.replaced(self.path, self._own_files))
            elif not resume:
                raise errors.UsageError(f"{self.path} holds results; use --resume or --overwrite")
            else:
                earlier = files.read_json(self._settings_path, VERSION)
                for key in settings:
                    if not _goes_on(key, earlier, settings):
                        raise errors.UsageError(
                            f"{self.path} holds games with other {key}; "
                            "use --overwrite or another --out_dir"
                        )
            self.extend(settings)
            yield
            replacing.finish(self.path)

    def extend(self, settings: dict[str, Any]) -> None:
        """Replaces the settings, as a ladder grows."""
        content = {**files.recordable(settings), "versions": folder.library_versions()}
        files.write_json(self._settings_path, VERSION, content)

    def _own_files(self) -> list[pathlib.Path]:
        episodes = own_episodes(self.path / "games")
        texts = [p for p in self.path.glob("logs/game_*_seat_*.txt") if _begins(p, _LOG)]
        paths = [*episodes, *(path.with_suffix(".html") for path in episodes), *texts]
        paths += [self.path / "report.html", self._games_path, self._settings_path]
        return [path for path in paths if path.is_file()]

    def earlier_games(self) -> playing.Games | None:
        """Returns the games that the folder holds, less a row that a kill has torn."""
        if not self._games_path.exists():
            return None
        seats = range(self._schedule.num_seats)
        columns = {kind: [f"{kind}_{seat}" for seat in seats] for kind in _SEAT_COLUMNS}
        numeric = ["game", "steps", *columns["fighter"], *columns["reward"], *columns["place"]]
        rows = logs.read(self._games_path, numeric)
        for name in set(columns["status"]) - set(rows):
            raise errors.UsageError(f"{self._games_path} lacks the column {name!r}")
        statuses = (
            np.char.upper(rows[columns["status"]].to_numpy(str))[..., None] == playing.STATUSES
        )
        if len(rows) and not statuses[-1].any(-1).all() and self._lacks_last_newline():
            rows, statuses = rows[:-1], statuses[:-1]
        if isinstance(self._schedule, schedules.Ladder) and len(rows) > self._schedule.length:
            raise errors.UsageError(f"{self._games_path} was changed: it has too many rows")
        games = playing.Games.blank(self._schedule, np.arange(len(rows)))
        is_ours = np.array_equal(
            rows[["game", *columns["fighter"]]], np.column_stack([games.numbers, games.lineups])
        )
        is_finite = np.isfinite(rows[numeric].to_numpy(float)).all()
        if not (is_ours and is_finite and statuses.any(-1).all()):
            raise errors.UsageError(
                f"{self._games_path} was changed: its rows are not the games played"
            )
        logs.keep_until(self._games_path, "game", len(rows) - 1)  # New rows must match the old.
        games.steps, games.rewards = (
            rows["steps"].to_numpy(int),
            rows[columns["reward"]].to_numpy(float),
        )
        games.statuses = statuses.argmax(-1)
        games.goals = rows.reindex(columns=[f"goals_{seat}" for seat in seats]).to_numpy(float)
        games.standings = table.standings(-rows[columns["place"]].to_numpy(float), games.statuses)
        return games if len(rows) else None

    def _lacks_last_newline(self) -> bool:
        with self._games_path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read() != b"\n"

    def add(self, games: playing.Games) -> None:
        for incident in games.incidents:
            self._logs[bool(incident.message)] += 1
            if self._logs[bool(incident.message)] > MAX_LOGS:
                continue
            heading = f"{self._names[incident.fighter]}: {incident.status}"
            when = "" if incident.step is None else f"At step {incident.step}."
            text = "\n\n".join(filter(None, [heading, when, incident.message, incident.output]))
            files.write_text(
                self.path / "logs" / f"game_{incident.game}_seat_{incident.seat}.txt", text + "\n"
            )
        with contextlib.closing(logs.CsvLogger(self._games_path, buffered=True)) as log:
            for row in self._rows(games):
                log.write(row)

    def _rows(self, games: playing.Games) -> Iterator[dict[str, Any]]:
        places = 1 + (games.standings[:, None, :] > games.standings[:, :, None]).sum(-1)
        arrays = games.numbers, games.steps, games.lineups, games.rewards, places, games.statuses
        for goals, number, steps, *by_seat in zip(*(x.tolist() for x in (games.goals, *arrays))):
            row = {"game": number, "steps": steps}
            for seat, (fighter, reward, place, status) in enumerate(zip(*by_seat)):
                values = fighter, self._names[fighter], reward, place, playing.STATUSES[status]
                row |= {f"{kind}_{seat}": value for kind, value in zip(_SEAT_COLUMNS, values)}
            yield row | {f"goals_{seat}": int(n) for seat, n in enumerate(goals) if n >= 0}
