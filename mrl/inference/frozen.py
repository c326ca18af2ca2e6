"""A network as NumPy operations. A call takes microseconds, where TensorFlow takes hundreds."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl.inference import dense

FOREIGN = "tensorflow"  # The step that stands for any operation which NumPy lacks.
_ZERO = np.float32(0)


def _conv2d(x: np.ndarray, kernel: np.ndarray, strides: Sequence[int], same: bool) -> np.ndarray:
    """Convolves NHWC images with an HWIO kernel."""
    if same:
        pads = [(0, 0)] * 4
        for axis in (1, 2):
            size, stride = x.shape[axis], strides[axis - 1]
            extra = max((size - 1) // stride * stride + kernel.shape[axis - 1] - size, 0)
            pads[axis] = (extra // 2, extra - extra // 2)
        x = np.pad(x, pads)
    windows = np.lib.stride_tricks.sliding_window_view(x, kernel.shape[:2], axis=(1, 2))
    windows = windows[:, :: strides[0], :: strides[1]]
    return np.tensordot(windows.transpose(0, 1, 2, 4, 5, 3), kernel, axes=3)


def _mean(x: np.ndarray, axis: Sequence[int], keep: Any) -> np.ndarray:
    total = np.add.reduce(x, tuple(axis), keepdims=keep)  # `np.mean` takes five times as long.
    return total * np.float32(total.size / x.size)


def _foreign(*inputs: np.ndarray, **options: Any) -> np.ndarray:
    from mrl.inference import foreign

    return foreign.run(inputs, **options)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "maximum": np.maximum,
    "equal": np.equal,
    "take": lambda x, places, axis: x.take(places, axis),
    "matmul": np.matmul,
    "dense": dense.dense,
    "conv2d": _conv2d,
    "relu": lambda x: np.maximum(x, _ZERO),
    "leaky_relu": lambda x, alpha: np.where(x > 0, x, x * np.float32(alpha)),
    "elu": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, _ZERO))),
    "tanh": np.tanh,
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),
    "rescale": lambda x, scale, shift: x * np.float32(scale) + np.float32(shift),
    "square": np.square,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "squared_difference": lambda x, y: np.square(x - y),
    "mean": _mean,
    "reshape": lambda x, shape: x.reshape(shape),
    "columns": lambda x, start, stop: x[:, start:stop],
    "concatenate": lambda *parts, axis: np.concatenate(parts, axis),
    "cast": lambda x, dtype: x.astype(dtype),
    "minimum": np.minimum,
    "negative": np.negative,
    "absolute": np.abs,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "softplus": lambda x: np.logaddexp(x, _ZERO),
    "transpose": lambda x, axes: x.transpose(axes),
    FOREIGN: _foreign,
}


def needs_tensorflow(program: dict[str, Any]) -> bool:
    """Whether a saved program, or that of one of its `roles`, has a step that NumPy lacks."""
    steps = (step for each in program.get("roles", [program]) for step in each["steps"])
    return any(operation == FOREIGN for operation, *_ in steps)


def aligned(array: np.ndarray) -> np.ndarray:
    """Returns a copy that starts a cache line, so that no vector load straddles two."""
    room = np.empty(array.nbytes + 64, np.uint8)
    start = -room.ctypes.data % 64
    copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


class Step(NamedTuple):
    """An operation on earlier values. Values are numbered: the input, the constants, the steps."""

    operation: str
    inputs: tuple[int, ...]
    options: dict[str, Any]


class FrozenGraph:
    """Runs steps on rows [B, D]. Its constants may be views of an array that is refreshed."""

    def __init__(
        self,
        constants: list[np.ndarray],
        steps: list[Step],
        outputs: list[int],
        operations: dict[str, Callable[..., Any]] = OPERATIONS,
    ):
        self.constants = constants
        self.steps = steps
        self._outputs = outputs
        self._calls = [
            (functools.partial(operations[name], **options), inputs)
            for name, inputs, options in steps
        ]

    def save(self) -> dict[str, Any]:
        """Returns a copy of the whole program, as arrays and JSON values."""
        return {
            "constants": [np.array(constant) for constant in self.constants],
            "steps": [[name, list(inputs), options] for name, inputs, options in self.steps],
            "outputs": self._outputs,
        }

    @classmethod
    def load(cls, program: dict[str, Any]) -> "FrozenGraph":
        """The reverse of `save`."""
        steps = [Step(name, tuple(inputs), options) for name, inputs, options in program["steps"]]
        return cls([aligned(each) for each in program["constants"]], steps, program["outputs"])

    def __call__(self, rows: np.ndarray) -> list[np.ndarray]:
        values = [rows, *self.constants]
        fetch = values.__getitem__
        for call, inputs in self._calls:
            values.append(call(*map(fetch, inputs)))
        return [values[index] for index in self._outputs]
