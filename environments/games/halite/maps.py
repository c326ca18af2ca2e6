"""Generates Halite's initial positions. A seed gives the same map as on Kaggle."""

import random

import numpy as np


def halite(seed: int, size: int, amount: int) -> np.ndarray:
    """Returns a map, [size, size], with about `amount` halite: a random quarter, mirrored twice.

    The random generators and the order of their draws are the same as Kaggle's.
    """
    python_rng, numpy_rng = random.Random(seed), np.random.RandomState(seed)
    half = (size + 1) // 2
    quarter = np.zeros((half, half), np.int64)
    for strength in range(half):
        for low in (0, half // 2):  # One deposit anywhere, and one towards the middle.
            row, column = python_rng.randint(low, half - 1), python_rng.randint(low, half - 1)
            quarter[row, column] = strength**2
    quarter[4 * quarter > half] *= 2
    deposits = numpy_rng.gumbel(0, 300, quarter.shape).astype(np.int64).clip(0)
    quarter += deposits * numpy_rng.binomial(1, 0.5, quarter.shape)
    core = half // 4
    quarter[half - core :, half - core :] += (
        numpy_rng.gumbel(0, 500, (core, core)).astype(np.int64).clip(0)
    )
    quarter = (quarter * amount / max(quarter.sum(), 1) / 4).astype(np.int64)
    mirrored = np.minimum(np.arange(size), np.arange(size)[::-1])
    return quarter[np.ix_(mirrored, mirrored)]


def first_ships(size: int, players: int) -> list[int]:
    """Returns the cell of each seat's first ship."""
    near, middle, far = size // 4, size // 2, 3 * size // 4
    places = {
        1: [(middle, middle)],
        2: [(middle, near), (middle, size - 1 - near)],
        4: [(near, near), (near, far), (far, near), (far, far)],
    }
    return [row * size + column for row, column in places[players]]
