"""Running statistics that bring rewards, values and observations to a scale near 1.

Adam's steps and a new network's outputs have a fixed size, which suits only that scale.
"""

import dataclasses
import math

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl.kernels.jit import njit

_MAX_DEVIATIONS = np.float32(10)


@njit
def _scale_batches(
    count: float, squares: float, returns: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    for k in range(len(returns)):
        for b in range(returns.shape[1]):
            if returns[k, b] != 0:
                count += weights[k, b]
                squares += weights[k, b] * np.float64(returns[k, b]) ** 2
        factor = np.sqrt(count / squares) if squares else 0.0
        for b in range(returns.shape[1]):
            returns[k, b] *= factor
    return count, squares


@dataclasses.dataclass
class RewardScale:
    """The size of the rewards so far, leaving out those that are 0.

    Attributes:
        count: the number of rewards, or the sum of their weights.
        squares: the sum of their squares.
        largest: their largest absolute value.
    """

    count: float = 0.0
    squares: float = 0.0
    largest: float = 0.0

    @property
    def rms(self) -> float:
        """The rewards' root mean square, or 1 before any."""
        return math.sqrt(self.squares / self.count) if self.squares else 1.0

    def add(self, reward: float | None) -> None:
        """Counts one reward. A NaN or an infinity is left for the replay to refuse."""
        if reward and math.isfinite(reward := float(reward)):
            self.count, self.squares = self.count + 1, self.squares + reward * reward
            self.largest = max(self.largest, abs(reward))

    def scale_batches(self, returns: np.ndarray, weights: np.ndarray) -> None:
        """Counts each batch of `returns` [K, B] in turn, and divides it by `rms` in place."""
        self.count, self.squares = _scale_batches(self.count, self.squares, returns, weights)


class ValueMoments:
    """The exponentially weighted mean and deviation of a critic's targets.

    Attributes:
        sums: the weighted sums of 1, of the batches' means, and of their mean squares.
    """

    def __init__(self, decay: float):
        self._decay, self.sums = decay, np.zeros(3)

    def add(self, targets: np.ndarray) -> None:
        """Counts one batch of targets."""
        targets = targets.astype(np.float64)
        self.sums = self._decay * self.sums + [1, targets.mean(), np.mean(targets**2)]

    def mean_and_deviation(self) -> tuple[float, float]:
        """Returns the two moments, which are 0 and 1 before any batch."""
        if self.sums[0] == 0:
            return 0.0, 1.0
        _, mean, square = self.sums / self.sums[0]
        return mean, np.sqrt(max(square - mean**2, 1e-4))

    def normalise(self, values: np.ndarray) -> np.ndarray:
        """Returns (values - mean) / deviation."""
        mean, deviation = self.mean_and_deviation()
        return (values - mean) / deviation


class ObservationNormaliser(snt.Module):
    """A layer that standardises some columns of its input, and clips all of them to ±10.

    The shifts and scales are variables, so that a frozen graph includes them.

    Args:
        columns: which columns to standardise, bool [D].

    Attributes:
        moments: the count, the mean and the variance of each column so far, [3, D].
    """

    def __init__(self, columns: np.ndarray):
        super().__init__()
        self._columns, self.size, self.moments = columns, len(columns), np.zeros((3, len(columns)))
        self._shift = tf.Variable(tf.zeros(len(columns)), trainable=False)
        self._scale = tf.Variable(tf.ones(len(columns)), trainable=False)

    def __call__(self, inputs: tf.Tensor) -> tf.Tensor:
        scaled = (inputs - self._shift) * self._scale
        return tf.maximum(tf.minimum(scaled, _MAX_DEVIATIONS), -_MAX_DEVIATIONS)

    @snt.no_name_scope
    def standardise(self, inputs: np.ndarray) -> np.ndarray:
        """Returns what the layer gives for `inputs` [B, D], without TensorFlow's operations."""
        scaled = (inputs - self._shift.numpy()) * self._scale.numpy()
        return scaled.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS, out=scaled)

    @snt.no_name_scope
    def add(self, inputs: np.ndarray) -> None:
        """Updates the moments with a batch [B, D] (Chan et al. 1979)."""
        count, mean, variance = self.moments
        share, gap = len(inputs) / (count + len(inputs)), inputs.mean(0, np.float64) - mean
        variance = (1 - share) * (variance + share * gap**2) + share * inputs.var(0, np.float64)
        self.moments = np.array([count + len(inputs), mean + share * gap, variance])
        varies = self._columns & (variance > 1e-16)
        self._shift.assign(np.float32(self._columns * self.moments[1]))
        self._scale.assign(np.float32(np.where(varies, variance, 1) ** -0.5))
