"""Plays scheduled games, in a batch where the rules and fighters allow it, or else one by one.

Both ways give identical games. In shapes, G is the number of games and S the number of seats.
"""

import dataclasses
import functools
import itertools
import time
import zlib
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl import interfaces
from mrl.arena import losses, schedules
from mrl.arena import match as match_lib
from mrl.base import seeding
from mrl.interfaces import moves
from mrl.interfaces import table as table_lib
from mrl.process import interrupts

STATUSES = ("DONE", "INVALID", "ERROR", "TIMEOUT")
_MULTIPLIER = np.uint64(0xD1342543DE82EF95)


class Incident(NamedTuple):
    """A record of a fighter's forfeit, or of its printed output, in one game.

    Attributes:
        game: The game's number, from 0.
        seat: The fighter's seat in that game.
        fighter: The fighter's index in the contest's list of fighters.
        status: `INVALID`, `ERROR` or `TIMEOUT` for a forfeit, or `DONE` if the fighter only
            printed.
        message: The traceback or the cause of a forfeit. It is empty if there was no forfeit.
        output: The text that the fighter printed during the game.
        step: The number of the step at whose position the fighter forfeited, or `None`.
    """

    game: int
    seat: int
    fighter: int
    status: str
    message: str
    output: str
    step: int | None = None


class Step(NamedTuple):
    """One step of a game, as the `watch` callback of `Battle.run` receives it.

    Attributes:
        game: The game's number, from 0.
        number: The step's number. Step 0 is the initial position, and has no actions.
        lineup: The index of the fighter in each seat.
        actions: The action of each seat that acted in this step, by seat.
        rewards: The reward that each seat received in this step.
        statuses: Each seat's status after the step: `ACTIVE` if it acts next, `INACTIVE` if it
            waits, `DONE` if it has finished, or `INVALID`, `ERROR` or `TIMEOUT` after a forfeit.
        table: The running game, at the position after this step. It changes as play goes on.
        match: The game's moves so far, with their names. It too changes as play goes on.
    """

    game: int
    number: int
    lineup: list[int]
    actions: dict[int, Any]
    rewards: list[float]
    statuses: list[str]
    table: interfaces.Table
    match: match_lib.Match


class Kept(NamedTuple):
    """A record of a game. To replay it, start a `Table` with `seed` and play each of `actions`.

    Attributes:
        game: The game's number, from 0.
        seed: The seed with which the game was started.
        lineup: The index of the fighter in each seat.
        actions: The joint action of each step, [S, ...], with an entry for each of the S seats.
        statuses: Each seat's final status: `DONE`, `INVALID`, `ERROR` or `TIMEOUT`.
        episode: The result of `Table.episode` if the table records games, and otherwise `None`.
        is_wanted: Whether the game was requested through `keep` or had a forfeit. Otherwise it is
            kept only as one of a fighter's worst losses.
    """

    game: int
    seed: int
    lineup: list[int]
    actions: list[np.ndarray]
    statuses: list[str]
    episode: Any = None
    is_wanted: bool = True


@dataclasses.dataclass
class Games:
    """The results of G consecutive games with S seats.

    Attributes:
        numbers: Each game's number in the schedule, [G].
        lineups: The index of the fighter in each seat, [G, S].
        steps: Each game's length in steps, [G].
        rewards: Each seat's total reward, [G, S].
        standings: The scores by which seats are ranked, [G, S]. A forfeit is minus infinity.
        statuses: Each seat's final status as an index into `STATUSES`, [G, S].
        faults: Whether each seat forfeited, or failed in a game that let it go on, bool [G, S].
        hashes: A hash of each game's actions and rewards, uint64 [G]. Repeats have equal hashes.
        moves: The number of moves that each seat made, [G, S].
        seconds: The total time that each seat took for its moves, [G, S]. The time of a batch of
            moves is divided equally among them.
        longest: The seconds that each seat's slowest move took, [G, S].
        goals: Each seat's goals, [G, S], or NaN in a game that has no goals.
        incidents: The forfeits and printed output of these games.
        kept: The games that were recorded for replaying.
    """

    numbers: np.ndarray
    lineups: np.ndarray
    steps: np.ndarray
    rewards: np.ndarray
    standings: np.ndarray
    statuses: np.ndarray
    faults: np.ndarray
    hashes: np.ndarray
    moves: np.ndarray
    seconds: np.ndarray
    longest: np.ndarray
    goals: np.ndarray
    incidents: list[Incident]
    kept: list[Kept]

    @classmethod
    def blank(cls, schedule: schedules.Schedule, numbers: np.ndarray) -> "Games":
        """Returns the scheduled lineups of the games `numbers`, with empty results."""
        lineups = schedule.lineups(numbers)
        dtypes = dict.fromkeys(("rewards", "standings", "seconds", "longest"), "float64")
        dtypes |= {"statuses": "int", "moves": "int", "faults": "bool"}
        arrays: dict[str, Any] = {name: np.zeros(lineups.shape, x) for name, x in dtypes.items()}
        arrays["goals"] = np.full(lineups.shape, np.nan)
        arrays["hashes"] = np.zeros(len(numbers), np.uint64)
        return cls(numbers, lineups, np.zeros(len(numbers), int), **arrays, incidents=[], kept=[])

    def first(self, count: int) -> "Games":
        """Returns the results of the first `count` games."""
        end = self.numbers[0] + count
        arrays = {k: v[:count] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        incidents = [incident for incident in self.incidents if incident.game < end]
        return Games(**arrays, incidents=incidents, kept=[k for k in self.kept if k.game < end])

    def add_time(self, rows: np.ndarray, seats: np.ndarray, seconds: float) -> None:
        """Counts a move that took `seconds` for each pair of a game's row and a seat."""
        self.moves[rows, seats] += 1
        self.seconds[rows, seats] += seconds
        self.longest[rows, seats] = np.maximum(self.longest[rows, seats], seconds)


def _updated_hashes(hashes: np.ndarray, moves_made: np.ndarray) -> np.ndarray:
    """Returns the games' hashes [G], updated with integer joint actions, [G, S, ...]."""
    words = moves_made.reshape(len(hashes), -1).astype(np.uint64)
    return (hashes + np.uint64(1)) * _MULTIPLIER + words @ _hash_weights(words.shape[1])


@functools.cache
def _hash_weights(count: int) -> np.ndarray:
    return seeding.derive_each(0, np.arange(count)) | np.uint64(1)


def _updated_hash(hashed: int, joint: np.ndarray) -> int:
    """Returns one game's hash, updated with a joint action of integers, reals or Kaggle's JSON."""
    if joint.dtype.kind == "i":
        return int(_updated_hashes(np.array([hashed], np.uint64), joint[None])[0])
    word = zlib.crc32(repr([joint.tolist()]).encode(errors="backslashreplace"))
    return ((hashed + 1) * int(_MULTIPLIER) + word * _hash_weights(1).item()) % 2**64


@dataclasses.dataclass
class Referee:
    """The worker that plays ranges of games from a schedule. Each process holds one.

    Attributes:
        make_table: Returns the table on which games are played.
        fighters: The fighters that the schedule's lineups index.
        schedule: Gives the lineup and the seeds of each game.
        forced: Indices of the fighters that were seated although they refused the game. Any error
            that they raise is a forfeit.
        kept: Numbers of the games to record in `Games.kept`. If there are any, forfeits and each
            fighter's worst losses so far are recorded too.
        watch: Called with every step. Games are then played one by one.
    """

    make_table: Callable[[], interfaces.Table]
    fighters: Sequence[interfaces.Fighter]
    schedule: schedules.Schedule
    forced: Collection[int] = ()
    kept: Collection[int] = ()
    watch: Callable[[Step], Any] | None = None

    def __post_init__(self) -> None:
        """Makes a table, and warms up the stateless fighters."""
        self._losses = losses.Worst(len(self.fighters)) if self.kept else None
        self._table = self.make_table()
        self._moves = moves.of(self._table.seating)
        self._can_batch = np.array(
            [f.stateless and i not in self.forced for i, f in enumerate(self.fighters)]
        )
        # The first move loads kernels or a network, which is no part of a fighter's time.
        self._table.start(0)
        for fighter in itertools.compress(self.fighters, self._can_batch):
            for seat in self._table.acting()[:1]:
                fighter.act(self._table.view(seat, 0))
        self._can_batch &= self._table.batches and self.watch is None

    def __call__(self, numbers: range | tuple[range, schedules.Schedule]) -> tuple[Games, float]:
        """Plays a range of games, and returns their results and the seconds that they took.

        `numbers` may also be a pair of a range and a schedule, which replaces the current schedule.
        """
        started = time.perf_counter()
        if isinstance(numbers, tuple):
            numbers, self.schedule = numbers
        games = Games.blank(self.schedule, np.array(numbers))
        game_seeds = self.schedule.game_seeds(games.numbers)
        fighter_seeds = self.schedule.fighter_seeds(games.numbers)
        batched = self._can_batch[games.lineups].all(1)
        batched &= [number not in self.kept for number in numbers]
        if len(rows := np.flatnonzero(batched)):
            self._play_batch(games, rows, game_seeds, fighter_seeds)
            if self._losses:  # A batch records no moves, so games to be kept are replayed.
                to_keep = self._losses.could_enter(games.lineups[rows], games.standings[rows])
                batched[rows] = ~to_keep
        for row in np.flatnonzero(~batched).tolist():
            self._play_single(games, row, int(game_seeds[row]), int(fighter_seeds[row]))
        for rewards in games.rewards.T:
            games.hashes = seeding.derive_each(games.hashes, (rewards + 0.0).view(np.uint64))
        games.faults |= games.statuses > 0
        return games, time.perf_counter() - started

    def _play_batch(
        self, games: Games, rows: np.ndarray, seeds: np.ndarray, keys: np.ndarray
    ) -> None:
        """Plays the given rows of `games` as one batch, and fills in their results.

        `seeds` [G] are the seeds of the games, and `keys` [G] are the seeds of the fighters.
        """
        game: Any = self._table.seating.game
        states, step = game.start(seeds[rows]), 0
        while len(rows):
            interrupts.check()
            joint = np.zeros((len(rows), game.num_seats, *game.action_shape), np.int64)
            places, seats = np.nonzero(game.acting(states))
            movers = games.lineups[rows[places], seats]
            for fighter in np.unique(movers).tolist():
                turns, turn_seats = places[movers == fighter], seats[movers == fighter]
                turn_rows, key = rows[turns], step * game.num_seats + turn_seats
                turn_seeds = seeding.derive_each(keys[turn_rows], key)
                started = time.perf_counter()
                views = self._table.views(states.take(turns), turn_seats, turn_seeds)
                if step < self.schedule.opening_moves:
                    joint[turns, turn_seats] = match_lib.random_moves(views, seeds[turn_rows], key)
                    continue
                joint[turns, turn_seats] = self._moves.read_each(self.fighters[fighter].act(views))
                games.add_time(turn_rows, turn_seats, (time.perf_counter() - started) / len(turns))
            games.hashes[rows] = _updated_hashes(games.hashes[rows], joint)
            game.step(states, joint)
            step += 1
            over = states["over"]
            if over.any():
                done = rows[over]
                games.steps[done] = step
                games.rewards[done] = scores = states["scores"][over]
                games.statuses[done] = forfeits = states["forfeits"][over]  # 1 is INVALID.
                games.standings[done] = table_lib.standings(scores, forfeits)
                rows, states = rows[~over], states.take(np.flatnonzero(~over))

    def _play_single(self, games: Games, row: int, seed: int, key: int) -> None:
        """Plays one row of `games` on the table, and fills in its results and incidents."""
        table, number, lineup = self._table, int(games.numbers[row]), games.lineups[row].tolist()

        def show(match: match_lib.Match) -> None:
            assert self.watch
            actions, rewards = dict[int, Any](), np.zeros(table.num_seats)
            if match.turns:
                _, actions, _, rewards = match.turns[-1]
            happened = actions, rewards.tolist(), match.statuses()
            self.watch(Step(number, len(match.turns), lineup, *happened, table, match))

        with match_lib.Match(
            table,
            [self.fighters[fighter] for fighter in lineup],
            seed,
            key,
            forced=[seat for seat, fighter in enumerate(lineup) if fighter in self.forced],
            opening_moves=self.schedule.opening_moves,
            records_names=bool(self.watch),
        ) as match:
            match.play_out(self.watch and show)
        joints, players = [turn.joint for turn in match.turns], match.players
        faults, forfeited_at, durations = match.faults, match.forfeited_at, match.durations
        games.steps[row] = len(joints)
        games.hashes[row] = functools.reduce(_updated_hash, joints, 0)
        games.moves[row] += list(map(len, durations))
        games.seconds[row] += list(map(sum, durations))
        games.longest[row] = np.maximum(games.longest[row], [max(x, default=0) for x in durations])
        games.faults[row, list(faults)] = True
        games.rewards[row] = table.scores()
        games.standings[row] = table.standings()
        games.goals[row] = table.goals()
        statuses = match.statuses()
        is_wanted = number in self.kept or bool(self._losses and forfeited_at)
        is_worst = self._losses and self._losses.add(
            [number], games.lineups[[row]], games.standings[[row]]
        )
        if is_wanted or is_worst:
            episode = table.episode() if table.records else None
            games.kept.append(Kept(number, seed, lineup, joints, statuses, episode, is_wanted))
        for seat, status in enumerate(statuses):
            games.statuses[row, seat] = STATUSES.index(status)
            fault = faults.get(seat)
            message = fault.message if fault else "an illegal move" * (status != "DONE")
            if message or players[seat].output:  # Some engines let a crashed seat end as DONE.
                details = fault.status if fault else status, message, players[seat].output
                incident = Incident(number, seat, lineup[seat], *details, forfeited_at.get(seat))
                games.incidents.append(incident)
