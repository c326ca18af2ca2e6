"""Heads and small networks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sonnet as snt
import tensorflow as tf


class SeededInitializer(snt.initializers.Initializer):
    """Sonnet's default, a normal of deviation 1/sqrt(fan-in), from a private generator."""

    def __init__(self, seed: int):
        self._rng = np.random.default_rng(seed)

    def __call__(self, shape: Sequence[int], dtype: tf.DType) -> tf.Tensor:
        draws = self._rng.standard_normal(shape).clip(-2, 2)
        return tf.constant(draws / np.sqrt(np.prod(shape[:-1])), dtype)


class PolicyValueHead(snt.Module):
    """Turns features [B, F] into logits [B, A] and a value [B], or several, [B, num_values]."""

    def __init__(self, num_actions: int, w_init: Any = None, num_values: int = 1):
        super().__init__(name="policy_value_head")
        self._policy = snt.Linear(num_actions, w_init=w_init)
        self._value = snt.Linear(num_values, w_init=w_init)

    def __call__(self, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        logits, values = self._policy(features), self._value(features)
        return logits, tf.squeeze(values, axis=-1) if values.shape[-1] == 1 else values


class DuellingHead(snt.Module):
    """Turns features [B, F] into Q = V + A - mean(A), [B, A] (Wang et al. 2016, equation 9)."""

    def __init__(self, num_actions: int, hidden_sizes: Sequence[int] = (), w_init: Any = None):
        super().__init__(name="duelling_head")
        self._advantage = snt.nets.MLP([*hidden_sizes, num_actions], w_init=w_init)
        self._value = snt.nets.MLP([*hidden_sizes, 1], w_init=w_init)

    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        advantages = self._advantage(features)
        return self._value(features) + advantages - tf.reduce_mean(advantages, -1, keepdims=True)


class DuellingMLP(DuellingHead):
    """Acme's name for a duelling head with hidden layers in each of its streams."""


def torso(
    hidden_sizes: Sequence[int], w_init: Any, activation: Any = tf.nn.relu
) -> list[snt.Module]:
    """Returns the layers that turn an observation into features."""
    dense = snt.nets.MLP(hidden_sizes, w_init=w_init, activation=activation, activate_final=True)
    return [snt.Flatten(), dense]


def head(size: int, w_init: Any, scale: float) -> snt.Module:
    """Returns a linear layer whose first weights are scaled."""
    return snt.Linear(size, w_init=lambda shape, dtype: scale * w_init(shape, dtype))


def mlp(hidden_sizes: Sequence[int], size: int, w_init: Any, last_scale: float = 1.0) -> snt.Module:
    """Returns a torso and a `head`."""
    return snt.Sequential([*torso(hidden_sizes, w_init), head(size, w_init, last_scale)])
