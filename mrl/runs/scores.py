"""The results of episodes and their statistics, for both training and evaluation."""

import collections
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import acme
import dm_env
import numpy as np
from acme.utils import loggers

from mrl.base import errors, protocols, settings
from mrl.interfaces import loop as loop_lib
from mrl.runs import limits

BEST = "the best so far"
#: Ends the name of a column of `test.csv` that has the score of a policy without its search.
WITHOUT_SEARCH = "_without_search"


class Episode(NamedTuple):
    """The result of one episode.

    Attributes:
        score: The undiscounted return. With several bodies it is the mean of their returns, or the
            result of the environment's `combine_returns` if it has that method.
        won: Whether the agent won, or `None` if the environment does not define winning.
        illegal_moves: Number of illegal actions that the agent chose.
        bodies: The return of each body, if the environment has several.
        counts: Other quantities that were counted in the episode, such as goals, by name.
        drawn: Whether the game ended in a draw.
    """

    score: float
    won: bool | None
    illegal_moves: int
    bodies: Sequence[float] = ()
    counts: Mapping[str, float] = {}
    drawn: bool = False


def has_winner(environment: dm_env.Environment) -> bool:
    """Returns whether an environment defines winning, as a game against other seats does."""
    return hasattr(environment, "outcome") and protocols.declared(environment).has_winner


def opponents_in(environment: dm_env.Environment) -> list[str]:
    """Returns the names of the fighters in the other seats."""
    opponents = protocols.declared(environment).opponents if has_winner(environment) else ()
    return list(dict.fromkeys(each.name for each in opponents))


def score_episode(result: loggers.LoggingData, environment: dm_env.Environment) -> Episode:
    """Builds an `Episode` from the result of a loop's `run_episode` in an environment.

    The winner is read from `result["outcome"]`, or else from the environment's `outcome`.
    """
    returns = np.asarray(result["episode_return"])
    declared = protocols.declared(environment)
    combine = declared.combine_returns if returns.ndim else None
    score = float(combine(returns) if combine else returns.mean())
    if not math.isfinite(score):
        raise errors.NumericsError("the environment gave a NaN or infinite reward")
    is_game = "outcome" in result or has_winner(environment)
    outcome = result.get("outcome", declared.outcome if has_winner(environment) else None)
    return Episode(
        score=score,
        won=(outcome or 0) > 0 if is_game else None,
        drawn=outcome == 0,
        illegal_moves=declared.illegal_moves,
        bodies=returns.tolist() if returns.ndim == 1 else (),
        counts=declared.counts,
    )


class Scores(NamedTuple):
    """Statistics of a set of episodes.

    Attributes:
        episodes: Number of episodes.
        mean_return: Mean of the episodes' undiscounted returns.
        std_return: Population standard deviation of the returns. It is not a standard error.
        win_rate: Fraction of the episodes won, or `None` if winning is not defined.
        illegal_moves: Total number of illegal actions in all the episodes.
        body_returns: Mean return of each body, if the environment has several.
        counts: Mean per episode of each other quantity that was counted, such as goals, by name.
        draw_rate: Fraction of the episodes drawn, or `None` if winning is not defined.
        opponents: Names of the fighters in the other seats.
        oracle: Whether the player planned with information that is hidden from its seat.
        nash_conv: In a run's test, what best responses would gain against the agent in all seats
            together; or `None` where that is not computed.
        nash_conv_sampled: Whether `nash_conv` is an estimate from samples of the agent's moves.
    """

    episodes: int
    mean_return: float
    std_return: float
    win_rate: float | None
    illegal_moves: int
    body_returns: Sequence[float] = ()
    counts: Mapping[str, float] = {}
    draw_rate: float | None = None
    opponents: Sequence[str] = ()
    oracle: bool = False
    nash_conv: float | None = None
    nash_conv_sampled: bool = False

    def __str__(self) -> str:
        parts = [f"{self.mean_return:.3f} ± {self.std_return:.3f}"]
        rates = ("wins", self.win_rate), ("draws", self.draw_rate)
        parts += [f"{rate:.1%} {name}" for name, rate in rates if rate is not None]
        parts += [f"{mean:.2f} {name}" for name, mean in self.counts.items()]
        against = f" against {', '.join(self.opponents)}" * bool(self.opponents)
        text = ", ".join(parts) + against + " (oracle)" * self.oracle
        if self.nash_conv is None:
            return text
        return f"NashConv {self.nash_conv:.3g}{' (sampled)' * self.nash_conv_sampled}; {text}"


class Evaluation(NamedTuple):
    """The result of an evaluation that an agent runs itself, in `Agent.examine`.

    Attributes:
        scores: Statistics of the evaluation's episodes.
        against: The win rate against each opponent, by name. The key `the best so far` holds the
            share of points against the agent's best earlier version, if they played.
        is_best: Whether the current weights should be saved as the `best` checkpoint. With
            `None` the scores decide.
        columns: Further values to write to `test.csv`, by column name.
    """

    scores: Scores
    against: dict[str, float]
    is_best: bool | None
    columns: Mapping[str, float] = {}


class Window:
    """A sliding window over the latest `size` episodes."""

    def __init__(self, size: int, episodes: Iterable[Sequence[Any]] = ()):
        self.episodes = collections.deque((Episode(*each) for each in episodes), maxlen=size)

    def scores(self) -> Scores:
        """Returns the statistics of the episodes in the window, which must not be empty."""
        count = len(self.episodes)
        scores, wins, illegal, each, counts, draws = zip(*self.episodes)
        mean = math.fsum(scores) / count
        deviation = math.dist(scores, (mean,) * count) / math.sqrt(count)
        means = np.mean(each, 0).tolist() if each[0] else []
        names = dict.fromkeys(name for one in counts for name in one) if any(counts) else {}
        counted = {name: sum(one.get(name, 0) for one in counts) / count for name in names}
        won, drawn = (None, None) if None in wins else (sum(wins) / count, sum(draws) / count)
        return Scores(count, mean, deviation, won, sum(illegal), means, counted, drawn)


def evaluate(
    environment: dm_env.Environment,
    actor: acme.Actor,
    num_episodes: int,
    after_episode: Callable[[], Any] = lambda: None,
) -> Scores:
    """Plays episodes without updating the actor, and returns their statistics.

    An episode that is not known to end is truncated after 27,000 steps. The evaluation then stops
    early, since the remaining episodes would take as long.

    Args:
        environment: The environment to play in.
        actor: The Acme actor to evaluate. Its `update` method is never called.
        num_episodes: Number of episodes to play.
        after_episode: Called without arguments after each episode, as for a progress bar.
    """
    window = Window(settings.checked("num_episodes", num_episodes, int, 1))
    limited = environment
    if not isinstance(limited, limits.EpisodeGuard):
        limited = limits.EpisodeGuard(environment)
    loop = loop_lib.Loop(limited, actor, should_update=False)
    for _ in range(num_episodes):
        episode = score_episode(loop.run_episode(), environment)
        if hasattr(actor, "counts"):
            episode = episode._replace(counts={**episode.counts, **actor.counts})
        window.episodes.append(episode)
        after_episode()
        if limited.was_cut:
            break
    is_oracle = bool(getattr(actor, "oracle", False))
    return window.scores()._replace(opponents=opponents_in(environment), oracle=is_oracle)
