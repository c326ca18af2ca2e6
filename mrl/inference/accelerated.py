"""A frozen network run by TensorFlow's own operations, and so on a GPU where there is one."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from mrl.base import errors
from mrl.inference import frozen

_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(tf, name) for name in ("add", "subtract", "multiply", "tanh", "reshape")},
    "dense": lambda x, w, b, relu: tf.nn.relu(x @ w + b) if relu else x @ w + b,
    "conv2d": lambda x, kernel, strides, same: tf.nn.conv2d(
        x, kernel, strides, "SAME" if same else "VALID"
    ),
    "relu": tf.nn.relu,
    "square": tf.square,
    "take": lambda x, places, axis: tf.gather(x, places, axis=axis),
    "rescale": frozen.OPERATIONS["rescale"],
    "columns": frozen.OPERATIONS["columns"],
    "concatenate": lambda *parts, axis: tf.concat(parts, axis),
}


def load(program: dict[str, Any]) -> Callable[[np.ndarray], list[np.ndarray]]:
    """Like `FrozenGraph.load`. Nothing is traced, since the weights are soon replaced."""
    steps = [frozen.Step(*step) for step in program["steps"]]
    for name in {step.operation for step in steps} - _OPERATIONS.keys():
        raise errors.UsageError(f"this network's {name} needs inference=numpy")
    constants: Any = [tf.constant(each) for each in program["constants"]]
    network: Any = frozen.FrozenGraph(constants, steps, program["outputs"], _OPERATIONS)
    return lambda rows: [output.numpy() for output in network(tf.constant(rows))]
