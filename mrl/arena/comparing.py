"""Compares a new fighter with an old one by a sequential test on paired games."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import dm_env
import numpy as np
import tree
from dm_env import specs

from mrl.arena import battle, playing, repeats, schedules, sequential
from mrl.base import errors, seeding, settings
from mrl.fighters import players

MARGIN = 0.075
_TRIAL_BLOCKS = 3  # Blocks that are played first, to see whether the fighters repeat their games.
_OPENINGS = 1000  # Distinct random openings to aim for, if the game is long enough.
_MAX_REPEATS = 200  # A comparison gives up after this many consecutive repeated blocks.


class Verdict(NamedTuple):
    """The outcome of a `Comparison`, from the new fighter's point of view.

    Attributes:
        verdict: `better`, `worse`, `same` (within the margin) or `undecided`.
        games: Number of games played.
        difference: The new fighter's estimated advantage. By `points` it is the fighter's share of
            the points minus 0.5, where a draw is half a point. By `reward` it is the fighter's mean
            lead in reward. Against common opponents, it is the new fighter's share or lead minus
            the old fighter's.
        low: Lower end of a 95% confidence interval for `difference`, which is valid despite early
            stopping. By `reward` it is `None` until there are enough games.
        high: Upper end of the same interval, or `None` if `low` is `None`.
        by: The measure that was compared: `points` or `reward`.
        opening_moves: Number of random moves at the start of each game. They are used only if the
            fighters would otherwise repeat the same games.
    """

    verdict: str
    games: int
    difference: float
    low: float | None
    high: float | None
    by: str = "points"
    opening_moves: int = 0


def _shares(standings: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Returns the fraction of other seats that a fighter's seats finished above, [G].

    A tie counts as a half. `own`, bool [G, S], marks the fighter's seats in each game.
    """
    pairs = own[:, :, None] & ~own[:, None, :]
    first, second = standings[:, :, None], standings[:, None, :]
    return (pairs * ((first > second) + (first == second) / 2)).sum((1, 2)) / pairs.sum((1, 2))


def _leads(games: playing.Games, own: np.ndarray) -> np.ndarray:
    """Returns the mean reward of a fighter's seats minus that of the other seats, [G].

    `own`, bool [G, S], marks the fighter's seats in each game. A seat that forfeits is given the
    lowest reward of its game, so that it never gains by failing.
    """
    rewards, has_forfeit = np.empty_like(games.rewards), games.statuses.any(1, keepdims=True)
    np.put_along_axis(rewards, games.standings.argsort(1), np.sort(games.rewards, 1), 1)
    rewards = np.where(has_forfeit, rewards, games.rewards)
    return np.average(rewards, 1, own) - np.average(rewards, 1, ~own)


class Comparison(battle.Battle):
    """Plays a new and an old fighter on paired seeds and seats, until a sequential test decides.

    Call `run` with the largest number of games to play, and then read `verdict`.
    """

    def __init__(
        self,
        make_environment: Callable[[], dm_env.Environment],
        fighters: Sequence[players.Player],
        *,
        margin: float | None = None,
        by: str = "points",
        **options: Any,
    ):
        """Checks that the fighters can play the game.

        Args:
            make_environment: Returns the all-seats environment of a game, as in `Battle`.
            fighters: The new fighter, the old fighter, and any common opponents. Without common
                opponents, the first two play each other.
            margin: The largest difference that counts as `same`. The default is 0.075 by `points`,
                and 0.15 standard deviations of the difference by `reward`.
            by: `points` to compare how often each fighter finishes above the other seats, or
                `reward` to compare its lead in reward over them.
            **options: Keyword arguments of `Battle`.
        """
        self._by = settings.checked("by", by, Literal["points", "reward"])
        if by == "points":
            margin = MARGIN if margin is None else margin
            margin = settings.checked("margin", margin, float, 0.002, 0.5)
        self._margin = settings.checked("margin", margin, float | None, 0)
        super().__init__(make_environment, fighters, **options)

    def verdict(self) -> Verdict:
        """Returns the outcome of the latest call of `run`."""
        test = self._test
        low, high = (x if math.isfinite(x) else None for x in test.interval())
        return Verdict(test.verdict(), self._games, test.mean, low, high, self._by, self._opening)

    def _check_count(self) -> None:
        if min(len(self.fighters), self.table.num_seats) < 2:
            raise errors.UsageError(
                "a comparison needs two fighters, and a game of 2 or more seats"
            )

    def _load_settings(self, earlier: dict[str, Any]) -> None:
        moves = earlier["opening_moves"] if "opening_moves" in earlier else self._opening_moves()
        self._opening = settings.checked("opening_moves", moves, int, 0)

    def _opening_moves(self) -> int:
        """Returns how many random opening moves are needed to make the games differ, often 0."""
        table = self.table
        if not isinstance(table.seating.spec.actions, specs.DiscreteArray):
            return 0
        starts = []
        for seed in range(4):
            table.start(seed)
            starts.append(np.concatenate(tree.flatten(table.look()), None).tobytes())
        if len(set(starts)) > 1:  # Random initial states already vary the games.
            return 0
        choices = max(int(table.look().legal_actions.sum(-1).max()), 2)
        trial = schedules.Paired(len(self.fighters), table.num_seats, seeding.derive(self._seed, 0))
        referee = playing.Referee(lambda: table, self.fighters, trial, self._forced)
        games, _ = referee(range(_TRIAL_BLOCKS * trial.block))
        seen = repeats.Repeats(self.is_deterministic)
        seen.add(list(map(tuple, games.lineups.tolist())), games.hashes.tolist())
        if all(seen.counted(lineup) == count for lineup, count in seen.played.items()):
            return 0
        return min(
            math.ceil(math.log(_OPENINGS, choices)),
            math.ceil(games.steps.mean() / 3),
            int(games.steps.min()) - 1,
        )

    def _plan(self, num_episodes: int | None) -> tuple[schedules.Schedule, int | None]:
        paired = schedules.Paired(len(self.fighters), self.table.num_seats, self._seed)
        self._paired = paired
        paired.opening_moves = self._opening
        self._test: sequential.Test = (
            sequential.BettingTest(self._margin, 0.5 if paired.is_direct else 1)
            if self._by == "points"
            else sequential.NormalTest(self._margin)
        )
        self._repeats = repeats.Repeats(self.is_deterministic)
        self._games = self._repeats_in_a_row = 0
        self._block: list[tuple[float, int]] = []  # (score, hash) of the block's games so far.
        if num_episodes is None:
            return paired, None
        block = settings.checked("num_episodes", num_episodes, int, paired.block)
        return paired, block - block % paired.block

    def _settings(self, num_episodes: int | None) -> dict[str, Any]:
        own = {"by": self._by, "margin": self._margin, "opening_moves": self._opening}
        return super()._settings(num_episodes) | own

    def _accept_games(self, games: playing.Games) -> int:
        paired, by_points = self._paired, self._by == "points"
        own = games.lineups == 0 if paired.is_direct else games.lineups < 2
        scores = _shares(games.standings, own) - 0.5 if by_points else _leads(games, own)
        parts = scores if paired.is_direct else scores * np.where(games.numbers % 2, -2, 2)
        for count, game in enumerate(zip(parts.tolist(), games.hashes.tolist())):
            if self._should_stop():
                return count
            self._games += 1
            self._block.append(game)
            if len(self._block) == paired.block:
                self._close_block()
        return len(parts)

    def _close_block(self) -> None:
        """Adds a finished block's mean score to the test, unless the block is a repeat."""
        parts, hashes = zip(*self._block)
        before, result = self._repeats.counted(0), sum(parts) / len(parts)
        self._repeats.add([0], [tuple(sorted(hashes))])
        gained, self._block = self._repeats.counted(0) - before, []
        self._test.max_effect = max(self._test.max_effect, max(map(abs, parts)) / len(parts))
        if before == 0:
            self._first_result = result
        # In a game of chance, the first different block makes the earlier repeats count too.
        for each in [self._first_result] * (gained - 1) + [result] * (gained > 0):
            self._test.add(each)
        self._repeats_in_a_row = 0 if gained else self._repeats_in_a_row + 1

    def _should_stop(self) -> bool:
        is_over = self._test.verdict() != "undecided" or self._repeats_in_a_row >= _MAX_REPEATS
        return not self._block and is_over
