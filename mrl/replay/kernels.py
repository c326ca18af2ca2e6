"""Sampling from a ring of steps.

`sums` is a binary tree in an array: node i has children 2i and 2i + 1, the root is 1, and the
second half holds each slot's priority. A slot that starts no transition has priority 0.
"""

import numpy as np

from mrl.kernels.jit import njit


@njit
def set_priority(sums: np.ndarray, slot: int, priority: float) -> None:
    node = len(sums) // 2 + slot
    if sums[node] != priority:
        sums[node] = priority
        while node > 1:
            node //= 2
            sums[node] = sums[2 * node] + sums[2 * node + 1]


@njit
def set_row(sums: np.ndarray, first: int, chosen: np.ndarray, priority: float) -> None:
    """Gives the priority to the chosen among some slots in a row, and 0 to the others."""
    for i in range(len(chosen)):
        set_priority(sums, first + i, priority * chosen[i])


@njit
def set_priorities(sums: np.ndarray, slots: np.ndarray, priorities: np.ndarray) -> None:
    for i in range(len(slots)):
        set_priority(sums, slots[i], priorities[i])


@njit
def draw(sums: np.ndarray, uniforms: np.ndarray, slots: np.ndarray) -> None:
    """Fills `slots` in proportion to priority."""
    half = len(sums) // 2
    for i in range(len(slots)):
        node, left = 1, uniforms[i] * sums[1]
        while node < half:
            node *= 2
            # Rounding must not lead into an empty branch.
            right = (left >= sums[node]) & (sums[node + 1] > 0)
            left -= sums[node] * right
            node += right
        slots[i] = node - half


@njit
def look_ahead(
    priorities: np.ndarray,
    rewards: np.ndarray,
    discounts: np.ndarray,
    slots: np.ndarray,
    bodies: int,
    n_step: int,
    discount: float,
    out_returns: np.ndarray,
    out_discounts: np.ndarray,
    out_slots: np.ndarray,
) -> None:
    """Walks up to `n_step` steps from each slot, stopping where the episode, or the data, ends."""
    for i in range(len(slots)):
        slot, gain, weight = slots[i], 0.0, 1.0
        for _ in range(n_step):
            if priorities[slot] == 0:
                break
            gain += weight * rewards[slot]
            weight *= discount * discounts[slot]
            slot += bodies if slot + bodies < len(rewards) else bodies - len(rewards)
        out_returns[i], out_discounts[i], out_slots[i] = gain, weight, slot


@njit
def stretch(priorities: np.ndarray, drawn: np.ndarray, out: np.ndarray) -> None:
    """Fills `out` [B, T + 1] with slots in a row up to each drawn one. An episode's end repeats."""
    for i in range(len(drawn)):
        slot = drawn[i]
        for _ in range(out.shape[1] - 2):
            if priorities[slot - 1] > 0:
                slot = (slot - 1) % len(priorities)
        for step in range(out.shape[1]):
            out[i, step] = slot
            if priorities[slot] > 0:
                slot = (slot + 1) % len(priorities)
