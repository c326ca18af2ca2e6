"""Batches of games: the caller in some seats against fighters, or in all seats at once.

Copy i plays the same episodes as the environment that `make` returns for its seed.
"""

from collections.abc import Collection, Sequence
from typing import Any

import dm_env
import numpy as np

from mrl import interfaces
from mrl.base import seeding
from mrl.environments import all_seats, batch, one_seat
from mrl.environments.vectors import opponents
from mrl.environments.vectors import tables as tables_lib
from mrl.interfaces import table as table_lib
from mrl.runs import scores

_MOST_TURNS_A_STEP = 100  # Bounds an endless game whose main seat is out.


class _Games(batch.Batch):
    """Starts each copy's games from its own seed. `episodes` [B] numbers the first ones."""

    def __init__(
        self,
        environments: Sequence[Any],
        seeds: np.ndarray,
        episodes: np.ndarray,
        tables: tables_lib.Tables | None = None,
    ):
        first = environments[0]
        super().__init__(len(seeds), first.spec, environments)
        self._seeds, self._episodes = seeds, episodes.copy()
        self._tables: tables_lib.Tables = tables or (
            tables_lib.States(first.table, self.size)
            if first.table.batches
            else tables_lib.Tables([each.table for each in environments])
        )

    def _start(self, games: np.ndarray) -> np.ndarray:
        """Starts the next episode of some copies, and returns their seeds."""
        seeds = seeding.derive_each(self._seeds[games], self._episodes[games])
        self._episodes[games] += 1
        self._tables.start(games, seeds)
        return seeds


class EverySeat(_Games):
    """The batched form of `AllSeats`, for a game whose table `batches`."""

    def __init__(self, environment: all_seats.AllSeats, seeds: np.ndarray, episodes: np.ndarray):
        super().__init__([environment], seeds, episodes)

    def advance(
        self, starting: np.ndarray, copies: np.ndarray, seats: np.ndarray, actions: Any
    ) -> batch.Turns:
        tables, count = self._tables, self._tables.num_seats
        self._start(starting)
        games = np.union1d(starting, copies)
        before = tables.scores(games)
        if len(copies):
            tables.play(copies, np.ascontiguousarray(actions, np.int64))
        seen = tables.observe(games.repeat(count), np.tile(np.arange(count), len(games)))
        seen = interfaces.OLT(*(x.reshape(len(games), count, *x.shape[1:]) for x in seen))
        is_first = np.isin(games, starting)
        is_last = (seen.terminal[:, 0, 0] > 0) & ~is_first
        kinds = np.where(is_first, batch.FIRST, batch.MID + is_last)
        rewards = (tables.scores(games) - before).astype(np.float32)
        timestep = dm_env.TimeStep(kinds, rewards, (~is_last).astype(np.float32), seen)
        return batch.Turns(games, self.main_seats[games], timestep)


class Seats(_Games):
    """The batched form of `OneSeat`, in which the caller may also play some of the opponents."""

    def __init__(
        self,
        environments: Sequence[one_seat.OneSeat],
        seeds: np.ndarray,
        episodes: np.ndarray,
        taken: Collection[int],
        max_steps: float,
        tables: tables_lib.Tables | None = None,
    ):
        """Builds the batch.

        Args:
            environments: One for each copy, or one for all if its table `batches`. The first has
                the pool of opponents and the settings. An illegal move forfeits.
            seeds: Each copy's seed, uint64 [B].
            episodes: The number of each copy's first episode, [B].
            taken: The indices in the pool of the fighters whose seats the caller plays too.
            max_steps: The number of the main seat's moves after which an episode is truncated.
            tables: What plays the games, in place of the environments' own tables.
        """
        super().__init__(environments, seeds, episodes, tables)
        self._league, self._max_steps = environments[0], max_steps
        self.num_seats, shape = self._tables.num_seats, (self.size, self._tables.num_seats)
        self._opponents = opponents.Opponents(self._league, self._tables, self.size, taken)
        self._joint = np.stack([self._tables.moves.idle(self.num_seats)] * self.size)
        self._acting, self._has_begun = np.zeros((2, *shape), bool)
        self._scores = np.zeros(shape)  # Each seat's score at its previous turn.
        self._returns = np.zeros(self.size)
        # The moves of the main seat in each episode, and the calls in which any seat has moved.
        self._lengths, self._turns = np.zeros((2, self.size), np.int64)

    def advance(
        self, starting: np.ndarray, copies: np.ndarray, seats: np.ndarray, actions: Any
    ) -> batch.Turns:
        tables, is_advanced = self._tables, np.zeros(self.size, bool)
        if len(copies):
            tables.put(self._joint, copies, seats, actions)
            self._lengths[copies[seats == self.main_seats[copies]]] += 1
            is_advanced[copies] = True
            self._turns += is_advanced
            self._play(np.flatnonzero(is_advanced & self._acting.any(1)))
        if len(starting):
            self.main_seats[starting] = self._opponents.draw(starting, self._start(starting))
            self._scores[starting], self._has_begun[starting] = tables.scores(starting), False
            self._returns[starting] = self._lengths[starting] = self._turns[starting] = 0
            self._acting[starting], is_advanced[starting] = tables.acting(starting), True
        waiting = games = np.flatnonzero(is_advanced)
        while len(waiting := waiting[self._awaits_fighters(waiting)]):
            self._play(waiting)
        return self._report(games)

    def unreported_rewards(self) -> np.ndarray:
        return self._tables.scores(np.arange(self.size)) - self._scores

    def lineups(self) -> np.ndarray:
        return self._opponents.lineups.copy()

    def repeat_lineups(self, lineups: Any, where: np.ndarray) -> None:
        self._opponents.repeated, self._opponents.is_repeated = lineups, where.copy()

    def close(self) -> None:
        self._opponents.release(np.arange(self.size))
        super().close()

    def _awaits_fighters(self, games: np.ndarray) -> np.ndarray:
        acting = self._acting[games]
        return acting.any(1) & ~(acting & self._opponents.is_callers[games]).any(1)

    def _play(self, games: np.ndarray) -> None:
        self._opponents.move(games, self._acting[games], self._joint)
        self._tables.play(games, self._joint[games])
        self._acting[games] = self._tables.acting(games)

    def _report(self, games: np.ndarray) -> batch.Turns:
        """Returns the turns of the caller's seats in games that await the caller or are over."""
        acting, has_begun, main = (
            self._acting[games],
            self._has_begun[games],
            self.main_seats[games],
        )
        is_over, every = ~acting.any(1), np.arange(len(games))
        # If a game is over before the main seat's first move, any action collects the result.
        is_early = is_over & ~has_begun[every, main]
        # A cut waits for the main seat's turn, as only the seats that are to act can bootstrap.
        is_cut = (self._lengths[games] >= self._max_steps) & acting[every, main]
        is_cut |= self._turns[games] >= _MOST_TURNS_A_STEP * self._max_steps
        ends = (is_over | is_cut) & ~is_early
        is_reported = acting & self._opponents.is_callers[games]
        is_reported = np.where(ends[:, None], has_begun & (acting | is_over[:, None]), is_reported)
        is_reported[every, main] |= is_early | ends
        rows, seats = np.nonzero(is_reported)
        copies, seats = games[rows], np.ascontiguousarray(seats)
        is_later, is_last = has_begun[rows, seats], ends[rows]
        gains = (self._tables.scores(games)[rows, seats] - self._scores[copies, seats]) * is_later
        self._scores[copies, seats] += gains
        self._has_begun[copies, seats] = True
        has_result = is_last & is_over[rows]
        rewards = gains + self._league.config.step_reward * (is_later & ~has_result)
        discounts, seen = np.ones(len(rows), np.float32), self._tables.observe(copies, seats)
        if is_early.any():
            seen.legal_actions[is_early[rows]], seen.terminal[is_early[rows]] = 1, 0
        if has_result.any():
            done, own = copies[has_result], (np.arange(has_result.sum()), seats[has_result])
            discounts[has_result] = self._tables.final_discounts(done)[own]
            outcomes = table_lib.outcomes(self._tables.standings(done))[own]
            rewards[has_result] = self._final_rewards(outcomes, rewards[has_result])
        rewards, is_main = rewards.astype(np.float32), seats == main[rows]
        self._returns[copies[is_main]] += rewards[is_main]
        if ends.any():
            self._record(games[ends], is_over[ends])
        kinds = np.where(is_last, batch.LAST, is_later)
        return batch.Turns(copies, seats, dm_env.TimeStep(kinds, rewards, discounts, seen))

    def _final_rewards(self, outcomes: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        config = self._league.config
        fixed = np.array([config.loss_reward, config.draw_reward, config.win_reward], float)
        return np.where(np.isnan(fixed[outcomes + 1]), rewards, fixed[outcomes + 1])

    def _record(self, games: np.ndarray, is_over: np.ndarray) -> None:
        """Adds the results of games that are over, or else truncated, and updates the league."""
        standings, main = self._tables.standings(games), self.main_seats[games]
        every, lineups = np.arange(len(games)), self._opponents.lineups[games]
        outcomes = np.where(is_over, table_lib.outcomes(standings)[every, main], -1)
        is_other = (lineups != opponents.MAIN) & is_over[:, None]
        has_failed = self._opponents.has_failed[games] | (is_other & (standings == -np.inf)).any(1)
        has_winner, returns = self._league.has_winner, self._returns[games].tolist()
        for game, seat, score, outcome, failed in zip(
            games.tolist(), main.tolist(), returns, outcomes.tolist(), has_failed.tolist()
        ):
            counts = one_seat.counts_of(self._tables.goals(game), seat, failed)
            won = outcome > 0 if has_winner else None
            episode = scores.Episode(score, won, 0, (), counts, has_winner and outcome == 0)
            self.results.episodes.append(episode)
        self.results.lengths += self._lengths[games].tolist()
        if self._league.standings:
            own = standings[every, main][:, None]
            points = (own > standings) + (own == standings) / 2
            meetings = list(zip(lineups[is_other].tolist(), points[is_other].tolist()))
            self.results.meetings += meetings
            self._league.record_results(meetings)
        self._opponents.end(games[is_over])
