"""A convolutional layer that reads its patches in place, and keeps its sums in registers.

Each output is summed in one fixed order. So, unlike with BLAS, an image's result does not depend on
the other images of its batch, to the last bit.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mrl.kernels import jit, numba_internals, vectors
from mrl.kernels.jit import njit

# A tile of outputs has this many positions and filters. It fills twelve of AVX2's registers.
_POSITIONS, _FILTERS = 6, 16


def _write_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """Emits `out[rows[i], column:column + 16] = b + patch(starts[i]) @ w` for six positions i.

    `x` is the contiguous batch of images, whose lines are `pitch` numbers apart. `w` is
    [kernel height, kernel width × channels, filters], so each line of a patch is contiguous in `x`.
    """
    from llvmlite import ir

    x, w, b, out, starts, rows = numba_internals.llvm_arrays(
        context, builder, signature, arguments[:6]
    )
    pitch, column, relu = arguments[6:]
    word, vector = ir.IntType(64), ir.VectorType(ir.FloatType(), _FILTERS)
    height, length, filters = (builder.extract_value(w.shape, axis) for axis in range(3))

    def filters_at(array: Any, row: Any) -> Any:
        offset = builder.add(builder.mul(row, filters), column)
        return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())

    def read(array: Any) -> list[Any]:
        return [builder.load(builder.gep(array.data, [word(i)])) for i in range(_POSITIONS)]

    patches = [builder.gep(x.data, [start]) for start in read(starts)]
    biases = builder.load(filters_at(b, word(0)), align=4)
    sums = [numba_internals.llvm_variable(builder, biases) for _ in patches]
    with (
        numba_internals.llvm_loop(builder, height) as line,
        numba_internals.llvm_loop(builder, length) as place,
    ):
        row = builder.add(builder.mul(line.index, length), place.index)
        weights = builder.load(filters_at(w, row), align=4)
        offset = builder.add(builder.mul(line.index, pitch), place.index)
        for patch, total in zip(patches, sums):
            pixel = builder.load(builder.gep(patch, [offset]))
            builder.store(vectors.plus_product(builder, builder.load(total), pixel, weights), total)
    for row, total in zip(read(rows), sums):
        result = vectors.relu_if(builder, relu, builder.load(total))
        builder.store(result, filters_at(out, row), align=4)


def _intrinsic() -> Any:
    """Returns `_write_tile` as a function that a kernel can call."""
    import numba

    def tile(_, x, w, b, out, starts, rows, pitch, column, relu):  # type: ignore[no-untyped-def]
        return numba.void(x, w, b, out, starts, rows, pitch, numba.int64, relu), _write_tile

    return numba.extending.intrinsic(tile)


_tile: Any = _intrinsic() if jit.COMPILED else None


@njit(allocates=True)
def _convolve(
    x: np.ndarray, w: np.ndarray, b: np.ndarray, down: int, across: int, relu: bool, out: np.ndarray
) -> None:
    count, height, width, filters = out.shape
    pitch, positions = x.shape[2] * x.shape[3], count * height * width
    starts, rows = np.empty(_POSITIONS, np.int64), np.empty(_POSITIONS, np.int64)
    image = top = left = position = 0
    for _ in range(0, positions, _POSITIONS):
        for i in range(_POSITIONS):
            starts[i] = (image * x.shape[1] + top * down) * pitch + left * across * x.shape[3]
            rows[i] = position
            if position + 1 < positions:  # The last tile repeats the last position.
                position, left = position + 1, left + 1
                if left == width:
                    left, top = 0, top + 1
                if top == height:
                    top, image = 0, image + 1
        for column in range(0, filters, _FILTERS):
            _tile(x, w, b, out, starts, rows, pitch, column, relu)


def _padded(x: np.ndarray, window: Sequence[int], strides: Sequence[int]) -> np.ndarray:
    """Surrounds images with the zeros of TensorFlow's `SAME` padding."""
    count, height, width, channels = x.shape
    down, across = (
        max((size - 1) // stride * stride + side - size, 0)
        for size, side, stride in zip((height, width), window, strides)
    )
    if not down + across:
        return x
    padded = np.zeros((count, height + down, width + across, channels), x.dtype)
    padded[:, down // 2 : down // 2 + height, across // 2 : across // 2 + width] = x
    return padded


def conv2d(
    x: np.ndarray,
    w: np.ndarray,
    b: np.ndarray | None = None,
    *,
    strides: Sequence[int],
    same: bool,
    relu: bool = False,
) -> np.ndarray:
    """Returns the convolution of a batch of images, [B, H', W', F].

    Args:
        x: the images, [B, H, W, C].
        w: the weights, [kernel height, kernel width, C, F].
        b: the biases [F], if there are any.
        strides: the steps between patches, down and across.
        same: whether the padding is TensorFlow's `SAME`, and not `VALID`.
        relu: whether the result goes through a ReLU.
    """
    (down, across), (*window, channels, filters) = strides, w.shape
    b = np.zeros(filters, w.dtype) if b is None else b
    x = _padded(x, window, strides) if same else x
    count, height, width, depth = x.shape
    fits = 0 < window[0] <= height and 0 < window[1] <= width and min(strides) > 0
    if not fits or depth != channels or b.shape != (filters,):  # The kernel checks no sizes.
        raise ValueError(f"a convolution of {w.shape} and {b.shape} cannot take {x.shape}")
    if not (jit.COMPILED and x.dtype == w.dtype == b.dtype == np.float32):
        patches = np.lib.stride_tricks.sliding_window_view(x, window, axis=(1, 2))
        sums = np.tensordot(patches[:, ::down, ::across].transpose(0, 1, 2, 4, 5, 3), w, 3) + b
        return np.maximum(sums, 0) if relu else sums
    if spare := -filters % _FILTERS:
        w, b = (np.concatenate([y, np.zeros((*y.shape[:-1], spare), y.dtype)], -1) for y in (w, b))
    sides = (height - window[0]) // down + 1, (width - window[1]) // across + 1
    out = np.empty((count, *sides, len(b)), np.float32)
    x, w, b = map(np.ascontiguousarray, (x, w.reshape(window[0], -1, len(b)), b))
    _convolve(x, w, b, down, across, relu, out)
    return out[..., :filters]
