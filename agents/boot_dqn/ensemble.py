"""K MLPs as one batched computation, in TensorFlow and in NumPy."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import sonnet as snt
import tensorflow as tf
from scipy import linalg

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


def summed(ensembles: Sequence[Sequence[np.ndarray]], shares: Sequence[float]) -> dict[str, Any]:
    """Returns one frozen MLP that adds up all members of some ensembles, each with its share."""
    members = len(ensembles[0][-1])
    joined = [np.concatenate(parts, -1 if i < 2 else 0) for i, parts in enumerate(zip(*ensembles))]
    scale = np.repeat(shares, members)[:, None, None]
    constants = joined[:2]
    for w, b in zip(joined[2:-2:2], joined[3:-2:2]):
        constants += [linalg.block_diag(*w), b.ravel()]
    constants += [np.concatenate(list(scale * joined[-2])), (scale * joined[-1]).sum((0, 1))]
    count = len(constants)
    steps = [
        [
            "dense",
            [layer and count + layer, 2 * layer + 1, 2 * layer + 2],
            {"relu": 2 * layer + 2 < count},
        ]
        for layer in range(count // 2)
    ]
    constants = [each.astype(np.float32) for each in constants]
    return {"constants": constants, "steps": steps, "outputs": [count + len(steps)]}
