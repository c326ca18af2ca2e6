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
        self._capacity = capacity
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
        slots = np.arange(self.added, self.added + count) % self._capacity
        for name, column in self._columns.items():
            column[slots] = examples[name]
        self.added += count

    def sample(self, rng: np.random.Generator, count: int, latest: int) -> dict[str, np.ndarray]:
        """Samples `count` examples uniformly, with replacement, from the `latest` most recent."""
        ages = rng.integers(min(latest, self.added, self._capacity), size=count)
        slots = (self.added - 1 - ages) % self._capacity
        return {
            name: column.take(slots, 0).reshape(count, *self._shapes[name])
            for name, column in self._columns.items()
        }

    def save(self) -> dict[str, Any]:
        columns = {name: sparse.save(column, self.added) for name, column in self._columns.items()}
        return {"columns": columns, "added": self.added}

    def restore(self, state: dict[str, Any]) -> None:
        for name, column in self._columns.items():
            sparse.restore(column, state["columns"][name], state["added"])
        self.added = state["added"]
