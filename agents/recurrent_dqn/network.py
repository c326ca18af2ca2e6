"""A Q-network around a GRU (Cho et al. 2014). Its inputs are a row followed by a memory."""

from typing import Any

import numpy as np
import sonnet as snt
import tensorflow as tf

_KEEP_BIAS = 2.0  # An untrained memory then lasts some ten steps, so that its use can be found.


class RecurrentQ(snt.Module):
    """Called on [B, D + H], it returns Q-values [B, A] and the next memory [B, H]."""

    def __init__(self, size: int, num_actions: int, w_init: Any, torso: snt.Module | None = None):
        super().__init__()
        self._size = size
        self._torso = torso or snt.nets.MLP([size], w_init=w_init, activate_final=True)
        self._from_input = [snt.Linear(size, w_init=w_init) for _ in range(3)]
        self._from_memory = [snt.Linear(size, w_init=w_init) for _ in range(3)]
        self._head = snt.nets.MLP([size, num_actions], w_init=w_init)

    def __call__(self, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        width = inputs.shape[1] - self._size
        features = self._torso(tf.slice(inputs, [0, 0], [-1, width]))
        memory = tf.slice(inputs, [0, width], [-1, self._size])
        memory = self._step(memory, [layer(features) for layer in self._from_input])
        return self._head(tf.concat([features, memory], 1)), memory

    def unroll(self, rows: tf.Tensor, memory: tf.Tensor) -> tf.Tensor:
        """Returns Q-values [T, B, A] for rows [T, B, D], from a first memory [B, H]."""
        features = snt.BatchApply(self._torso)(rows)
        memories = tf.scan(self._step, [layer(features) for layer in self._from_input], memory)
        return self._head(tf.concat([features, memories], 2))

    def _step(self, memory: tf.Tensor, driven: list[tf.Tensor]) -> tf.Tensor:
        keep, reset, update = (layer(memory) for layer in self._from_memory)
        candidate = tf.tanh(driven[2] + tf.sigmoid(driven[1] + reset) * update)
        return candidate + tf.sigmoid(driven[0] + keep + np.float32(_KEEP_BIAS)) * (
            memory - candidate
        )
