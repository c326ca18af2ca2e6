"""Formatting of numbers and intervals for tables."""

import math


def rounded(value: float, like: float = 0.0) -> str:
    """Formats a value to three significant digits, or to the decimals of `like` if it is larger."""
    size = max(abs(value), abs(like))
    if not math.isfinite(size) or not (size == 0 or 1e-4 <= size < 1e9):
        return f"{value:.2e}"
    decimals = max(2 - math.floor(math.log10(size)), 0) if size else 0
    return f"{round(value, decimals) + 0.0:,.{decimals}f}"


def with_spread(mean: float, spread: float) -> str:
    """Formats `mean ± spread`, both with the same decimals."""
    return f"{rounded(mean, spread)} ± {rounded(spread, mean)}"


def with_interval(value: float, low: float | None, high: float | None) -> str:
    """Formats `value (low to high)`, or the value alone if it has no interval."""
    if low is None or high is None:
        return rounded(value)
    like = max(abs(low), abs(high))
    return f"{rounded(value, like)} ({rounded(low, like)} to {rounded(high, like)})"
