"""Value targets from the values of searches. Shapes: T moves, B games, S seats."""

import numpy as np


def value_targets(
    values: np.ndarray, rewards: np.ndarray, discounts: np.ndarray, lambdas: np.ndarray
) -> np.ndarray:
    """Returns lambda-returns [T, B, S] on the searches' values; `discounts` are 0 at an end.

    `lambdas` [T, B] has each move's lambda. The last move of a game that goes on has nothing to
    bootstrap from, and keeps its search's value.
    """
    targets, later = values.copy(), np.zeros(values.shape[1:])
    for t in reversed(range(len(values))):
        weight = lambdas[t] * (discounts[t] == 0) if t == len(values) - 1 else lambdas[t]
        targets[t] += weight[:, None] * (rewards[t] + discounts[t][:, None] * later - values[t])
        later = targets[t]
    return targets
