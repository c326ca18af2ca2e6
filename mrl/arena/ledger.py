"""Stores a battle or tournament: its settings, a CSV row for each game, and the fighters' logs."""

import collections
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mrl.arena import playing, schedules
from mrl.base import errors
from mrl.interfaces import table
from mrl.runs import dependencies, files, results

MAX_LOGS = 1000  # The limit on log files of forfeits, and separately on those of printed output.
GAMES = "games.csv"
_SEAT_COLUMNS = ("fighter", "name", "reward", "place", "status")


def stored_settings(folder: results.ResultFolder) -> dict[str, Any]:
    """Returns the settings of the contest in a folder, or an empty dict if it holds none."""
    return folder.read_settings() if folder.holds_result() else {}


def _difference(earlier: dict[str, Any], settings: dict[str, Any]) -> str | None:
    """Describes a difference in settings that prevents resuming, or returns `None`.

    A tournament may gain fighters. Its ladder was read from the folder, and is not compared.
    """
    for key in settings:
        old, new = earlier.get(key), settings[key]
        may_grow = "ladder" in settings and key in ("fighters", "fighter versions")
        if may_grow and isinstance(old, list):
            new = new[: len(old)]
        if old != new and key not in ("tables", "founders", "ladder", "depends_on"):
            return f"other {key}"
    return dependencies.changed(earlier["depends_on"], settings["depends_on"])


def _places(standings: np.ndarray) -> np.ndarray:
    """Returns each seat's place, [G, S]. First place is 1, and tied seats share a place."""
    return 1 + (standings[:, None, :] > standings[:, :, None]).sum(-1)


class Ledger:
    """Reads and writes the files `arena.json`, `games.csv` and `logs/` of a contest's folder."""

    def __init__(
        self, folder: results.ResultFolder, names: Sequence[str], schedule: schedules.Schedule
    ):
        self._folder, self._names, self._schedule = folder, names, schedule
        self._log_counts: collections.Counter[bool] = collections.Counter()

    @contextlib.contextmanager
    def opened(self, settings: dict[str, Any], resume: bool, overwrite: bool) -> Iterator[None]:
        """Locks the folder and opens its log. Resuming requires the same settings as before."""
        folder = self._folder
        if resume and not overwrite and (folder.path / "arena.json").exists():
            folder.read_settings()  # Raises an error that explains any damage to the file.
        with folder.claimed(overwrite):
            if folder.own_files() and not (resume and folder.holds_result()):
                raise errors.UsageError(f"{folder.path} holds results; use --resume or --overwrite")
            earlier = stored_settings(folder)
            if what := earlier and _difference(earlier, files.recordable(settings)):
                raise folder.mismatch_error(str(what))
            self._settings = {"depends_on": earlier.get("depends_on", {})}
            self.record(settings)
            self._log = folder.open_log(GAMES, "game", np.inf, buffered=True)
            yield
            folder.finish()

    def record(self, settings: dict[str, Any]) -> None:
        """Updates `arena.json`, which changes when a tournament's ladder grows."""
        versions = self._settings["depends_on"] | settings["depends_on"]
        self._settings |= settings | {"depends_on": versions}
        self._folder.write_settings(self._settings)

    def earlier_games(self) -> playing.Games | None:
        """Returns the games in `games.csv`, or `None` if there are none."""
        seats = range(self._schedule.num_seats)
        columns = {kind: [f"{kind}_{seat}" for seat in seats] for kind in (*_SEAT_COLUMNS, "fault")}
        numeric = ["game", "steps"]
        numeric += [x for kind in ("fighter", "reward", "place", "fault") for x in columns[kind]]
        rows = self._folder.read_log(GAMES, numeric)
        if rows is None or rows.empty:
            return None
        changed = errors.UsageError(
            f"{self._folder.path / GAMES} was changed: its rows are not the games played"
        )
        if isinstance(self._schedule, schedules.Ladder) and len(rows) > self._schedule.length:
            raise changed
        for name in set(columns["status"]) - set(rows):
            raise errors.UsageError(f"{self._folder.path / GAMES} lacks the column {name!r}")
        words = np.char.upper(rows[columns["status"]].to_numpy(str))
        statuses = words[..., None] == playing.STATUSES
        games = playing.Games.blank(self._schedule, np.arange(len(rows)))
        matches_schedule = np.array_equal(
            rows[["game", *columns["fighter"]]], np.column_stack([games.numbers, games.lineups])
        )
        is_finite = np.isfinite(rows[numeric].to_numpy(float)).all()
        if not (matches_schedule and is_finite and statuses.any(-1).all()):
            raise changed
        games.steps = rows["steps"].to_numpy(int)
        games.rewards = rows[columns["reward"]].to_numpy(float)
        games.statuses, games.faults = statuses.argmax(-1), rows[columns["fault"]].to_numpy(bool)
        games.hashes = np.array([int(text[1:], 16) for text in rows["moves_hash"]], np.uint64)
        games.goals = rows.reindex(columns=[f"goals_{seat}" for seat in seats]).to_numpy(float)
        places = rows[columns["place"]].to_numpy(float)
        by_reward = table.standings(games.rewards, games.statuses)  # Keeps each loss's margin.
        do_agree = (_places(by_reward) == places).all(1, keepdims=True)
        games.standings = np.where(do_agree, by_reward, table.standings(-places, games.statuses))
        return games

    def has_episode(self, game: int) -> bool:
        """Returns whether the folder has the replay file of the game with this number."""
        return (self._folder.path / f"games/{game}.json").exists()

    def add(self, games: playing.Games) -> None:
        """Appends games to `games.csv`, and writes a log file for each of their incidents."""
        for incident in games.incidents:
            self._log_counts[bool(incident.message)] += 1
            if self._log_counts[bool(incident.message)] > MAX_LOGS:
                continue
            heading = f"{self._names[incident.fighter]}: {incident.status}"
            when = "" if incident.step is None else f"At step {incident.step}."
            text = "\n\n".join(filter(None, [heading, when, incident.message, incident.output]))
            name = f"logs/game_{incident.game}_seat_{incident.seat}.txt"
            self._folder.write(name, f"{text}\n".encode(errors="backslashreplace"))
        with contextlib.closing(self._log):
            for row in self._rows(games):
                self._log.write(row)

    def _rows(self, games: playing.Games) -> Iterator[dict[str, Any]]:
        of_game = games.numbers, games.steps, games.hashes, games.goals, games.faults
        of_seats = games.lineups, games.rewards, _places(games.standings), games.statuses
        for number, steps, hashed, goals, faults, *by_seat in zip(
            *(x.tolist() for x in (*of_game, *of_seats))
        ):
            row = {"game": number, "steps": steps}
            for seat, (fighter, reward, place, status) in enumerate(zip(*by_seat)):
                values = fighter, self._names[fighter], reward, place, playing.STATUSES[status]
                row |= {f"{kind}_{seat}": value for kind, value in zip(_SEAT_COLUMNS, values)}
            row |= {f"goals_{seat}": int(n) for seat, n in enumerate(goals) if n >= 0}
            row["moves_hash"] = f"#{hashed:x}"
            yield row | {f"fault_{seat}": int(fault) for seat, fault in enumerate(faults)}
