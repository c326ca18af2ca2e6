"""Bradley-Terry ratings with intervals, on Elo's scale."""

import math
from typing import NamedTuple

import numpy as np

MEAN = 1000
Z = 1.959964  # For intervals of 95%.
_ELO = 400 / math.log(10)  # Points to a unit of log-odds.
_PRIOR_PRECISION = (_ELO / 1000) ** 2  # A normal prior of 1,000 points keeps the unbeaten finite.


class Rating(NamedTuple):
    """A fighter's rating and its 95% interval, in a field whose mean is 1000."""

    rating: float
    low: float
    high: float


def _chances(strengths: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh((strengths[:, None] - strengths) / 2)


def fit(wins: np.ndarray, draws: np.ndarray, num_seats: int) -> list[Rating]:
    """Fits P(i finishes above j) = sigmoid(s_i - s_j), counting a draw as half a win.

    A table of more seats is broken into its pairs, which is consistent for the Plackett-Luce
    model. Those pairs are not independent: among S equals a rank varies (S + 1) / 3 times as much
    as they would make it, so they weigh that much less. Intervals come from the curvature at the
    optimum, and narrow with draws, which vary less than the coin that the model takes them for.

    Args:
        wins: [F, F], how often the row's fighter finished above the column's.
        draws: [F, F], how often they finished level.
        num_seats: S.
    """
    weight, count = 3 / (num_seats + 1), len(wins)
    points = weight * (wins + draws / 2)
    met, strengths = points + points.T, np.zeros(count)
    for _ in range(200):  # Newton's method, in steps short enough not to overshoot.
        chances = _chances(strengths)
        information = met * chances * chances.T
        curvature = np.diag(information.sum(1) + _PRIOR_PRECISION) - information
        step = np.linalg.solve(
            curvature, (points - met * chances).sum(1) - _PRIOR_PRECISION * strengths
        )
        strengths += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-10:
            break
    calm = np.minimum(weight * draws / 4, information)  # The variance that draws take away.
    calm *= met / (met + 4)  # A few draws prove little.
    inverse, centre = np.linalg.inv(curvature), np.eye(count) - 1 / count
    covariance = centre @ inverse @ (curvature - np.diag(calm.sum(1)) + calm) @ inverse @ centre
    ratings, margins = MEAN + _ELO * strengths, Z * _ELO * np.sqrt(np.diag(covariance))
    return [
        Rating(*each)
        for each in zip(*(x.tolist() for x in (ratings, ratings - margins, ratings + margins)))
    ]
