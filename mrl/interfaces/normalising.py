"""The running statistics of an environment that normalises its observations or rewards.

A network's weights are only valid under the statistics that they were trained with, so a run saves
both and evaluates with the statistics frozen. Each statistic is an array [3, ...] that holds the
count, the sum and the sum of squares. Statistics from several copies of an environment can
therefore be added.
"""

from collections.abc import Mapping

import numpy as np

from mrl.base import protocols

Statistics = Mapping[str, np.ndarray]
NONE: Statistics = {}


def statistics_of(environment: object) -> dict[str, np.ndarray]:
    """Returns a copy of an environment's statistics, or an empty dict if it keeps none."""
    if protocols.offers(environment, protocols.KeepsStatistics):
        return environment.statistics()
    return {}


def resume(environment: object, statistics: Statistics) -> None:
    """Sets an environment's statistics, and lets the environment keep updating them."""
    if statistics and protocols.offers(environment, protocols.KeepsStatistics):
        environment.set_statistics(statistics)


def freeze(environment: object, statistics: Statistics) -> None:
    """Sets an environment's statistics, and stops the environment from updating them."""
    if statistics and protocols.offers(environment, protocols.KeepsStatistics):
        environment.set_statistics(statistics, frozen=True)
