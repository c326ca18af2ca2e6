"""Cuts square windows out of a Halite observation, one centred on each of the seat's units."""

from typing import NamedTuple

import numpy as np

from mrl.base import settings
from mrl.environments.games.halite import rules


class Windows(NamedTuple):
    """The windows of N units of one kind. `action[layer][rows, columns] = orders` commands them.

    Attributes:
        rows: The row of each unit, [N].
        columns: The column of each unit, [N].
        planes: The windows, [N, 2 * radius + 1, 2 * radius + 1, planes]. They wrap around the
            torus.
    """

    rows: np.ndarray
    columns: np.ndarray
    planes: np.ndarray


def around_units(observation: np.ndarray, radius: int) -> tuple[Windows, Windows]:
    """Returns the windows around the seat's ships, and those around its shipyards.

    Args:
        observation: The seat's planes, [size, size, planes].
        radius: The number of cells that a window extends from its unit in each direction.
    """
    radius = settings.checked("radius", radius, int, 0, 128)
    offsets, size = np.arange(-radius, radius + 1), len(observation)

    def around(plane: int) -> Windows:
        rows, columns = np.nonzero(observation[..., plane])
        down, across = (rows[:, None] + offsets) % size, (columns[:, None] + offsets) % size
        return Windows(rows, columns, observation[down[:, :, None], across[:, None, :]])

    return around(rules.OWN_SHIPS), around(rules.OWN_YARDS)
