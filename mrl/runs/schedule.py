"""The budget and evaluation schedule of a training run, and the summary of a finished run."""

import dataclasses
import math

from mrl.base import errors, settings
from mrl.runs import scores


@dataclasses.dataclass(frozen=True)
class Schedule(settings.Settings):
    """When a training run evaluates its agent, and when it stops.

    At least one of the three budgets is required, and the first to run out stops the run. Budgets
    cover the whole run, including the part before a resume. All conditions are checked between
    episodes.

    With `train(goal_in_tests=True)`, the goals apply to the latest evaluation instead of the
    training episodes. Self-play needs that, since there an agent always wins about half the time.

    Attributes:
        minutes: Budget of wall-clock time, in minutes. Compiling and the evaluation before training
            do not count.
        num_steps: Budget of environment steps.
        num_episodes: Budget of training episodes.
        goal_score: Stop once the mean return of the last 100 training episodes reaches this value.
        goal_win_rate: Stop once the win rate of the last 100 training episodes reaches this
            fraction. Only a game against other seats has a win rate.
        goal_nash_conv: Stop once an evaluation's NashConv is at most this value. Only a game of
            imperfect information that can be enumerated has one.
        eval_every: Number of environment steps between evaluations. By default an evaluation
            follows each tenth of the budget. With `minutes`, it then waits until training has
            lasted as long as the previous evaluation did.
        eval_episodes: Number of episodes in each evaluation.
    """

    minutes: float | None = settings.bounded(None, 0)
    num_steps: int | None = settings.bounded(None, 0)
    num_episodes: int | None = settings.bounded(None, 0)
    goal_score: float | None = None
    goal_win_rate: float | None = settings.bounded(None, 0, 1)
    eval_every: int | None = settings.bounded(None, 1)
    eval_episodes: int = settings.bounded(20, 1)
    goal_nash_conv: float | None = settings.bounded(None, 0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.minutes, self.num_steps, self.num_episodes) == (None, None, None):
            raise errors.UsageError("training needs a budget: minutes, num_steps or num_episodes")

    def spent(self, seconds: float, steps: int, episodes: int) -> float:
        """Returns the fraction used of whichever budget is nearest to running out.

        Args:
            seconds: Training time so far.
            steps: Environment steps so far.
            episodes: Training episodes so far.
        """
        pairs = (seconds / 60, self.minutes), (steps, self.num_steps), (episodes, self.num_episodes)
        return max(used / limit if limit else 1.0 for used, limit in pairs if limit is not None)

    def left(self, seconds: float, steps: int) -> tuple[float, float]:
        """Returns the steps and the seconds that remain. Each is infinite if it has no budget.

        Args:
            seconds: Training time so far.
            steps: Environment steps so far.
        """
        return (
            math.inf if self.num_steps is None else self.num_steps - steps,
            math.inf if self.minutes is None else 60 * self.minutes - seconds,
        )

    def is_reached(self, recent: scores.Scores) -> bool:
        """Returns whether some scores reach `goal_score` or `goal_win_rate`.

        Args:
            recent: The scores of the latest episodes.
        """
        pairs = (recent.mean_return, self.goal_score), (recent.win_rate, self.goal_win_rate)
        return any(g is not None and x is not None and x >= g for x, g in pairs)


@dataclasses.dataclass(frozen=True)
class Summary:
    """The outcome of a training run, as `train` returns it.

    Attributes:
        steps: Total number of environment steps in training.
        episodes: Total number of training episodes.
        seconds: Total wall-clock time of the run, without compiling and the first evaluation.
        train: Scores of the last 100 training episodes, or `None` if there were no episodes.
        test: Scores of the last evaluation.
        best_test: Scores of the evaluation at which the `best` checkpoint was saved.
        goal_reached: Whether the run reached one of its goals.
        interrupted: Whether Ctrl-C or SIGTERM stopped the run.
        oracle: Whether the agent planned with information that is hidden from its seat.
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
