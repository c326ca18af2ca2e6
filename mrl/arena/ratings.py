"""Bradley-Terry ratings on the Elo scale, with confidence intervals."""

import math
from typing import NamedTuple

import numpy as np

MEAN = 1000
Z = 1.959964  # The standard normal quantile for a two-sided 95% interval.
ELO_SCALE = 400 / math.log(10)  # Elo points per unit of log-odds.
# A normal prior with a standard deviation of 1,000 points keeps an unbeaten rating finite.
_PRIOR_PRECISION = (ELO_SCALE / 1000) ** 2


class Rating(NamedTuple):
    """A fighter's Bradley-Terry rating on the Elo scale.

    Attributes:
        rating: The estimate, in Elo points. The mean over a contest's fighters is 1000, and a lead
            of 400 points means odds of 10 to 1.
        low: Lower end of the rating's 95% confidence interval.
        high: Upper end of the rating's 95% confidence interval.
    """

    rating: float
    low: float
    high: float


def _win_probabilities(strengths: np.ndarray) -> np.ndarray:
    """Returns the probability that fighter i finishes above fighter j, [F, F]."""
    return 0.5 + 0.5 * np.tanh((strengths[:, None] - strengths) / 2)


def fit(wins: np.ndarray, draws: np.ndarray, num_seats: int) -> list[Rating]:
    """Fits P(i finishes above j) = sigmoid(s_i - s_j), counting a draw as half a win.

    A game with S > 2 seats is broken into its pairs, which is consistent for the Plackett-Luce
    model. Those pairs are not independent: among S equal fighters, the variance of a rank is (S +
    1) / 3 times what independent pairs would give. Each pair is therefore weighted by 3 / (S + 1).

    Intervals come from the curvature of the log-posterior at its maximum. Draws narrow them,
    because a draw has less variance than the coin flip that the model assumes.

    Args:
        wins: How often the row's fighter finished above the column's, [F, F].
        draws: How often each pair of fighters tied, [F, F].
        num_seats: The number of seats S in the game.

    Returns:
        The rating of each of the F fighters.
    """
    weight, count = 3 / (num_seats + 1), len(wins)
    points = weight * (wins + draws / 2)
    met, strengths = points + points.T, np.zeros(count)
    for _ in range(200):  # Newton's method, in steps short enough not to overshoot.
        chances = _win_probabilities(strengths)
        information = met * chances * chances.T
        curvature = np.diag(information.sum(1) + _PRIOR_PRECISION) - information
        step = np.linalg.solve(
            curvature, (points - met * chances).sum(1) - _PRIOR_PRECISION * strengths
        )
        strengths += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-10:
            break
    saved = np.minimum(weight * draws / 4, information)  # The variance that draws save.
    saved *= met / (met + 4)  # A few draws prove little.
    inverse, centre = np.linalg.inv(curvature), np.eye(count) - 1 / count
    covariance = centre @ inverse @ (curvature - np.diag(saved.sum(1)) + saved) @ inverse @ centre
    ratings, margins = MEAN + ELO_SCALE * strengths, Z * ELO_SCALE * np.sqrt(np.diag(covariance))
    return [Rating(x, x - half, x + half) for x, half in zip(ratings.tolist(), margins.tolist())]
