"""The unit in which a network predicts rewards or values."""

import math

import tensorflow as tf


class RewardUnit:
    """The reward that a network's output of 1 stands for, so that it learns alike at any scale.

    Attributes:
        size: the unit.
        variable: the same, for a loss.
    """

    def __init__(self, fixed: float | None = None):
        """Unless it is `fixed`, it is the largest absolute reward so far, and 0 before any."""
        self._grows = fixed is None
        self.size = fixed or 0.0
        self.variable = tf.Variable(self.size, trainable=False, dtype=tf.float32)

    def set(self, size: float) -> None:
        self.size = float(size)
        self.variable.assign(self.size)

    def observe(self, reward: float | None) -> None:
        if self._grows and reward is not None and self.size < abs(reward) < math.inf:
            self.set(abs(reward))

    def measure(self, rewards: tf.Tensor) -> tf.Tensor:
        """Returns rewards or returns in this unit."""
        return tf.math.divide_no_nan(rewards, self.variable)
