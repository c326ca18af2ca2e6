"""Running totals of a battle or tournament, in memory that does not grow with the games."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl.arena import losses as losses_lib
from mrl.arena import playing, ratings, repeats
from mrl.interfaces import table

MAX_INCIDENTS = 5  # Kept for each fighter and status. A result folder keeps more.


class Record(NamedTuple):
    """One fighter's results. Intervals are of 95%, and count a repeated game once.

    Attributes:
        name: The fighter's name.
        wins: Games won. In a game with one seat, nobody wins, draws or loses.
        draws: Games drawn.
        losses: Games lost, forfeits included.
        forfeits: Games that the fighter forfeited.
        mean_reward: Mean reward of a game, or `None` if the fighter played none.
        reward_interval: Student's interval of the mean reward, or `None` with fewer than two
            different rounds. A round is the games on one seed, with the seats rotated.
        win_rate: Share of the games won, or `None` without games or in a game with one seat.
        win_rate_interval: Wilson's interval of the win rate, or `None` in a game with one seat.
        goals: Goals scored, or `None` in a game without goals.
        faults: Forfeits, plus the games that went on after the fighter raised an exception or ran
            out of time.
    """

    name: str
    wins: int
    draws: int
    losses: int
    forfeits: int
    mean_reward: float | None
    reward_interval: tuple[float, float] | None
    win_rate: float | None
    win_rate_interval: tuple[float, float] | None
    goals: int | None = None
    faults: int = 0


@dataclasses.dataclass(frozen=True)
class Results:
    """The results of a battle or tournament. Lists are in the order of the fighters.

    Attributes:
        games: Number of games, resumed ones included.
        resumed: Number of games that were read from a folder instead of being played.
        steps: Total number of steps in all games.
        fighters: Each fighter's record.
        ratings: Each fighter's rating, relative to the other fighters of this contest.
        cross_table: Share of the points that the row's fighter took from the column's, or `None`
            if the two did not meet.
        move_seconds: Each fighter's mean and longest time for a move, in seconds.
        incidents: The first few forfeits and printouts of each fighter.
        worst_losses: Each fighter's few losses with the largest margin in reward.
        repeats: Number of games that only repeated others, and that the intervals leave out.
    """

    games: int
    resumed: int
    steps: int
    fighters: list[Record]
    ratings: list[ratings.Rating]
    cross_table: list[list[float | None]]
    move_seconds: list[tuple[float, float]]
    incidents: list[playing.Incident]
    worst_losses: Sequence[losses_lib.Loss] = ()
    repeats: int = 0

    def reordered(self, order: Sequence[int]) -> "Results":
        """Returns these results with the fighter of index `order[n]` at index n."""
        lists: dict[str, Any] = {
            name: [getattr(self, name)[index] for index in order]
            for name in ("fighters", "ratings", "move_seconds")
        }
        lists["cross_table"] = [[self.cross_table[row][x] for x in order] for row in order]
        for name in "incidents", "worst_losses":
            lists[name] = [x._replace(fighter=order.index(x.fighter)) for x in getattr(self, name)]
        return dataclasses.replace(self, **lists)


def wilson(successes: float, count: float) -> tuple[float, float]:
    """Returns Wilson's 95% score interval for the proportion `successes / count`."""
    if count == 0:
        return 0.0, 1.0
    square = ratings.Z**2
    margin = ratings.Z * math.sqrt(successes * (count - successes) / count + square / 4)
    low, high = ((successes + square / 2 + sign * margin) / (count + square) for sign in (-1, 1))
    return max(low, 0.0), min(high, 1.0)


def _add_at(totals: np.ndarray, indices: tuple[Any, ...], values: Any) -> None:
    """Like `np.add.at`, in the flat and typed form for which NumPy has a fast path."""
    places = np.ravel_multi_index(indices, totals.shape)
    amounts = np.broadcast_to(values, places.shape).astype(totals.dtype)
    np.add.at(totals.reshape(-1), places.ravel(), amounts.ravel())


class Tally:
    """Accumulates games into `Results`, game by game, so that batch sizes change no sum."""

    def __init__(self, names: Sequence[str], num_seats: int, is_deterministic: bool = False):
        """Starts an empty tally. A game `is_deterministic` without chance or hidden state."""
        count = len(names)
        self._repeats = repeats.Repeats(is_deterministic)
        self.games = self.resumed = self.steps = 0
        self._names = names
        self._num_seats = num_seats
        self._outcomes = np.zeros((count, 3), int)  # Losses, draws, wins.
        self._forfeits, self._faults = np.zeros((2, count), int)
        self._goals = np.zeros(count)
        self._ahead, self._tied = np.zeros((2, count, count), int)
        self._moves, self._seconds, self._longest = np.zeros((3, count))
        self._incidents: list[playing.Incident] = []
        self.worst = losses_lib.Worst(count)
        # Games on one seed are related, so the spread of rewards is taken over whole rounds.
        self._open_round = np.zeros((count, 2))  # Each fighter's total reward and games.
        self._moments = np.zeros((count, 3, 3))  # Of (reward, games, 1), over the closed rounds.

    def add(self, games: playing.Games) -> None:
        """Adds a batch of games. Batches must come in the order of the games' numbers."""
        lineups, outcomes = games.lineups, table.outcomes(games.standings)
        _add_at(self._outcomes, (lineups, outcomes + 1), self._num_seats > 1)
        _add_at(self._faults, (lineups,), games.faults)
        self._repeats.add(list(zip(*lineups.T.tolist())), games.hashes.tolist())
        _add_at(self._forfeits, (lineups,), games.statuses > 0)
        _add_at(self._goals, (lineups,), games.goals)
        pairs = lineups[:, :, None], lineups[:, None, :]
        own, other = games.standings[:, :, None], games.standings[:, None, :]
        for counts, found in ((self._ahead, own > other), (self._tied, own == other)):
            _add_at(counts, pairs, found & (pairs[0] != pairs[1]))
        _add_at(self._moves, (lineups,), games.moves)
        _add_at(self._seconds, (lineups,), games.seconds)
        np.maximum.at(self._longest, lineups.ravel(), games.longest.ravel())
        self._add_rewards(games)
        self.worst.add(games.numbers.tolist(), lineups, games.standings)
        for incident in games.incidents:
            alike = sum(
                (each.fighter, each.status) == (incident.fighter, incident.status)
                for each in self._incidents
            )
            self._incidents += [incident] * (alike < MAX_INCIDENTS)
        self.games += len(lineups)
        self.steps += int(games.steps.sum())

    def _add_rewards(self, games: playing.Games) -> None:
        rounds = games.numbers // self._num_seats - self.games // self._num_seats
        totals = np.zeros((rounds[-1] + 2, *self._open_round.shape))
        totals[0] = self._open_round
        _add_at(totals, (rounds[:, None], games.lineups, 0), games.rewards)
        _add_at(totals, (rounds[:, None], games.lineups, 1), 1)
        closed = (self.games % self._num_seats + len(rounds)) // self._num_seats
        self._moments = self._with_rounds(totals[:closed])
        self._open_round = totals[closed]

    def _with_rounds(self, totals: np.ndarray) -> np.ndarray:
        """Returns the moments with more rounds added, given as (reward, games) [rounds, F, 2]."""
        rows = np.concatenate([totals, totals[..., 1:] > 0], -1)
        products = rows[..., :, None] * rows[..., None, :]
        return np.cumsum(np.concatenate([self._moments[None], products]), 0)[-1]

    def met(self) -> np.ndarray:
        """Returns [F, F]: how often each pair of the F fighters has met."""
        return self._ahead + self._ahead.T + self._tied

    def _distinct_shares(self) -> np.ndarray:
        """Returns [F, F]: the share of games that are no repeats, by pair or (diagonal) fighter."""
        played, counted = np.zeros((2, len(self._names), len(self._names)))
        for lineup, count in self._repeats.played.items():
            pairs = np.ix_(lineup, lineup)
            played[pairs] += count
            counted[pairs] += self._repeats.counted(lineup)
        return counted / np.maximum(played, 1)

    def results(self) -> Results:
        """Returns the results of the games added so far."""
        moments = self._with_rounds(self._open_round[None])
        met, distinct = self.met(), self._distinct_shares()
        shares = (self._ahead + self._tied / 2) / np.maximum(met, 1)
        means = self._seconds / np.maximum(self._moves, 1)
        return Results(
            self.games,
            self.resumed,
            self.steps,
            [self._record(n, moments[n], distinct[n, n]) for n in range(len(self._names))],
            ratings.fit(distinct * self._ahead, distinct * self._tied, self._num_seats),
            np.ma.masked_array(shares, met == 0).tolist(),
            list(zip(means.tolist(), self._longest.tolist())),
            list(self._incidents),
            self.worst.all(),
            self.games - sum(map(self._repeats.counted, self._repeats.played)),
        )

    def _record(self, index: int, moments: np.ndarray, distinct: float) -> Record:
        from scipy import special

        losses, draws, wins = self._outcomes[index].tolist()
        total, games, rounds = moments[2].tolist()
        mean, interval = total / games if games else None, None
        if mean is not None and (counted := rounds * distinct) > 2 - 1e-9:
            squares = max(moments[0, 0] - 2 * mean * moments[0, 1] + mean**2 * moments[1, 1], 0)
            error = math.sqrt(squares * rounds / (counted - 1)) / games
            margin = float(special.stdtrit(counted - 1, 0.975)) * error
            interval = mean - margin, mean + margin
        return Record(
            *(self._names[index], wins, draws, losses, int(self._forfeits[index]), mean, interval),
            wins / games if games and self._num_seats > 1 else None,
            wilson(distinct * wins, distinct * games) if self._num_seats > 1 else None,
            int(self._goals[index]) if np.isfinite(self._goals).all() else None,
            int(self._faults[index]),
        )
