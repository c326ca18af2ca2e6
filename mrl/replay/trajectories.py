"""A ring buffer of steps from many episodes at once, in which each step knows its successor."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from mrl.replay import examples


class Trajectories(examples.Examples):
    """Stores segments of play, and joins each to the previous segment of the same environments.

    A step's fields can be rewritten, as reanalysis needs. The constructor's arguments are those of
    `Examples`.
    """

    def __init__(
        self,
        capacity: int,
        columns: Mapping[str, tuple[tuple[int, ...], Any]],
        by_action: Collection[str] = (),
    ):
        # A step without a successor has its own number.
        super().__init__(capacity, {**columns, "successors": ((), np.int64)}, by_action)
        self._tails: dict[str, np.ndarray] = {}  # The last steps of each source's latest segment.

    def extend(self, source: str, steps: Mapping[str, np.ndarray], is_first: np.ndarray) -> None:
        """Adds a segment of T steps in each of B environments.

        Args:
            source: Names the B environments.
            steps: Each field, [T, B, ...].
            is_first: Which steps begin an episode, bool [T, B].
        """
        numbers = self.added + np.arange(is_first.size).reshape(is_first.shape)
        successors = numbers.copy()
        successors[:-1] = np.where(is_first[1:], numbers[:-1], numbers[1:])
        if not is_first[0].all():
            tails = self._tails[source]
            goes_on = ~is_first[0] & (tails >= self.added - self.capacity)
            self.write(tails[goes_on], {"successors": numbers[0, goes_on]})
        fields = {**steps, "successors": successors}
        self.add({name: x.reshape(is_first.size, *x.shape[2:]) for name, x in fields.items()})
        self._tails[source] = numbers[-1]

    def follow(self, numbers: np.ndarray, length: int) -> np.ndarray:
        """Returns the numbers [length + 1, N] of N steps and of those that follow each of them.

        The last stored step of an episode is repeated to fill its column.
        """
        found = [numbers]
        for _ in range(length):
            found.append(self.read(found[-1], "successors"))
        return np.stack(found)

    def save(self) -> dict[str, Any]:
        return super().save() | {"tails": dict(self._tails)}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._tails = dict(state["tails"])
