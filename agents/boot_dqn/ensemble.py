"""K MLPs as one batched computation, in TensorFlow and in NumPy."""

import itertools
from collections.abc import Sequence

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl.networks import frozen


def draw_weights(members: int, sizes: Sequence[int], seed: int) -> list[np.ndarray]:
    """Returns a weight and a bias for each layer. The first has all members side by side."""
    rng = np.random.default_rng(seed)
    weights: list[np.ndarray] = []
    for inputs, outputs in itertools.pairwise(sizes):
        shape = (members, inputs, outputs) if weights else (inputs, members * outputs)
        bias = np.zeros((members, 1, outputs) if weights else members * outputs)
        weights += [rng.standard_normal(shape).clip(-2, 2) / np.sqrt(inputs), bias]
    return [each.astype(np.float32) for each in weights]


def values_of(weights: Sequence[np.ndarray], members: int, row: np.ndarray) -> np.ndarray:
    """Returns [K, A] for one row."""
    x = frozen.OPERATIONS["dense"](row[None], *weights[:2], False).reshape(members, 1, -1)
    for w, b in zip(weights[2::2], weights[3::2]):
        x = np.maximum(x, 0) @ w + b
    return x[:, 0]


class Ensemble(snt.Module):
    """Turns rows [B, D] into [B, K, A]."""

    def __init__(self, weights: Sequence[np.ndarray], members: int):
        super().__init__()
        self._weights, self._members = [tf.Variable(each) for each in weights], members

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        first, bias, *rest = self._weights
        x = tf.reshape(rows @ first + bias, (-1, self._members, bias.shape[0] // self._members))
        x = tf.transpose(x, (1, 0, 2))
        for w, b in zip(rest[::2], rest[1::2]):
            x = tf.nn.relu(x) @ w + b
        return tf.transpose(x, (1, 0, 2))
