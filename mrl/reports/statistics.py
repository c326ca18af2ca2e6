"""Summaries of a few runs' scores, after Agarwal et al. (2021).

Scores come as one array for each environment, with a number for each run. The bootstrap is
stratified: it redraws each environment's runs apart.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

_DRAWS = 4000
_LEVEL = 0.95
Scores = Sequence[np.ndarray]


class Estimate(NamedTuple):
    """A value with its 95% interval. One run has none."""

    value: float
    low: float | None
    high: float | None


def _redrawn(scores: Scores, rng: np.random.Generator, draws: int = _DRAWS) -> list[np.ndarray]:
    return [each[rng.integers(len(each), size=(draws, len(each)))] for each in scores]


def _tail(runs: int) -> float:
    """Returns the share of the draws that lies beyond each end of an interval.

    With few runs the plain 2.5% holds the truth too seldom, for the reasons that make Student's t
    wider than the normal. This is the expanded percentile of Hesterberg (2015).
    """
    width = stats.t.ppf((1 + _LEVEL) / 2, runs - 1) * np.sqrt(runs / (runs - 1))
    return float(stats.norm.cdf(-width))


def _estimate(statistic: Callable[..., np.ndarray], *groups: Scores) -> Estimate:
    """`statistic` takes each group as arrays [draws, runs], and returns [draws]."""
    value = float(statistic(*([each[None] for each in group] for group in groups))[0])
    if min(len(each) for group in groups for each in group) < 2:
        return Estimate(value, None, None)
    rng, tail = np.random.default_rng(0), _tail(min(sum(map(len, group)) for group in groups))
    draws = statistic(*(_redrawn(list(map(np.sort, group)), rng) for group in groups))
    low, high = np.quantile(draws, [tail, 1 - tail]).tolist()
    return Estimate(value, min(low, value), max(high, value))


def interquartile_mean(scores: Scores) -> Estimate:
    """Returns the mean of all runs without the best and the worst quarter."""
    return _estimate(lambda each: stats.trim_mean(np.concatenate(each, 1), 0.25, 1), scores)


def chance_to_beat(ours: Scores, theirs: Scores) -> Estimate:
    """Returns the probability that a run of ours beats one of theirs, with a tie as half."""

    def mean_share(first: Scores, second: Scores) -> np.ndarray:
        pairs = [(x.shape[1], y.shape[1], np.concatenate([x, y], 1)) for x, y in zip(first, second)]
        ranks = [stats.rankdata(both, axis=1)[:, :n].mean(1) for n, _, both in pairs]
        return np.mean([(r - (n + 1) / 2) / m for r, (n, m, _) in zip(ranks, pairs)], 0)

    return _estimate(mean_share, ours, theirs)


def band(curves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Takes runs' values [runs, T]. Returns the interquartile mean at each T, and its interval."""
    middle = stats.trim_mean(curves, 0.25, 0)
    if len(curves) < 2:
        return middle, middle, middle
    (drawn,) = _redrawn([curves], np.random.default_rng(0), 500)
    tail = _tail(len(curves))
    low, high = np.quantile(stats.trim_mean(drawn, 0.25, 1), [tail, 1 - tail], 0)
    return middle, low, high
