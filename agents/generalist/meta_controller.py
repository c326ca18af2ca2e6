"""Which member acts in an episode: a bandit over their returns (after Badia et al. 2020)."""

import math
from typing import Any

import numpy as np

_REMEMBERED = 0.1  # The share of all episodes so far that its statistics mostly come from.
_LEAST_REMEMBERED = 10
_LEAST_SHARE = 0.45  # The share of the updates that is divided equally among the members.


class MetaController:
    """Thompson sampling with fading statistics, since the members go on learning."""

    def __init__(self, members: int, rng: np.random.Generator):
        self._rng, self._episodes = rng, 0
        self._sums = [[0.0, 0.0, 0.0] for _ in range(members)]  # Of 1, returns and their squares.
        self._credits = [0.0] * members
        self._explored: float | None = None  # The recent return of exploring.

    def record_exploring(self, episode_return: float) -> None:
        """Records the return of an episode that sought novelty."""
        before = episode_return if self._explored is None else self._explored
        self._explored = before + (episode_return - before) / _LEAST_REMEMBERED

    def cost_of_exploring(self) -> float:
        """Returns how much less an exploring episode pays than one of the best member."""
        if self._explored is None or not self._episodes:
            return 0.0
        return self._estimates()[self.best()][0] - self._explored

    def record(self, member: int, episode_return: float) -> None:
        """Records the return of a member's episode."""
        self._episodes += 1
        kept = 1 - 1 / (_LEAST_REMEMBERED + _REMEMBERED * self._episodes)
        self._sums = [[kept * x for x in sums] for sums in self._sums]
        for power in range(3):
            self._sums[member][power] += episode_return**power

    def _estimates(self) -> list[tuple[float, float]]:
        """Returns each member's mean return and its standard error, from the pooled deviation."""
        count, total, squares = map(sum, zip(*self._sums))
        spread = math.sqrt(max(squares / count - (total / count) ** 2, 0)) + 1e-12
        return [(x / n, spread / math.sqrt(n)) if n else (0.0, math.inf) for n, x, _ in self._sums]

    def draw(self) -> int:
        """Returns the member that plays the next episode."""
        if self._episodes < len(self._sums):
            return self._episodes
        draws = [mean + error * self._rng.standard_normal() for mean, error in self._estimates()]
        return draws.index(max(draws))

    def best(self) -> int:
        """Returns the member with the highest lower bound on its return."""
        bounds = [mean - error for mean, error in self._estimates()] if self._episodes else [0.0]
        return bounds.index(max(bounds))

    def is_paid(self) -> bool:
        """Whether any member's return is clearly above 0."""
        return self._episodes > 0 and any(mean > 2 * error for mean, error in self._estimates())

    def next_to_learn(self) -> int:
        """Returns the member to update next. Members that play more are updated more."""
        total = sum(sums[0] for sums in self._sums)
        for member, sums in enumerate(self._sums):
            share = sums[0] / total if total else 1 / len(self._sums)
            self._credits[member] += _LEAST_SHARE / len(self._sums) + (1 - _LEAST_SHARE) * share
        member = self._credits.index(max(self._credits))
        self._credits[member] -= 1
        return member

    def save(self) -> dict[str, Any]:
        sums, credits = np.array(self._sums), np.array(self._credits)
        return {
            "episodes": self._episodes,
            "sums": sums,
            "credits": credits,
            "explored": self._explored,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._episodes, self._explored = state["episodes"], state["explored"]
        self._sums, self._credits = state["sums"].tolist(), state["credits"].tolist()
