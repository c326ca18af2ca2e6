"""Sequential tests, which stay valid when they are checked after every result and stopped early."""

import abc
import math
from typing import Any

import numpy as np

_LOG_WEALTH_THRESHOLD = np.log(40)  # log(1 / 0.025), for a one-sided error rate of 2.5%.
_CANDIDATES = 1001
_MAX_STAKE = 0.9
_MIN_RESULTS = 30  # With fewer results, the sample variance is too unreliable for an interval.
_TIGHTEST_AT = 200  # The number of results for which the normal test's interval is narrowest.
_MARGIN_DEVIATIONS = 0.15


class Test(abc.ABC):
    """A 95% confidence sequence for a mean: an interval that holds at all sample sizes at once."""

    _count, _sum = 0, 0.0
    #: The largest absolute contribution that a single game has made to a result.
    max_effect = 0.0

    @abc.abstractmethod
    def add(self, result: float) -> None:
        """Adds one independent result."""

    @abc.abstractmethod
    def interval(self) -> tuple[float, float]:
        """Returns the lower and upper end of the current interval for the mean."""

    @abc.abstractmethod
    def margin(self) -> float:
        """Returns the largest absolute mean that counts as no difference."""

    @property
    def mean(self) -> float:
        return self._sum / max(self._count, 1)

    def verdict(self) -> str:
        """Returns `better`, `worse`, `same` (within the margin) or `undecided`."""
        low, high = self.interval()
        if low > 0 or high < 0:
            return "better" if low > 0 else "worse"
        return "same" if max(-low, high) < self.margin() else "undecided"


class BettingTest(Test):
    """The betting confidence sequence of Waudby-Smith and Ramdas (2024), for bounded results.

    Results lie in [-bound, bound], and the bets are sized to detect a mean of `margin`. For each
    candidate mean, one gambler bets that results will be higher, and another that they will be
    lower. At the true mean neither can expect to gain, so by Ville's inequality each has at most a
    2.5% chance of ever reaching 40 times the initial wealth. The interval spans the candidates at
    which neither gambler has reached that wealth.
    """

    def __init__(self, margin: Any, bound: float):
        self._margin, self._means = margin, np.linspace(-bound, bound, _CANDIDATES)
        self._signs = np.array([[1], [-1]])
        self._max_bets = _MAX_STAKE / np.maximum(bound + self._signs * self._means, 1e-9)
        self._log_wealth = np.zeros((2, _CANDIDATES))
        self._is_rejected, self._squares = np.zeros((2, _CANDIDATES), bool), 0.25

    def add(self, result: float) -> None:
        variance = (self._squares - self._sum**2 / (self._count + 2)) / (self._count + 2)
        bets = np.minimum(self._margin / (variance + self._margin**2), self._max_bets)
        self._log_wealth += np.log1p(bets * self._signs * (result - self._means))
        self._is_rejected |= self._log_wealth >= _LOG_WEALTH_THRESHOLD
        self._count, self._sum = self._count + 1, self._sum + result
        self._squares += result**2

    def margin(self) -> float:
        return self._margin

    def interval(self) -> tuple[float, float]:
        below, above = (np.flatnonzero(each) for each in self._is_rejected)
        low = self._means[min(below.max(initial=-1) + 1, _CANDIDATES - 1)]
        high = self._means[max(above.min(initial=_CANDIDATES) - 1, 0)]
        return min(round(float(low), 6), self.mean), max(round(float(high), 6), self.mean)


class NormalTest(Test):
    """The asymptotic confidence sequence of Waudby-Smith et al. (2024), for unbounded results.

    Without a `margin`, 0.15 standard deviations of the results count as no difference. The standard
    deviation includes one pseudo-result of size `max_effect`, since a rare game may not have
    occurred yet.
    """

    def __init__(self, margin: float | None):
        self._margin, self._squared_deviations = margin, 0.0

    def add(self, result: float) -> None:
        gap = result - self.mean
        self._count, self._sum = self._count + 1, self._sum + result
        self._squared_deviations += gap * (result - self.mean)

    def margin(self) -> float:
        return _MARGIN_DEVIATIONS * self._std() if self._margin is None else self._margin

    def interval(self) -> tuple[float, float]:
        if self._count < _MIN_RESULTS or self._std() == 0:
            return -math.inf, math.inf
        precision = 8 / _TIGHTEST_AT  # The paper's rho squared, for a level of 95%.
        growth = self._count * precision + 1
        square = 2 * growth / precision * math.log(math.sqrt(growth) / 0.05)
        # A small sample of skewed results tends to understate their deviation.
        deviation = self._std() * (1 + _MIN_RESULTS / self._count)
        half = deviation * math.sqrt(square) / self._count
        return self.mean - half, self.mean + half

    def _std(self) -> float:
        return math.sqrt((self._squared_deviations + self.max_effect**2) / max(self._count - 1, 1))
