"""What each of a seat's units sees around it."""

from typing import NamedTuple

import numpy as np

from mrl.base import settings
from mrl.environments.games.halite import rules


class Windows(NamedTuple):
    """One kind of unit. `action[layer][rows, columns] = orders` gives each its order."""

    rows: np.ndarray  # [N]
    columns: np.ndarray  # [N]
    planes: np.ndarray  # [N, 2 * radius + 1, 2 * radius + 1, planes], wrapped round the torus.


def around_units(observation: np.ndarray, radius: int) -> tuple[Windows, Windows]:
    """Returns the windows of the seat's ships and of its shipyards, from its planes."""
    radius = settings.checked("radius", radius, int, 0, 128)
    offsets, size = np.arange(-radius, radius + 1), len(observation)

    def around(plane: int) -> Windows:
        rows, columns = np.nonzero(observation[..., plane])
        down, across = (rows[:, None] + offsets) % size, (columns[:, None] + offsets) % size
        return Windows(rows, columns, observation[down[:, :, None], across[:, None, :]])

    return around(rules.OWN_SHIPS), around(rules.OWN_YARDS)
