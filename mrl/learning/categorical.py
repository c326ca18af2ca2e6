"""A number as a distribution over fixed bins, which is learned by cross entropy."""

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl.networks import ramps

_LARGEST_LOGIT = 60.0  # Its exponential still fits a float32.


class CategoricalHead(snt.Module):
    """Predicts S numbers, each as the mean of a softmax over N bins from -`limit` to `limit`.

    The bins lie closer together near 0, as under the square root of Pohlen et al. (2018). A target
    is shared between its two nearest bins so that their mean equals it, and the prediction is
    therefore an unbiased expectation, also where outcomes are random.

    Args:
        count: S.
        num_bins: N, which is at least 2.

    Attributes:
        limit: the largest bin, a variable that the owner raises as larger targets appear.
    """

    def __init__(self, count: int, num_bins: int):
        super().__init__()
        self._linear = snt.Linear(count * num_bins, w_init=snt.initializers.Zeros())
        self.limit = tf.Variable(tf.zeros(1), trainable=False)
        even = np.linspace(-1, 1, num_bins, dtype=np.float32)
        self._bins, self._shape = even * (0.2 + 0.8 * np.abs(even)), (count, num_bins)

    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        """Returns the logits [B, S × N] for features [B, F]."""
        return self._linear(features)

    def mean(self, logits: tf.Tensor) -> tf.Tensor:
        """Returns the predicted numbers, [B, S], in operations that a frozen graph runs quickly."""
        weights, each = (
            tf.exp(tf.minimum(logits, _LARGEST_LOGIT)),
            np.eye(self._shape[0], dtype="f"),
        )
        total, mass = (
            weights @ np.kron(each, factors[:, None]) + 0 * each[0]
            for factors in (self._bins, np.ones_like(self._bins))
        )
        return total / mass * self.limit

    def loss(self, logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        """Returns the cross entropy [B] against `targets` [B, S], as a mean over the S numbers."""
        two_hot = ramps.two_hot(tf.math.divide_no_nan(targets, self.limit)[..., None], self._bins)
        log_probabilities = tf.nn.log_softmax(tf.reshape(logits, (-1, *self._shape)))
        return -tf.reduce_sum(two_hot * log_probabilities, (1, 2)) / self._shape[0]
