"""Plays scheduled games: many at once where rules and fighters allow, and otherwise one by one.

Both ways give the same games. Shapes: G games, S seats, F fighters.
"""

import contextlib
import dataclasses
import functools
import itertools
import time
import traceback
import zlib
from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl import interfaces
from mrl.arena import losses, schedules
from mrl.base import errors, seeding
from mrl.interfaces import moves
from mrl.interfaces import table as table_lib
from mrl.process import interrupts

STATUSES = ("DONE", "INVALID", "ERROR", "TIMEOUT")
_MULTIPLIER = np.uint64(0xD1342543DE82EF95)


class Incident(NamedTuple):
    """A fighter's forfeit, or what it printed, in one game."""

    game: int
    seat: int
    fighter: int
    status: str
    message: str  # The traceback or cause of a forfeit.
    output: str
    step: int | None = None  # Of the position in which it forfeited.


class Step(NamedTuple):
    """One step of a game that is being watched. Step 0 is the start, and has no actions."""

    game: int
    number: int
    lineup: list[int]
    actions: dict[int, Any]  # By seat.
    rewards: list[float]
    statuses: list[str]  # ACTIVE, INACTIVE, or one of `STATUSES`.
    table: interfaces.Table


class Kept(NamedTuple):
    """A game that can be played again: start a table with `seed`, and play each joint action."""

    game: int
    seed: int
    lineup: list[int]
    actions: list[np.ndarray]
    statuses: list[str]
    episode: Any = None  # The table's own record, if it keeps one.
    is_wanted: bool = True  # If not, it is only some fighter's worst loss so far.


@dataclasses.dataclass
class Games:
    """The results of consecutive games."""

    numbers: np.ndarray  # [G]
    lineups: np.ndarray  # [G, S]
    steps: np.ndarray  # [G]
    rewards: np.ndarray  # [G, S]
    standings: np.ndarray  # [G, S]
    statuses: np.ndarray  # [G, S], as places in `STATUSES`.
    faults: np.ndarray  # bool [G, S]: whether a seat forfeited, or failed and was let go on.
    hashes: np.ndarray  # uint64 [G]: of the moves and the rewards, so equal for a repeated game.
    moves: np.ndarray  # [G, S]: how many each seat made,
    seconds: np.ndarray  # [G, S]: how long they took,
    longest: np.ndarray  # [G, S]: and the longest. A batch's time is shared out equally.
    goals: np.ndarray  # [G, S]; NaN in a game without any.
    incidents: list[Incident]
    kept: list[Kept]

    @classmethod
    def blank(cls, schedule: schedules.Schedule, numbers: np.ndarray) -> "Games":
        lineups = schedule.lineups(numbers)
        arrays: dict[str, Any] = {
            **{name: np.zeros(lineups.shape, int) for name in ("statuses", "moves")},
            **{
                name: np.zeros(lineups.shape)
                for name in ("rewards", "standings", "seconds", "longest")
            },
        }
        arrays["goals"] = np.full(lineups.shape, np.nan)
        arrays |= {
            "faults": np.zeros(lineups.shape, bool),
            "hashes": np.zeros(len(numbers), np.uint64),
        }
        return cls(numbers, lineups, np.zeros(len(numbers), int), **arrays, incidents=[], kept=[])

    def first(self, count: int) -> "Games":
        end = self.numbers[0] + count
        arrays = {k: v[:count] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        incidents = [incident for incident in self.incidents if incident.game < end]
        return Games(**arrays, incidents=incidents, kept=[k for k in self.kept if k.game < end])

    def add_time(self, rows: Any, seats: Any, seconds: float) -> None:
        self.moves[rows, seats] += 1
        self.seconds[rows, seats] += seconds
        self.longest[rows, seats] = np.maximum(self.longest[rows, seats], seconds)


def _hashed(hashes: np.ndarray, moves_made: np.ndarray) -> np.ndarray:
    """Returns the hashes [G] of some games, after a further joint action in each, [G, S, ...]."""
    if moves_made.dtype.kind != "i":  # Real numbers and Kaggle's JSON, of one game at a time.
        moves_made = _text_hash(moves_made.tolist())
    words = moves_made.reshape(len(hashes), -1).astype(np.uint64)
    return (hashes + np.uint64(1)) * _MULTIPLIER + words @ _weights(words.shape[1])


@functools.cache
def _weights(count: int) -> np.ndarray:
    return seeding.derive_each(0, np.arange(count)) | np.uint64(1)


def _text_hash(values: Any) -> np.ndarray:
    return np.array([zlib.crc32(repr(values).encode(errors="backslashreplace"))])


def _random_moves(views: interfaces.Views, seeds: Any, key: Any) -> np.ndarray:
    """Returns a legal move for each view, which depends on its game's seed and on `key` alone."""
    totals = views.legal.cumsum(1).astype(np.uint64)
    drawn = seeding.derive_each(seeds, np.array(key, ndmin=1)) % np.maximum(totals[:, -1], 1)
    return (totals > drawn[:, None]).argmax(1)


class Referee:
    """Plays a range of games. It is what each worker process holds."""

    def __init__(
        self,
        make_table: Callable[[], interfaces.Table],
        fighters: Sequence[interfaces.Fighter],
        schedule: schedules.Schedule,
        forced: Container[int] = (),
        kept: Container[int] = (),
        watch: Callable[[Step], Any] | None = None,
        keeps_losses: bool = False,
    ):
        """Any error of a `forced` fighter is its own. The actions of `kept` games are returned.

        If it `keeps_losses`, so are those of forfeits, and of each fighter's worst losses so far.
        """
        self._losses = losses.Worst(len(fighters)) if keeps_losses else None
        self._table = make_table()
        self._fighters = fighters
        self._schedule = schedule
        self._forced = forced
        self._kept = kept
        self._watch = watch
        self._moves = moves.of(self._table.seating)
        self._can_batch = np.array(
            [f.stateless and i not in forced for i, f in enumerate(fighters)]
        )
        # The first move loads kernels or a network, which is no part of a fighter's time.
        self._table.start(0)
        for fighter in itertools.compress(fighters, self._can_batch):
            for seat in self._table.acting()[:1]:
                fighter.act(self._table.view(seat, 0))
        self._can_batch &= self._table.batches and watch is None

    def __call__(self, numbers: range | tuple[range, schedules.Schedule]) -> tuple[Games, float]:
        """Returns the results, and the seconds that they took. A task may bring a new schedule."""
        started = time.perf_counter()
        if isinstance(numbers, tuple):
            numbers, self._schedule = numbers
        games = Games.blank(self._schedule, np.array(numbers))
        seeds = (
            self._schedule.game_seeds(games.numbers),
            self._schedule.fighter_seeds(games.numbers),
        )
        batched = self._can_batch[games.lineups].all(1)
        batched &= [number not in self._kept for number in numbers]
        if batched.any():
            self._play_together(games, np.flatnonzero(batched), *seeds)
            if self._losses:  # A batch keeps no moves, so those of interest are played again.
                rows = np.flatnonzero(batched)
                batched[rows] = ~self._losses.could_enter(
                    games.lineups[rows], games.standings[rows]
                )
        for row in np.flatnonzero(~batched).tolist():
            self._play_alone(games, row, int(seeds[0][row]), int(seeds[1][row]))
        for rewards in games.rewards.T:
            games.hashes = seeding.derive_each(games.hashes, (rewards + 0.0).view(np.uint64))
        games.faults |= games.statuses > 0
        return games, time.perf_counter() - started

    def _play_together(
        self, games: Games, rows: np.ndarray, seeds: np.ndarray, keys: np.ndarray
    ) -> None:
        game: Any = self._table.seating.game
        states, step = game.start(seeds[rows]), 0
        while len(rows):
            interrupts.check()
            joint = np.zeros((len(rows), game.num_seats, *game.action_shape), np.int64)
            places, seats = np.nonzero(game.acting(states))
            sitting = games.lineups[rows[places], seats]
            for fighter in np.unique(sitting).tolist():
                its, its_seats = places[sitting == fighter], seats[sitting == fighter]
                its_seeds = seeding.derive_each(keys[rows[its]], step * game.num_seats + its_seats)
                started = time.perf_counter()
                views = self._table.views(states.take(its), its_seats, its_seeds)
                if step < self._schedule.opening_moves:
                    key = step * game.num_seats + its_seats
                    joint[its, its_seats] = _random_moves(views, seeds[rows[its]], key)
                    continue
                joint[its, its_seats] = self._moves.read_each(self._fighters[fighter].act(views))
                games.add_time(rows[its], its_seats, (time.perf_counter() - started) / len(its))
            games.hashes[rows] = _hashed(games.hashes[rows], joint)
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

    def _play_alone(self, games: Games, row: int, seed: int, key: int) -> None:
        table, number, lineup = self._table, int(games.numbers[row]), games.lineups[row].tolist()
        faults: dict[int, interfaces.Fault] = {}
        forfeited_at: dict[int, int] = {}
        joints, step, hashed = [], 0, np.zeros(1, np.uint64)
        with contextlib.ExitStack() as stack:
            players = [self._fighters[fighter].enter() for fighter in lineup]
            for player in players:
                stack.callback(player.leave)
            table.start(seed)
            self._show(number, 0, lineup, {}, table.scores(), faults)
            while acting := table.acting():
                interrupts.check()
                joint = self._moves.idle(table.num_seats)
                for seat in acting:
                    views = table.view(seat, seeding.derive(key, step * table.num_seats + seat))
                    started = time.perf_counter()
                    joint[seat], fault = self._ask(players[seat], lineup[seat], views)
                    games.add_time(row, seat, time.perf_counter() - started)
                    if fault:
                        joint[seat] = self._moves.forfeit(fault.status)
                        faults.setdefault(seat, fault)
                    elif step < self._schedule.opening_moves:  # A bot was still shown the position.
                        place = step * table.num_seats + seat
                        joint[seat] = _random_moves(views, np.uint64(seed), place).item()
                hashed = _hashed(hashed, joint[None])
                before, step = table.scores(), step + 1
                table.play(joint)
                if number in self._kept or self._losses:
                    joints.append(joint)
                for seat in {*faults, *np.flatnonzero(table.forfeits()).tolist()}:
                    forfeited_at.setdefault(seat, step - 1)
                self._show(
                    number, step, lineup, {seat: joint[seat] for seat in acting}, before, faults
                )
            for seat, player in enumerate(players):
                if seat not in faults:
                    player.end(table.view(seat, key))
        games.steps[row], games.hashes[row] = step, hashed[0]
        games.faults[row, list(faults)] = True
        games.rewards[row] = table.scores()
        games.standings[row] = table.standings()
        games.goals[row] = table.goals()
        statuses = self._statuses(faults)
        is_wanted = number in self._kept or bool(self._losses and forfeited_at)
        is_worst = self._losses and self._losses.add(
            [number], games.lineups[[row]], games.standings[[row]]
        )
        if is_wanted or is_worst:
            episode = table.episode() if table.records else None
            games.kept.append(Kept(number, seed, lineup, joints, statuses, episode, is_wanted))
        for seat, status in enumerate(statuses):
            games.statuses[row, seat] = STATUSES.index(status)
            message = (
                faults[seat].message if seat in faults else "an illegal move" * (status != "DONE")
            )
            if message or players[seat].output:  # Some engines let a crashed seat end as DONE.
                incident = Incident(
                    number,
                    seat,
                    lineup[seat],
                    faults[seat].status if seat in faults else status,
                    message,
                    players[seat].output,
                    forfeited_at.get(seat),
                )
                games.incidents.append(incident)

    def _ask(
        self, player: interfaces.Fighter, index: int, views: interfaces.Views
    ) -> tuple[Any, Any]:
        """Returns a move, and the fault if it is one that forfeits."""
        try:
            return self._moves.read(player.act(views)[0]), player.fault
        except (Exception, SystemExit) as error:
            if interrupts.was_received():
                raise KeyboardInterrupt from None  # A library has made another error of it.
            is_ours = (player.stateless or player.needs_terminal) and index not in self._forced
            if is_ours and isinstance(error, errors.Error):
                raise  # The user's mistake, which no game should be charged for.
            return self._moves.read(None), interfaces.Fault("ERROR", traceback.format_exc())

    def _statuses(self, faults: dict[int, interfaces.Fault]) -> list[str]:
        acting = self._table.acting()
        statuses = ["INACTIVE" if acting else "DONE"] * self._table.num_seats
        for seat, forfeited in enumerate(self._table.forfeits()):
            if forfeited:
                statuses[seat] = faults[seat].status if seat in faults else "INVALID"
            elif seat in acting:
                statuses[seat] = "ACTIVE"
            elif self._table.has_left(seat):
                statuses[seat] = "DONE"
        return statuses

    def _show(
        self,
        game: int,
        step: int,
        lineup: list[int],
        actions: dict[int, Any],
        before: np.ndarray,
        faults: Any,
    ) -> None:
        if self._watch:
            rewards = np.subtract(self._table.scores(), before).tolist()
            self._watch(
                Step(game, step, lineup, actions, rewards, self._statuses(faults), self._table)
            )
