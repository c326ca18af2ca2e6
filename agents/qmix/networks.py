"""QMIX's mixing network."""

import sonnet as snt
import tensorflow as tf

from mrl.networks import layers


class Mixer(snt.Module):
    """Two layers whose weights are positive functions of the state.

    The team's value then rises with each body's, so the bodies' best actions are the team's best.
    """

    def __init__(self, count: int, size: int, w_init: layers.Initializer):
        super().__init__()
        self._first, self._first_bias, self._second, self._second_bias = (
            snt.nets.MLP([2 * size, outputs], w_init=w_init)
            for outputs in (count * size, size, size, 1)
        )

    def __call__(self, values: tf.Tensor, states: tf.Tensor) -> tf.Tensor:
        """Returns the team's value [B, 1], given the bodies' values [B, N] and the state [B, S]."""
        weights = tf.reshape(tf.abs(self._first(states)), (*values.shape, -1))
        hidden = tf.nn.elu(tf.reduce_sum(values[..., None] * weights, 1) + self._first_bias(states))
        mixed = tf.reduce_mean(hidden * tf.abs(self._second(states)), 1, keepdims=True)
        # ELU is flat below 0. Without the sum, values of a game of costs would get no gradient.
        return mixed + tf.reduce_sum(values, 1, keepdims=True) + self._second_bias(states)
