"""Battles and tournaments."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import dm_env
import numpy as np

from mrl import interfaces
from mrl.arena import ledger, playing, schedules, tally
from mrl.base import errors, protocols, seeding, settings
from mrl.fighters import players
from mrl.process import workers
from mrl.runs import files, progress

_TASK_SECONDS = 0.2  # Long enough to hide a task's overhead, short enough to share out evenly.
_PYTHON_TASK_SECONDS = 5.0  # A search in Python rules is far quicker with many games at once.
_MAX_BATCH, _MAX_BATCH_BYTES = 2048, 1 << 20


def _table_of(make_environment: Callable[[], Any]) -> interfaces.Table:
    environment = make_environment()
    table = vars(environment).get("table")
    if table is None or protocols.offers(environment, protocols.Seated):
        raise errors.UsageError(
            "the arena needs all seats of a game, with no opponents or wrappers"
        )
    return table


class Battle:
    """Plays one fighter a seat, rotating them through the seats on each seed.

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
        self._make_table = functools.partial(_table_of, make_environment)
        self.table = self._make_table()
        self.fighters = [players.as_fighter(fighter) for fighter in fighters]
        game = self.table.seating.game
        self.names = [
            fighter.name + " (oracle)" * bool(fighter.plans and game and game.oracle)
            for fighter in self.fighters
        ]
        self._seed = seeding.resolve(seed)
        self._crew = workers.Workers.of(jobs, ray_address, default=1)
        if any(fighter.needs_terminal for fighter in self.fighters):
            self._crew = workers.Workers(1)
        self._check_count()
        refusals = [fighter.refusal(self.table.seating) for fighter in self.fighters]
        self._forced = {index for index, reason in enumerate(refusals) if reason}
        for index in sorted(self._forced)[: not force]:
            where = f"{self.names[index]} cannot play {self.table.seating.name}"
            raise errors.UsageError(f"{where}: {refusals[index]} (--force seats it anyway)")

    def _check_count(self) -> None:
        seats, given = self.table.num_seats, len(self.fighters)
        if given != seats:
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
        out_dir: files.PathLike | None = None,
        resume: bool = False,
        overwrite: bool = False,
        description: Mapping[str, Any] | None = None,
        keep: int = 0,
        on_kept: Callable[[playing.Kept], Any] = lambda game: None,
        show_progress: bool = False,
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
            on_kept: takes each of them, with all that it takes to play it again.
            show_progress: whether to draw a progress bar.
        """
        num_episodes = settings.checked("num_episodes", num_episodes, int | None, 1)
        num_steps = settings.checked("num_steps", num_steps, int | None, 1)
        schedule, length = self._plan(num_episodes)
        if length is None and num_steps is None:
            raise errors.UsageError("a battle needs num_episodes or num_steps")
        totals = tally.Tally(self.names, self.table.num_seats)
        kept = schedule.samples(settings.checked("replays", keep, int, 0, 10_000))
        with contextlib.ExitStack() as stack:
            book = None
            if out_dir is not None:
                book = ledger.Ledger(out_dir, self.names, schedule)
                facts = {**self._facts(num_episodes), **(description or {})}
                stack.enter_context(book.opened(facts, resume, overwrite))
                if earlier := book.earlier_games():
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
            )
            batches = self._batches(
                referee, totals, length or sys.maxsize, num_steps, watch is not None
            )
            for games in stack.enter_context(contextlib.closing(batches)):
                for game in games.kept:
                    on_kept(game)
                if book:
                    book.add(games)
                totals.add(games)
                bar.update(len(games.numbers))
        return totals.results()

    def _facts(self, num_episodes: int | None) -> dict[str, Any]:
        return {
            "kind": type(self).__name__.lower(),
            "environment": self.table.seating.name,
            "fighters": self.names,
            "fighter versions": [fighter.version for fighter in self.fighters],
            "seed": self._seed,
        }

    def _batches(
        self,
        referee: Any,
        totals: tally.Tally,
        length: int,
        num_steps: int | None,
        is_watched: bool,
    ) -> Any:
        """Yields the games that are still to play, in batches sized by how long they take."""
        game, size = self.table.seating.game, 1
        largest = (
            min(_MAX_BATCH, max(_MAX_BATCH_BYTES // game.dtype.itemsize, 1)) if game else _MAX_BATCH
        )

        wanted = _PYTHON_TASK_SECONDS if game and game.dtype.hasobject else _TASK_SECONDS

        def tasks() -> Iterator[range]:
            start = totals.games
            while start < length and totals.steps < (num_steps or sys.maxsize):
                task = range(start, min(start + size, length))
                yield task
                start = task.stop

        with contextlib.closing(
            workers.results(referee, tasks(), workers.Workers(1) if is_watched else self._crew)
        ) as results:
            for games, seconds in results:
                count = len(games.numbers)
                size = (
                    1
                    if is_watched
                    else int(np.clip(count * wanted / seconds, 1, min(4 * count, largest)))
                )
                left = (num_steps or sys.maxsize) - totals.steps
                if left <= 0:
                    return
                yield games.first(int(np.searchsorted(games.steps.cumsum(), left)) + 1)


class Tournament(Battle):
    """A round robin of any number of fighters. `num_episodes` is how often each pair meets.

    Where a game has more than two seats, the tables are sampled, and pairs meet about that often.
    """

    def _check_count(self) -> None:
        if min(len(self.fighters), self.table.num_seats) < 2:
            raise errors.UsageError(
                f"a tournament needs 2 or more fighters and seats, but got {len(self.fighters)} "
                f"and {self.table.num_seats}"
            )

    def _plan(self, num_episodes: int | None) -> tuple[schedules.Schedule, int | None]:
        if num_episodes is None:
            raise errors.UsageError("a tournament needs num_episodes")
        schedule = schedules.RoundRobin(
            len(self.fighters), self.table.num_seats, self._seed, num_episodes
        )
        return schedule, schedule.length

    def _facts(self, num_episodes: int | None) -> dict[str, Any]:
        return {**super()._facts(num_episodes), "num_episodes": num_episodes}
