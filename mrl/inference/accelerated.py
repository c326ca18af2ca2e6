"""Runs a frozen graph with TensorFlow's operations, and so on a GPU where there is one."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from mrl.base import errors
from mrl.inference import frozen


def _conv2d(x: Any, w: Any, b: Any = 0.0, *, strides: Any, same: bool, relu: bool = False) -> Any:
    sums = tf.nn.conv2d(x, w, strides, "SAME" if same else "VALID") + b
    return tf.nn.relu(sums) if relu else sums


_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(tf, name) for name in ("add", "subtract", "multiply", "tanh", "reshape")},
    "dense": lambda x, w, b, relu: tf.nn.relu(x @ w + b) if relu else x @ w + b,
    "conv2d": _conv2d,
    "relu": tf.nn.relu,
    "square": tf.square,
    "take": lambda x, places, axis: tf.gather(x, places, axis=axis),
    "rescale": frozen.OPERATIONS["rescale"],
    "index": frozen.OPERATIONS["index"],
    "concatenate": lambda *parts, axis: tf.concat(parts, axis),
}


def load(graph: frozen.SavedGraph) -> Callable[[np.ndarray], frozen.Outputs]:
    """Returns a function that runs a graph eagerly. Its weights change too soon to trace it."""
    for name in {name for name, *_ in graph["steps"]} - _OPERATIONS.keys():
        raise errors.UsageError(f"this network's {name} needs inference=numpy")
    on_device = graph | {"constants": list(map(tf.constant, graph["constants"]))}
    network: Any = frozen.FrozenGraph(on_device, _OPERATIONS)
    return lambda inputs: {name: x.numpy() for name, x in network(tf.constant(inputs)).items()}
