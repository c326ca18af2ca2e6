"""LLVM code for vectors of float32, shared by the intrinsics that multiply matrices."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from llvmlite.ir import IRBuilder, Value


def has_avx512() -> bool:
    """Returns whether Numba compiles for AVX-512, which `NUMBA_CPU_NAME=haswell` rules out."""
    import numba
    from llvmlite import binding

    return numba.config.CPU_NAME is None and bool(binding.get_host_cpu_features().get("avx512f"))


def plus_product(builder: "IRBuilder", sums: "Value", factor: "Value", vector: "Value") -> "Value":
    """Emits `sums + factor * vector` for a scalar `factor`, as a fused multiply-add if possible."""
    from llvmlite import ir  # Not at the top: a submission holds this module, and may lack LLVM.

    first_lane = builder.insert_element(vector.type(None), factor, ir.IntType(64)(0))
    lanes = ir.VectorType(ir.IntType(32), vector.type.count)(None)
    spread = builder.shuffle_vector(first_lane, first_lane, lanes)
    return builder.fadd(sums, builder.fmul(spread, vector, flags=["contract"]), flags=["contract"])


def relu_if(builder: "IRBuilder", condition: "Value", vector: "Value") -> "Value":
    """Emits `max(vector, 0) if condition else vector`, which keeps a NaN."""
    zeros = vector.type(None)
    clipped = builder.select(builder.fcmp_ordered("<", vector, zeros), zeros, vector)
    return builder.select(condition, clipped, vector)
