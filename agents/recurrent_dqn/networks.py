"""A Q-network around a GRU (Cho et al. 2014)."""

import functools

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl.networks import layers, memory

_KEEP_BIAS = 2.0  # An untrained state then lasts some ten steps, so learning can find a use for it.


class RecurrentQ(snt.Module):
    """Turns flat observations [B, D] and a state [B, H] into Q-values [B, A] and the next state."""

    def __init__(self, size: int, num_actions: int, w_init: layers.Initializer, torso: snt.Module):
        super().__init__()
        self._torso = torso
        self._from_input = [snt.Linear(size, w_init=w_init) for _ in range(3)]
        self._from_memory = [snt.Linear(size, w_init=w_init) for _ in range(3)]
        self._head = snt.nets.MLP([size, num_actions], w_init=w_init)

    def __call__(
        self, observations: tf.Tensor, state: tf.Tensor, is_training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        features = layers.call(self._torso, observations, is_training=is_training)
        state = self._step(state, [layer(features) for layer in self._from_input])
        return self._head(tf.concat([features, state], 1)), state

    def unroll(self, observations: tf.Tensor, state: tf.Tensor, is_training: bool) -> tf.Tensor:
        """Returns Q-values [T, B, A] for flat observations [T, B, D], from a first state [B, H]."""
        torso = functools.partial(layers.call, self._torso, is_training=is_training)
        features = snt.BatchApply(torso)(observations)
        states = tf.scan(self._step, [layer(features) for layer in self._from_input], state)
        return self._head(tf.concat([features, states], 2))

    def _step(self, state: tf.Tensor, from_input: list[tf.Tensor]) -> tf.Tensor:
        from_state = [layer(state) for layer in self._from_memory]
        return memory.gru_step(state, from_input, from_state, np.float32(_KEEP_BIAS))
