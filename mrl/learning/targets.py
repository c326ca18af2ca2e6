"""Target networks, which follow their online networks periodically or by Polyak averaging."""

import tensorflow as tf

from mrl.learning import variables


class Targets:
    """Keeps target variables close to the online ones.

    Args:
        online: the variables that are trained.
        target: their copies, under the same names.
        period: the number of updates from one move of the targets to the next.
        tau: the step of a move, target ← target + τ (online - target). With 1 it is a copy.

    Attributes:
        updates: the number of updates so far.
    """

    def __init__(
        self, online: variables.Named, target: variables.Named, period: int = 1, tau: float = 1.0
    ):
        self.online, self.target, self._period, self._tau = online, target, period, tau
        self.updates = tf.Variable(0, trainable=False, dtype=tf.int64)

    def count_update(self) -> tf.Tensor:
        """Counts an update, and returns whether the targets are due to move."""
        return self.updates.assign_add(1) % self._period == 0

    def move(self, is_due: tf.Tensor | None = None) -> None:
        """Moves the targets by `tau`: always, or only if the scalar `is_due` is true."""
        for name, target in self.target.items():
            new = self.online[name]
            if self._tau < 1 and target.dtype.is_floating:
                new = target + self._tau * (new - target)
            target.assign(new if is_due is None else tf.where(is_due, new, target))

    def after_update(self) -> None:
        """Counts an update, and moves the targets if they are due."""
        self.move(self.count_update())

    def reset(self) -> None:
        """Copies the online weights to the targets."""
        variables.copy_values(self.online, self.target)
