"""The observations of a replay. Pictures stay bytes, and each frame of a stack is kept once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl.base import errors
from mrl.replay import kernels

_MOST_TO_COPY = 1 << 28  # Bytes. A larger array is saved as a view, and restored by taking it over.


class Picture(NamedTuple):
    """Columns of a row that are bytes times `scale`, with `frames` of them on the last axis."""

    columns: slice
    scale: Any
    frames: int


def saved(array: np.ndarray) -> np.ndarray:
    return array.copy() if array.nbytes <= _MOST_TO_COPY else array


def restored(array: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Returns `array`, or one in its place, that begins with `start`."""
    if start.shape[1:] != array.shape[1:] or len(start) > len(array):
        raise errors.UsageError("the saved replay has another capacity or observation size")
    if start.nbytes > _MOST_TO_COPY and len(start) == len(array) and start.flags.owndata:
        return start
    array[: len(start)] = start
    return array


def bytes_each(size: int, pictures: Sequence[Picture]) -> int:
    """Returns what one observation takes."""
    widths = [picture.columns.stop - picture.columns.start for picture in pictures]
    return 4 * (size - sum(widths)) + sum(n // each.frames for n, each in zip(widths, pictures))


class Observations:
    """A ring of float32 rows.

    Attributes:
        rows: [capacity, D].
        marks: a word for each row. Its bit i is set unless the i-th 64th of the row is all 0.
    """

    def __init__(self, capacity: int, size: int):
        self.rows = np.zeros((capacity, size), np.float32)
        self.marks = np.zeros(capacity, np.int64)

    def put(self, written: int, rows: np.ndarray, is_first: bool) -> None:
        """Adds the rows [N, D] of one step, after that many others."""
        kernels.put_rows(self.rows, self.marks, written % len(self.rows), rows)

    def take(self, slots: np.ndarray) -> np.ndarray:
        return self.rows.take(slots, 0)

    def save(self, written: int) -> dict[str, Any]:
        return {"observations": saved(self.rows[:written])}

    def restore(self, state: dict[str, Any]) -> None:
        self.rows = restored(self.rows, state["observations"])
        kernels.put_rows(self.rows, self.marks, 0, self.rows[: len(state["observations"])])


class WithPictures(Observations):
    """Keeps only the other columns as `rows`.

    A stack's earlier frames are those of the steps before it, and zeros before an episode's start.
    So the ring of its frames is some steps longer than that of the rows.
    """

    def __init__(self, capacity: int, size: int, pictures: Sequence[Picture], bodies: int):
        self._size, self._pictures, self._bodies = size, pictures, bodies
        self._others = np.delete(np.arange(size), np.r_[*(each.columns for each in pictures)])
        super().__init__(capacity, len(self._others))
        self._frames = [
            np.zeros((capacity + (count - 1) * bodies, (at.stop - at.start) // count), np.uint8)
            for at, _, count in pictures
        ]
        # For each slot, how many were written before it, and how many steps its episode had then.
        self._counts = np.zeros((capacity, 2), np.int64)

    def put(self, written: int, rows: np.ndarray, is_first: bool) -> None:
        numbers = written + np.arange(len(rows))
        for (at, scale, count), frames in zip(self._pictures, self._frames):
            newest = rows[:, at][:, count - 1 :: count]
            whole = np.rint(newest / scale).clip(0, 255).astype(np.uint8)
            if (whole * np.float32(scale) != newest).any():
                raise errors.UsageError("an observation is not the bytes that its spec promises")
            frames[numbers % len(frames)] = whole
        super().put(written, np.ascontiguousarray(rows[:, self._others]), is_first)
        slots = numbers % len(self.rows)
        self._counts[slots, 1] = 0 if is_first else self._counts[slots - self._bodies, 1] + 1
        self._counts[slots, 0] = numbers

    def take(self, slots: np.ndarray) -> np.ndarray:
        out = np.empty((*slots.shape, self._size), np.float32)
        out[..., self._others] = super().take(slots)
        numbers, ages = self._counts[slots, 0], self._counts[slots, 1]
        for (at, scale, count), frames in zip(self._pictures, self._frames):
            for back in range(count):
                taken = frames.take((numbers - back * self._bodies) % len(frames), 0)
                taken[ages < back] = 0
                np.multiply(taken, np.float32(scale), out[..., at][..., count - 1 - back :: count])
        return out

    def save(self, written: int) -> dict[str, Any]:
        frames = [saved(each[:written]) for each in self._frames]
        return super().save(written) | {"frames": frames, "counts": saved(self._counts[:written])}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._frames = list(map(restored, self._frames, state["frames"]))
        self._counts = restored(self._counts, state["counts"])
