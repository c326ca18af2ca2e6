"""Is the new version better than the old?"""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import dm_env
import numpy as np
import tree
from dm_env import specs

from mrl.arena import battle, playing, repeats, schedules, sequential
from mrl.base import errors, seeding, settings

MARGIN = 0.075
_TRIAL_BLOCKS = 3  # That are played to see whether the fighters repeat themselves.
_OPENINGS = 1000  # The different ones that random moves are to give, if the game is long enough.
_MOST_REPEATS = 200  # Blocks in a row that tell nothing new, after which a comparison gives up.


class Verdict(NamedTuple):
    """What a comparison came to.

    Attributes:
        verdict: `better`, `worse`, `same` (within the margin) or `undecided`.
        difference: by `points`, the new fighter's share of them less 50%, with a draw as half a
            point. By `reward`, its mean lead in reward. Against common opponents, the old
            fighter's share or lead is subtracted.
        low, high: its 95% interval, which allows for having stopped early. By `reward` they are
            `None` until there are enough games.
        by: `points` or `reward`.
        opening_moves: how many random moves began each game, since the fighters repeat themselves.
    """

    verdict: str
    games: int
    difference: float
    low: float | None
    high: float | None
    by: str = "points"
    opening_moves: int = 0


def shares(standings: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Returns [G]: how many of the other seats those that are `own`, [G, S], finished above."""
    pairs = own[:, :, None] & ~own[:, None, :]
    first, second = standings[:, :, None], standings[:, None, :]
    return (pairs * ((first > second) + (first == second) / 2)).sum((1, 2)) / pairs.sum((1, 2))


def leads(games: playing.Games, own: np.ndarray) -> np.ndarray:
    """Returns [G]: the mean reward of the seats that are `own`, [G, S], less that of the others.

    A seat that forfeits takes the lowest of its game's rewards, and so never gains by failing.
    """
    rewards, has_forfeit = np.empty_like(games.rewards), games.statuses.any(1, keepdims=True)
    np.put_along_axis(rewards, games.standings.argsort(1), np.sort(games.rewards, 1), 1)
    rewards = np.where(has_forfeit, rewards, games.rewards)
    return np.average(rewards, 1, own) - np.average(rewards, 1, ~own)


class Comparison(battle.Battle):
    """Plays a new and an old fighter on paired seeds and seats, until a sequential test decides."""

    def __init__(
        self,
        make_environment: Callable[[], dm_env.Environment],
        fighters: Sequence[Any],
        *,
        margin: float | None = None,
        by: str = "points",
        **options: Any,
    ):
        """Checks that the fighters can play.

        Args:
            make_environment: as in `Battle`.
            fighters: the new one, the old one, and any common opponents.
            margin: the difference that counts as none. By default it is 0.075 of the points, or
                0.15 standard deviations of the difference in reward.
            by: `points`, for finishing above others, or `reward`, for the lead over them.
            **options: those of `Battle`.
        """
        self._by = settings.checked("by", by, Literal["points", "reward"])
        if by == "points":
            margin = settings.checked(
                "margin", MARGIN if margin is None else margin, float, 0.002, 0.5
            )
        self._margin = settings.checked("margin", margin, float | None, 0)
        super().__init__(make_environment, fighters, **options)

    def verdict(self) -> Verdict:
        """Returns that of the latest `run`."""
        test = self._test
        low, high = (x if math.isfinite(x) else None for x in test.interval())
        return Verdict(test.verdict(), self._games, test.mean, low, high, self._by, self._opening)

    def _check_count(self) -> None:
        if min(len(self.fighters), self.table.num_seats) < 2:
            raise errors.UsageError(
                "a comparison needs two fighters, and a game of 2 or more seats"
            )

    def _take_over(self, earlier: dict[str, Any]) -> None:
        moves = earlier["opening_moves"] if "opening_moves" in earlier else self._opening_moves()
        self._opening = settings.checked("opening_moves", moves, int, 0)

    def _opening_moves(self) -> int:
        """Returns how many random moves must begin each game, for games to differ; often none."""
        table = self.table
        if not isinstance(table.seating.spec.actions, specs.DiscreteArray):
            return 0
        starts = []
        for seed in range(4):
            table.start(seed)
            starts.append(np.concatenate(tree.flatten(table.look()), None).tobytes())
        if len(set(starts)) > 1:  # The deal varies the games.
            return 0
        choices = max(int(table.look().legal_actions.sum(-1).max()), 2)
        trial = schedules.Paired(len(self.fighters), table.num_seats, seeding.derive(self._seed, 0))
        referee = playing.Referee(lambda: table, self.fighters, trial, self._forced)
        games, _ = referee(range(_TRIAL_BLOCKS * trial.block))
        seen = repeats.Repeats(self.is_deterministic)
        for lineup, game in zip(games.lineups.tolist(), games.hashes.tolist()):
            seen.add(tuple(lineup), game)
        if all(seen.counted(lineup) == count for lineup, count in seen.played.items()):
            return 0
        return min(
            math.ceil(math.log(_OPENINGS, choices)),
            math.ceil(games.steps.mean() / 3),
            int(games.steps.min()) - 1,
        )

    def _plan(self, num_episodes: int | None) -> tuple[schedules.Schedule, int | None]:
        paired = self._paired = schedules.Paired(
            len(self.fighters), self.table.num_seats, self._seed
        )
        paired.opening_moves = self._opening
        self._test: sequential.Test = (
            sequential.BettingTest(self._margin, 0.5 if paired.is_direct else 1)
            if self._by == "points"
            else sequential.NormalTest(self._margin)
        )
        self._repeats = repeats.Repeats(self.is_deterministic)
        self._games = self._repeats_in_a_row = 0
        self._block: list[tuple[float, int]] = []  # Its games so far: each one's part and hash.
        if num_episodes is None:
            return paired, None
        block = settings.checked("num_episodes", num_episodes, int, paired.block)
        return paired, block - block % paired.block

    def _facts(self, num_episodes: int | None) -> dict[str, Any]:
        own = {"by": self._by, "margin": self._margin, "opening_moves": self._opening}
        return super()._facts(num_episodes) | own

    def _counted(self, games: playing.Games) -> int:
        paired, by_points = self._paired, self._by == "points"
        own = games.lineups == 0 if paired.is_direct else games.lineups < 2
        scores = shares(games.standings, own) - 0.5 if by_points else leads(games, own)
        parts = scores if paired.is_direct else scores * np.where(games.numbers % 2, -2, 2)
        for count, game in enumerate(zip(parts.tolist(), games.hashes.tolist())):
            if self._is_settled():
                return count
            self._games += 1
            self._block.append(game)
            if len(self._block) == paired.block:
                self._close_block()
        return len(parts)

    def _close_block(self) -> None:
        """Gives the test the block's result, unless it only repeats an earlier block."""
        parts, hashes = zip(*self._block)
        before, result = self._repeats.counted(0), sum(parts) / len(parts)
        self._repeats.add(0, tuple(sorted(hashes)))
        gained, self._block = self._repeats.counted(0) - before, []
        self._test.swing = max(self._test.swing, max(map(abs, parts)) / len(parts))
        if before == 0:
            self._first = result
        # Where a block differs at last, the repeats of the first turn out to have been samples.
        for each in [self._first] * (gained - 1) + [result] * (gained > 0):
            self._test.add(each)
        self._repeats_in_a_row = 0 if gained else self._repeats_in_a_row + 1

    def _is_settled(self) -> bool:
        is_over = self._test.verdict() != "undecided" or self._repeats_in_a_row >= _MOST_REPEATS
        return not self._block and is_over
