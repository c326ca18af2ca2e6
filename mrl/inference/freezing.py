"""Translates the trace of a TensorFlow function into a frozen graph."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from mrl.base import errors
from mrl.inference import foreign, frozen

#: The batch size while tracing. It is a prime, so an axis that it divides is the batch's.
BATCH = 7919

_IDENTITIES = {"Identity", "IdentityN", "ReadVariableOp", "StopGradient"}
_MIXES = "mixes the batch's observations even if not is_training"
_RESHAPES = {"Reshape", "Squeeze", "ExpandDims"}
_WITHOUT_OPTIONS = {
    **frozen.NUMPY_NAMES,
    **{name: name.lower() for name in ("Relu", "Elu", "Sigmoid", "Softplus", "Rsqrt", "Erf")},
    **{name: name.lower() for name in ("Softmax", "LogSoftmax", "AddN", "Erfc")},
    "SquaredDifference": "squared_difference",
}
#: The operation's name in a frozen graph, the tensors that it takes, and its options.
_Translation = tuple[str, Sequence[tf.Tensor], dict[str, Any]]


class FreezingError(errors.UsageError):
    """A network has no frozen graph. The message names the operation that prevents it."""

    def __init__(self, reason: str):
        super().__init__(f"this network cannot be frozen: {reason}")


def _unsupported(op: tf.Operation, why: str) -> FreezingError:
    return FreezingError(f"its operation {op.type} ({op.name}) {why}")


def _constant(tensor: tf.Tensor) -> Any:
    """Returns a tensor's value, or `None` if that depends on the inputs or the weights."""
    value = tf.get_static_value(tensor)
    if value is None and (options := foreign.describe(tensor.op, tensor.value_index)):
        parts = list(itertools.takewhile(lambda x: x is not None, map(_constant, tensor.op.inputs)))
        return foreign.run(parts, **options) if len(parts) == len(tensor.op.inputs) else None
    return value


def _static(op: tf.Operation, index: int) -> Any:
    """Returns the value of one of an operation's inputs, which must be known while tracing."""
    if (value := _constant(op.inputs[index])) is None:
        raise _unsupported(op, "has a size or an axis that depends on the observations")
    return value.tolist()


def _is_batch(size: int | None) -> bool:
    return size is not None and size > 0 and size % BATCH == 0


def _foldable(tensor: tf.Tensor) -> np.ndarray | None:
    """Returns the value of a tensor such as a causal mask, which is the same in every call."""
    if not tensor.shape.is_fully_defined() or any(map(_is_batch, tensor.shape)):
        return None
    return None if (value := _constant(tensor)) is None else np.asarray(value)


def _before_reshapes(tensor: tf.Tensor) -> tf.Tensor:
    """Returns the start of a chain of reshapes, of which only the last needs to run."""
    while tensor.op.type in _RESHAPES:
        tensor = tensor.op.inputs[0]
    return tensor


def _dense_inputs(op: tf.Operation) -> list[tf.Tensor] | None:
    """Returns x, w and b if `op` is the `x @ w + b` of a linear layer."""
    if _WITHOUT_OPTIONS.get(op.type) == "add" and op.inputs[0].op.type == "MatMul":
        product, bias = op.inputs
        is_plain = bias.dtype == tf.float32 and not any(_flips(product.op))
        is_stored = product.op.inputs[1].op.type in (*_IDENTITIES, "Const")
        if is_plain and is_stored and bias.shape == product.shape[1:]:
            return [*product.op.inputs, bias]
    return None


def _convolution(op: tf.Operation, relu: bool) -> _Translation | None:
    """Returns the one step for a convolution, if `op` is one or adds a bias to one."""
    biases = []
    if _WITHOUT_OPTIONS.get(op.type) == "add" and op.inputs[1].shape == op.inputs[0].shape[3:]:
        op, biases = op.inputs[0].op, [op.inputs[1]]
    if op.type != "Conv2D" or set(op.get_attr("dilations")) != {1}:
        return None
    options = {"strides": op.get_attr("strides")[1:3], "same": op.get_attr("padding") == b"SAME"}
    return "conv2d", [*op.inputs, *biases], options | {"relu": relu}


def _flips(op: tf.Operation) -> list[bool]:
    """Returns whether a matrix product transposes each of its two factors."""
    names = ("transpose_a", "transpose_b") if op.type == "MatMul" else ("adj_x", "adj_y")
    return list(map(op.get_attr, names))


def _index_key(tensor: tf.Tensor) -> tuple[tf.Tensor, list[Any]]:
    """Returns the tensor of which another one is a part, and the key for the `index` step."""
    op, everything = tensor.op, [None, None]
    if op.type == "Slice":
        axes = zip(_static(op, 1), tensor.shape)
        return op.inputs[0], [everything if _is_batch(n) else [at, at + n] for at, n in axes]
    if op.type == "Unpack":
        axis = op.get_attr("axis") % op.inputs[0].shape.rank
        return op.inputs[0], [*[everything] * axis, tensor.value_index]
    if op.type in ("Split", "SplitV"):
        whole, axis = (
            (op.inputs[1], _static(op, 0)) if op.type == "Split" else (op.inputs[0], _static(op, 2))
        )
        start = sum(part.shape[axis] for part in op.outputs[: tensor.value_index])
        return whole, [
            *[everything] * (axis % whole.shape.rank),
            [start, start + tensor.shape[axis]],
        ]
    key: list[Any] = []
    for place, (start, stop, stride) in enumerate(zip(*(_static(op, n) for n in (1, 2, 3)))):
        kinds = "begin", "end", "ellipsis", "new_axis", "shrink_axis"
        no_start, no_stop, dots, new, shrinks = (
            op.get_attr(f"{x}_mask") >> place & 1 for x in kinds
        )
        span = [None if no_start else start, None if no_stop else stop, stride]
        key.append("..." if dots else None if new else start if shrinks else span)
    return op.inputs[0], key


def _translate(tensor: tf.Tensor, batch: tf.Tensor) -> _Translation:
    """Returns the step that computes a tensor. `batch` is the graph's first input."""
    op, shape = tensor.op, tensor.shape
    inputs, relu = list(op.inputs), op.type == "Relu"
    if dense := _dense_inputs(inputs[0].op if relu else op):
        return "dense", dense, {"relu": relu}
    if convolution := _convolution(inputs[0].op if relu else op, relu):
        return convolution
    match op.type:
        case name if name in _WITHOUT_OPTIONS:
            return _WITHOUT_OPTIONS[name], inputs, {}
        case "MatMul" | "BatchMatMulV2":
            return "product", inputs, {"flips": _flips(op)}
        case "Einsum":
            return "einsum", inputs, {"equation": op.get_attr("equation").decode()}
        case "Mean" | "Sum" | "Max" | "Min":
            axes = np.ravel(_static(op, 1)).tolist()
            if any(_is_batch(inputs[0].shape[axis]) for axis in axes):
                raise _unsupported(op, _MIXES)
            return op.type.lower(), inputs[:1], {"axis": axes, "keep": op.get_attr("keep_dims")}
        case name if name in _RESHAPES and shape.is_fully_defined():
            sizes = [-1 if _is_batch(n) else n for n in shape]
            return "reshape", [_before_reshapes(tensor)], {"shape": sizes}
        case "Fill" | "BroadcastTo" | "Tile" if shape.is_fully_defined() and (
            op.type != "Tile" or all(n in (1, m) for n, m in zip(inputs[0].shape, shape))
        ):
            sizes = [-n // BATCH if _is_batch(n) else n for n in shape]
            return "broadcast", [inputs[op.type == "Fill"], batch], {"shape": sizes}
        case "Slice" | "StridedSlice" | "Split" | "SplitV" | "Unpack":
            whole, key = _index_key(tensor)
            return "index", [whole], {"key": key}
        case "TensorListGetItem" if inputs[0].op.type == "TensorListFromTensor":  # A static unroll.
            return "index", inputs[0].op.inputs[:1], {"key": [_static(op, 1)]}
        case "GatherV2" | "ResourceGather" if op.get_attr("batch_dims") == 0:
            return "take", inputs[:2], {"axis": _static(op, 2) if inputs[2:] else 0}
        case "OneHot" if op.get_attr("axis") == -1:
            return "one_hot", inputs, {}
        case "ConcatV2":
            return "concatenate", inputs[:-1], {"axis": _static(op, -1)}
        case "Pack":
            return "stack", inputs, {"axis": op.get_attr("axis")}
        case "Cast":
            return "cast", inputs, {"dtype": tensor.dtype.name}
        case "LeakyRelu":
            return "leaky_relu", inputs, {"alpha": op.get_attr("alpha")}
        case "Transpose":
            return "transpose", inputs[:1], {"axes": _static(op, 1)}
        case "FusedBatchNormV2" | "FusedBatchNormV3":
            if op.get_attr("is_training"):
                raise _unsupported(op, _MIXES)
            return "batch_norm", inputs, {"epsilon": op.get_attr("epsilon")}
    if options := foreign.describe(op, tensor.value_index):
        return frozen.FOREIGN, inputs, options
    raise _unsupported(op, "draws random numbers, has side effects, or is a loop or a branch")


def freeze(
    traced: tf.types.experimental.ConcreteFunction,
    outputs: Sequence[str],
    weights: Mapping[int, tuple[str, np.ndarray]],
) -> frozen.SavedGraph:
    """Translates a trace into a graph whose constants are the very arrays in `weights`.

    Args:
        traced: a function of flat observations [BATCH, D] and perhaps a state, which returns a
            dict of tensors.
        outputs: the names of the tensors that the graph must compute.
        weights: each variable's name and value, by the `id` of its handle.

    Raises:
        FreezingError: if an operation has no translation.
    """
    captured = {inner.name: id(outer) for outer, inner in traced.graph.captures}
    inputs = [each for each in traced.inputs if each.name not in captured]
    constants: dict[str, tuple[str | None, np.ndarray]] = {}
    steps: dict[str, tuple[str, list[str], dict[str, Any]]] = {}

    def visit(tensor: tf.Tensor) -> str:
        """Records how a tensor is computed, and returns the name of the value that equals it."""
        op, name = tensor.op, tensor.name
        if op.type in _IDENTITIES:
            return visit(op.inputs[tensor.value_index])
        if op.type in _RESHAPES and tensor.shape == _before_reshapes(tensor).shape:
            return visit(_before_reshapes(tensor))
        if name in constants or name in steps or any(name == each.name for each in inputs):
            return name
        if captured.get(name) in weights:
            constants[name] = weights[captured[name]]
        elif name in captured and tensor.dtype != tf.resource:  # An eager tensor.
            constants[name] = None, next(x for x, y in traced.graph.captures if y is tensor).numpy()
        elif op.type == "Const":
            constants[name] = None, np.asarray(tf.get_static_value(tensor))
        elif name in captured:
            raise FreezingError("it acts with a variable that is not float32")
        else:
            operation, arguments, options = _translate(tensor, inputs[0])
            if operation == frozen.FOREIGN and (value := _foldable(tensor)) is not None:
                constants[name] = None, value
            else:
                steps[name] = operation, list(map(visit, arguments)), options
        return name

    try:
        results = {name: visit(traced.structured_outputs[name]) for name in outputs}
    except RecursionError:
        raise FreezingError("its longest chain of operations is too long") from None
    index = {name: i for i, name in enumerate([*(x.name for x in inputs), *constants, *steps])}
    return {
        "inputs": ["observations", "state"][: len(inputs)],
        "state_size": sum(each.shape[1] for each in inputs[1:]),
        "constants": [value for _, value in constants.values()],
        "names": [name for name, _ in constants.values()],
        "steps": [[op, [index[x] for x in names], rest] for op, names, rest in steps.values()],
        "outputs": {name: index[value] for name, value in results.items()},
    }


def verify(graph: frozen.SavedGraph, function: Callable[..., Any], widths: Sequence[int]) -> None:
    """Raises `FreezingError` unless a graph agrees with its function on random inputs."""
    for count in (1, 5):
        inputs = random_inputs(count, widths)
        expected = function(*map(tf.constant, inputs))
        try:
            found = frozen.FrozenGraph(graph)(*inputs)
        except (ValueError, IndexError, TypeError, tf.errors.OpError) as error:
            raise FreezingError(
                f"it depends on the batch's size ({errors.summary(error)})"
            ) from None
        for name, ours in found.items():
            if ours.shape != expected[name].shape or not np.allclose(
                ours, expected[name], 1e-3, 1e-4
            ):
                raise FreezingError(f"its {name} differ between NumPy and TensorFlow")


def random_inputs(count: int, widths: Sequence[int]) -> list[np.ndarray]:
    """Returns an array [count, width] for each width. Odd rows are whole, as categories are."""
    inputs = [np.random.default_rng(count).random((count, n), np.float32) for n in widths]
    for each in inputs:
        each[1::2] = each[1::2].round()
    return inputs
