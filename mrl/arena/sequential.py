"""A test that may be looked at after every result, and stopped as soon as it knows the answer.

For each candidate mean, one gambler bets that results will be higher, and one that they will be
lower. Against the true mean neither can expect to gain, so the chance that one ever has forty times
its stake is at most 2.5% (Ville's inequality). The candidates at which neither has are a 95%
interval at all times at once (Waudby-Smith and Ramdas 2024).
"""

import numpy as np

_RICH = np.log(40)
_CANDIDATES = 1001
_MOST_AT_STAKE = 0.9


class SequentialTest:
    """Of results between `-bound` and `bound`. Its bets suit a difference of `margin`."""

    def __init__(self, margin: float, bound: float):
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

    @property
    def mean(self) -> float:
        return self._sum / max(self._count, 1)

    def interval(self) -> tuple[float, float]:
        below, above = (np.flatnonzero(each) for each in self._is_out)
        low = self._means[min(below.max(initial=-1) + 1, _CANDIDATES - 1)]
        high = self._means[max(above.min(initial=_CANDIDATES) - 1, 0)]
        return min(round(float(low), 6), self.mean), max(round(float(high), 6), self.mean)

    def verdict(self) -> str:
        """Returns `better`, `worse`, `same` (within the margin) or `undecided`."""
        low, high = self.interval()
        if low > 0 or high < 0:
            return "better" if low > 0 else "worse"
        return "same" if -self._margin < low and high < self._margin else "undecided"
