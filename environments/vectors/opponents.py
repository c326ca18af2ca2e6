"""The fighters that fill the other seats of B games, with `OneSeat`'s sequence of random draws."""

from collections.abc import Collection
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import seeding
from mrl.environments import one_seat
from mrl.environments.vectors import tables as tables_lib
from mrl.fighters import players

MAIN = -1  # In a lineup: the caller's main seat.
_ZERO = np.zeros(1, np.uint64)


class Opponents:
    """Draws each game's lineup from a pool, and asks its fighters for moves.

    A stateless fighter moves in all its games at once.

    Attributes:
        lineups: The index in the pool of each seat's fighter, or `MAIN`; [B, S].
        is_callers: Which seats the caller plays, bool [B, S].
        has_failed: Whether a fighter has had a fault in each game, bool [B].
        repeated: Lineups to use, where `is_repeated` [B] says so, in place of the next draw.
    """

    def __init__(
        self, league: one_seat.OneSeat, tables: tables_lib.Tables, size: int, taken: Collection[int]
    ):
        """Takes the pool from `league`. The caller plays the fighters whose indices are `taken`."""
        self._league, self._tables, self._pool = league, tables, league.opponents
        self._is_taken = np.array([*(index in taken for index in range(len(self._pool))), True])
        self._remembers = ~self._is_taken & [*(not each.stateless for each in self._pool), False]
        self._rng_states = np.zeros(size, np.uint64)
        self._entered: dict[int, dict[int, interfaces.Fighter]] = {}  # By game and seat.
        self.lineups = np.full((size, tables.num_seats), MAIN)
        self.is_callers = np.ones(self.lineups.shape, bool)
        self.has_failed, self.is_repeated = np.zeros((2, size), bool)
        self.repeated = self.lineups

    def draw(self, games: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """Seats the fighters of new games, and returns the caller's main seat in each."""
        self._rng_states[games], self.has_failed[games] = seeds, False
        others, main = self._tables.num_seats - 1, np.zeros(len(games), np.int64)
        if not others:
            return main
        switches = self._uniform(games) < self._league.config.switch_seats
        main[switches] = 1 + self._uniform(games[switches]) * others
        lineups, rows = np.full((len(games), others + 1), MAIN), np.arange(len(games))
        totals = np.cumsum(self._league.chances())
        for other in range(others):
            drawn = totals.searchsorted(self._uniform(games) * totals[-1], "right")
            lineups[rows, other + (other >= main)] = drawn
        lineups = np.where(self.is_repeated[games, None], self.repeated[games], lineups)
        self.lineups[games], self.is_callers[games] = lineups, self._is_taken[lineups]
        self.is_repeated[games] = False
        self.release(games)
        for row, seat in np.argwhere(self._remembers[lineups]).tolist():
            fighter = self._pool[lineups[row, seat]].enter()
            self._entered.setdefault(int(games[row]), {})[seat] = fighter
        return main

    def move(self, games: np.ndarray, acting: np.ndarray, joint: np.ndarray) -> None:
        """Writes to `joint` [B, S, ...] the fighters' moves, where `acting` [K, S] has them act."""
        acting = acting & ~self.is_callers[games]
        if not acting.any():
            return
        rows, seats = np.nonzero(acting)
        seeds = np.zeros(acting.shape, np.uint64)
        for seat in np.flatnonzero(acting.any(0)):
            seeds[acting[:, seat], seat] = self._next_seeds(games[acting[:, seat]])
        games, seeds = games[rows], seeds[acting]
        movers = self.lineups[games, seats]
        for index in np.flatnonzero(np.bincount(movers)).tolist():
            own = movers == index
            turns = games[own], seats[own]
            self._tables.put(joint, *turns, self._actions(index, *turns, seeds[own]))

    def end(self, games: np.ndarray) -> None:
        """Shows the fighters that remember how their games ended, and releases them."""
        for game in filter(self._entered.__contains__, games.tolist()):
            for seat in np.flatnonzero(~self.is_callers[game]).tolist():
                seed = int(self._next_seeds(np.array([game]))[0])
                if fighter := self._entered[game].get(seat):
                    fighter.end(self._tables.view(game, seat, seed))
        self.release(games)

    def release(self, games: np.ndarray) -> None:
        for game in games.tolist() if self._entered else ():
            for fighter in self._entered.pop(game, {}).values():
                fighter.leave()

    def _actions(self, index: int, games: np.ndarray, seats: np.ndarray, seeds: np.ndarray) -> Any:
        if not self._remembers[index]:
            found = list(map(self._pool[index].act, self._tables.views(games, seats, seeds)))
            return found[0] if len(found) == 1 else [each[0] for each in found]
        actions = []
        for game, seat, seed in zip(games.tolist(), seats.tolist(), seeds.tolist()):
            fighter = self._entered[game][seat]
            actions.append(fighter.act(self._tables.view(game, seat, seed))[0])
            self.has_failed[game] |= players.warn_of_fault(fighter)
        return actions

    def _next_seeds(self, games: np.ndarray) -> np.ndarray:
        self._rng_states[games] = seeds = seeding.derive_each(self._rng_states[games], _ZERO)
        return seeds

    def _uniform(self, games: np.ndarray) -> np.ndarray:
        return (self._next_seeds(games) >> np.uint64(11)) * 2.0**-53
