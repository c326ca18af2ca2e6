"""The layers that PPO puts around a torso."""

import numpy as np
import sonnet as snt
import tensorflow as tf

_MOST_DEVIATIONS = np.float32(10)


class Standardised(snt.Module):
    """Shifts and scales some columns by their mean and deviation in all rows so far.

    Those are variables, so that a frozen program has them too.

    Attributes:
        moments: [3, D]: the count, the mean and the variance of each column.
    """

    def __init__(self, columns: np.ndarray):
        """`columns` is bool [D]."""
        super().__init__()
        self._columns, self.moments = columns, np.zeros((3, len(columns)))
        self._shift = tf.Variable(tf.zeros(len(columns)), trainable=False)
        self._scale = tf.Variable(tf.ones(len(columns)), trainable=False)

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        scaled = (rows - self._shift) * self._scale
        return tf.maximum(tf.minimum(scaled, _MOST_DEVIATIONS), -_MOST_DEVIATIONS)

    def add(self, rows: np.ndarray) -> None:
        """Takes more rows into account (Chan et al. 1979)."""
        count, mean, variance = self.moments
        share, gap = len(rows) / (count + len(rows)), rows.mean(0, np.float64) - mean
        variance = (1 - share) * (variance + share * gap**2) + share * rows.var(0, np.float64)
        self.moments = np.array([count + len(rows), mean + share * gap, variance])
        varies = self._columns & (variance > 1e-16)
        self._shift.assign(np.float32(self._columns * self.moments[1]))
        self._scale.assign(np.float32(np.where(varies, variance, 1) ** -0.5))


class Gaussian(snt.Module):
    """Adds to means [B, K] the logs of deviations, which are learned but the same everywhere."""

    def __init__(self, size: int, deviation: float):
        super().__init__()
        self._logs = tf.Variable(tf.fill([size], np.log(deviation, dtype=np.float32)))

    def __call__(self, means: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return means, 0 * tf.stop_gradient(means) + self._logs
