"""Scoring episodes, in training and in tests."""

import collections
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import acme
import dm_env
import numpy as np
from acme.utils import loggers

from mrl.base import errors, protocols, settings
from mrl.interfaces import loop as loop_lib
from mrl.runs import limits

BEST = "the best so far"


class Episode(NamedTuple):
    """The result of one episode."""

    score: float  # The return; with several bodies, their mean, or `combine_returns` of them.
    won: bool
    illegal_moves: int
    bodies: Sequence[float] = ()  # Each one's return.
    counts: Mapping[str, float] = {}  # What else it counts, such as goals.


def judge(result: loggers.LoggingData, environment: dm_env.Environment) -> Episode:
    """Scores what a loop's `run_episode` returned.

    A game says who won, through the result's or the environment's `outcome`. Elsewhere a positive
    return counts as a win.
    """
    returns = np.asarray(result["episode_return"])
    combines = protocols.offers(environment, protocols.Combining) and returns.ndim > 0
    score = float(environment.combine_returns(returns) if combines else returns.mean())
    if not math.isfinite(score):
        raise errors.NumericsError("the environment gave a NaN or infinite reward")
    outcome = environment.outcome if protocols.offers(environment, protocols.HasOutcome) else score
    return Episode(
        score=score,
        won=(result.get("outcome", outcome) or 0) > 0,
        illegal_moves=environment.illegal_moves
        if protocols.offers(environment, protocols.Masking)
        else 0,
        bodies=returns.tolist() if returns.ndim == 1 else (),
        counts=environment.counts if protocols.offers(environment, protocols.Counting) else {},
    )


class Scores(NamedTuple):
    """Statistics of some episodes."""

    episodes: int
    mean_return: float
    std_return: float
    win_rate: float
    illegal_moves: int
    body_returns: Sequence[float] = ()  # Each body's mean, where there are several.
    counts: Mapping[str, float] = {}  # Their means.

    def __str__(self) -> str:
        counts = "".join(f", {mean:.2f} {name}" for name, mean in self.counts.items())
        return f"{self.mean_return:.3f} ± {self.std_return:.3f}, {self.win_rate:.1%} wins{counts}"


class Evaluation(NamedTuple):
    """A test that an agent gave itself."""

    scores: Scores
    against: dict[str, float]  # Its share of wins against each opponent, and its score for `BEST`.
    is_best: bool
    columns: Mapping[str, float] = {}  # Any others for the log.


Exam = Evaluation  # Its name in the first release.


class Window:
    """The latest episodes."""

    def __init__(self, size: int, episodes: Any = ()):
        self.episodes = collections.deque((Episode(*each) for each in episodes), maxlen=size)

    def scores(self) -> Scores:
        count = len(self.episodes)
        scores, wins, illegal, each, counts = zip(*self.episodes)
        mean = math.fsum(scores) / count
        deviation = math.dist(scores, (mean,) * count) / math.sqrt(count)
        means = np.mean(each, 0).tolist() if each[0] else []
        counted = {name: sum(one[name] for one in counts) / count for name in counts[0]}
        return Scores(count, mean, deviation, sum(wins) / count, sum(illegal), means, counted)


def evaluate(
    environment: dm_env.Environment,
    actor: acme.Actor,
    num_episodes: int,
    after_episode: Callable[[], Any] = lambda: None,
) -> Scores:
    """Plays episodes without updating the actor.

    One that seems endless is cut short and is the last, since the others would take as long.
    """
    window = Window(settings.checked("num_episodes", num_episodes, int, 1))
    limited = (
        environment if isinstance(environment, limits.Limited) else limits.Limited(environment)
    )
    loop = loop_lib.Loop(limited, actor, should_update=False)
    for _ in range(num_episodes):
        window.episodes.append(judge(loop.run_episode(), environment))
        after_episode()
        if limited.was_cut:
            break
    return window.scores()
