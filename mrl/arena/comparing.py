"""Is the new version better than the old?"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dm_env
import numpy as np

from mrl.arena import battle, playing, schedules, sequential
from mrl.base import errors, settings

MARGIN = 0.075


class Verdict(NamedTuple):
    """What a comparison came to.

    Attributes:
        verdict: `better`, `worse`, `same` (within the margin) or `undecided`.
        difference: the new fighter's share of the points less 50%; or, against common opponents,
            less the old one's share. A draw is half a point.
        low, high: its 95% interval, which allows for having stopped early.
    """

    verdict: str
    games: int
    difference: float
    low: float
    high: float


def shares(standings: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Returns [G]: how many of the other seats those that are `own`, [G, S], finished above."""
    pairs = own[:, :, None] & ~own[:, None, :]
    first, second = standings[:, :, None], standings[:, None, :]
    return (pairs * ((first > second) + (first == second) / 2)).sum((1, 2)) / pairs.sum((1, 2))


class Comparison(battle.Battle):
    """Plays a new and an old fighter on paired seeds and seats, until a sequential test decides."""

    def __init__(
        self,
        make_environment: Callable[[], dm_env.Environment],
        fighters: Sequence[Any],
        *,
        margin: float = MARGIN,
        **options: Any,
    ):
        """`fighters` are the new, the old, and any common opponents. The rest is as in `Battle`."""
        self._margin = settings.checked("margin", margin, float, 0.002, 0.5)
        super().__init__(make_environment, fighters, **options)

    def verdict(self) -> Verdict:
        """Returns that of the latest `run`."""
        return Verdict(self._test.verdict(), self._games, self._test.mean, *self._test.interval())

    def _check_count(self) -> None:
        if min(len(self.fighters), self.table.num_seats) < 2:
            raise errors.UsageError(
                "a comparison needs two fighters, and a game of 2 or more seats"
            )

    def _plan(self, num_episodes: int | None) -> tuple[schedules.Schedule, int | None]:
        self._paired = schedules.Paired(len(self.fighters), self.table.num_seats, self._seed)
        self._test = sequential.SequentialTest(self._margin, 0.5 if self._paired.is_direct else 1)
        self._games, self._open = 0, 0.0
        if num_episodes is None:
            return self._paired, None
        block = settings.checked("num_episodes", num_episodes, int, self._paired.block)
        return self._paired, block - block % self._paired.block

    def _facts(self, num_episodes: int | None) -> dict[str, Any]:
        return {**super()._facts(num_episodes), "margin": self._margin}

    def _counted(self, games: playing.Games) -> int:
        paired = self._paired
        own = games.lineups == 0 if paired.is_direct else games.lineups < 2
        scores = shares(games.standings, own)
        parts = scores - 0.5 if paired.is_direct else scores * np.where(games.numbers % 2, -2, 2)
        for count, part in enumerate(parts.tolist()):
            if self._is_settled():
                return count
            self._games, self._open = self._games + 1, self._open + part / paired.block
            if self._games % paired.block == 0:
                self._test.add(self._open)
                self._open = 0.0
        return len(parts)

    def _is_settled(self) -> bool:
        return self._games % self._paired.block == 0 and self._test.verdict() != "undecided"
