"""A network as NumPy operations. A call takes microseconds, where TensorFlow takes hundreds."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl.kernels.jit import njit

_ZERO = np.float32(0)
_SMALL_PRODUCT = 50_000  # Multiplications below which a plain loop beats three NumPy calls.


@njit
def _dense_loop(x: np.ndarray, w: np.ndarray, b: np.ndarray, relu: bool, out: np.ndarray) -> None:
    for row in range(len(x)):
        for j in range(len(b)):
            out[row, j] = b[j]
        for i in range(len(w)):
            if x[row, i] != 0:  # Boards, and what a ReLU lets through, are mostly zeros.
                scale = x[row, i]
                for j in range(len(b)):
                    out[row, j] += scale * w[i, j]
        if relu:
            for j in range(len(b)):
                out[row, j] = 0 if out[row, j] < 0 else out[row, j]


def _dense(x: np.ndarray, w: np.ndarray, b: np.ndarray, relu: bool) -> np.ndarray:
    if len(x) * w.size < _SMALL_PRODUCT:
        out = np.empty((len(x), len(b)), np.float32)
        _dense_loop(np.ascontiguousarray(x), w, b, relu, out)
        return out
    out = x @ w
    out += b
    return np.maximum(out, _ZERO, out=out) if relu else out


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


OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "maximum": np.maximum,
    "matmul": np.matmul,
    "dense": _dense,
    "conv2d": _conv2d,
    "relu": lambda x: np.maximum(x, _ZERO),
    "leaky_relu": lambda x, alpha: np.where(x > 0, x, x * np.float32(alpha)),
    "elu": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, _ZERO))),
    "tanh": np.tanh,
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),
    "square": np.square,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "squared_difference": lambda x, y: np.square(x - y),
    "mean": _mean,
    "reshape": lambda x, shape: x.reshape(shape),
    "columns": lambda x, start, stop: x[:, start:stop],
    "concatenate": lambda *parts, axis: np.concatenate(parts, axis),
    "cast": lambda x, dtype: x.astype(dtype),
}


class Step(NamedTuple):
    """An operation on earlier values. Values are numbered: the input, the constants, the steps."""

    operation: str
    inputs: tuple[int, ...]
    options: dict[str, Any]


class Frozen:
    """Runs steps on rows [B, D]. Its constants may be views of an array that is refreshed."""

    def __init__(self, constants: list[np.ndarray], steps: list[Step], outputs: list[int]):
        self._constants = constants
        self._outputs = outputs
        self._calls = [
            (
                functools.partial(OPERATIONS[name], **options) if options else OPERATIONS[name],
                inputs,
            )
            for name, inputs, options in steps
        ]

    def __call__(self, rows: np.ndarray) -> list[np.ndarray]:
        values = [rows, *self._constants]
        fetch = values.__getitem__
        for call, inputs in self._calls:
            values.append(call(*map(fetch, inputs)))
        return [values[index] for index in self._outputs]
