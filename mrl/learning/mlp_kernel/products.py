"""Products of small float32 matrices, whose rows are a whole number of vectors long.

BLAS spends longer on packing such a matrix than on multiplying it, and Numba would keep the sums
of a loop in memory. So the innermost loops are written as machine code, with the sums in registers.
Nothing here checks a size.
"""

import functools
from typing import Any

import numba
import numpy as np
from llvmlite import ir

from mrl.kernels import numba_internals, vectors
from mrl.kernels.jit import njit
from mrl.learning.mlp_kernel import activations

LANES = 16  # Numbers in one vector.
_WIDE = 4 * LANES
_HEIGHT = 6  # The rows of a tile.
_WORD, _REAL = ir.IntType(64), ir.FloatType()
# A tile's sums must all fit into registers. AVX-512 has four times the room of AVX2.
_TILE_WIDTH, NARROW = (_WIDE, LANES) if vectors.has_avx512() else (LANES, LANES // 2)


def _address(builder: ir.IRBuilder, array: Any, indices: tuple[Any, ...], kind: Any) -> Any:
    offset = _WORD(0)
    for axis, index in enumerate(indices):
        offset = builder.add(offset, builder.mul(index, builder.extract_value(array.strides, axis)))
    return numba_internals.llvm_pointer(builder, array.data, offset, kind)


def _write_tile(
    context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any, shape: Any
) -> None:
    """Emits `multiply` for the tile of this `shape` at `out[first, column]`."""
    out, start, a, b = numba_internals.llvm_arrays(context, builder, signature, arguments[:4])
    first, column, activation = arguments[4:]
    vector = ir.VectorType(_REAL, shape[1])
    rows = [builder.add(first, _WORD(row)) for row in range(shape[0])]
    starts = [
        _address(builder, start, (row, column)[-signature.args[1].ndim :], vector) for row in rows
    ]
    is_slope = builder.icmp_signed("<", activation, _WORD(0))
    initial = [builder.select(is_slope, vector(None), builder.load(x, align=4)) for x in starts]
    sums = [numba_internals.llvm_variable(builder, value) for value in initial]
    with numba_internals.llvm_loop(builder, builder.extract_value(b.shape, 0)) as loop:
        line = builder.load(_address(builder, b, (loop.index, column), vector), align=4)
        for row, total in zip(rows, sums):
            factor = builder.load(_address(builder, a, (row, loop.index), _REAL))
            builder.store(vectors.plus_product(builder, builder.load(total), factor, line), total)
    activations.apply(builder, activation, sums, starts if signature.args[1].ndim == 2 else None)
    for row, total in zip(rows, sums):
        builder.store(builder.load(total), _address(builder, out, (row, column), vector), align=4)


def _tile(*shape: int) -> Any:
    """Returns an intrinsic that fills that many rows and columns of a product."""

    def tile(_: Any, out: Any, start: Any, a: Any, b: Any, row: Any, column: Any, kind: Any) -> Any:
        signature = numba.void(out, start, a, b, numba.int64, numba.int64, numba.int64)
        return signature, functools.partial(_write_tile, shape=shape)

    return numba.extending.intrinsic(tile)


_wide_rows, _wide_row = _tile(_HEIGHT, _TILE_WIDTH), _tile(1, _WIDE)
_narrow_rows, _narrow_row = _tile(_HEIGHT, NARROW), _tile(1, LANES)


def _write_sparse(
    context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any, width: int, gathers: bool
) -> None:
    """Emits `gather`, or else `scatter`, for `width` columns from the last argument on."""
    out, start, matrix, places, values = numba_internals.llvm_arrays(
        context, builder, signature, arguments[:5]
    )
    (activation, column), vector = arguments[5:], ir.VectorType(_REAL, width)
    initial = builder.load(_address(builder, start, (column,), vector), align=4)
    held = numba_internals.llvm_variable(builder, initial)
    with numba_internals.llvm_loop(builder, builder.extract_value(places.shape, 0)) as loop:
        place = builder.load(_address(builder, places, (loop.index,), _WORD))
        factor = builder.load(_address(builder, values, (loop.index,), _REAL))
        line = _address(builder, matrix, (place, column), vector)
        target, source = (held, line) if gathers else (line, held)
        sums, added = builder.load(target, align=4), builder.load(source, align=4)
        builder.store(vectors.plus_product(builder, sums, factor, added), target, align=4)
    if gathers:
        activations.apply(builder, activation, [held])
        builder.store(builder.load(held), _address(builder, out, (column,), vector), align=4)


def _sparse(width: int, gathers: bool) -> Any:
    """Returns `_write_sparse` as an intrinsic."""

    def sparse(
        _: Any, out: Any, row: Any, b: Any, places: Any, values: Any, f: Any, at: Any
    ) -> Any:
        signature = numba.void(out, row, b, places, values, numba.int64, numba.int64)
        return signature, functools.partial(_write_sparse, width=width, gathers=gathers)

    return numba.extending.intrinsic(sparse)


_gather_wide, _gather_narrow = _sparse(_WIDE, True), _sparse(LANES, True)
_scatter_wide, _scatter_narrow = _sparse(_WIDE, False), _sparse(LANES, False)


def _write_column_sums(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
    out, matrix = numba_internals.llvm_arrays(context, builder, signature, arguments[:2])
    column, vector = arguments[2], ir.VectorType(_REAL, LANES)
    place = _address(builder, out, (column,), vector)
    total = numba_internals.llvm_variable(builder, builder.load(place, align=4))
    with numba_internals.llvm_loop(builder, builder.extract_value(matrix.shape, 0)) as loop:
        line = builder.load(_address(builder, matrix, (loop.index, column), vector), align=4)
        builder.store(builder.fadd(builder.load(total), line), total)
    builder.store(builder.load(total), place, align=4)


@numba.extending.intrinsic
def add_column_sums(_: Any, out: Any, matrix: Any, column: Any) -> Any:
    """Adds the sum of a matrix's rows to the row `out`, in one vector from `column` on."""
    return numba.void(out, matrix, numba.int64), _write_column_sums


def _write_adam(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
    parts, rates = numba_internals.llvm_arrays(context, builder, signature, arguments[:2])
    vector = ir.VectorType(_REAL, NARROW)
    zeros = vector(None)
    places = [_address(builder, parts, (_WORD(n), *arguments[2:]), vector) for n in range(4)]
    weights, first, second, gradient = (builder.load(place, align=4) for place in places)
    factors = [builder.load(_address(builder, rates, (_WORD(n),), _REAL)) for n in range(6)]

    def weighted_sum(*pairs: tuple[int, Any]) -> Any:
        total = vector([-0.0] * NARROW)
        for factor, part in pairs:
            total = vectors.plus_product(builder, total, factors[factor], part)
        return total

    def call(name: str, value: Any) -> Any:
        kind = ir.FunctionType(vector, [vector])
        function = builder.module.declare_intrinsic(f"llvm.{name}.v{NARROW}f32", fnty=kind)
        return builder.call(function, [value])

    def flushed(value: Any) -> Any:
        """Rounds tiny moments to 0, before they decay into subnormal numbers, which are slow."""
        is_tiny = builder.fcmp_ordered("<", call("fabs", value), vector([1e-30] * NARROW))
        return builder.select(is_tiny, zeros, value)

    first = flushed(weighted_sum((0, first), (1, gradient)))
    second = flushed(weighted_sum((2, second), (3, builder.fmul(gradient, gradient))))
    divisor = vectors.plus_product(
        builder, call("sqrt", second), factors[4], vector([1.0] * NARROW)
    )
    weights = vectors.plus_product(builder, weights, factors[5], builder.fdiv(first, divisor))
    for value, place in zip((weights, first, second, zeros), places):
        builder.store(value, place, align=4)


@numba.extending.intrinsic
def adam_vector(_: Any, parts: Any, rates: Any, row: Any, column: Any) -> Any:
    """Takes Adam's step in `NARROW` weights, and clears their gradient g.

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
def gather(
    out: np.ndarray,
    start: np.ndarray,
    matrix: np.ndarray,
    places: np.ndarray,
    values: np.ndarray,
    width: int,
    activation: int,
) -> None:
    """Sets the first `width` columns of the row `out` to f(`start + values @ matrix[places]`)."""
    wide = width - width % _WIDE
    for column in range(0, wide, _WIDE):
        _gather_wide(out, start, matrix, places, values, activation, column)
    for column in range(wide, width, LANES):
        _gather_narrow(out, start, matrix, places, values, activation, column)


@njit(inline=True)
def scatter(
    row: np.ndarray, matrix: np.ndarray, places: np.ndarray, values: np.ndarray, width: int
) -> None:
    """Adds the outer product of `values` and `row` to `matrix[places]`, in `width` columns."""
    wide = width - width % _WIDE
    for column in range(0, wide, _WIDE):
        _scatter_wide(row, row, matrix, places, values, 0, column)
    for column in range(wide, width, LANES):
        _scatter_narrow(row, row, matrix, places, values, 0, column)


@njit
def multiply(
    out: np.ndarray, start: np.ndarray, a: np.ndarray, b: np.ndarray, width: int, activation: int
) -> None:
    """Sets the first `width` columns of `out` to f(`start + a @ b`), for one of `activations`.

    `start` is one row, or a matrix such as `out` itself. `a` may have any strides, and spare rows
    and columns. A matrix `start` takes no activation, but the negative of one: the result is then
    `a @ b` times the derivative of f where f gave `start`. It may also compute the columns up to
    the next whole vector.
    """
    tall, needed = len(out) - len(out) % _HEIGHT, width + -width % NARROW
    for column in range(0, needed - needed % _TILE_WIDTH, _TILE_WIDTH):
        for row in range(0, tall, _HEIGHT):
            _wide_rows(out, start, a, b, row, column, activation)
    for column in range(needed - needed % _TILE_WIDTH, needed, NARROW):
        for row in range(0, tall, _HEIGHT):
            _narrow_rows(out, start, a, b, row, column, activation)
    width += -width % LANES
    wide = width - width % _WIDE
    for row in range(tall, len(out)):
        for column in range(0, wide, _WIDE):
            _wide_row(out, start, a, b, row, column, activation)
        for column in range(wide, width, LANES):
            _narrow_row(out, start, a, b, row, column, activation)
