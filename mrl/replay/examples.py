"""A ring buffer of independent training examples, such as positions with their targets."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from mrl.replay import checking, memory, sparse


class Examples:
    """A ring buffer that stores each field of its examples in a named array."""

    def __init__(
        self,
        capacity: int,
        columns: Mapping[str, tuple[tuple[int, ...], Any]],
        by_action: Collection[str] = (),
    ):
        """Allocates the buffer.

        Args:
            capacity: Number of examples to keep. Further examples overwrite the oldest.
            columns: The shape and dtype of each field of one example, by the field's name.
            by_action: The fields whose last axis has the actions, with one value for all illegal
                ones. From 1,024 actions on, only the legal ones are stored.
        """
        self.capacity = capacity
        self._shapes = {name: shape for name, (shape, _) in columns.items()}
        wide = {x for x in columns if x in by_action and sparse.is_wide(self._shapes[x][-1])}
        sizes = (
            sparse.ROW_OVERHEAD if x in wide else np.zeros(*columns[x]).nbytes for x in columns
        )
        memory.check(capacity, sum(sizes))
        self._columns: dict[str, sparse.Column] = {
            name: sparse.SparseRows(capacity, math.prod(shape), dtype)
            if name in wide
            else np.zeros((capacity, *shape), dtype)
            for name, (shape, dtype) in columns.items()
        }
        #: Number of examples added so far, including those that have been overwritten.
        self.added = 0

    def add(self, examples: Mapping[str, np.ndarray]) -> None:
        """Adds N examples, given as one array [N, ...] for each field."""
        checking.check_finite(**examples)
        count = len(next(iter(examples.values())))
        self.write(
            np.arange(self.added, self.added + count), {x: examples[x] for x in self._columns}
        )
        self.added += count

    def sample(self, rng: np.random.Generator, count: int, latest: int) -> dict[str, np.ndarray]:
        """Samples `count` examples uniformly, with replacement, from the `latest` most recent."""
        numbers = self.draw(rng, count, latest)
        return {name: self.read(numbers, name) for name in self._columns}

    def draw(self, rng: np.random.Generator, count: int, latest: int) -> np.ndarray:
        """Returns the numbers of the examples that `sample` would. The first ever added is 0."""
        return self.added - 1 - rng.integers(min(latest, self.added, self.capacity), size=count)

    def read(self, numbers: np.ndarray, name: str) -> np.ndarray:
        """Returns one field, [*numbers.shape, ...], of examples that are still stored."""
        found = self._columns[name].take(numbers % self.capacity, 0)
        return found.reshape(*numbers.shape, *self._shapes[name])

    def write(self, numbers: np.ndarray, fields: Mapping[str, np.ndarray]) -> None:
        """Replaces some fields of the examples with these `numbers` [N]."""
        for name, values in fields.items():
            self._columns[name][numbers % self.capacity] = values

    def save(self) -> dict[str, Any]:
        columns = {name: sparse.save(column, self.added) for name, column in self._columns.items()}
        return {"columns": columns, "added": self.added}

    def restore(self, state: dict[str, Any]) -> None:
        for name, column in self._columns.items():
            sparse.restore(column, state["columns"][name], state["added"])
        self.added = state["added"]
