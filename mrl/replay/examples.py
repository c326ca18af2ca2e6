"""A ring of examples that stand alone, such as positions with their targets."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mrl.base import errors
from mrl.replay import checking, memory


class Examples:
    """Named columns, each with the shape and type of one example's part."""

    def __init__(self, capacity: int, columns: Mapping[str, tuple[tuple[int, ...], Any]]):
        self._capacity = capacity
        memory.check(capacity, sum(np.zeros(*column).nbytes for column in columns.values()))
        self._columns = {
            name: np.zeros((capacity, *shape), dtype) for name, (shape, dtype) in columns.items()
        }
        #: How many were ever added.
        self.added = 0

    def add(self, examples: Mapping[str, np.ndarray]) -> None:
        checking.check_finite(**examples)
        count = len(next(iter(examples.values())))
        slots = np.arange(self.added, self.added + count) % self._capacity
        for name, column in self._columns.items():
            column[slots] = examples[name]
        self.added += count

    def sample(self, rng: np.random.Generator, count: int, latest: int) -> dict[str, np.ndarray]:
        """Draws uniformly among the `latest` added, or all that it holds if they are fewer."""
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
