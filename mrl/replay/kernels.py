"""Numba kernels that write to a replay's ring buffer and sample from it.

`sums` is a sum tree stored in an array: node i has children 2i and 2i + 1, the root is node 1, and
the second half of the array holds each slot's priority. A slot that starts no transition has
priority 0. `ring` [capacity, D] holds the observations, and `marks` [capacity] holds the
`nonzero_mask` of each.
"""

import numpy as np

from mrl.kernels.jit import njit


@njit
def set_priority(sums: np.ndarray, slot: int, priority: float) -> None:
    """Sets one slot's priority, and updates the sums above it."""
    node = len(sums) // 2 + slot
    if sums[node] != priority:
        sums[node] = priority
        while node > 1:
            node //= 2
            sums[node] = sums[2 * node] + sums[2 * node + 1]


@njit
def set_row(sums: np.ndarray, first: int, chosen: np.ndarray, priority: float) -> None:
    """Sets the priority of slot `first + i` to `priority` where `chosen[i]`, and otherwise to 0."""
    for i in range(len(chosen)):
        set_priority(sums, first + i, priority * chosen[i])


@njit
def set_priorities(sums: np.ndarray, slots: np.ndarray, priorities: np.ndarray) -> None:
    """Sets the priorities of many slots, and updates the sums one level of the tree at a time."""
    half, one = np.uint64(len(sums) // 2), np.uint64(1)
    for i in range(len(slots)):
        sums[half + np.uint64(slots[i])] = priorities[i]
    level = one
    while half >> level:
        if half >> level <= len(slots):  # A small level is quicker to sum whole.
            for each in range(half >> level, half >> (level - one)):
                sums[each] = sums[each + each] + sums[each + each + one]
        else:
            for i in range(len(slots)):
                node = (half + np.uint64(slots[i])) >> level
                sums[node] = sums[node + node] + sums[node + node + one]
        level += one


@njit
def nonzero_mask(row: np.ndarray) -> int:
    """Splits a row into up to 64 blocks, and returns a mask with a bit for each non-zero block."""
    word, span = 0, (len(row) + 63) // 64
    if span == 1:
        for column in range(len(row)):
            word |= int(row[column] != 0) << column
        return word
    for first in range(0, len(row), 64):
        count = 0
        for column in range(np.uint64(first), np.uint64(min(first + 64, len(row)))):
            count += row[column] != 0
        if count:
            for column in range(first, min(first + 64, len(row))):
                if row[column] != 0:
                    word |= 1 << (column // span)
    return word


@njit
def put_rows(ring: np.ndarray, marks: np.ndarray, first: int, rows: np.ndarray) -> None:
    """Writes `rows` and their masks to consecutive slots, starting at the slot `first`.

    A block that is zero in both the old row and the new row is skipped.
    """
    span = (ring.shape[1] + 63) // 64
    for index in range(len(rows)):
        row, word = rows[index], nonzero_mask(rows[index])
        for bit in range(min(64, len(row))):
            if span == 1 or (word | marks[first + index]) >> bit & 1:
                for column in range(bit * span, min(bit * span + span, len(row))):
                    ring[first + index, column] = row[column]
        marks[first + index] = word


@njit
def add_step(
    sums: np.ndarray,
    ring: np.ndarray,
    marks: np.ndarray,
    slot: int,
    priority: float,
    rows: np.ndarray,
) -> bool:
    """Gives `slot` a priority, and writes the next observation, `rows` [1, D], to the next slot.

    Returns:
        Whether the observation is finite. If it is not, nothing is changed.
    """
    count = 0
    for column in range(rows.shape[1]):
        count += np.abs(rows[0, column]) < np.float32(np.inf)
    is_finite = count == rows.shape[1]
    if is_finite:
        set_priority(sums, slot, priority)
        set_priority(sums, (slot + 1) % len(ring), 0.0)
        put_rows(ring, marks, (slot + 1) % len(ring), rows)
    return is_finite


@njit
def draw(sums: np.ndarray, uniforms: np.ndarray, slots: np.ndarray) -> None:
    """Fills `slots` with samples drawn in proportion to priority. Overwrites `uniforms`."""
    half, one = len(sums) // 2, np.uint64(1)
    for i in range(len(slots)):
        slots[i], uniforms[i] = 1, uniforms[i] * sums[1]
    # All samples descend the tree together, level by level, so their memory reads overlap.
    while len(slots) and slots[0] < half:
        for i in range(len(slots)):
            node = np.uint64(2 * slots[i])
            # Rounding must not lead into an empty branch.
            right = (uniforms[i] >= sums[node]) & (sums[node + one] > 0)
            uniforms[i] -= sums[node] * right
            slots[i] = 2 * slots[i] + right
    for i in range(len(slots)):
        slots[i] -= half


@njit
def importance_weights(
    priorities: np.ndarray, exponent: float, slots: np.ndarray, out: np.ndarray
) -> None:
    """Fills `out` [K, B] with (p_min / p)^exponent, where p_min is the lowest of a row's slots."""
    for k in range(len(slots)):
        lowest = np.inf
        for slot in slots[k]:
            lowest = min(lowest, priorities[slot])
        for b in range(slots.shape[1]):
            ratio = lowest / priorities[slots[k, b]]
            out[k, b] = ratio if exponent == 1 else ratio**exponent


@njit
def n_step_returns(
    priorities: np.ndarray,
    rewards: np.ndarray,
    discounts: np.ndarray,
    strays: np.ndarray,
    slots: np.ndarray,
    bodies: int,
    n_step: int,
    discount: float,
    out_returns: np.ndarray,
    out_discounts: np.ndarray,
    out_slots: np.ndarray,
) -> None:
    """Computes the n-step return, the bootstrap discount and the bootstrap slot for each slot.

    A return has fewer than `n_step` terms where the episode or the stored data end. It also stops
    before any later step that `strays` flags as off-policy.
    """
    for i in range(len(slots)):
        slot, gain, weight = slots[i], 0.0, 1.0
        for step in range(n_step):
            if priorities[slot] == 0 or (step > 0 and strays[slot]):
                break
            gain += weight * rewards[slot]
            weight *= discount * discounts[slot]
            slot += bodies if slot + bodies < len(rewards) else bodies - len(rewards)
        out_returns[i], out_discounts[i], out_slots[i] = gain, weight, slot


@njit
def sequence_slots(priorities: np.ndarray, drawn: np.ndarray, out: np.ndarray) -> None:
    """Fills `out` [B, T + 1] with the consecutive slots of a sequence that has each drawn slot.

    The drawn slot is the last of the T steps, unless its episode has too few steps before it. After
    the end of an episode, the slot of its last observation is repeated.
    """
    for i in range(len(drawn)):
        slot = drawn[i]
        for _ in range(out.shape[1] - 2):
            if priorities[slot - 1] > 0:
                slot = (slot - 1) % len(priorities)
        for step in range(out.shape[1]):
            out[i, step] = slot
            if priorities[slot] > 0:
                slot = (slot + 1) % len(priorities)
