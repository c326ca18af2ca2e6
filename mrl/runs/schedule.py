"""What a run is asked to do, and how it ended."""

import dataclasses
import math

from mrl.base import errors, settings
from mrl.runs import scores


@dataclasses.dataclass(frozen=True)
class Schedule(settings.Settings):
    """When to test and when to stop. Everything happens between episodes.

    Attributes:
        minutes, num_steps, num_episodes: the budget of the whole run, earlier sittings included.
            The first to run out stops it. Time spent compiling does not count.
        goal_score, goal_win_rate: stop once the last 100 episodes reach either. Only a game
            against other seats has a win rate.
        eval_every: steps between tests. By default a test follows each tenth of the budget.
        eval_episodes: episodes in a test.
    """

    minutes: float | None = settings.bounded(None, 0)
    num_steps: int | None = settings.bounded(None, 0)
    num_episodes: int | None = settings.bounded(None, 0)
    goal_score: float | None = None
    goal_win_rate: float | None = settings.bounded(None, 0, 1)
    eval_every: int | None = settings.bounded(None, 1)
    eval_episodes: int = settings.bounded(20, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.minutes, self.num_steps, self.num_episodes) == (None, None, None):
            raise errors.UsageError("training needs a budget: minutes, num_steps or num_episodes")

    def spent(self, seconds: float, steps: int, episodes: int) -> float:
        """Returns the share of the budget that is used up."""
        pairs = (seconds / 60, self.minutes), (steps, self.num_steps), (episodes, self.num_episodes)
        return max(used / limit if limit else 1.0 for used, limit in pairs if limit is not None)

    def left(self, seconds: float, steps: int) -> tuple[float, float]:
        """Returns the steps and the seconds that the budget still has."""
        return (
            math.inf if self.num_steps is None else self.num_steps - steps,
            math.inf if self.minutes is None else 60 * self.minutes - seconds,
        )

    def is_reached(self, recent: scores.Scores) -> bool:
        """Whether some scores meet the goal."""
        pairs = (recent.mean_return, self.goal_score), (recent.win_rate, self.goal_win_rate)
        return any(g is not None and x is not None and x >= g for x, g in pairs)


@dataclasses.dataclass(frozen=True)
class Summary:
    """How a run ended.

    Attributes:
        train: the last 100 episodes; `None` if there were none.
        test, best_test: the last test, and that of the best checkpoint.
        oracle: whether the agent planned with knowledge that its seat could not have.
    """

    steps: int
    episodes: int
    seconds: float
    train: scores.Scores | None
    test: scores.Scores
    best_test: scores.Scores
    goal_reached: bool
    interrupted: bool
    oracle: bool
