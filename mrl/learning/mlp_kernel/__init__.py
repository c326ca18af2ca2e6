"""Numba kernels that run and train small MLPs several times faster than TensorFlow can."""
