"""LLVM code for activation functions and their derivatives, on sums that are still in registers."""

from collections.abc import Sequence

import numpy as np
from llvmlite import ir

from mrl.kernels import vectors

IDENTITY, RELU, TANH = range(3)
_TANH_LIMIT = 9.0  # Beyond it, tanh rounds to 1.
_FUSED = ["contract"]


def _tanh_coefficients() -> list[list[float]]:
    """Returns P and Q with tanh x = x P(x²) / Q(x²) ± 1e-6, from Lambert's continued fraction."""
    square = np.polynomial.Polynomial([0, 1])
    above, below = square**0, 25 * square**0
    for odd in range(23, 0, -2):
        above, below = below, odd * below + square * above
    return (np.array([above.coef, below.coef]) / below.coef[0]).astype(np.float32).tolist()


def _each(like: ir.Value, number: float) -> ir.Value:
    return like.type([number] * like.type.count)


def _tanh(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    for comparison, limit in (">", _each(x, _TANH_LIMIT)), ("<", _each(x, -_TANH_LIMIT)):
        x = builder.select(builder.fcmp_ordered(comparison, x, limit), limit, x)
    square, polynomials = builder.fmul(x, x), []
    for *lower, highest in _tanh_coefficients():
        total = _each(x, highest)
        for coefficient in reversed(lower):
            product = builder.fmul(total, square, flags=_FUSED)
            total = builder.fadd(product, _each(x, coefficient), flags=_FUSED)
        polynomials.append(total)
    return builder.fdiv(builder.fmul(x, polynomials[0]), polynomials[1])


def _result(builder: ir.IRBuilder, kind: int, x: ir.Value, output: ir.Value | None) -> ir.Value:
    if output is None:
        return _tanh(builder, x) if kind == TANH else vectors.relu_if(builder, ir.IntType(1)(1), x)
    y, zeros = builder.load(output, align=4), x.type(None)
    if kind == RELU:
        return builder.select(builder.fcmp_ordered(">", y, zeros), x, zeros)
    return builder.fmul(x, builder.fsub(_each(x, 1.0), builder.fmul(y, y)))


def apply(
    builder: ir.IRBuilder,
    activation: ir.Value,
    sums: Sequence[ir.Value],
    outputs: Sequence[ir.Value] | None = None,
) -> None:
    """Emits the code that passes vectors through an activation function f, in place.

    Args:
        builder: emits the code.
        activation: `IDENTITY`, `RELU` or `TANH`.
        sums: pointers to the vectors.
        outputs: if given, pointers to earlier outputs of f. The `activation` is then `IDENTITY`, or
            the negative of f, which multiplies each vector by the derivative of f at its output.
    """
    for kind in RELU, TANH:
        wanted = activation.type(kind if outputs is None else -kind)
        with builder.if_then(builder.icmp_signed("==", activation, wanted)):
            for index, total in enumerate(sums):
                output = None if outputs is None else outputs[index]
                builder.store(_result(builder, kind, builder.load(total), output), total)
