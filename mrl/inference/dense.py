"""A dense layer for sparse inputs, such as boards and the outputs of a ReLU.

Skipping the zeros is faster than BLAS. And unlike with BLAS, a row's result does not depend on the
other rows, to the last bit, so the result of a search does not depend on its batch.

Inputs with few zeros, such as latent states, are multiplied several rows at a time instead. That
adds the same products in the same order, and so gives the same result.
"""

import functools
from typing import Any

import numpy as np

from mrl.kernels import jit, numba_internals, vectors
from mrl.kernels.jit import njit

_LANES = 8  # The outputs of the narrowest tile.
_BLOCK_ROWS, _BLOCK_COLUMNS = 6, 16  # Their sums fill 12 of AVX2's 16 registers.


def _add_products(context: Any, builder: Any, signature: Any, arguments: Any, shape: Any) -> None:
    """Emits `out = before + x @ w` for one row `x`, and one tile of `w` that has this `shape`.

    The tile begins at `w[first, column]`.

    Numba would keep the sums in memory between the steps of a loop. Here they stay in registers,
    and the loop visits only the set bits of a word that marks the inputs which are not zero.
    """
    from llvmlite import ir

    x, w, before, out = numba_internals.llvm_arrays(context, builder, signature, arguments[:4])
    first, column, relu = arguments[4:]
    word, real, (height, width) = ir.IntType(64), ir.FloatType(), shape
    sums_type, inputs_type = ir.VectorType(real, width), ir.VectorType(real, height)

    def address(array: Any, offset: Any, kind: Any) -> Any:
        return builder.bitcast(builder.gep(array.data, [offset]), kind.as_pointer())

    start = builder.load(address(before, column, sums_type), align=4)
    sums, marks = (numba_internals.llvm_variable(builder, value) for value in (start, word(0)))
    left = builder.sub(builder.extract_value(w.shape, 0), first)
    with builder.if_else(builder.icmp_signed(">=", left, word(height))) as (whole, part):
        with whole:
            inputs = builder.load(address(x, first, inputs_type), align=4)
            flags = builder.fcmp_unordered("!=", inputs, inputs_type(None))
            builder.store(builder.zext(builder.bitcast(flags, ir.IntType(height)), word), marks)
        with part, numba_internals.llvm_loop(builder, left) as loop:
            value = builder.load(address(x, builder.add(first, loop.index), real))
            flag = builder.zext(builder.fcmp_unordered("!=", value, real(0)), word)
            builder.store(builder.or_(builder.load(marks), builder.shl(flag, loop.index)), marks)

    test, body, done = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    bits = builder.load(marks)
    builder.cbranch(builder.icmp_unsigned("!=", bits, word(0)), body, done)
    builder.position_at_end(body)
    row = builder.add(first, builder.cttz(bits, ir.IntType(1)(1)))
    builder.store(builder.and_(bits, builder.sub(bits, word(1))), marks)
    factor = builder.load(address(x, row, real))
    offset = builder.add(builder.mul(row, builder.extract_value(w.shape, 1)), column)
    weights = builder.load(address(w, offset, sums_type), align=4)
    builder.store(vectors.plus_product(builder, builder.load(sums), factor, weights), sums)
    builder.branch(test)

    builder.position_at_end(done)
    total = vectors.relu_if(builder, relu, builder.load(sums))
    builder.store(total, address(out, column, sums_type), align=4)


def _fill_block(context: Any, builder: Any, signature: Any, arguments: Any, shape: Any) -> None:
    """Emits `out = b + x @ w` for the block of `out` that has this `shape`.

    The block begins at `out[first, column]`. Its rows share each load of the weights.
    """
    from llvmlite import ir

    x, w, b, out = numba_internals.llvm_arrays(context, builder, signature, arguments[:4])
    first, column, relu = arguments[4:]
    real, sums_type = ir.FloatType(), ir.VectorType(ir.FloatType(), shape[1])
    size, width = (builder.extract_value(w.shape, axis) for axis in range(2))
    rows = [builder.add(first, ir.IntType(64)(row)) for row in range(shape[0])]

    def address(array: Any, row: Any, length: Any, at: Any, kind: Any) -> Any:
        place = builder.gep(array.data, [builder.add(builder.mul(row, length), at)])
        return builder.bitcast(place, kind.as_pointer())

    start = builder.load(address(b, first.type(0), width, column, sums_type), align=4)
    sums = [numba_internals.llvm_variable(builder, start) for _ in rows]
    with numba_internals.llvm_loop(builder, size) as loop:
        weights = builder.load(address(w, loop.index, width, column, sums_type), align=4)
        for row, total in zip(rows, sums):
            factor = builder.load(address(x, row, size, loop.index, real))
            builder.store(
                vectors.plus_product(builder, builder.load(total), factor, weights), total
            )
    for row, total in zip(rows, sums):
        result = vectors.relu_if(builder, relu, builder.load(total))
        builder.store(result, address(out, row, width, column, sums_type), align=4)


def _tile(*shape: int, emit: Any = _add_products) -> Any:
    """Returns `emit` as an intrinsic, for tiles or blocks of that shape."""
    if not jit.COMPILED:
        return None
    import numba

    def tile(
        _: Any, x: Any, w: Any, before: Any, out: Any, first: Any, column: Any, relu: Any
    ) -> Any:
        if any(each.dtype != numba.float32 or each.layout != "C" for each in (x, w, before, out)):
            return None  # The machine code assumes contiguous float32.
        signature = numba.void(x, w, before, out, numba.int64, numba.int64, numba.boolean)
        return signature, functools.partial(emit, shape=shape)

    return numba.extending.intrinsic(tile)


# A tile has up to 32 KiB of weights, which stay in the fastest cache while all rows pass.
_tile_256, _tile_128, _tile_64, _tile_32, _tile_16, _tile_8 = (
    _tile(32, 256),
    _tile(64, 128),
    _tile(64, 64),
    _tile(64, 32),
    _tile(64, 16),
    _tile(64, _LANES),
)
_block = _tile(_BLOCK_ROWS, _BLOCK_COLUMNS, emit=_fill_block)


@njit
def _suits_blocks(x: np.ndarray, b: np.ndarray) -> bool:
    """Whether a product fills a block, and at most a quarter of its first inputs are zeros."""
    if len(x) < _BLOCK_ROWS or len(b) < _BLOCK_COLUMNS:
        return False
    zeros = 0
    for row in range(_BLOCK_ROWS):
        for value in x[row]:
            zeros += value == 0
    return 4 * zeros <= _BLOCK_ROWS * x.shape[1]


@njit
def _block_layer(x: np.ndarray, w: np.ndarray, b: np.ndarray, relu: bool, out: np.ndarray) -> None:
    last_row, last_column = len(x) - _BLOCK_ROWS, len(b) - _BLOCK_COLUMNS  # The last overlap.
    for column in range(0, len(b), _BLOCK_COLUMNS):
        for row in range(0, len(x), _BLOCK_ROWS):
            _block(x, w, b, out, min(row, last_row), min(column, last_column), relu)


@njit
def _wide_layer(x: np.ndarray, w: np.ndarray, b: np.ndarray, relu: bool, out: np.ndarray) -> None:
    done = 0
    while done < len(b):
        left = len(b) - done
        width = 256
        while width > max(left, 16):
            width //= 2
        width = _LANES if len(b) < 16 else width
        height, column = 32 if width == 256 else 64, min(done, len(b) - width)  # The last overlaps.
        for first in range(0, max(len(w), 1), height):
            clips = relu and first + height >= len(w)
            for row in range(len(x)):
                before = out[row] if first else b
                if width == 256:
                    _tile_256(x[row], w, before, out[row], first, column, clips)
                elif width == 128:
                    _tile_128(x[row], w, before, out[row], first, column, clips)
                elif width == 64:
                    _tile_64(x[row], w, before, out[row], first, column, clips)
                elif width == 32:
                    _tile_32(x[row], w, before, out[row], first, column, clips)
                elif width == 16:
                    _tile_16(x[row], w, before, out[row], first, column, clips)
                else:
                    _tile_8(x[row], w, before, out[row], first, column, clips)
        done = column + width


@njit(allocates=True, reorders=True)
def _narrow_layer(x: np.ndarray, w: np.ndarray, b: np.ndarray, relu: bool, out: np.ndarray) -> None:
    column = np.empty(len(w), np.float32)
    for j in range(len(b)):
        for i in range(len(w)):
            column[i] = w[i, j]
        for row in range(len(x)):
            total = b[j]
            for i in range(len(w)):
                total += x[row, i] * column[i]
            out[row, j] = 0 if relu and total < 0 else total


@njit(allocates=True)
def _layer(x: np.ndarray, w: np.ndarray, b: np.ndarray, relu: bool, out: np.ndarray) -> None:
    if len(b) < _LANES or (len(b) < 16 and len(w) >= 32):  # A long dot product fills the vectors.
        _narrow_layer(x, w, b, relu, out)
    elif _suits_blocks(x, b):
        _block_layer(x, w, b, relu, out)
    else:
        _wide_layer(x, w, b, relu, out)


def dense(x: np.ndarray, w: np.ndarray, b: np.ndarray, relu: bool) -> np.ndarray:
    """Returns `x @ w + b` [B, N], through a ReLU if `relu`.

    The inputs `x` [B, D], the weights `w` [D, N] and the biases `b` [N] are float32.
    """
    if w.shape != x.shape[1:] + b.shape or w.ndim != 2:  # The kernels check no sizes.
        raise ValueError(f"a layer of {w.shape} and {b.shape} cannot take {x.shape}")
    if not jit.COMPILED:
        return np.maximum(x @ w + b, np.float32(0)) if relu else x @ w + b
    out = np.empty((len(x), len(b)), np.float32)
    _layer(np.ascontiguousarray(x), w, b, relu, out)
    return out
