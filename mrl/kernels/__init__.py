"""Kernels (functions compiled by Numba) that all games share, and their decorator and cache."""

from mrl.kernels.chance import below, pick, uniform, weighted
from mrl.kernels.jit import njit

__all__ = ["below", "njit", "pick", "uniform", "weighted"]
