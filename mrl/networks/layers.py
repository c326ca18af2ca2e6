"""Heads, small networks, and the way in which mrl calls a Sonnet module."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sonnet as snt
import tensorflow as tf
import tree

from mrl.inference import tracing

#: Called with a shape and a dtype, it returns a variable's initial value.
Initializer = Callable[[Sequence[int], tf.DType], tf.Tensor]


def layers_of(module: Callable[..., Any]) -> Sequence[Any]:
    """Returns the layers of a plain `snt.Sequential`, and none for any other module."""
    is_plain = type(module).__call__ is snt.Sequential.__call__
    return vars(module)["_layers"] if is_plain else ()


def call(module: Callable[..., Any], *inputs: Any, is_training: bool) -> Any:
    """Calls a module, and passes `is_training` if the module has an argument of that name.

    Unlike Sonnet, it passes the flag to every layer of a `snt.Sequential` that takes it. And
    Sonnet's `Flatten`, `Linear` and `MLP`, which take one tensor, get a dict or a tuple joined into
    one.

    Args:
        module: a Sonnet module or a function.
        *inputs: the module's positional arguments.
        is_training: true in a gradient step, and false in acting, testing and target networks.
    """
    if layers := layers_of(module):
        for layer in layers:
            inputs = (call(layer, *inputs, is_training=is_training),)
        return inputs[0]
    if isinstance(module, snt.Flatten | snt.Linear | snt.nets.MLP) and not _is_matrix(inputs[0]):
        inputs = (flatten(inputs[0]),)
    flag = {"is_training": is_training} if _takes_flag(module) else {}
    return tracing.call_user_code(module, *inputs, **flag)


def _is_matrix(inputs: Any) -> bool:
    return not tree.is_nested(inputs) and len(inputs.shape) > 1


def _takes_flag(module: Callable[..., Any]) -> bool:
    function = type(module).__call__ if isinstance(module, tf.Module) else module
    if function is snt.nets.MLP.__call__:  # It refuses the flag unless it has dropout.
        return bool(vars(module)["_dropout_rate"])
    while getattr(function, "__name__", "") == "_decorate_unbound_method":
        function = inspect.getclosurevars(function).nonlocals["f"]  # Sonnet hides the signature.
    return "is_training" in inspect.signature(function).parameters


def flatten(observations: Any) -> tf.Tensor:
    """Joins all parts of a batch of observations into one tensor, [B, D].

    Use it as a network's first layer where observations are dicts or tuples.

    Args:
        observations: a tensor [B, ...], or any structure of such tensors.
    """
    parts = tree.flatten(observations)
    return tf.concat([tf.reshape(x, (-1, math.prod(x.shape[1:]))) for x in parts], 1)


class SeededInitializer(snt.initializers.Initializer):
    """Draws weights from a clipped normal of deviation 1 / √fan_in, with a private generator."""

    def __init__(self, seed: int):
        self._rng = np.random.default_rng(seed)

    def __call__(self, shape: Sequence[int], dtype: tf.DType) -> tf.Tensor:
        draws = self._rng.standard_normal(shape).clip(-2, 2)
        return tf.constant(draws / np.sqrt(np.prod(shape[:-1])), dtype)


class PolicyValueHead(snt.Module):
    """Turns features [B, F] into logits [B, A] and values.

    Args:
        num_actions: A.
        w_init: the initialiser of the weights; by default Sonnet's.
        num_values: the values have the shape [B] if this is 1, and otherwise [B, num_values].
    """

    def __init__(self, num_actions: int, w_init: Initializer | None = None, num_values: int = 1):
        super().__init__(name="policy_value_head")
        self._policy = snt.Linear(num_actions, w_init=w_init)
        self._value = snt.Linear(num_values, w_init=w_init)

    def __call__(self, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        logits, values = self._policy(features), self._value(features)
        return logits, tf.squeeze(values, axis=-1) if values.shape[-1] == 1 else values


class DuellingHead(snt.Module):
    """Turns features [B, F] into Q = V + A - mean(A), [B, A] (Wang et al. 2016, equation 9).

    Args:
        num_actions: A.
        hidden_sizes: the hidden layers of the value stream, and of the advantage stream.
        w_init: the initialiser of the weights; by default Sonnet's.
    """

    def __init__(
        self, num_actions: int, hidden_sizes: Sequence[int] = (), w_init: Initializer | None = None
    ):
        super().__init__(name="duelling_head")
        self._advantage = snt.nets.MLP([*hidden_sizes, num_actions], w_init=w_init)
        self._value = snt.nets.MLP([*hidden_sizes, 1], w_init=w_init)

    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        advantages = self._advantage(features)
        return self._value(features) + advantages - tf.reduce_mean(advantages, -1, keepdims=True)


class DuellingMLP(DuellingHead):
    """A `DuellingHead` under Acme's name, for use with `hidden_sizes`."""


def dense_layers(
    hidden_sizes: Sequence[int], w_init: Initializer, activation: Callable[..., Any] = tf.nn.relu
) -> list[snt.Module]:
    """Returns layers that flatten their input, and pass it through an MLP that ends activated."""
    dense = snt.nets.MLP(hidden_sizes, w_init=w_init, activation=activation, activate_final=True)
    return [snt.Flatten(), dense]


def head(size: int, w_init: Initializer, scale: float = 1.0) -> snt.Module:
    """Returns a linear layer with `size` outputs, and initial weights times `scale`."""
    return snt.Linear(size, w_init=lambda shape, dtype: scale * w_init(shape, dtype))
