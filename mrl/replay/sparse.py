"""Storage for rows with one number for each of very many actions, of which few are legal."""

import math
from typing import Any

import numpy as np

from mrl.base import errors
from mrl.replay import memory

#: The number of actions from which masks and policies are stored sparsely.
MIN_WIDTH = 1024
#: The bytes that a row takes in addition to its entries.
ROW_OVERHEAD = 128
_SAMPLES = 15  # A row's background is the median of about this many of its numbers.
_FIRST_CHECK = 64  # After this many rows, their mean size says whether the full store would fit.
_MISMATCH = "the saved replay has another capacity or game"


class SparseRows:
    """An array [capacity, width] that stores only what differs from each row's background.

    The background is a row's usual value: 0 in a mask with few legal moves, 1 in a mask with few
    illegal ones, and -1 in AlphaZero's policies. Any row comes back exactly as it was stored.

    Args:
        capacity: The number of rows.
        width: The length of a row.
        dtype: The type of its numbers.
    """

    def __init__(self, capacity: int, width: int, dtype: Any = np.float32):
        self._width, self._entry = width, np.dtype([("column", np.int32), ("value", dtype)])
        self._backgrounds = np.zeros(capacity, dtype)
        self._entries = [b""] * capacity
        self._rows_seen = self._bytes_seen = 0

    def __setitem__(self, slots: slice | np.ndarray, rows: np.ndarray) -> None:
        """Stores a row for each slot, and raises `UsageError` if a store of such would not fit."""
        places = range(len(self._entries))[slots] if isinstance(slots, slice) else slots
        rows = np.reshape(rows, (len(places), self._width))
        for slot, row in zip(places, rows):
            sample = np.sort(row[:: -(-self._width // _SAMPLES)])
            self._backgrounds[slot] = background = sample[len(sample) // 2]
            columns = np.flatnonzero(row != background)
            entries = np.empty(len(columns), self._entry)
            entries["column"], entries["value"] = columns, row[columns]
            self._entries[slot] = entries.tobytes()
            self._rows_seen += 1
            self._bytes_seen += entries.nbytes + ROW_OVERHEAD
            if self._rows_seen == _FIRST_CHECK:
                memory.check(len(self._entries), self._bytes_seen // _FIRST_CHECK)

    def take(self, slots: np.ndarray, axis: int = 0) -> np.ndarray:
        """Returns whole rows, [*slots.shape, width]. The axis must be 0."""
        counts, entries = self._joined([self._entries[slot] for slot in slots.flat])
        rows = np.repeat(self._backgrounds[slots.ravel(), None], self._width, 1)
        rows[np.repeat(np.arange(slots.size), counts), entries["column"]] = entries["value"]
        return rows.reshape(*slots.shape, self._width)

    def save(self, count: int) -> dict[str, Any]:
        """Returns a copy of the first `count` rows, as a few arrays."""
        counts, entries = self._joined(self._entries[:count])
        parts = {"columns": entries["column"].copy(), "values": entries["value"].copy()}
        backgrounds = self._backgrounds[:count].copy()
        return {"width": self._width, "backgrounds": backgrounds, "counts": counts, **parts}

    def restore(self, saved: dict[str, Any] | np.ndarray, count: int) -> None:
        """Replaces the first `count` rows with the result of `save`, or with whole rows."""
        if isinstance(saved, np.ndarray):
            shape = len(saved), math.prod(saved.shape[1:])
        else:
            shape = len(saved["counts"]), saved["width"]
        if shape != (min(count, len(self._entries)), self._width):
            raise errors.UsageError(_MISMATCH)
        if isinstance(saved, np.ndarray):
            self[: len(saved)] = saved
            return
        entries = np.empty(len(saved["columns"]), self._entry)
        entries["column"], entries["value"] = saved["columns"], saved["values"]
        rows = np.split(entries, np.cumsum(saved["counts"]))[:-1]
        self._entries[: len(rows)] = [row.tobytes() for row in rows]
        self._backgrounds[: len(rows)] = saved["backgrounds"]

    def _joined(self, rows: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
        """Returns the number of entries in each of some rows, and all entries end to end."""
        counts = np.fromiter(map(len, rows), np.int64, len(rows)) // self._entry.itemsize
        return counts, np.frombuffer(b"".join(rows), self._entry)


#: One field of all the slots of a replay.
Column = np.ndarray | SparseRows


def is_wide(width: int) -> bool:
    """Whether rows with one number for each of so many actions are stored sparsely."""
    return width >= MIN_WIDTH


def save(column: Column, count: int) -> Any:
    """Returns a copy of the first `count` rows of a column."""
    return column.save(count) if isinstance(column, SparseRows) else column[:count].copy()


def restore(column: Column, saved: Any, count: int) -> None:
    """Replaces the first `count` rows of a column with what `save` returned."""
    if isinstance(column, SparseRows):
        column.restore(saved, count)
    elif np.shape(saved) in (column[:count].shape, ()):
        column[:count] = saved
    else:
        raise errors.UsageError(_MISMATCH)
