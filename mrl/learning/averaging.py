"""A running average of a network's weights."""

from typing import Any

import numpy as np

from mrl.inference import frozen
from mrl.learning import bound, variables


class WeightAverage:
    """Averages a network's weights over about the latest `share` of its training.

    The average does what a falling learning rate would, without knowing when the run will end.
    """

    def __init__(self, network: bound.BoundNetwork, share: float):
        self._network, self._share, self._weights = network, share, network.weights.copy()

    def add(self, count: int) -> None:
        """Moves the average towards the network's weights, which it is given the `count`th time."""
        step = np.float32(1 / max(1, self._share * count))
        self._weights += step * (self._network.weights - self._weights)

    def restart(self) -> None:
        """Sets the average to the network's present weights."""
        self._weights[:] = self._network.weights

    def graph(self) -> frozen.SavedGraph:
        """Returns the network's frozen graph with the averaged weights."""
        present = self._network.weights.copy()
        self._network.refresh(self._weights)
        graph = self._network.graph()
        self._network.refresh(present)
        return graph

    def save(self) -> dict[str, np.ndarray]:
        """Returns a copy of the averaged weights, by the names of their variables."""
        return self._network.split(self._weights.copy())

    def restore(self, saved: Any) -> None:
        """Restores what `save` returned."""
        weights = variables.matched(saved, self._network.views)
        self._weights[:] = np.concatenate(list(weights.values()), None)
