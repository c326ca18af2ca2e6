"""Summaries of a few runs' scores, after Agarwal et al. (2021), with intervals for few runs.

Scores come as one array for each environment, with a number for each run. A percentile bootstrap
of two to five runs is too narrow, and has no width where one group wins every pair. So the
intervals here are closed forms: Student's for the interquartile mean, and Wilson's for the
probability of improvement.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

_TRIM = 0.25
_UPPER = 0.975  # The quantile at the upper end of a 95% interval.
Scores = Sequence[np.ndarray]


class Estimate(NamedTuple):
    """A value with its 95% interval. One run has none."""

    value: float
    low: float | None
    high: float | None


def _half_width(scores: Scores) -> np.ndarray:
    """Takes arrays [runs, ...], and returns half of the interval of their interquartile mean.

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
        quantile = stats.t.ppf(_UPPER, np.minimum(freedom, max(kept - 1, 1)))
        widths.append(quantile * np.sqrt(variance) / kept)
    return np.maximum(*widths)


def _interval(scores: Scores) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Takes arrays [runs, ...], and returns their interquartile mean and its interval.

    Scores are often lopsided, as when most runs solve a task and a few fail. So in one environment
    the interval also spans the sign test's for the median, which holds for any distribution.
    """
    pooled = np.sort(np.concatenate(scores), 0)
    middle, half = stats.trim_mean(pooled, _TRIM, 0), _half_width(scores)
    low, high = middle - half, middle + half
    if len(scores) == 1:
        outside = max(int(stats.binom.ppf(1 - _UPPER, len(pooled), 0.5)) - 1, 0)
        low, high = np.minimum(low, pooled[outside]), np.maximum(high, pooled[-1 - outside])
    return middle, low, high


def interquartile_mean(scores: Scores) -> Estimate:
    """Returns the mean of all runs without the best and the worst quarter."""
    if min(map(len, scores)) < 2:
        return Estimate(float(stats.trim_mean(np.concatenate(scores), _TRIM)), None, None)
    return Estimate(*(x.item() for x in _interval([np.sort(each)[:, None] for each in scores])))


def chance_to_beat(ours: Scores, theirs: Scores) -> Estimate:
    """Returns the probability that a run of ours beats one of theirs, with a tie as half.

    Whatever the scores' distributions, the estimate p in one environment has a variance of at most
    p (1 - p) / n, where n is the smaller number of runs (Birnbaum and Klose 1957). The interval is
    Wilson's for that variance.
    """
    tests = (stats.mannwhitneyu(x, y).statistic / (len(x) * len(y)) for x, y in zip(ours, theirs))
    value = float(np.mean(list(tests)))
    sizes = np.array([min(len(x), len(y)) for x, y in zip(ours, theirs)])
    if sizes.min() < 2:
        return Estimate(value, None, None)
    count, square = len(sizes) ** 2 / np.sum(1 / sizes), stats.norm.ppf(_UPPER) ** 2
    half = np.sqrt(square * (count * value * (1 - value) + square / 4))
    low, high = ((count * value + square / 2 + sign * half) / (count + square) for sign in (-1, 1))
    return Estimate(value, float(np.clip(low, 0, value)), float(np.clip(high, value, 1)))


def band(curves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Takes runs' values [runs, T]. Returns the interquartile mean at each T, and its interval."""
    return _interval([curves]) if len(curves) > 1 else (curves[0], curves[0], curves[0])
