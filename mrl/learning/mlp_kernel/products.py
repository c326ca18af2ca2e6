"""Products of small float32 matrices, whose rows are a whole number of vectors long.

BLAS spends longer on packing such a matrix than on multiplying it, and Numba would keep the sums
of a loop in memory. So the innermost loops are written as machine code, with the sums in registers.
Nothing here checks a size.
"""

import functools
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir

from mrl.kernels import numba_internals, vectors
from mrl.kernels.jit import njit

LANES = 16  # Numbers in one vector.
_WIDE = 4 * LANES
_WORD, _REAL = ir.IntType(64), ir.FloatType()
# The rows of a wide tile, whose sums must all fit into registers.
_HEIGHT = 4 if binding.get_host_cpu_features().get("avx512f") else 1


def _address(builder: ir.IRBuilder, array: Any, indices: tuple[Any, ...], kind: Any) -> Any:
    offset = _WORD(0)
    for axis, index in enumerate(indices):
        offset = builder.add(offset, builder.mul(index, builder.extract_value(array.strides, axis)))
    return numba_internals.llvm_pointer(builder, array.data, offset, kind)


def _write_tile(
    context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any, shape: Any
) -> None:
    """Emits `out = start + a @ b` for the tile of this `shape` at `out[first, column]`."""
    out, start, a, b = numba_internals.llvm_arrays(context, builder, signature, arguments[:4])
    first, column, relu = arguments[4:]
    vector = ir.VectorType(_REAL, shape[1])
    rows = [builder.add(first, _WORD(row)) for row in range(shape[0])]
    initial = builder.load(_address(builder, start, (column,), vector), align=4)
    sums = [numba_internals.llvm_variable(builder, initial) for _ in rows]
    with numba_internals.llvm_loop(builder, builder.extract_value(b.shape, 0)) as loop:
        line = builder.load(_address(builder, b, (loop.index, column), vector), align=4)
        for row, total in zip(rows, sums):
            factor = builder.load(_address(builder, a, (row, loop.index), _REAL))
            builder.store(vectors.plus_product(builder, builder.load(total), factor, line), total)
    for row, total in zip(rows, sums):
        place = _address(builder, out, (row, column), vector)
        builder.store(vectors.relu_if(builder, relu, builder.load(total)), place, align=4)


def _tile(*shape: int) -> Any:
    """Returns an intrinsic that fills that many rows and columns of a product."""

    def tile(_: Any, out: Any, start: Any, a: Any, b: Any, row: Any, column: Any, relu: Any) -> Any:
        signature = numba.void(out, start, a, b, numba.int64, numba.int64, numba.boolean)
        return signature, functools.partial(_write_tile, shape=shape)

    return numba.extending.intrinsic(tile)


_wide_rows, _wide_row = _tile(_HEIGHT, _WIDE), _tile(1, _WIDE)
_narrow_rows, _narrow_row = _tile(8, LANES), _tile(1, LANES)


def _write_addition(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
    out, b = numba_internals.llvm_arrays(context, builder, signature, arguments[:2])
    row, source, column, factor = arguments[2:]
    vector = ir.VectorType(_REAL, LANES)
    place = _address(builder, out, (row, column), vector)
    line = builder.load(_address(builder, b, (source, column), vector), align=4)
    total = vectors.plus_product(builder, builder.load(place, align=4), factor, line)
    builder.store(total, place, align=4)


@numba.extending.intrinsic
def _add_vector(_: Any, out: Any, b: Any, row: Any, source: Any, column: Any, factor: Any) -> Any:
    signature = numba.void(out, b, numba.int64, numba.int64, numba.int64, numba.float32)
    return signature, _write_addition


def _write_adam(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
    parts, rates = numba_internals.llvm_arrays(context, builder, signature, arguments[:2])
    vector = ir.VectorType(_REAL, LANES)
    zeros = vector(None)
    places = [_address(builder, parts, (_WORD(n), *arguments[2:]), vector) for n in range(4)]
    weights, first, second, gradient = (builder.load(place, align=4) for place in places)
    factors = [builder.load(_address(builder, rates, (_WORD(n),), _REAL)) for n in range(6)]

    def weighted_sum(*pairs: tuple[int, Any]) -> Any:
        total = vector([-0.0] * LANES)
        for factor, part in pairs:
            total = vectors.plus_product(builder, total, factors[factor], part)
        return total

    def call(name: str, value: Any) -> Any:
        kind = ir.FunctionType(vector, [vector])
        function = builder.module.declare_intrinsic(f"llvm.{name}.v16f32", fnty=kind)
        return builder.call(function, [value])

    def flushed(value: Any) -> Any:
        """Rounds tiny moments to 0, before they decay into subnormal numbers, which are slow."""
        is_tiny = builder.fcmp_ordered("<", call("fabs", value), vector([1e-30] * LANES))
        return builder.select(is_tiny, zeros, value)

    first = flushed(weighted_sum((0, first), (1, gradient)))
    second = flushed(weighted_sum((2, second), (3, builder.fmul(gradient, gradient))))
    divisor = vectors.plus_product(builder, call("sqrt", second), factors[4], vector([1.0] * LANES))
    weights = vectors.plus_product(builder, weights, factors[5], builder.fdiv(first, divisor))
    for value, place in zip((weights, first, second, zeros), places):
        builder.store(value, place, align=4)


@numba.extending.intrinsic
def adam_vector(_: Any, parts: Any, rates: Any, row: Any, column: Any) -> Any:
    """Takes Adam's step in one vector of weights, and clears its gradient g.

    `parts` [4, R, W] has the weights w, the moments m and v, and g. With the six `rates` r,
    m = r0 m + r1 g, v = r2 v + r3 g², and w = w + r5 m / (√v + r4).
    """
    return numba.void(parts, rates, numba.int64, numba.int64), _write_adam


@numba.extending.intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """Returns the index of the lowest set bit of a word that is not 0."""

    def write(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return numba.int64(numba.int64), write


@njit(inline=True)
def add_row(
    out: np.ndarray, row: int, b: np.ndarray, source: int, factor: float, width: int
) -> None:
    """Adds `factor * b[source]` to `out[row]`, in the first `width` columns."""
    for column in range(0, width, LANES):
        _add_vector(out, b, row, source, column, factor)


@njit
def multiply(
    out: np.ndarray, start: np.ndarray, a: np.ndarray, b: np.ndarray, width: int, relu: bool
) -> None:
    """Sets the first `width` columns of `out` to `start + a @ b`, through a ReLU if asked.

    `start` is one row. `a` may have any strides, and spare rows and columns.
    """
    wide, count = width - width % _WIDE, len(out)
    for column in range(0, wide, _WIDE):
        for row in range(0, count - count % _HEIGHT, _HEIGHT):
            _wide_rows(out, start, a, b, row, column, relu)
        for row in range(count - count % _HEIGHT, count):
            _wide_row(out, start, a, b, row, column, relu)
    for column in range(wide, width, LANES):
        for row in range(0, count - count % 8, 8):
            _narrow_rows(out, start, a, b, row, column, relu)
        for row in range(count - count % 8, count):
            _narrow_row(out, start, a, b, row, column, relu)
