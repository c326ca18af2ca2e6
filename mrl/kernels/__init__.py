"""Kernels (functions compiled by Numba) that all games share, and their decorator and cache."""

from mrl.kernels.chance import below, pick, uniform, weighted
from mrl.kernels.entities import entity_writer, pair_writer
from mrl.kernels.jit import njit

__all__ = ["below", "entity_writer", "njit", "pair_writer", "pick", "uniform", "weighted"]
