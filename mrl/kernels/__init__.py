"""Compiled code that all games share, and the means to compile and cache it."""

from mrl.kernels.chance import below, pick, uniform, weighted
from mrl.kernels.jit import njit

__all__ = ["below", "njit", "pick", "uniform", "weighted"]
