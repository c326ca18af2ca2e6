"""Schedules, which compute each game's lineup and seeds from the game's number alone.

A lineup gives the fighter in each seat. A table, in this module, is a group of fighters who play
together, before they are rotated through the seats. In shapes, G counts games and S seats.
"""

import abc
import dataclasses
import itertools
import math

import numpy as np

from mrl.base import seeding

_MAX_TABLES = 1000  # A longer schedule cycles through the same tables.


@dataclasses.dataclass(eq=False)
class Schedule(abc.ABC):
    """The base class of schedules.

    Games come in rounds of S games with the same seed, in which one table of fighters is rotated
    through all S seats.
    """

    num_fighters: int
    num_seats: int
    seed: int

    #: Number of steps at the start of each game whose moves are drawn at random from its seed.
    opening_moves = 0

    @abc.abstractmethod
    def _tables(self, games: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each game's table, [G, S], and its turn at that table, [G].

        `turn % S` is the rotation of the seats, and `turn // S` selects the game's seed.
        """

    def lineups(self, games: np.ndarray) -> np.ndarray:
        """Returns the fighter in each seat, [G, S]."""
        tables, turns = self._tables(games)
        rotated = (np.arange(self.num_seats) - turns[:, None]) % self.num_seats
        return np.take_along_axis(tables, rotated, 1)

    def samples(self, count: int) -> frozenset[int]:
        """Returns the numbers of up to `count` games to keep as replays."""
        return frozenset(range(count))

    def game_seeds(self, games: np.ndarray) -> np.ndarray:
        """Returns the seed of each game's chance events, [G]. The games of a round share a seed."""
        rounds = self._tables(games)[1] // self.num_seats
        return seeding.derive_each(seeding.derive(self.seed, "game"), rounds)

    def fighter_seeds(self, games: np.ndarray) -> np.ndarray:
        """Returns the seed of the fighters' random choices in each game, [G].

        These seeds differ within a round, or two random fighters would play the same game twice.
        """
        return seeding.derive_each(seeding.derive(self.seed, "fighters"), games)


class Rotation(Schedule):
    """An endless schedule of one table. With fewer fighters than seats, the fighters alternate."""

    def _tables(self, games: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        table = np.arange(self.num_seats) % self.num_fighters
        return np.broadcast_to(table, (len(games), self.num_seats)), games


class Redealing(Rotation):
    """A rotation in which every game has new chance, since a person would remember a deal."""

    def game_seeds(self, games: np.ndarray) -> np.ndarray:
        return super().game_seeds(games * self.num_seats)


@dataclasses.dataclass(eq=False)
class RoundRobin(Schedule):
    """A schedule in which every pair of fighters plays `games_a_pair` games.

    With more than two seats, tables are chosen so that each pair meets about that often.
    """

    games_a_pair: int
    is_sampled: bool = False

    def __post_init__(self) -> None:
        """Plans tables of the fighters who have met least, or random tables if `is_sampled`."""
        count, seats = self.num_fighters, self.num_seats
        # Half of the pairs are swapped, or an odd number of games would favour the lower index.
        pairs = itertools.combinations(range(count), 2)
        self._pairs = np.array([pair if sum(pair) % 2 else pair[::-1] for pair in pairs])
        self.length = self.games_a_pair * len(self._pairs)
        if seats > 2:
            games = self.length / math.comb(min(seats, count), 2)
            enough = math.ceil(count / seats)  # For everyone to play.
            self.length = seats * max(math.ceil(games / seats), enough)
        self._covering: np.ndarray | None = None
        if seats > 2 and count > seats and not self.is_sampled:
            num_tables = min(self.length, _MAX_TABLES)
            self._covering, needed = _covering(count, seats, num_tables, self.seed)
            # With few games, a table that stayed for a whole round would keep pairs from meeting.
            self._games_per_table = seats if needed * seats <= self.length else 1

    def samples(self, count: int) -> frozenset[int]:
        """Returns up to `count` games: the first game of each table, then the second, and so on."""
        stride = self.games_a_pair if self.num_seats == 2 else self.num_seats
        games = (game for turn in range(stride) for game in range(turn, self.length, stride))
        return frozenset(itertools.islice(games, count))

    def _tables(self, games: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.num_seats == 2:
            return self._pairs[games // self.games_a_pair], games % self.games_a_pair
        if self._covering is not None:
            return self._covering[games // self._games_per_table % len(self._covering)], games
        # Each shuffle of the fighters is split into tables, and the last table wraps around.
        # With fewer fighters than seats, some fighters therefore take several seats.
        count, seats = self.num_fighters, self.num_seats
        shuffles, places = np.divmod(games // seats, math.ceil(count / seats))
        keys = seeding.derive_each(
            seeding.derive(self.seed, "tables"), shuffles[:, None] * count + np.arange(count)
        )
        dealt = (places[:, None] * seats + np.arange(seats)) % count
        return np.take_along_axis(keys.argsort(1), dealt, 1), games


def _covering(num_fighters: int, num_seats: int, count: int, seed: int) -> tuple[np.ndarray, float]:
    """Greedily builds `count` tables, each of the fighters who have met least.

    Returns:
        The tables, [count, S], and how many of them it takes until every pair has met, which is
        infinite if some pair never meets.
    """
    rng, met = np.random.default_rng(seed), np.zeros((num_fighters, num_fighters))
    tables, needed = np.zeros((count, num_seats), np.int64), math.inf
    for number, table in enumerate(tables):
        costs = np.log1p(met) + 1e-4 * met.sum(1) + 1e-5 * rng.random(num_fighters)
        np.fill_diagonal(costs, np.inf)
        table[:2] = np.unravel_index((costs + costs.T).argmin(), costs.shape)
        for seat in range(2, num_seats):
            table[seat] = costs[table[:seat]].sum(0).argmin()
        met[np.ix_(table, table)] += 1
        needed = min(needed, number + 1) if met.all() else needed
    return tables, needed


class Ladder(Schedule):
    """A round robin of the original fighters, followed by one round at each of `tables`."""

    def __init__(self, first: RoundRobin, num_fighters: int, tables: list[list[int]]):
        super().__init__(num_fighters, first.num_seats, first.seed)
        self.first, self.tables = first, tables
        self.length = first.length + self.num_seats * len(tables)

    def samples(self, count: int) -> frozenset[int]:
        return self.first.samples(count)

    def _tables(self, games: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tables, turns = self.first._tables(np.minimum(games, self.first.length - 1))
        if not self.tables:
            return tables, turns
        later = games - self.first.length
        added = np.array(self.tables)[np.maximum(later, 0) // self.num_seats]
        fresh = later + self.num_seats * self.first.length  # Seeds that no earlier game had.
        return np.where(later[:, None] < 0, tables, added), np.where(later < 0, turns, fresh)


class Paired(Schedule):
    """A schedule that treats fighters 0 and 1 alike within each block of games on one seed.

    If they are the only fighters, they play each other. Otherwise each of the two takes every seat
    against the remaining fighters.

    Attributes:
        is_direct: Whether fighters 0 and 1 play each other.
        block: Number of games in a block.
    """

    def __init__(self, num_fighters: int, num_seats: int, seed: int):
        super().__init__(num_fighters, num_seats, seed)
        self.is_direct = num_fighters == 2
        self.block = 2 if self.is_direct else 2 * num_seats

    def _tables(self, games: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        blocks, seats = games // self.block, np.arange(self.num_seats)
        if self.is_direct:  # Each block shuffles which seats are on the same side.
            keys = seeding.derive_each(self.seed, blocks[:, None] * self.num_seats + seats)
            return (keys.argsort(1) + games[:, None]) % 2, blocks * self.num_seats
        others = 2 + (blocks[:, None] * (self.num_seats - 1) + seats) % (self.num_fighters - 2)
        return np.where(seats == 0, games[:, None] % 2, others), games // 2

    def fighter_seeds(self, games: np.ndarray) -> np.ndarray:
        """Returns the fighters' seeds, [G]. Common opponents get equal seeds against 0 and 1."""
        return super().fighter_seeds(games if self.is_direct else games // 2)
