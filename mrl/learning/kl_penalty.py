"""A penalty for straying from the policy with which a run began."""

from typing import Any

import tensorflow as tf

from mrl.learning import bound, sgd


def log_policies(logits: tf.Tensor, masks: Any) -> tf.Tensor:
    return tf.nn.log_softmax(tf.where(masks, logits, -1e9))


class KLPenalty:
    """A fixed copy of a network. With a `weight` of 0 there is none, and it costs nothing.

    Attributes:
        variables: the copy's by name, to be saved with the optimiser.
    """

    def __init__(self, network: bound.BoundNetwork, weight: float, temperature: float = 1.0):
        """The policy is the softmax of the first output over `temperature`."""
        self._network, self._weight, self._temperature = network, weight, temperature
        self._copy = network.twin() if weight else None
        self.variables = self._copy.named if self._copy else {}

    def set_reference(self) -> None:
        """Fixes the copy at the network's present weights."""
        bound.copy_values(self._network.named, self.variables)

    def penalty(self, rows: tf.Tensor, logits: tf.Tensor, masks: Any) -> Any:
        """Returns [B]: the weighted KL divergence of the present policy from the copy's."""
        if self._copy is None:
            return 0.0
        first, now = (
            log_policies(each / self._temperature, masks) for each in (self._copy(rows)[0], logits)
        )
        return self._noted(tf.reduce_sum(tf.exp(first) * (first - now), 1))

    def gaussian_penalty(self, rows: tf.Tensor, means: tf.Tensor, logs: tf.Tensor) -> Any:
        """The same for real actions, given their means and the logs of their deviations."""
        if self._copy is None:
            return 0.0
        first_means, first_logs = self._copy(rows)
        squares = tf.exp(2 * first_logs) + tf.square(first_means - means)
        each = logs - first_logs + squares * tf.exp(-2 * logs) / 2 - 0.5
        return self._noted(tf.reduce_sum(each, 1))

    def _noted(self, divergences: tf.Tensor) -> tf.Tensor:
        sgd.note(kl_from_first=divergences)
        return self._weight * divergences
