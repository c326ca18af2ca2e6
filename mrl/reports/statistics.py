"""Summaries of a few runs' scores, after Agarwal et al. (2021), with intervals for few runs.

Scores come as one array for each environment, with a number for each run. A percentile bootstrap
of two to five runs is too narrow, and has no width where one group wins every pair. So the
intervals here are closed forms: Student's for the interquartile mean, and Wilson's for the
probability of improvement.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy  # Loads `scipy.stats` on first use: it is slow, and one run's report does without it.

from mrl.arena import tally

_TRIM = 0.25
_UPPER = 0.975  # The quantile at the upper end of a 95% interval.
Scores = Sequence[np.ndarray]  # One array [runs, ...] for each environment.


class Estimate(NamedTuple):
    """A value with its 95% interval, whose ends are `None` if there is only one run."""

    value: float
    low: float | None
    high: float | None


def _half_width(scores: Scores) -> np.ndarray:
    """Returns half the width of Student's interval for the interquartile mean of the `scores`.

    That mean varies as the mean of the winsorised scores does, divided by the share of the scores
    that it keeps (Tukey and McLaughlin 1963). Each environment adds its own variance, and the
    degrees of freedom are Welch's. A few winsorised scores can be all alike, so the interval is
    never narrower than that of the plain mean.
    """
    pooled = np.sort(np.concatenate(scores), 0)
    count, cut = len(pooled), int(_TRIM * len(pooled))
    winsorised = [np.clip(each, pooled[cut], pooled[-1 - cut]) for each in scores]
    widths = []
    for groups, kept in (winsorised, count - 2 * cut), (scores, count):
        parts = np.array([len(each) * each.var(0, ddof=1) for each in groups])
        variance, spread = parts.sum(0), sum(x**2 / (len(y) - 1) for x, y in zip(parts, groups))
        freedom = np.divide(variance**2, spread, np.ones_like(variance), where=spread > 0)
        quantile = scipy.stats.t.ppf(_UPPER, np.minimum(freedom, max(kept - 1, 1)))
        widths.append(quantile * np.sqrt(variance) / kept)
    return np.maximum(*widths)


def _interval(scores: Scores) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the interquartile mean of arrays [runs, T], and the two ends of its interval.

    Scores are often skewed, as when most runs solve a task and a few fail. So in one environment
    the interval also spans the sign test's for the median, which holds for any distribution.
    """
    pooled = np.sort(np.concatenate(scores), 0)
    middle, half = scipy.stats.trim_mean(pooled, _TRIM, 0), _half_width(scores)
    low, high = middle - half, middle + half
    if len(scores) == 1:
        outside = max(int(scipy.stats.binom.ppf(1 - _UPPER, len(pooled), 0.5)) - 1, 0)
        low, high = np.minimum(low, pooled[outside]), np.maximum(high, pooled[-1 - outside])
    return middle, low, high


def interquartile_mean(scores: Scores) -> Estimate:
    """Returns the mean of all runs without the best and the worst quarter, with its interval."""
    if min(map(len, scores)) < 2:
        return Estimate(float(scipy.stats.trim_mean(np.concatenate(scores), _TRIM)), None, None)
    return Estimate(*(x.item() for x in _interval([np.sort(each)[:, None] for each in scores])))


def probability_of_improvement(ours: Scores, theirs: Scores) -> Estimate:
    """Returns the probability that a run of ours beats one of theirs, with a tie as half.

    Whatever the scores' distributions, the estimate p in one environment has a variance of at most
    p (1 - p) / n, where n is the smaller number of runs (Birnbaum and Klose 1957). The interval is
    Wilson's for that variance.
    """
    value = float(np.mean([np.mean(np.sign(x[:, None] - y) + 1) / 2 for x, y in zip(ours, theirs)]))
    sizes = np.array([min(len(x), len(y)) for x, y in zip(ours, theirs)])
    if sizes.min() < 2:
        return Estimate(value, None, None)
    count = float(len(sizes) ** 2 / np.sum(1 / sizes))
    low, high = tally.wilson(count * value, count)
    return Estimate(value, min(low, value), max(high, value))


def band(curves: np.ndarray) -> np.ndarray:
    """Returns [3, T]: the interquartile mean of two or more curves [runs, T], and its interval."""
    return np.array(_interval([curves]))


def mean_band(means: np.ndarray, deviations: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Returns [2, T]: Student's interval of each mean [T] of `counts` episodes.

    The `deviations` are as logged: √(Σ(x - mean)² / n), without Bessel's correction.
    """
    half = scipy.special.stdtrit(counts - 1, _UPPER) * deviations / np.sqrt(counts - 1)
    return np.array([means - half, means + half])


def rate_band(rates: np.ndarray, counts: np.ndarray | float) -> np.ndarray:
    """Returns [2, T]: Wilson's interval of each rate [T] among `counts` episodes."""
    return np.transpose([tally.wilson(p * n, n) for p, n in np.broadcast(rates.clip(0, 1), counts)])


def mean_height(x: np.ndarray, y: np.ndarray, first: float, last: float) -> float:
    """Returns ∫ y dx / (last - first) from `first` to `last`, by the trapezoid rule.

    The result has ten significant digits, so that rounding errors break no tie between runs.
    """
    knots = np.r_[first, x[(first < x) & (x < last)], last]
    heights = np.interp(knots, x, y)
    area = np.diff(knots) @ (heights[1:] + heights[:-1]) / 2
    return float(f"{round(area / (last - first), 12):.10g}")
