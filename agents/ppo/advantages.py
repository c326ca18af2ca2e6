"""Generalised advantage estimation (Schulman et al. 2016), for bodies that may beget others."""

import numpy as np

from mrl.kernels.jit import njit


@njit
def estimate(
    parents: np.ndarray,
    acts: np.ndarray,
    rewards: np.ndarray,
    discounts: np.ndarray,
    values: np.ndarray,
    gae_lambda: float,
    out: np.ndarray,
) -> None:
    """Fills the zeroed `out` [E]. An entry's future is the sum over those that follow it."""
    for entry in range(len(out) - 1, -1, -1):
        future = out[entry]  # Its heirs come later, and have added themselves here.
        out[entry] = (
            rewards[entry] + discounts[entry] * future - values[entry] if acts[entry] else 0
        )
        if parents[entry] >= 0:
            out[parents[entry]] += values[entry] + gae_lambda * out[entry]
