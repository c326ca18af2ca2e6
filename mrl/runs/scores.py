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
    won: bool | None  # `None` where the environment does not define winning.
    illegal_moves: int
    bodies: Sequence[float] = ()  # Each one's return.
    counts: Mapping[str, float] = {}  # What else it counts, such as goals.
    drawn: bool = False


def has_winner(environment: Any) -> bool:
    """Whether an environment defines winning, as a game against other seats does."""
    return protocols.offers(environment, protocols.HasOutcome) and (
        not protocols.offers(environment, protocols.MayLackWinner) or environment.has_winner
    )


def opponents_in(environment: Any) -> list[str]:
    """Returns the names of the fighters in the other seats."""
    is_opposed = protocols.offers(environment, protocols.Opposed) and has_winner(environment)
    return list(dict.fromkeys(each.name for each in environment.opponents)) if is_opposed else []


def judge(result: loggers.LoggingData, environment: dm_env.Environment) -> Episode:
    """Scores what a loop's `run_episode` returned.

    A game says who won, through the result's or the environment's `outcome`.
    """
    returns = np.asarray(result["episode_return"])
    combines = protocols.offers(environment, protocols.Combining) and returns.ndim > 0
    score = float(environment.combine_returns(returns) if combines else returns.mean())
    if not math.isfinite(score):
        raise errors.NumericsError("the environment gave a NaN or infinite reward")
    is_game = "outcome" in result or has_winner(environment)
    outcome = result.get("outcome", environment.outcome if has_winner(environment) else None)
    return Episode(
        score=score,
        won=(outcome or 0) > 0 if is_game else None,
        drawn=outcome == 0,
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
    win_rate: float | None  # `None` where the environment does not define winning.
    illegal_moves: int
    body_returns: Sequence[float] = ()  # Each body's mean, where there are several.
    counts: Mapping[str, float] = {}  # The means of what else episodes count, such as goals.
    draw_rate: float | None = None
    opponents: Sequence[str] = ()  # The names of the fighters in the other seats.
    oracle: bool = False  # Whether the player planned with knowledge that its seat could not have.

    def __str__(self) -> str:
        parts = [f"{self.mean_return:.3f} ± {self.std_return:.3f}"]
        rates = ("wins", self.win_rate), ("draws", self.draw_rate)
        parts += [f"{rate:.1%} {name}" for name, rate in rates if rate is not None]
        parts += [f"{mean:.2f} {name}" for name, mean in self.counts.items()]
        against = f" against {', '.join(self.opponents)}" * bool(self.opponents)
        return ", ".join(parts) + against + " (oracle)" * self.oracle


class Evaluation(NamedTuple):
    """A test that an agent gave itself."""

    scores: Scores
    against: dict[str, float]  # Its share of wins against each opponent, and its score for `BEST`.
    is_best: bool
    columns: Mapping[str, float] = {}  # Any others for the log.


class Window:
    """The latest episodes."""

    def __init__(self, size: int, episodes: Any = ()):
        self.episodes = collections.deque((Episode(*each) for each in episodes), maxlen=size)

    def scores(self) -> Scores:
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
    """Plays episodes without updating the actor.

    One that seems endless is cut short and is the last, since the others would take as long.
    """
    window = Window(settings.checked("num_episodes", num_episodes, int, 1))
    limited = (
        environment if isinstance(environment, limits.Limited) else limits.Limited(environment)
    )
    loop = loop_lib.Loop(limited, actor, should_update=False)
    for _ in range(num_episodes):
        episode = judge(loop.run_episode(), environment)
        if protocols.offers(actor, protocols.Counting):
            episode = episode._replace(counts={**episode.counts, **actor.counts})
        window.episodes.append(episode)
        after_episode()
        if limited.was_cut:
            break
    is_oracle = protocols.offers(actor, protocols.Oracular) and bool(actor.oracle)
    return window.scores()._replace(opponents=opponents_in(environment), oracle=is_oracle)
