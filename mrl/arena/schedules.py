"""Who sits where in each game, and with which seed. Both follow from the game's number alone."""

import abc
import itertools
import math

import numpy as np

from mrl.base import seeding


class Schedule(abc.ABC):
    """Games come in rounds of S, in which the same fighters take each seat on the same seed."""

    def __init__(self, num_fighters: int, num_seats: int, seed: int):
        self.num_fighters = num_fighters
        self.num_seats = num_seats
        self.seed = seed

    @abc.abstractmethod
    def _tables(self, games: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the fighters of each game, [G, S], and its number among their games, [G]."""

    def lineups(self, games: np.ndarray) -> np.ndarray:
        """Returns the fighter in each seat, [G, S]."""
        tables, turns = self._tables(games)
        return np.take_along_axis(
            tables, (np.arange(self.num_seats) - turns[:, None]) % self.num_seats, 1
        )

    def samples(self, count: int) -> frozenset[int]:
        """Returns the numbers of up to `count` games that are worth a look."""
        return frozenset(range(count))

    def game_seeds(self, games: np.ndarray) -> np.ndarray:
        return seeding.derive_each(
            seeding.derive(self.seed, "game"), self._tables(games)[1] // self.num_seats
        )

    def fighter_seeds(self, games: np.ndarray) -> np.ndarray:
        """These are not paired: two random fighters would otherwise play one game twice."""
        return seeding.derive_each(seeding.derive(self.seed, "fighters"), games)


class Rotation(Schedule):
    """One table, without end."""

    def _tables(self, games: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.broadcast_to(np.arange(self.num_seats), (len(games), self.num_seats)), games


class RoundRobin(Schedule):
    """Every pair plays `games_a_pair`. With more seats, tables are sampled to about that effect."""

    def __init__(self, num_fighters: int, num_seats: int, seed: int, games_a_pair: int):
        super().__init__(num_fighters, num_seats, seed)
        # Half of the pairs are turned, or an odd number of games would favour the first named.
        pairs = itertools.combinations(range(num_fighters), 2)
        self._pairs = np.array([pair if sum(pair) % 2 else pair[::-1] for pair in pairs])
        self._games_a_pair = games_a_pair
        self.length = games_a_pair * len(self._pairs)
        if num_seats > 2:
            games = self.length / math.comb(min(num_seats, num_fighters), 2)
            enough = math.ceil(num_fighters / num_seats)  # For everyone to play.
            self.length = num_seats * max(math.ceil(games / num_seats), enough)

    def samples(self, count: int) -> frozenset[int]:
        """Takes the first game of each table, then the second, and so on."""
        stride = self._games_a_pair if self.num_seats == 2 else self.num_seats
        games = (game for turn in range(stride) for game in range(turn, self.length, stride))
        return frozenset(itertools.islice(games, count))

    def _tables(self, games: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.num_seats == 2:
            return self._pairs[games // self._games_a_pair], games % self._games_a_pair
        # Each shuffle of the field is dealt out to as many tables as it takes, the last of which
        # wraps around. A field smaller than a table so has some fighters sit twice.
        count, seats = self.num_fighters, self.num_seats
        shuffles, places = np.divmod(games // seats, math.ceil(count / seats))
        keys = seeding.derive_each(
            seeding.derive(self.seed, "tables"), shuffles[:, None] * count + np.arange(count)
        )
        dealt = (places[:, None] * seats + np.arange(seats)) % count
        return np.take_along_axis(keys.argsort(1), dealt, 1), games
