"""Storage for a replay's observations. Images are kept as bytes, and each stacked frame once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mrl.base import errors
from mrl.replay import kernels, sparse

_MAX_COPY_BYTES = 1 << 28  # A larger array is saved and restored without a copy.


class ImageColumns(NamedTuple):
    """The place and format of an image within a flat observation.

    Attributes:
        columns: The slice of the flat observation that holds the image.
        scale: The factor that turns a byte, from 0 to 255, into the value in the flat observation.
        frames: Number of stacked frames on the image's last axis, oldest first.
    """

    columns: slice
    scale: Any
    frames: int


def _copy_if_small(array: np.ndarray) -> np.ndarray:
    """Returns a copy of an array, or the array itself if it is too large to copy."""
    return array.copy() if array.nbytes <= _MAX_COPY_BYTES else array


def _restore_into(array: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Copies `start` to the beginning of `array`, and returns `array`.

    If `start` is too large to copy and would fill `array`, returns `start` itself instead.
    """
    if start.shape[1:] != array.shape[1:] or len(start) > len(array):
        raise errors.UsageError("the saved replay has another capacity or observation size")
    if start.nbytes > _MAX_COPY_BYTES and len(start) == len(array) and start.flags.owndata:
        return start
    array[: len(start)] = start
    return array


def storage_bytes(size: int, pictures: Sequence[ImageColumns]) -> int:
    """Returns the bytes of storage that one observation of `size` numbers takes."""
    widths = [picture.columns.stop - picture.columns.start for picture in pictures]
    return 4 * (size - sum(widths)) + sum(n // each.frames for n, each in zip(widths, pictures))


class Observations:
    """A ring buffer of flat float32 observations.

    Attributes:
        rows: The observations, [capacity, D].
        marks: A bit mask for each observation, int64 [capacity]. The observation is split into up
            to 64 blocks, and bit i is set if block i has a non-zero number.
    """

    def __init__(self, capacity: int, size: int):
        self.rows = np.zeros((capacity, size), np.float32)
        self.marks = np.zeros(capacity, np.int64)

    def put(self, written: int, rows: np.ndarray, is_first: bool) -> None:
        """Stores the observations of one step.

        Args:
            written: Number of observations stored before these, including overwritten ones.
            rows: One flat observation for each body, [N, D].
            is_first: Whether the step is the first of its episode.
        """
        kernels.put_rows(self.rows, self.marks, written % len(self.rows), rows)

    def take(self, slots: np.ndarray, keeps_bytes: bool = False) -> np.ndarray:
        """Returns the observations in some slots, [*slots.shape, D]. See `Replay.batches`."""
        return self.rows.take(slots, 0)

    def save(self, written: int) -> dict[str, Any]:
        return {"observations": _copy_if_small(self.rows[:written])}

    def restore(self, state: dict[str, Any]) -> None:
        self.rows = _restore_into(self.rows, state["observations"])
        kernels.put_rows(self.rows, self.marks, 0, self.rows[: len(state["observations"])])


class WithPictures(Observations):
    """A ring buffer that stores images as bytes, and only the other columns in `rows`.

    Only the newest frame of each stack is stored. The earlier frames are read from the preceding
    steps, and are zero before the start of an episode. The ring of frames is therefore a few steps
    longer than the ring of rows.
    """

    def __init__(self, capacity: int, size: int, pictures: Sequence[ImageColumns], bodies: int):
        self._size, self._pictures, self._bodies = size, pictures, bodies
        self._non_image = np.delete(np.arange(size), np.r_[*(each.columns for each in pictures)])
        super().__init__(capacity, len(self._non_image))
        self._frames = [
            np.zeros((capacity + (count - 1) * bodies, (at.stop - at.start) // count), np.uint8)
            for at, _, count in pictures
        ]
        # For each slot: the number of slots written before it, and its step within its episode.
        self._counts = np.zeros((capacity, 2), np.int64)

    def put(self, written: int, rows: np.ndarray, is_first: bool) -> None:
        numbers = written + np.arange(len(rows))
        for (at, scale, count), frames in zip(self._pictures, self._frames):
            newest = rows[:, at][:, count - 1 :: count]
            whole = np.rint(newest / scale).clip(0, 255).astype(np.uint8)
            if (whole * np.float32(scale) != newest).any():
                raise errors.UsageError("an observation is not the bytes that its spec promises")
            frames[numbers % len(frames)] = whole
        super().put(written, np.ascontiguousarray(rows[:, self._non_image]), is_first)
        slots = numbers % len(self.rows)
        self._counts[slots, 1] = 0 if is_first else self._counts[slots - self._bodies, 1] + 1
        self._counts[slots, 0] = numbers

    def take(self, slots: np.ndarray, keeps_bytes: bool = False) -> np.ndarray:
        are_bytes = not len(self._non_image) and all(each.scale == 1 for each in self._pictures)
        dtype = np.uint8 if keeps_bytes and are_bytes else np.float32
        out = np.empty((*slots.shape, self._size), dtype)
        out[..., self._non_image] = super().take(slots)
        numbers, ages = self._counts[slots, 0], self._counts[slots, 1]
        for (at, scale, count), frames in zip(self._pictures, self._frames):
            for back in range(count):
                taken = frames.take((numbers - back * self._bodies) % len(frames), 0)
                taken[ages < back] = 0
                scaled = taken if scale == 1 else taken * np.float32(scale)
                out[..., at][..., count - 1 - back :: count] = scaled
        return out

    def save(self, written: int) -> dict[str, Any]:
        frames = [_copy_if_small(each[:written]) for each in self._frames]
        counts = _copy_if_small(self._counts[:written])
        return super().save(written) | {"frames": frames, "counts": counts}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._frames = list(map(_restore_into, self._frames, state["frames"]))
        self._counts = _restore_into(self._counts, state["counts"])


class WithSparseMask(Observations):
    """A ring buffer that stores only the legal actions of a wide mask, and the rest in another.

    Args:
        rest: Stores the observations without their masks.
        mask: The mask's columns in a flat observation.
    """

    def __init__(self, rest: Observations, mask: slice):
        self._rest, self._mask, self._capacity = rest, mask, len(rest.rows)
        self._masks = sparse.SparseRows(self._capacity, mask.stop - mask.start)

    def put(self, written: int, rows: np.ndarray, is_first: bool) -> None:
        slot = written % self._capacity
        self._masks[slot : slot + len(rows)] = rows[:, self._mask]
        self._rest.put(written, np.delete(rows, self._mask, 1), is_first)

    def take(self, slots: np.ndarray, keeps_bytes: bool = False) -> np.ndarray:
        before, after = np.split(self._rest.take(slots), [self._mask.start], -1)
        return np.concatenate([before, self._masks.take(slots), after], -1)

    def save(self, written: int) -> dict[str, Any]:
        return self._rest.save(written) | {"masks": self._masks.save(written)}

    def restore(self, state: dict[str, Any]) -> None:
        self._rest.restore(state)
        self._masks.restore(state["masks"], len(state["observations"]))


def make(
    capacity: int, size: int, pictures: Sequence[ImageColumns], mask: slice | None, bodies: int
) -> Observations:
    """Returns the ring buffer for some pictures, which come before any mask to store sparsely."""
    if mask:
        rest = make(capacity, size - (mask.stop - mask.start), pictures, None, bodies)
        return WithSparseMask(rest, mask)
    if pictures:
        return WithPictures(capacity, size, pictures, bodies)
    return Observations(capacity, size)
