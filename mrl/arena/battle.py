"""Battles between a fixed set of fighters, and round-robin tournaments."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import dm_env
import numpy as np

from mrl import interfaces
from mrl.arena import ladder, ledger, losses, playing, schedules, tally
from mrl.base import errors, protocols, seeding, settings
from mrl.fighters import players
from mrl.process import workers as workers_lib
from mrl.runs import files, progress, results

_TASK_SECONDS = 0.2  # Long enough to hide a task's overhead, short enough to share out evenly.
_PYTHON_TASK_SECONDS = 5.0  # A search in Python rules is far quicker with many games at once.
_MAX_FORFEITS_KEPT, _MAX_LARGE_FORFEITS_KEPT = 200, 5
_MAX_BATCH, _MAX_BATCH_BYTES = 2048, 1 << 20


def table_of(make_environment: Callable[[], dm_env.Environment]) -> interfaces.Table:
    """Makes an all-seats environment, and returns the `Table` that runs its games."""
    environment = make_environment()
    table = vars(environment).get("table")
    if table is None or protocols.declared(environment).view:
        raise errors.UsageError(
            "the arena needs all seats of a game, with no opponents or wrappers"
        )
    return table


class Battle:
    """Plays games with one fighter in each seat, and rotates the seats on each seed.

    With fewer fighters than seats, each fighter takes several seats, and the number of seats must
    be a multiple of the number of fighters. The results depend on the seed, and not on `jobs`.
    """

    def __init__(
        self,
        make_environment: Callable[[], dm_env.Environment],
        fighters: Sequence[players.Player],
        *,
        seed: int | None = None,
        jobs: int | None = None,
        ray_address: str | None = None,
        force: bool = False,
    ):
        """Checks that the fighters can play the game.

        Args:
            make_environment: Returns the all-seats environment of a game, without opponents or
                wrappers. Each process calls it once.
            fighters: The players, as fighters, Kaggle-style functions or Acme actors.
            seed: Seed of the games and of the fighters' choices. By default a new seed is drawn.
            jobs: Number of processes that play. The default is 1, or every CPU of a Ray cluster.
            ray_address: Address of a running Ray cluster to play on.
            force: Whether to seat a fighter that declares that it cannot play the game. Any error
                that it raises then forfeits the game.

        Raises:
            UsageError: If the number of fighters does not suit the game, or one cannot play it.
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
        self._order = list(range(len(self.fighters)))  # Each fighter's index in the given list.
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
        has_person = any(fighter.needs_terminal for fighter in self.fighters)
        kind = schedules.Redealing if has_person else schedules.Rotation
        return kind(len(self.fighters), self.table.num_seats, self._seed), num_episodes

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
        """Plays until `num_episodes` or `num_steps` is reached. A battle needs at least one.

        Args:
            num_episodes: Number of games to play, including any that are resumed.
            num_steps: Total number of steps to play. The game that reaches it is played to its end.
            watch: Called with every `Step` of every game. Games are then played in this process.
            out_dir: Folder for the settings, a CSV row for each game, and the fighters' tracebacks
                and printed output.
            resume: Whether to continue from the games that `out_dir` holds.
            overwrite: Whether to replace the games that `out_dir` holds.
            description: JSON values to store with the settings. Games can be resumed only with
                equal values.
            keep: Number of games to pass to `on_kept`: the first games of a battle, or games spread
                over the pairings of a tournament. If it is above 0, the first 200 forfeits and each
                fighter's three worst losses are passed too; or the first 5 forfeits and each
                fighter's one worst loss, if the table `has_large_records`.
            on_kept: Called with each kept game, as a `Kept` from which the game can be replayed.
            show_progress: Whether to draw a progress bar.
            on_end: Called with the results while `out_dir` is still locked, so that it can add a
                report to the folder.

        Returns:
            The results of all games, including any that were resumed.
        """
        num_episodes = settings.checked("num_episodes", num_episodes, int | None, 1)
        num_steps = settings.checked("num_steps", num_steps, int | None, 1)
        folder = out_dir
        if folder is not None and not isinstance(folder, results.ResultFolder):
            folder = results.ResultFolder(folder, results.CONTEST)
        resumes = resume and not overwrite
        self._load_settings(ledger.stored_settings(folder) if folder and resumes else {})
        schedule, length = self._plan(num_episodes)
        if length is None and num_steps is None:
            raise errors.UsageError("a battle needs num_episodes or num_steps")
        totals = tally.Tally(self.names, self.table.num_seats, self.is_deterministic)
        kept = schedule.samples(settings.checked("replays", keep, int, 0, 10_000))
        referee = functools.partial(
            playing.Referee, self._make_table, self.fighters, schedule, self._forced, kept, watch
        )
        workers = workers_lib.Workers(1) if watch else self._workers
        with contextlib.ExitStack() as stack:
            game_log = earlier = None
            if folder is not None:
                game_log = ledger.Ledger(folder, self.names, schedule)
                facts = {**self._settings(num_episodes), **(description or {})}
                stack.enter_context(game_log.opened(facts, resume, overwrite))
                if earlier := game_log.earlier_games():
                    self._accept_games(earlier)
                    totals.add(earlier)
                    totals.resumed = totals.games
            bar = progress.bar(
                "games", length, show=show_progress, initial=totals.games, unit=" games"
            )
            stack.enter_context(bar)
            pool = stack.enter_context(contextlib.closing(workers.start(referee)))
            worst: dict[int, playing.Kept] = {}
            quota = _MAX_LARGE_FORFEITS_KEPT if self.table.has_large_records else _MAX_FORFEITS_KEPT
            while True:
                plan = schedule, length or sys.maxsize, num_steps or sys.maxsize
                for games in self._batches(pool, workers, totals, *plan, is_watched=bool(watch)):
                    for game in games.kept:
                        if game.game in kept or (game.is_wanted and (quota := quota - 1) >= 0):
                            on_kept(game)
                        else:
                            worst[game.game] = game
                    if game_log:
                        game_log.add(games)
                    totals.add(games)
                    worst = {x: worst[x] for x in self._losses_to_keep(totals) if x in worst}
                    bar.update(len(games.numbers))
                is_spent = totals.steps >= (num_steps or sys.maxsize)
                if not (longer := None if is_spent else self._next_schedule(totals, num_episodes)):
                    break
                schedule, length, bar.total = longer, longer.length, longer.length
                if game_log:
                    game_log.record(self._settings(num_episodes))
            if game_log and earlier and kept:  # A killed run may not have saved its worst losses.
                numbers = {x for x in self._losses_to_keep(totals) if x < totals.resumed}
                for number in (x for x in sorted(numbers) if not game_log.has_episode(x)):
                    worst |= self._replay_game(schedule, number, earlier.hashes[number])
            for game in worst.values():
                on_kept(game)
            on_end(found := totals.results().reordered(np.argsort(self._order).tolist()))
        return found

    def _losses_to_keep(self, totals: tally.Tally) -> list[int]:
        """Returns the numbers of the games that are kept as the fighters' worst losses."""
        count = 1 if self.table.has_large_records else losses.COUNT
        return [loss.game for loss in totals.worst.all(count)]

    def _replay_game(
        self, schedule: schedules.Schedule, number: int, hashed: int
    ) -> dict[int, playing.Kept]:
        """Replays a stored game, and returns `{number: game}`, or `{}` if its hash has changed."""
        referee = playing.Referee(self._make_table, self.fighters, schedule, self._forced, {number})
        games, _ = referee(range(number, number + 1))
        return {number: games.kept[0]} if games.hashes[0] == hashed else {}

    def _load_settings(self, earlier: dict[str, Any]) -> None:
        """Reads the settings of the games to be resumed. `earlier` is empty for a fresh start."""

    def _accept_games(self, games: playing.Games) -> int:
        """Shows new games to any stopping rule, and returns how many of them to keep."""
        return len(games.numbers)

    def _should_stop(self) -> bool:
        """Returns whether a stopping rule has ended play before the budget is spent."""
        return False

    def _next_schedule(
        self, totals: tally.Tally, num_episodes: int | None
    ) -> schedules.Ladder | None:
        """Returns a longer schedule, if the results so far call for one."""
        return None

    def _settings(self, num_episodes: int | None) -> dict[str, Any]:
        """Returns the settings to store in `arena.json`, which resuming compares."""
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
        """Plays the remaining games, and yields them in batches sized by how long games take."""
        game, size = self.table.seating.game, 1
        fitting = max(_MAX_BATCH_BYTES // game.dtype.itemsize, 1) if game else _MAX_BATCH
        largest = min(_MAX_BATCH, fitting)
        task_seconds = _PYTHON_TASK_SECONDS if game and game.dtype.hasobject else _TASK_SECONDS

        def tasks() -> Iterator[tuple[range, schedules.Schedule]]:
            start = totals.games
            while start < length and totals.steps < num_steps and not self._should_stop():
                task = range(start, min(start + size, length))
                yield task, schedule
                start = task.stop

        for games, seconds in workers_lib.in_order(pool, tasks(), workers):
            count = len(games.numbers)
            if not is_watched:
                size = int(np.clip(count * task_seconds / seconds, 1, min(4 * count, largest)))
            if (left := num_steps - totals.steps) <= 0 or self._should_stop():
                return
            games = games.first(int(np.searchsorted(games.steps.cumsum(), left)) + 1)
            yield games.first(self._accept_games(games))


class Tournament(Battle):
    """Plays a round robin between any number of fighters, and rates them.

    It takes the same arguments as `Battle`. If a stored tournament is resumed with more fighters,
    the newcomers play only the games that are most informative about their ratings.
    """

    def run(self, num_episodes: int | None = None, **options: Any) -> tally.Results:
        """Plays the tournament.

        Args:
            num_episodes: Number of games between each pair of fighters. It is required. In a game
                with more than two seats, each pair meets about this often.
            **options: Keyword arguments of `Battle.run`.

        Returns:
            The results, with the fighters in the order in which they were given.
        """
        given = self.fighters, list(self.names), self._forced
        try:
            return super().run(num_episodes, **options)
        finally:
            self.fighters, self.names, self._forced = given

    def _load_settings(self, earlier: dict[str, Any]) -> None:
        """Reorders the fighters so that stored ones keep their indices, and newcomers follow."""
        left, order = dict(enumerate(self.names)), []
        for name in earlier.get("fighters", ()):
            order += [n for n in left if left[n] == name and n not in order][:1]
        self._order = order + [n for n in left if n not in order]
        self._forced = {self._order.index(n) for n in self._forced}
        self.fighters = [self.fighters[n] for n in self._order]
        self.names[:] = [self.names[n] for n in self._order]
        self._is_sampled = earlier.get("tables") == "sampled"
        founders = earlier.get("founders", len(left))
        self._num_founders = min(max(settings.checked("founders", founders, int), 2), len(left))
        is_same_field = len(order) == len(earlier.get("fighters", ()))  # If not, resuming fails.
        self._tables = earlier.get("ladder", []) if is_same_field else []
        shape = len(self._tables), self.table.num_seats
        numbers = settings.checked(
            "a ladder's fighter", np.ravel(self._tables), tuple[int, ...], 0, len(left) - 1
        )
        self._tables = np.reshape(numbers, shape).astype(int).tolist()

    def _next_schedule(
        self, totals: tally.Tally, num_episodes: int | None
    ) -> schedules.Ladder | None:
        most = 2 * (num_episodes or 0) * (len(self.fighters) - 1)
        wave = ladder.next_tables(totals, self._num_founders, self.table.num_seats, most)
        self._tables = self._tables + wave
        return self._ladder(num_episodes or 0) if wave else None

    def _ladder(self, num_episodes: int) -> schedules.Ladder:
        seats = self.table.num_seats
        first = schedules.RoundRobin(
            self._num_founders, seats, self._seed, num_episodes, self._is_sampled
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

    def _settings(self, num_episodes: int | None) -> dict[str, Any]:
        return {
            **super()._settings(num_episodes),
            "num_episodes": num_episodes,
            "tables": "sampled" if self._is_sampled else "covering",
            "founders": self._num_founders,
            "ladder": self._tables,
        }
