"""The frozen graph: a network as a list of NumPy operations.

A call takes microseconds, where a call to TensorFlow takes hundreds. Actors, searches, the arena
and exported bots all run networks in this form, and none of them needs TensorFlow for it.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl.inference import convolution, dense

#: A graph as arrays and JSON values, which `FrozenGraph.load` runs and a checkpoint stores:
#:
#: - `inputs`: the inputs' names, `observations` and, for a recurrent network, `state`;
#: - `state_size`: the width of that state, or 0;
#: - `constants`: the weights and other arrays; `names`: the variable behind each, or `None`;
#: - `steps`: the fields of each `Step`;
#: - `outputs`: for each output's name, the index of its value;
#: - `unused`: the network's other variables by name, if it has any, for `--init_from`.
#:
#: A policy for several kinds of unit is a dict with one graph for each kind under `roles`.
SavedGraph = dict[str, Any]
#: A network's outputs by name, each [B, size].
Outputs = dict[str, np.ndarray]

FOREIGN = "tensorflow"  # The step that runs any operation which NumPy lacks.
_ZERO = np.float32(0)
# Abramowitz and Stegun's formula 7.1.26 for erf, whose error is below 1.5e-7.
_ERF = np.array([1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0], "f")


def _mean(x: np.ndarray, axis: Sequence[int], keep: Any) -> np.ndarray:
    total = np.add.reduce(x, tuple(axis), keepdims=keep)  # `np.mean` takes five times as long.
    return total * np.float32(total.size / x.size)


def _erf(x: np.ndarray) -> np.ndarray:
    return np.sign(x) * (1 - np.polyval(_ERF, 1 / (1 + 0.3275911 * abs(x))) * np.exp(-x * x))


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """Returns log probabilities along the last axis."""
    logits = logits - logits.max(-1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


def masked_softmax(logits: np.ndarray, legal: np.ndarray) -> np.ndarray:
    """Returns probabilities along the last axis, which are 0 where `legal` is false."""
    return np.exp(log_softmax(np.where(legal, logits, -np.inf).astype(np.float64)))


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def _index(x: np.ndarray, key: Sequence[Any]) -> np.ndarray:
    """Indexes an array. In `key`, a list stands for a slice and a string for an ellipsis."""
    return x[tuple(slice(*k) if isinstance(k, list) else ... if k == "..." else k for k in key)]


def _broadcast(x: np.ndarray, batch: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Broadcasts an array to a shape, in which -k stands for k times the batch size."""
    return np.broadcast_to(x, [-size * len(batch) if size < 0 else size for size in shape])


def _foreign(*inputs: np.ndarray, **options: Any) -> np.ndarray:
    from mrl.inference import foreign

    return foreign.run(inputs, **options)


#: The NumPy functions that serve as steps under their own names, by TensorFlow's operation.
NUMPY_NAMES = {
    **dict.fromkeys(("Add", "AddV2", "BiasAdd"), "add"),
    **dict.fromkeys(("Select", "SelectV2"), "where"),
    "Sub": "subtract",
    "Mul": "multiply",
    "RealDiv": "divide",
    "Pow": "power",
    "Neg": "negative",
    "Abs": "absolute",
    "Round": "rint",
    "NotEqual": "not_equal",
    "GreaterEqual": "greater_equal",
    "LessEqual": "less_equal",
    **{name: name.lower() for name in ("Maximum", "Minimum", "Equal", "Greater", "Less", "Sign")},
    **{name: name.lower() for name in ("Exp", "Log", "Log1p", "Sqrt", "Square", "Reciprocal")},
    **{name: name.lower() for name in ("Tanh", "Sin", "Cos", "IsFinite", "Floor", "Ceil")},
}
OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in (*NUMPY_NAMES.values(), "matmul")},
    "dense": dense.dense,
    "conv2d": convolution.conv2d,
    "product": lambda *parts, flips: np.matmul(
        *(x.swapaxes(-1, -2) if flip else x for x, flip in zip(parts, flips))
    ),
    "einsum": lambda *parts, equation: np.einsum(equation, *parts),
    "batch_norm": lambda x, scale, shift, mean, variance, epsilon: (
        (x - mean) * (scale / np.sqrt(variance + epsilon)) + shift
    ),
    "relu": lambda x: np.maximum(x, _ZERO),
    "leaky_relu": lambda x, alpha: np.where(x > 0, x, x * np.float32(alpha)),
    "elu": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, _ZERO))),
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),
    "softplus": lambda x: np.logaddexp(x, _ZERO),
    "softmax": _softmax,
    "logsoftmax": log_softmax,
    "erf": _erf,
    "erfc": lambda x: 1 - _erf(x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "squared_difference": lambda x, y: np.square(x - y),
    "rescale": lambda x, scale, shift: x * np.float32(scale) + np.float32(shift),
    "mean": _mean,
    "sum": lambda x, axis, keep: x.sum(tuple(axis), keepdims=keep),
    "max": lambda x, axis, keep: x.max(tuple(axis), keepdims=keep),
    "min": lambda x, axis, keep: x.min(tuple(axis), keepdims=keep),
    "addn": lambda *parts: sum(parts),
    "index": _index,
    "take": lambda x, places, axis: x.take(places, axis),
    "one_hot": lambda x, depth, on, off: np.where(x[..., None] == np.arange(depth), on, off),
    "reshape": lambda x, shape: x.reshape(shape),
    "transpose": lambda x, axes: x.transpose(axes),
    "broadcast": _broadcast,
    "concatenate": lambda *parts, axis: np.concatenate(parts, axis),
    "stack": lambda *parts, axis: np.stack(parts, axis),
    "cast": lambda x, dtype: x.astype(dtype),
    FOREIGN: _foreign,
}


def by_role(graph: SavedGraph) -> Sequence[SavedGraph]:
    """Returns a policy's graphs: one for each kind of unit, or else the policy's only graph."""
    return graph.get("roles", [graph])


def foreign_operations(graph: SavedGraph) -> list[str]:
    """Returns the names of a graph's operations that only TensorFlow can run."""
    steps = (step for each in by_role(graph) for step in each["steps"])
    return sorted({options["name"] for name, _, options in steps if name == FOREIGN})


def pruned(graph: SavedGraph, *outputs: str) -> SavedGraph:
    """Returns a graph that computes only some of its outputs, and shares its constants."""
    first = len(graph["inputs"]) + len(graph["constants"])
    # A step comes after its inputs, so one pass from the end finds all that the outputs need.
    needed = {*range(first), *(graph["outputs"][name] for name in outputs)}
    for index, (_, inputs, _) in reversed(list(enumerate(graph["steps"], first))):
        needed.update(inputs if index in needed else ())
    places = {index: place for place, index in enumerate(sorted(needed))}
    steps = [
        [name, [places[each] for each in inputs], options]
        for index, (name, inputs, options) in enumerate(graph["steps"], first)
        if index in needed
    ]
    return graph | {"steps": steps, "outputs": {x: places[graph["outputs"][x]] for x in outputs}}


def rescaled(graph: SavedGraph, output: str, scale: float, shift: float) -> SavedGraph:
    """Returns a graph in which one output x is replaced by `scale * x + shift`."""
    step = ["rescale", [graph["outputs"][output]], {"scale": scale, "shift": shift}]
    index = len(graph["inputs"]) + len(graph["constants"]) + len(graph["steps"])
    return graph | {"steps": [*graph["steps"], step], "outputs": graph["outputs"] | {output: index}}


def aligned(array: np.ndarray) -> np.ndarray:
    """Returns a copy that starts at a cache line, so that no vector load straddles two lines."""
    room = np.empty(array.nbytes + 64, np.uint8)
    start = -room.ctypes.data % 64
    copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


class Step(NamedTuple):
    """One operation. Values are indexed in this order: the inputs, the constants, the steps."""

    operation: str
    inputs: Sequence[int]
    options: dict[str, Any]


class FrozenGraph:
    """Runs a saved graph. It reads the graph's constants in place, so their owner may update them.

    Args:
        graph: the graph to run.
        operations: the function for each operation's name.
    """

    def __init__(
        self, graph: SavedGraph, operations: Mapping[str, Callable[..., Any]] = OPERATIONS
    ):
        self._constants, self._outputs = graph["constants"], list(graph["outputs"].items())
        self._calls = [
            (functools.partial(operations[name], **options), inputs)
            for name, inputs, options in graph["steps"]
        ]

    @classmethod
    def load(cls, graph: SavedGraph) -> "FrozenGraph":
        """Returns a frozen graph with its own, aligned copy of a saved graph's constants."""
        return cls(graph | {"constants": list(map(aligned, graph["constants"]))})

    def __call__(self, observations: np.ndarray, state: np.ndarray | None = None) -> Outputs:
        """Returns the outputs by name. A recurrent network's include its next `state`.

        Args:
            observations: flat observations, float32 [B, D].
            state: a recurrent network's state, float32 [B, state_size]; otherwise `None`.
        """
        inputs = (observations,) if state is None else (observations, state)
        values = [*inputs, *self._constants]
        fetch = values.__getitem__
        for call, indices in self._calls:
            values.append(call(*map(fetch, indices)))
        return {name: values[index] for name, index in self._outputs}


def by_network(
    networks: Sequence[FrozenGraph],
    chosen: np.ndarray,
    observations: np.ndarray,
    state: np.ndarray | None = None,
) -> Outputs:
    """Returns the outputs for B > 0 observations, each from the network of index `chosen` [B]."""
    outputs: Outputs = {}
    for index in np.flatnonzero(np.bincount(chosen)).tolist():
        own = chosen == index
        found = networks[index](observations[own], None if state is None else state[own])
        for name, part in found.items():
            if name not in outputs:
                outputs[name] = np.empty((len(chosen), *part.shape[1:]), np.float32)
            outputs[name][own] = part
    return outputs
