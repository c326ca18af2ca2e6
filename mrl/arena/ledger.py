"""The folder of a battle or tournament: its settings, a CSV row a game, and each game's logs."""

import collections
import contextlib
import csv
import pathlib
import shutil
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mrl import errors
from mrl.arena import playing, schedules
from mrl.interfaces import table
from mrl.runs import files, folder, logs

VERSION = 1
MAX_LOGS = 1000  # Files of forfeits, and as many of output alone.
_SEAT_COLUMNS = ("fighter", "name", "reward", "place", "status")


class Ledger:
    """`arena.json`, `games.csv`, `logs/`, and what a command adds: `games/` and `report.html`."""

    def __init__(self, path: files.PathLike, names: Sequence[str], schedule: schedules.Schedule):
        self.path = pathlib.Path(path)
        self._settings_path, self._games_path = self.path / "arena.json", self.path / "games.csv"
        self._names = names
        self._schedule = schedule
        self._logs: collections.Counter[bool] = collections.Counter()

    @contextlib.contextmanager
    def opened(self, settings: dict[str, Any], resume: bool, overwrite: bool) -> Iterator[None]:
        """Claims the folder. Games that it holds must be of the same settings to be resumed."""
        settings = files.recordable(settings)
        own = [self._games_path, *(self.path / name for name in ("logs", "games", "report.html"))]
        with folder.exclusive(self.path / ".lock", self.path):
            if not self._settings_path.exists():
                for path in filter(pathlib.Path.exists, own):
                    raise errors.UsageError(f"{path} is in the way; choose another --out_dir")
            elif overwrite:
                for path in filter(pathlib.Path.exists, own):
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
            elif not resume:
                raise errors.UsageError(f"{self.path} holds results; use --resume or --overwrite")
            else:
                earlier = files.read_json(self._settings_path, VERSION)
                for key, value in settings.items():
                    if earlier.get(key) != value:
                        raise errors.UsageError(
                            f"{self.path} holds games with other {key}; "
                            "use --overwrite or another --out_dir"
                        )
            files.write_json(
                self._settings_path, VERSION, {**settings, "versions": folder.library_versions()}
            )
            yield

    def earlier_games(self) -> playing.Games | None:
        """Returns the games that the folder holds, less a row that a kill has torn."""
        if not self._games_path.exists():
            return None
        logs.drop_torn_row(self._games_path)
        seats = range(self._schedule.num_seats)
        columns = {kind: [f"{kind}_{seat}" for seat in seats] for kind in _SEAT_COLUMNS}
        numeric = ["game", "steps", *columns["fighter"], *columns["reward"], *columns["place"]]
        rows = logs.read(self._games_path, numeric)
        if rows.empty:
            return None
        games = playing.Games.blank(self._schedule, np.arange(len(rows)))
        statuses = (
            rows.reindex(columns=columns["status"]).to_numpy(str)[..., None] == playing.STATUSES
        )
        is_ours = np.array_equal(
            rows[["game", *columns["fighter"]]], np.column_stack([games.numbers, games.lineups])
        )
        if not is_ours or not statuses.any(-1).all():
            raise errors.UsageError(
                f"{self._games_path} was changed: its rows are not the games played"
            )
        games.steps, games.rewards = (
            rows["steps"].to_numpy(int),
            rows[columns["reward"]].to_numpy(float),
        )
        games.statuses = statuses.argmax(-1)
        games.goals = rows.reindex(columns=[f"goals_{seat}" for seat in seats]).to_numpy(float)
        games.standings = table.standings(-rows[columns["place"]].to_numpy(float), games.statuses)
        with self._games_path.open(encoding="utf-8", errors="replace", newline="") as file:
            is_as_written = next(csv.reader(file)) == list(next(self._rows(games)))
        if not is_as_written:  # A spreadsheet has saved it, and new rows must match the old.
            logs.write_rows(self._games_path, self._rows(games))
        return games

    def add(self, games: playing.Games) -> None:
        for incident in games.incidents:
            self._logs[bool(incident.message)] += 1
            if self._logs[bool(incident.message)] > MAX_LOGS:
                continue
            heading = f"{self._names[incident.fighter]}: {incident.status}"
            text = "\n\n".join(filter(None, [heading, incident.message, incident.output]))
            files.write_text(
                self.path / "logs" / f"game_{incident.game}_seat_{incident.seat}.txt", text + "\n"
            )
        with contextlib.closing(logs.CsvLogger(self._games_path)) as log:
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
