"""Tests that may be looked at after every result, and stopped as soon as they know the answer."""

import abc
import math
from typing import Any

import numpy as np

_RICH = np.log(40)
_CANDIDATES = 1001
_MOST_AT_STAKE = 0.9
_LEAST_RESULTS = 30  # Before which a sample's variance says too little.
_TIGHTEST_AT = 200  # The number of results for which the normal test's interval is narrowest.
_MARGIN_DEVIATIONS = 0.15


class Test(abc.ABC):
    """A confidence sequence for the mean of some results: a 95% interval at all times at once."""

    _count, _sum = 0, 0.0
    #: The most that a single game has weighed in a result.
    swing = 0.0

    @abc.abstractmethod
    def add(self, result: float) -> None: ...

    @abc.abstractmethod
    def interval(self) -> tuple[float, float]: ...

    @abc.abstractmethod
    def margin(self) -> float:
        """Returns the difference that counts as none."""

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
    """Of results between `-bound` and `bound`. Its bets suit a difference of `margin`.

    For each candidate mean, one gambler bets that results will be higher, and one that they will be
    lower. Against the true mean neither can expect to gain, so the chance that one ever has forty
    times its stake is at most 2.5% (Ville's inequality). The interval is the candidates at which
    neither has (Waudby-Smith and Ramdas 2024).
    """

    def __init__(self, margin: Any, bound: float):
        self._margin, self._means = margin, np.linspace(-bound, bound, _CANDIDATES)
        self._signs = np.array([[1], [-1]])
        self._most = _MOST_AT_STAKE / np.maximum(bound + self._signs * self._means, 1e-9)
        self._wealth, self._is_out = np.zeros((2, _CANDIDATES)), np.zeros((2, _CANDIDATES), bool)
        self._count, self._sum, self._squares = 0, 0.0, 0.25

    def add(self, result: float) -> None:
        variance = (self._squares - self._sum**2 / (self._count + 2)) / (self._count + 2)
        bets = np.minimum(self._margin / (variance + self._margin**2), self._most)
        self._wealth += np.log1p(bets * self._signs * (result - self._means))
        self._is_out |= self._wealth >= _RICH
        self._count, self._sum = self._count + 1, self._sum + result
        self._squares += result**2

    def margin(self) -> float:
        return self._margin

    def interval(self) -> tuple[float, float]:
        below, above = (np.flatnonzero(each) for each in self._is_out)
        low = self._means[min(below.max(initial=-1) + 1, _CANDIDATES - 1)]
        high = self._means[max(above.min(initial=_CANDIDATES) - 1, 0)]
        return min(round(float(low), 6), self.mean), max(round(float(high), 6), self.mean)


class NormalTest(Test):
    """Of results without bounds: the asymptotic confidence sequence of Waudby-Smith et al. (2024).

    Without a `margin`, 0.15 standard deviations of the results count as no difference. The
    deviation includes one imagined result of the size `swing`, since a rare game may not have
    occurred yet.
    """

    def __init__(self, margin: float | None):
        self._margin, self._deviations = margin, 0.0  # The sum of squares about the mean.

    def add(self, result: float) -> None:
        gap = result - self.mean
        self._count, self._sum = self._count + 1, self._sum + result
        self._deviations += gap * (result - self.mean)

    def margin(self) -> float:
        return _MARGIN_DEVIATIONS * self._deviation() if self._margin is None else self._margin

    def interval(self) -> tuple[float, float]:
        if self._count < _LEAST_RESULTS or self._deviation() == 0:
            return -math.inf, math.inf
        precision = 8 / _TIGHTEST_AT  # The paper's rho squared, for a level of 95%.
        growth = self._count * precision + 1
        square = 2 * growth / precision * math.log(math.sqrt(growth) / 0.05)
        # A small sample of skewed results tends to understate their deviation.
        deviation = self._deviation() * (1 + _LEAST_RESULTS / self._count)
        half = deviation * math.sqrt(square) / self._count
        return self.mean - half, self.mean + half

    def _deviation(self) -> float:
        return math.sqrt((self._deviations + self.swing**2) / max(self._count - 1, 1))
