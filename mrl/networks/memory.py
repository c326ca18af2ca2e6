"""A gated recurrent unit (Cho et al. 2014), which acts step by step and learns on sequences."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl.networks import layers

# The range of the keep gates' first biases. Untrained units then last from 1 to some 150 steps.
_KEEP_BIASES = -1.0, 5.0


def gru_step(
    state: tf.Tensor, from_input: Sequence[tf.Tensor], from_state: Sequence[tf.Tensor], bias: Any
) -> tf.Tensor:
    """Returns a GRU's next state, [B, H].

    Args:
        state: the present state.
        from_input: the input's terms for the keep gate, the reset gate and the candidate.
        from_state: the state's terms for the same three.
        bias: is added to the keep gate, before its sigmoid.
    """
    candidate = tf.tanh(from_input[2] + tf.sigmoid(from_input[1] + from_state[1]) * from_state[2])
    keep = tf.sigmoid(from_input[0] + from_state[0] + bias)
    return candidate + keep * (state - candidate)


class GRU(snt.Module):
    """Turns features [B, F] and a state [B, H] into the next state.

    To learn, it takes a state [B, H + 1] instead. The batch then consists of sequences of `length`
    consecutive rows. A row whose last number is 1 follows the row before it, and gets that row's
    next state, with its gradient. Any other row gets its own first H numbers.
    """

    def __init__(self, size: int, length: int, w_init: layers.Initializer):
        super().__init__()
        self._size, self._length = size, length
        self._from_input, self._from_state = (snt.Linear(3 * size, w_init=w_init) for _ in "is")
        self._bias = np.linspace(*_KEEP_BIASES, size, dtype=np.float32)

    def __call__(self, features: tf.Tensor, state: tf.Tensor) -> tf.Tensor:
        from_input = self._from_input(features)
        if state.shape[1] == self._size:
            return self._step(state, from_input)

        def step(earlier: tf.Tensor, row: list[tf.Tensor]) -> tf.Tensor:
            from_input, stored, follows = row[0], row[1][:, :-1], row[1][:, -1:]
            return self._step(stored + follows * (earlier - stored), from_input)

        rows = [
            tf.transpose(tf.reshape(x, (-1, self._length, x.shape[1])), (1, 0, 2))
            for x in (from_input, state)
        ]
        states = tf.scan(step, rows, rows[1][0, :, :-1])
        return tf.reshape(tf.transpose(states, (1, 0, 2)), (-1, self._size))

    def _step(self, state: tf.Tensor, from_input: tf.Tensor) -> tf.Tensor:
        from_state = tf.split(self._from_state(state), 3, 1)
        return gru_step(state, tf.split(from_input, 3, 1), from_state, self._bias)
