"""Reads demonstrations from a folder of Kaggle episodes, from disk again on every pass."""

import collections
import contextlib
import dataclasses
import hashlib
import json
import os
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl import interfaces
from mrl.agents import trained
from mrl.agents.imitation import converters
from mrl.base import errors, seeding
from mrl.environments import native
from mrl.environments.adapters.kaggle import replays
from mrl.environments.episodes import episode as episode_lib
from mrl.environments.episodes import reading
from mrl.environments.games import bridge, kaggle_game
from mrl.process import workers as workers_lib
from mrl.runs import files, progress, scores

_KaggleEpisode = episode_lib.Episode | replays.Replay
# The survey that chooses the held-out games stops after this many usable files or moves.
_SURVEYED_FILES, _SURVEYED_MOVES = 1000, 200_000
_HELD_OUT_SHARE, _HELD_OUT_BYTES = 0.1, 64 << 20
_MOVES_PER_REQUEST = 4096


class _SkippedError(Exception):
    """Says why a file is skipped. `teams` are the names in its game, if they could be read."""

    def __init__(self, cause: str, teams: Sequence[str] = ()):
        super().__init__(cause)
        self.teams = teams


def _paths(folder: files.PathLike) -> list[str]:
    if not os.path.isdir(folder):
        raise errors.UsageError(f"there is no folder of episodes {os.fspath(folder)!r}")
    return sorted(
        os.path.join(parent, name)
        for parent, _, names in os.walk(folder)
        for name in names
        if name.lower().endswith((".json", ".gz")) and not name.startswith(".")
    )


def version_of(folder: files.PathLike) -> str:
    """Returns a hash of the names and sizes of a folder's episode files."""
    sizes = [(os.path.relpath(x, folder), os.lstat(x).st_size) for x in _paths(folder)]
    return hashlib.sha256(json.dumps(sizes).encode()).hexdigest()[:16]


class Request(NamedTuple):
    """A worker's task: the files to convert into demonstrations.

    Attributes:
        paths: The path of each file, by its index in the folder's sorted list.
        keys: Only games whose key (a hash of the moves) is in this half-open range are converted.
    """

    paths: dict[int, str]
    keys: tuple[int, int]


@dataclasses.dataclass(frozen=True)
class Reader:
    """A worker that converts episode files into demonstrations.

    Attributes:
        seating: The description of the student's seat. Episodes of other games are skipped.
        num_seats: The number of seats that an episode must have.
        configuration: The configuration of Kaggle's engine, which an episode must have too.
        converter: Converts one seat's game into the student's training examples.
        teams: If not empty, only the seats of the teams with these names are used.
        winners: Whether to use only the seats that finished first.
    """

    seating: interfaces.Seating
    num_seats: int
    configuration: dict[str, Any]
    converter: converters.Converter
    teams: Sequence[str]
    winners: bool

    def __call__(self, request: Request) -> converters.WorkerResult:
        parts: list[converters.Demonstrations] = []
        episodes, steps, causes = [], 0, {}
        for number, path in request.paths.items():
            try:
                episode, seats = self._open(path)
                if request.keys[0] <= _game_key(episode) < request.keys[1]:
                    read = self._read_encoded if self.seating.encoder else self._read_native
                    seat_games = list(read(episode, seats))
                    parts += map(self.converter, seat_games)
                    steps += sum(len(game.labels) for game in seat_games)
                    reward, rewards = episode.rewards[seats[0]], episode.rewards
                    num_first = rewards.count(reward) if reward == max(rewards) else 0
                    episodes.append(scores.Episode(reward, num_first == 1, 0, drawn=num_first > 1))
                causes[number] = ""
            except _SkippedError as skipped:
                causes[number] = str(skipped)
        return converters.WorkerResult(converters.joined(parts), episodes, steps, causes)

    def survey(self, path: str) -> tuple[tuple[int, int] | str, Sequence[str]]:
        """Inspects a file without converting it.

        Returns:
            The game's key and number of usable moves, or else the reason to skip the file; and the
            names of the game's teams.
        """
        try:
            episode, seats = self._open(path)
        except _SkippedError as skipped:
            return str(skipped), skipped.teams
        num_moves = sum(len(_turns(episode, seat)) for seat in seats)
        return (_game_key(episode), num_moves), episode.names

    def _open(self, path: str) -> tuple[Any, list[int]]:
        """Returns a file's episode and the seats to learn from, or raises `_SkippedError`."""
        game, encoder = self.seating.game, self.seating.encoder
        try:
            content = reading.read_json(path)
            name = content.get("name") if isinstance(content, dict) else None
            if name and "steps" in content and name != (game.kaggle_game if game else encoder.game):
                raise _SkippedError("other game")
            if not name:
                raise _SkippedError("unreadable")
            episode: Any = (
                episode_lib.Episode.read(path, content, game.name)
                if game
                else replays.Replay.read(path, content)
            )
        except errors.UsageError as error:
            cause = str(error).removeprefix(path)
            is_cut = "truncated" in cause or "is empty" in cause
            raise _SkippedError("cut off" if is_cut else "unreadable") from None
        if len(episode.names) != self.num_seats or not self._has_same_settings(episode):
            raise _SkippedError("other settings")
        statuses = {agent["status"] for step in episode.steps for agent in step}
        if statuses & set(kaggle_game.FORFEIT_STATUSES):
            raise _SkippedError("forfeited", episode.names)
        if None in episode.rewards or any(x["status"] == "ACTIVE" for x in episode.steps[-1]):
            raise _SkippedError("cut off")
        seats = [
            seat
            for seat, (team, reward) in enumerate(zip(episode.names, episode.rewards))
            if (team in self.teams or not self.teams)
            and (reward == max(episode.rewards) > min(episode.rewards) or not self.winners)
            and _turns(episode, seat)
        ]
        if not seats:
            raise _SkippedError("no chosen seat", episode.names)
        return episode, seats

    def _has_same_settings(self, episode: Any) -> bool:
        if self.seating.game and trained.rules(episode.game) != trained.rules(self.seating.game):
            return False
        theirs = {**self.configuration, **episode.configuration}
        keys = self.configuration.keys() - {*trained.FREE_KEYS, "seed"}
        return all(theirs[key] == self.configuration[key] for key in keys)

    def _read_native(self, episode: Any, seats: list[int]) -> Iterator[converters.SeatTrajectory]:
        """Yields each seat's demonstration, by replaying the episode under mrl's rules."""
        game, seating = episode.game, native.seating(episode.game)
        try:
            states = np.concatenate(list(episode.states()), dtype=game.dtype)
            joints = list(map(bridge.Bridge(game).labels_in, states, episode.steps[1:]))
        except errors.RulesError:
            raise
        except errors.UsageError:
            raise _SkippedError("unreadable") from None
        acting = game.acting(states)[:-1]
        if not acting[:, seats].any(0).all():
            raise _SkippedError("unreadable")
        for seat in seats:
            turns = np.flatnonzero(acting[:, seat])
            visited, labels = states.take([*turns, -1]), [joints[turn][seat] for turn in turns]
            masks, ends = (x.astype("f4") for x in (game.legal(visited, seat), visited["over"]))
            seen = list(map(interfaces.OLT, game.observe(visited, seat), masks, ends[:, None]))
            # The rewards, and the discounts, which are 0 only after the last turn.
            outcomes = np.diff(visited["scores"][:, seat]), np.arange(len(turns), 0, -1) > 1
            yield converters.SeatTrajectory(seating, seat, seen, visited, labels, labels, *outcomes)

    def _read_encoded(self, episode: Any, seats: list[int]) -> Iterator[converters.SeatTrajectory]:
        """Yields each seat's demonstration, by passing Kaggle's JSON through the encoding."""
        encoder, configuration = self.seating.encoder, self.configuration | episode.configuration
        seating, steps = self.seating, episode.steps
        for seat in seats:
            turns = _turns(episode, seat)
            inputs = [(episode.observation(turn, seat), configuration) for turn in turns]
            actions = [steps[turn + 1][seat].get("action") for turn in turns]
            labels = list(map(encoder.encode, actions, inputs))
            seen = list(map(encoder.observe, inputs))
            totals = [
                (steps[turn][seat]["reward"] or 0) + encoder.progress(each) if turn else 0
                for turn, each in zip(turns, inputs)
            ]
            outcomes = np.diff([*totals, episode.rewards[seat]]), np.arange(len(turns), 0, -1) > 1
            seen.append(seen[-1])  # A placeholder for the final observation, never trained on.
            yield converters.SeatTrajectory(seating, seat, seen, None, labels, labels, *outcomes)


def _turns(episode: _KaggleEpisode, seat: int) -> list[int]:
    """Returns the steps at which a seat had to act."""
    return [at for at, step in enumerate(episode.steps[:-1]) if step[seat]["status"] == "ACTIVE"]


def _game_key(episode: _KaggleEpisode) -> int:
    """Returns a 32-bit hash of a game's moves, which decides whether the game is held out.

    Hashing the moves ensures that a game saved twice is never both trained on and held out.
    """
    moves = [[agent.get("action") for agent in step] for step in episode.steps]
    return seeding.derive(zlib.crc32(json.dumps(moves).encode()), 0) >> 32


class Folder:
    """A source of demonstrations that hands out episode files, reshuffled on every pass.

    Attributes:
        worker: The `Reader` that serves this source's requests.
        held_out: The demonstrations of whole games that are never trained on.
    """

    def __init__(
        self,
        path: files.PathLike,
        reader: Reader,
        seed: int,
        workers: workers_lib.Workers,
        show_progress: bool = False,
    ):
        """Surveys the files, and reads the held-out games.

        Args:
            path: The folder, which is searched recursively for `.json` and `.gz` files.
            reader: Converts the files into demonstrations.
            seed: The seed of the order of the files.
            workers: The processes that survey the files.
            show_progress: Whether to draw a progress bar during the survey.

        Raises:
            UsageError: No file is usable, or no episode has one of the reader's teams.
        """
        self._paths = _paths(path)
        self.worker, self._causes = reader, dict[int, str]()
        self._rng, self._waiting = np.random.default_rng(seed), list[int]()
        found = self._survey(workers, show_progress)
        if not found:
            counts = ", ".join(f"{count} {cause}" for cause, count in self.skipped().items())
            raise errors.UsageError(
                f"{os.fspath(path)} has no episode of {reader.seating.name} to learn from"
                f" ({counts or 'it has no .json file'})"
            )
        keys = sorted({key for key, _ in found.values()})
        # Games whose key is below the split are held out.
        self._split_key = keys[min(max(round(_HELD_OUT_SHARE * len(keys)), 1), len(keys) - 1)]
        num_moves = sum(moves for _, moves in found.values())
        self._request_size = -(-_MOVES_PER_REQUEST * len(found) // num_moves)  # In files.
        self._held_files = {at for at, (key, _) in found.items() if key < self._split_key}
        parts, size = [], 0
        for number in self._held_files:
            if size < _HELD_OUT_BYTES:
                material = reader(Request({number: self._paths[number]}, (0, self._split_key)))
                self.take(material)
                parts.append(material.demonstrations)
                size += sum(column.nbytes for column in material.demonstrations.values())
        self.held_out = converters.joined(parts)

    def request(self, seed: int, learner: interfaces.Fighter) -> Request:
        """Returns the next files to read. The arguments are unused, and match `Teacher.request`."""
        if not self._waiting:
            order = self._rng.permutation(len(self._paths)).tolist()
            self._waiting = [x for x in order if not (self._causes.get(x) or x in self._held_files)]
            if not self._waiting:
                raise errors.UsageError(f"no episode is left to learn from: {self.skipped()}")
        numbers = self._waiting[: self._request_size]
        del self._waiting[: self._request_size]
        return Request({x: self._paths[x] for x in numbers}, (self._split_key, 1 << 32))

    def take(self, material: converters.WorkerResult) -> None:
        """Records which files of a finished request were skipped, and why."""
        self._causes |= material.causes

    def skipped(self) -> dict[str, int]:
        """Returns the number of skipped files for each cause."""
        return dict(collections.Counter(sorted(filter(None, self._causes.values()))))

    def facts(self) -> dict[str, Any]:
        """Returns the numbers of usable, skipped and unread files."""
        usable = len(self._causes) - sum((skipped := self.skipped()).values())
        unread = len(self._paths) - len(self._causes)
        return {"episodes": usable, "skipped": skipped, "unread": unread}

    def _survey(
        self, workers: workers_lib.Workers, show_progress: bool
    ) -> dict[int, tuple[int, int]]:
        """Surveys files in random order. Returns each usable file's key and number of moves."""
        order, found, moves = self._rng.permutation(len(self._paths)).tolist(), {}, 0
        teams: set[str] = set()
        workers, survey = workers.at_most(max(len(order) // 100, 1)), self.worker.survey
        results = workers_lib.results(lambda: survey, (self._paths[x] for x in order), workers)
        with (
            contextlib.closing(results),
            progress.bar("episodes", len(order), show=show_progress, unit=" files") as bar,
        ):
            for number, (result, names) in zip(order, results):
                teams.update(map(str, names))
                self._causes[number] = result if isinstance(result, str) else ""
                if not isinstance(result, str):
                    found[number], moves = result, moves + result[1]
                is_enough = len(found) >= _SURVEYED_FILES or moves >= _SURVEYED_MOVES
                if is_enough and teams >= set(self.worker.teams):
                    break
                bar.update()
        for team in self.worker.teams if teams else ():
            if team not in teams:
                raise errors.unknown("team", team, teams)
        return found
