"""A ring buffer of independent training examples, such as positions with their targets."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mrl.base import errors
from mrl.replay import checking, memory


class Examples:
    """A ring buffer that stores each field of its examples in a named array."""

    def __init__(self, capacity: int, columns: Mapping[str, tuple[tuple[int, ...], Any]]):
        """Allocates the buffer.

        Args:
            capacity: Number of examples to keep. Further examples overwrite the oldest.
            columns: The shape and dtype of each field of one example, by the field's name.
        """
        self._capacity = capacity
        memory.check(capacity, sum(np.zeros(*column).nbytes for column in columns.values()))
        self._columns = {
            name: np.zeros((capacity, *shape), dtype) for name, (shape, dtype) in columns.items()
        }
        #: Number of examples added so far, including those that have been overwritten.
        self.added = 0

    def add(self, examples: Mapping[str, np.ndarray]) -> None:
        """Adds N examples, given as one array [N, ...] for each field."""
        checking.check_finite(**examples)
        count = len(next(iter(examples.values())))
        slots = np.arange(self.added, self.added + count) % self._capacity
        for name, column in self._columns.items():
            column[slots] = examples[name]
        self.added += count

    def sample(self, rng: np.random.Generator, count: int, latest: int) -> dict[str, np.ndarray]:
        """Samples `count` examples uniformly, with replacement, from the `latest` most recent."""
        ages = rng.integers(min(latest, self.added, self._capacity), size=count)
        slots = (self.added - 1 - ages) % self._capacity
        return {name: column.take(slots, 0) for name, column in self._columns.items()}

    def save(self) -> dict[str, Any]:
        columns = {name: column[: self.added].copy() for name, column in self._columns.items()}
        return {"columns": columns, "added": self.added}

    def restore(self, state: dict[str, Any]) -> None:
        for name, column in self._columns.items():
            if state["columns"][name].shape != column[: state["added"]].shape:
                raise errors.UsageError("the saved replay has another capacity or game")
            column[: state["added"]] = state["columns"][name]
        self.added = state["added"]
