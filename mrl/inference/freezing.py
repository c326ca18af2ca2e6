"""Translates a traced TensorFlow function into NumPy steps."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from mrl.inference import foreign, frozen

_BATCH = 7919  # The batch size while tracing: a prime that no layer's size is likely to be.

_UNCHANGED = {"Identity", "IdentityN", "ReadVariableOp", "StopGradient"}
_RESHAPES = {"Reshape", "Squeeze", "ExpandDims"}
_DIRECT = {
    **dict.fromkeys(("Add", "AddV2", "BiasAdd"), "add"),
    "Equal": "equal",
    "Sub": "subtract",
    "Mul": "multiply",
    "Maximum": "maximum",
    "Minimum": "minimum",
    "Neg": "negative",
    "Abs": "absolute",
    "Exp": "exp",
    "Sqrt": "sqrt",
    "Softplus": "softplus",
    "RealDiv": "divide",
    "MatMul": "matmul",
    "Relu": "relu",
    "Elu": "elu",
    "Tanh": "tanh",
    "Sigmoid": "sigmoid",
    "Square": "square",
    "Rsqrt": "rsqrt",
    "SquaredDifference": "squared_difference",
}


class _UnsupportedError(Exception):
    """The function does something that has no NumPy step."""


def _static(tensor: tf.Tensor) -> Any:
    value = tf.get_static_value(tensor)
    if value is None:
        raise _UnsupportedError
    return value.tolist()


def _is_transposed(op: tf.Operation) -> bool:
    return op.type == "MatMul" and (op.get_attr("transpose_a") or op.get_attr("transpose_b"))


def _dense_inputs(op: tf.Operation) -> list[tf.Tensor] | None:
    """Returns x, w and b if `op` is the `x @ w + b` of a linear layer."""
    if _DIRECT.get(op.type) == "add" and op.inputs[0].op.type == "MatMul":
        product, bias = op.inputs
        is_plain = bias.dtype == tf.float32 and not _is_transposed(product.op)
        if is_plain and bias.shape == product.shape[1:]:
            return [*product.op.inputs, bias]
    return None


def _translate(tensor: tf.Tensor) -> tuple[str, Sequence[tf.Tensor], dict[str, Any]]:
    """Returns the step that makes a tensor: its name, the tensors that it takes, its options."""
    op = tensor.op
    inputs = list(op.inputs)
    relu = op.type == "Relu"
    if dense := _dense_inputs(inputs[0].op if relu else op):
        return "dense", dense, {"relu": relu}
    if op.type in _DIRECT and not _is_transposed(op):
        return _DIRECT[op.type], inputs, {}
    if op.type in _RESHAPES and op.outputs[0].shape.is_fully_defined():
        shape = [-1 if size and size % _BATCH == 0 else size for size in op.outputs[0].shape]
        return "reshape", inputs[:1], {"shape": shape}
    if op.type == "Slice" and len(inputs[0].shape) == 2:
        start = _static(inputs[1])[1]
        return "columns", inputs[:1], {"start": start, "stop": start + op.outputs[0].shape[1]}
    if op.type == "GatherV2" and op.get_attr("batch_dims") == 0:
        return "take", inputs[:2], {"axis": _static(inputs[2])}
    if op.type == "Mean":
        axis = np.ravel(_static(inputs[1])).tolist()
        return "mean", inputs[:1], {"axis": axis, "keep": op.get_attr("keep_dims")}
    if op.type == "ConcatV2":
        return "concatenate", inputs[:-1], {"axis": _static(inputs[-1])}
    if op.type == "Cast":
        return "cast", inputs, {"dtype": op.outputs[0].dtype.name}
    if op.type == "LeakyRelu":
        return "leaky_relu", inputs, {"alpha": op.get_attr("alpha")}
    if op.type == "Transpose":
        return "transpose", inputs[:1], {"axes": _static(inputs[1])}
    if op.type == "Conv2D" and set(op.get_attr("dilations")) == {1}:
        same = op.get_attr("padding") == b"SAME"
        return "conv2d", inputs, {"strides": op.get_attr("strides")[1:3], "same": same}
    if options := foreign.describe(op, tensor.value_index):
        return frozen.FOREIGN, inputs, options
    raise _UnsupportedError


def _trace(
    function: Callable[[tf.Tensor], Any], width: int, weights: dict[int, np.ndarray]
) -> frozen.FrozenGraph:
    traced = tf.function(function, autograph=False).get_concrete_function(
        tf.TensorSpec((_BATCH, width), tf.float32)
    )
    captured = {inner.name: outer for outer, inner in traced.graph.captures}
    constants: dict[str, np.ndarray] = {}
    steps: dict[str, tuple[str, list[str], dict[str, Any]]] = {}

    def visit(tensor: tf.Tensor) -> str:
        """Records how a tensor is made, and returns the name of the value that equals it."""
        op, name = tensor.op, tensor.name
        if op.type in _UNCHANGED or (op.type in _RESHAPES and tensor.shape == op.inputs[0].shape):
            return visit(op.inputs[tensor.value_index])
        if name in constants or name in steps or name == traced.inputs[0].name:
            return name
        if name in captured and id(captured[name]) in weights:
            constants[name] = weights[id(captured[name])]
        elif op.type == "Const":
            constants[name] = tf.get_static_value(tensor)
        else:
            operation, inputs, options = _translate(tensor)
            steps[name] = operation, [visit(each) for each in inputs], options
        return name

    outputs = [visit(tensor) for tensor in traced.outputs]
    number = {name: i for i, name in enumerate([traced.inputs[0].name, *constants, *steps])}
    return frozen.FrozenGraph(
        list(constants.values()),
        [
            frozen.Step(op, tuple(number[n] for n in names), rest)
            for op, names, rest in steps.values()
        ],
        [number[name] for name in outputs],
    )


def freeze(
    function: Callable[[tf.Tensor], Any],
    width: int,
    variables: Sequence[tf.Variable],
    weights: Sequence[np.ndarray],
) -> frozen.FrozenGraph | None:
    """Returns a NumPy twin of a function of rows [B, width], or `None` if there is no faithful one.

    The twin reads `weights`, which must hold the values of `variables`. It is compared with the
    function on random rows, which also catches the options that translation passes over.
    """
    try:
        twin = _trace(function, width, {id(v.handle): w for v, w in zip(variables, weights)})
        for count in (1, 5):
            rows = np.random.default_rng(count).uniform(0, 2, (count, width)).astype(np.float32)
            rows[1::2] = rows[1::2].round()  # As categories are.
            expected = tf.nest.flatten(function(tf.constant(rows)))
            for ours, theirs in zip(twin(rows), expected, strict=True):
                if ours.shape != theirs.shape or not np.allclose(ours, theirs, 1e-3, 1e-4):
                    return None
    except (
        _UnsupportedError,
        ValueError,
        IndexError,
        TypeError,
        RecursionError,
        tf.errors.OpError,
    ):
        return None
    return twin
