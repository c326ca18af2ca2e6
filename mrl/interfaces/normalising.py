"""The running statistics of an environment that normalises its observations or rewards.

Weights are only good under the statistics that they were trained with. So a run saves both, and
plays its tests with the statistics frozen. Each statistic is an array [3, ...] of sums: of 1, of
the values, and of their squares. Those of several copies of an environment therefore add up.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mrl.base import protocols

Statistics = Mapping[str, np.ndarray]
NONE: Statistics = {}


def statistics_of(environment: Any) -> dict[str, np.ndarray]:
    """Returns a copy of an environment's statistics; none if it does not normalise."""
    return (
        environment.statistics() if protocols.offers(environment, protocols.KeepsStatistics) else {}
    )


def resume(environment: Any, statistics: Statistics) -> None:
    """Gives an environment statistics, which it goes on updating."""
    if statistics and protocols.offers(environment, protocols.KeepsStatistics):
        environment.set_statistics(statistics)


def freeze(environment: Any, statistics: Statistics) -> None:
    """Gives an environment statistics, which it no longer updates."""
    if statistics and protocols.offers(environment, protocols.KeepsStatistics):
        environment.set_statistics(statistics, frozen=True)
