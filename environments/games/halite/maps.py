"""Halite's starting positions. A seed gives the map that it gives on Kaggle."""

import random

import numpy as np


def halite(seed: int, size: int, amount: int) -> np.ndarray:
    """Returns about `amount` halite, [size, size]: one random quarter, mirrored both ways.

    The generators, and the order of their draws, are Kaggle's.
    """
    python, numpy = random.Random(seed), np.random.RandomState(seed)
    half = (size + 1) // 2
    quarter = np.zeros((half, half), np.int64)
    for strength in range(half):
        for least in (0, half // 2):  # One deposit anywhere, and one towards the middle.
            row, column = python.randint(least, half - 1), python.randint(least, half - 1)
            quarter[row, column] = strength**2
    quarter[4 * quarter > half] *= 2
    sprouts = numpy.gumbel(0, 300, quarter.shape).astype(np.int64).clip(0)
    quarter += sprouts * numpy.binomial(1, 0.5, quarter.shape)
    core = half // 4
    quarter[half - core :, half - core :] += (
        numpy.gumbel(0, 500, (core, core)).astype(np.int64).clip(0)
    )
    quarter = (quarter * amount / max(quarter.sum(), 1) / 4).astype(np.int64)
    mirrored = np.minimum(np.arange(size), np.arange(size)[::-1])
    return quarter[np.ix_(mirrored, mirrored)]


def first_ships(size: int, players: int) -> list[int]:
    """Returns each seat's cell."""
    near, middle, far = size // 4, size // 2, 3 * size // 4
    places = {
        1: [(middle, middle)],
        2: [(middle, near), (middle, size - 1 - near)],
        4: [(near, near), (near, far), (far, near), (far, far)],
    }
    return [row * size + column for row, column in places[players]]
