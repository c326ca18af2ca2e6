"""Battles and tournaments."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import dm_env
import numpy as np

from mrl import interfaces
from mrl.arena import ladder, ledger, playing, schedules, tally
from mrl.base import errors, protocols, seeding, settings
from mrl.fighters import players
from mrl.process import workers as workers_lib
from mrl.runs import files, progress, results

_TASK_SECONDS = 0.2  # Long enough to hide a task's overhead, short enough to share out evenly.
_PYTHON_TASK_SECONDS = 5.0  # A search in Python rules is far quicker with many games at once.
_MOST_FORFEITS_KEPT = 200
_MAX_BATCH, _MAX_BATCH_BYTES = 2048, 1 << 20


def table_of(make_environment: Callable[[], Any]) -> interfaces.Table:
    environment = make_environment()
    table = vars(environment).get("table")
    if table is None or protocols.offers(environment, protocols.Seated):
        raise errors.UsageError(
            "the arena needs all seats of a game, with no opponents or wrappers"
        )
    return table


class Battle:
    """Plays one fighter a seat, rotating them through the seats on each seed.

    Fewer fighters take several seats each, if the seats divide among them.

    The results depend on the seed alone, and not on `jobs`.
    """

    def __init__(
        self,
        make_environment: Callable[[], dm_env.Environment],
        fighters: Sequence[Any],
        *,
        seed: int | None = None,
        jobs: int | None = None,
        ray_address: str | None = None,
        force: bool = False,
    ):
        """Checks that the fighters can play.

        Args:
            make_environment: returns the all-seats view of a game. Each process calls it once.
            fighters: fighters, Kaggle-style functions or actors.
            seed: for the games and the fighters.
            jobs: how many processes play: by default 1, or every core of a cluster.
            ray_address: of a Ray cluster to play on.
            force: whether to seat a fighter that says it cannot play. Its errors then forfeit.
        """
        self._make_table = functools.partial(table_of, make_environment)
        self.table = self._make_table()
        self.fighters = [players.as_fighter(fighter) for fighter in fighters]
        self.names = [
            fighter.name + " (oracle)" * fighter.is_oracle(self.table.seating)
            for fighter in self.fighters
        ]
        #: Whether the game is known to have no chance and to hide nothing.
        self.is_deterministic = bool((game := self.table.seating.game) and game.combinatorial)
        self._seed = seeding.resolve(seed)
        self._workers = workers_lib.Workers.of(jobs, ray_address, default=1)
        if any(fighter.needs_terminal for fighter in self.fighters):
            self._workers = workers_lib.Workers(1)
        self._check_count()
        refusals = [fighter.refusal(self.table.seating) for fighter in self.fighters]
        self._forced = {index for index, reason in enumerate(refusals) if reason}
        for index in sorted(self._forced)[: not force]:
            where = f"{self.names[index]} cannot play {self.table.seating.name}"
            raise errors.UsageError(f"{where}: {refusals[index]} (--force seats it anyway)")

    def _check_count(self) -> None:
        seats, given = self.table.num_seats, len(self.fighters)
        if given != seats and (given < 2 or seats % given):
            game = self.table.seating.game
            hint = "; its setting `players` changes that" * bool(
                game and "players" in game.config.as_dict()
            )
            raise errors.UsageError(
                f"{self.table.seating.name} needs {seats} fighters, but got {given}{hint}"
            )

    def _plan(self, num_episodes: int | None) -> tuple[schedules.Schedule, int | None]:
        """Returns the schedule, and how many of its games to play."""
        return schedules.Rotation(
            len(self.fighters), self.table.num_seats, self._seed
        ), num_episodes

    def run(
        self,
        num_episodes: int | None = None,
        *,
        num_steps: int | None = None,
        watch: Callable[[playing.Step], Any] | None = None,
        out_dir: files.PathLike | results.ResultFolder | None = None,
        resume: bool = False,
        overwrite: bool = False,
        description: Mapping[str, Any] | None = None,
        keep: int = 0,
        on_kept: Callable[[playing.Kept], Any] = lambda game: None,
        show_progress: bool = False,
        on_end: Callable[[tally.Results], Any] = lambda found: None,
    ) -> tally.Results:
        """Plays until either budget is spent.

        Args:
            num_episodes: how many games to play.
            num_steps: how many steps; the game that reaches them is finished.
            watch: is shown every step. The games are then played in this process.
            out_dir: gets the settings, a CSV row a game, and fighters' tracebacks and output.
            resume: whether to go on from the games in `out_dir`.
            overwrite: whether to replace them.
            description: JSON values that must be the same for games to be resumed.
            keep: how many games `on_kept` is given: a battle's first, a tournament's spread out.
                With any, it is also given the first 200 forfeits and each fighter's worst losses.
            on_kept: takes each of them, with all that it takes to play it again.
            show_progress: whether to draw a progress bar.
            on_end: takes the results while `out_dir` is still held, and so may add a report to it.
        """
        num_episodes = settings.checked("num_episodes", num_episodes, int | None, 1)
        num_steps = settings.checked("num_steps", num_steps, int | None, 1)
        folder = out_dir
        if folder is not None and not isinstance(folder, results.ResultFolder):
            folder = results.ResultFolder(folder, results.CONTEST)
        self._take_over(ledger.stored(folder) if folder and resume and not overwrite else {})
        schedule, length = self._plan(num_episodes)
        if length is None and num_steps is None:
            raise errors.UsageError("a battle needs num_episodes or num_steps")
        totals = tally.Tally(self.names, self.table.num_seats, self.is_deterministic)
        kept = schedule.samples(settings.checked("replays", keep, int, 0, 10_000))
        with contextlib.ExitStack() as stack:
            book = earlier = None
            if folder is not None:
                book = ledger.Ledger(folder, self.names, schedule)
                facts = {**self._facts(num_episodes), **(description or {})}
                stack.enter_context(book.opened(facts, resume, overwrite))
                if earlier := book.earlier_games():
                    self._counted(earlier)
                    totals.add(earlier)
                    totals.resumed = totals.games
            bar = progress.bar(
                "games", length, show=show_progress, initial=totals.games, unit=" games"
            )
            stack.enter_context(bar)
            referee = functools.partial(
                playing.Referee,
                self._make_table,
                self.fighters,
                schedule,
                self._forced,
                kept,
                watch,
                bool(kept),
            )
            workers = workers_lib.Workers(1) if watch else self._workers
            pool = stack.enter_context(contextlib.closing(workers.start(referee)))
            worst: dict[int, playing.Kept] = {}
            room = _MOST_FORFEITS_KEPT
            while schedule:
                plan = schedule, length or sys.maxsize, num_steps or sys.maxsize
                for games in self._batches(pool, workers, totals, *plan, is_watched=bool(watch)):
                    for game in games.kept:
                        if game.game in kept or (game.is_wanted and (room := room - 1) >= 0):
                            on_kept(game)
                        else:
                            worst[game.game] = game
                    if book:
                        book.add(games)
                    totals.add(games)
                    worst = {x.game: worst[x.game] for x in totals.worst.all() if x.game in worst}
                    bar.update(len(games.numbers))
                is_spent = totals.steps >= (num_steps or sys.maxsize)
                if not (longer := None if is_spent else self._extended(totals, num_episodes)):
                    break
                schedule, length, bar.total = longer, longer.length, longer.length
                if book:
                    book.record(self._facts(num_episodes))
            if book and earlier and kept:  # A kill may have come before their losses were saved.
                numbers = {x.game for x in totals.worst.all() if x.game < totals.resumed}
                for number in (x for x in sorted(numbers) if not book.has_episode(x)):
                    worst |= self._played_again(schedule, number, earlier.hashes[number])
            for game in worst.values():
                on_kept(game)
            on_end(found := self._in_given_order(totals.results()))
        return found

    def _played_again(
        self, schedule: schedules.Schedule, number: int, hashed: int
    ) -> dict[int, playing.Kept]:
        """Returns a stored game by its number; nothing if it now goes otherwise."""
        referee = playing.Referee(self._make_table, self.fighters, schedule, self._forced, {number})
        games, _ = referee(range(number, number + 1))
        return {number: games.kept[0]} if games.hashes[0] == hashed else {}

    def _in_given_order(self, found: tally.Results) -> tally.Results:
        return found

    def _take_over(self, earlier: dict[str, Any]) -> None:
        """Sees the settings of the games that are to be resumed."""

    def _counted(self, games: playing.Games) -> int:
        """Returns how many of the next games are still needed."""
        return len(games.numbers)

    def _is_settled(self) -> bool:
        return False

    def _extended(self, totals: tally.Tally, num_episodes: int | None) -> schedules.Ladder | None:
        """Returns a longer schedule, if the results so far call for one."""
        return None

    def _facts(self, num_episodes: int | None) -> dict[str, Any]:
        return {
            "kind": type(self).__name__.lower(),
            "environment": self.table.seating.name,
            "fighters": self.names,
            "fighter versions": [fighter.version for fighter in self.fighters],
            "seed": self._seed,
            "depends_on": {},
        }

    def _batches(
        self,
        pool: workers_lib.Pool,
        workers: workers_lib.Workers,
        totals: tally.Tally,
        schedule: schedules.Schedule,
        length: int,
        num_steps: int,
        is_watched: bool,
    ) -> Iterator[playing.Games]:
        """Yields the games that are still to play, in batches sized by how long they take."""
        game, size = self.table.seating.game, 1
        largest = (
            min(_MAX_BATCH, max(_MAX_BATCH_BYTES // game.dtype.itemsize, 1)) if game else _MAX_BATCH
        )

        wanted = _PYTHON_TASK_SECONDS if game and game.dtype.hasobject else _TASK_SECONDS

        def tasks() -> Iterator[tuple[range, schedules.Schedule]]:
            start = totals.games
            while start < length and totals.steps < num_steps and not self._is_settled():
                task = range(start, min(start + size, length))
                yield task, schedule
                start = task.stop

        for games, seconds in workers_lib.in_order(pool, tasks(), workers):
            count = len(games.numbers)
            if not is_watched:
                size = int(np.clip(count * wanted / seconds, 1, min(4 * count, largest)))
            if (left := num_steps - totals.steps) <= 0 or self._is_settled():
                return
            games = games.first(int(np.searchsorted(games.steps.cumsum(), left)) + 1)
            yield games.first(self._counted(games))


class Tournament(Battle):
    """A round robin of any number of fighters. `num_episodes` is how often each pair meets.

    Where a game has more than two seats, pairs meet about that often. Fighters who are added to the
    tournament of a folder play only the games that tell most about them.
    """

    def run(self, num_episodes: int | None = None, **options: Any) -> tally.Results:
        """Does what `Battle.run` does."""
        given = self.fighters, list(self.names), self._forced
        try:
            return super().run(num_episodes, **options)
        finally:
            self.fighters, self.names, self._forced = given

    def _in_given_order(self, found: tally.Results) -> tally.Results:
        return found.reordered(np.argsort(self._order).tolist())

    def _take_over(self, earlier: dict[str, Any]) -> None:
        """A folder's fighters keep their numbers, and new ones come after them."""
        left, order = dict(enumerate(self.names)), []
        for name in earlier.get("fighters", ()):
            order += [n for n in left if left[n] == name and n not in order][:1]
        self._order = order + [n for n in left if n not in order]
        self._forced = {self._order.index(n) for n in self._forced}
        self.fighters = [self.fighters[n] for n in self._order]
        self.names[:] = [self.names[n] for n in self._order]
        self._is_sampled = earlier.get("tables") == "sampled"
        founders = earlier.get("founders", len(left))
        self._founders = min(max(settings.checked("founders", founders, int), 2), len(left))
        is_same_field = len(order) == len(earlier.get("fighters", ()))  # If not, it is refused.
        self._tables = earlier.get("ladder", []) if is_same_field else []
        shape = len(self._tables), self.table.num_seats
        numbers = settings.checked(
            "a ladder's fighter", np.ravel(self._tables), tuple[int, ...], 0, len(left) - 1
        )
        self._tables = np.reshape(numbers, shape).astype(int).tolist()

    def _extended(self, totals: tally.Tally, num_episodes: int | None) -> schedules.Ladder | None:
        most = 2 * (num_episodes or 0) * (len(self.fighters) - 1)
        wave = ladder.next_tables(totals, self._founders, self.table.num_seats, most)
        self._tables = self._tables + wave
        return self._ladder(num_episodes or 0) if wave else None

    def _ladder(self, num_episodes: int) -> schedules.Ladder:
        seats = self.table.num_seats
        first = schedules.RoundRobin(
            self._founders, seats, self._seed, num_episodes, self._is_sampled
        )
        return schedules.Ladder(first, len(self.fighters), self._tables)

    def _check_count(self) -> None:
        if min(len(self.fighters), self.table.num_seats) < 2:
            raise errors.UsageError(
                f"a tournament needs 2 or more fighters and seats, but got {len(self.fighters)} "
                f"and {self.table.num_seats}"
            )

    def _plan(self, num_episodes: int | None) -> tuple[schedules.Schedule, int | None]:
        if num_episodes is None:
            raise errors.UsageError("a tournament needs num_episodes")
        schedule = self._ladder(num_episodes)
        return schedule, schedule.length

    def _facts(self, num_episodes: int | None) -> dict[str, Any]:
        return {
            **super()._facts(num_episodes),
            "num_episodes": num_episodes,
            "tables": "sampled" if self._is_sampled else "covering",
            "founders": self._founders,
            "ladder": self._tables,
        }
