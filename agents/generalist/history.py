"""The generalist's fixed summary of an episode's history, and the cell that it counts visits in."""

from typing import Any

import numpy as np

from mrl.kernels.jit import njit

_MEMORY_WIDTH = 64  # A wider observation is folded into that many numbers for its memory.
_KINDS = 3  # Of memory: the first observation, each number's last value that was not 0, a trace.
_FADE = np.float32(0.5)
_CELLS, _MOST_BINS = 2000, 12  # Of all continuous numbers together, and across the range of one.
_MOST_VALUES = 128  # Of a number that counts as discrete.
_SIZES = 0.25, 16.0  # A number is rescaled when the largest seen leaves this range.
_EXACT = 2.0**-10


@njit
def _perceive(
    seen: np.ndarray,
    gauges: np.ndarray,
    action: int,
    row: np.ndarray,
    folded: np.ndarray,
) -> Any:
    """Advances the features in `row` by an observation and the action before it, or -1 at a start.

    Returns the observation's cell.

    `gauges` [2, D] has each number's scale, and its bins in a unit. `folded` keeps the latest
    observation as the memory will take it in.
    """
    size, width = len(seen), len(folded)
    memory = row[size:]
    if action < 0:
        for i in range(len(memory)):
            memory[i] = 0
    else:
        is_first = True
        for i in range(_KINDS * width, len(memory)):
            is_first &= memory[i] == 0
            memory[i] = i - _KINDS * width == action % _MEMORY_WIDTH
        for i in range(width):
            if is_first:
                memory[i] = folded[i]
            if folded[i] != 0:
                memory[width + i] = folded[i]
            faded = _FADE * memory[2 * width + i] + (1 - _FADE) * folded[i]
            memory[2 * width + i] = faded if abs(faded) > 0.02 else 0
    for i in range(width):
        folded[i] = 0
    for i in range(size):
        row[i] = seen[i] * gauges[0, i]
    cell = np.uint64(0)
    for first in range(0, size, 64):
        count = 0
        for i in range(np.uint64(first), np.uint64(min(first + 64, size))):
            count += row[i] != 0
        for i in range(first, min(first + 64, size) if count else 0):
            if row[i] != 0:
                folded[(i + 37 * (i // width)) % width] += row[i]
                place = np.int64(np.floor(row[i] * gauges[1, i] + 0.5))
                if place:
                    cell = (cell ^ np.uint64(place * 65537 + i)) * np.uint64(0x9E3779B97F4A7C15)
                    cell ^= cell >> np.uint64(29)
    return np.int64(cell >> np.uint64(1))


class HistoryFeatures:
    """The features of one episode's history, which are updated step by step.

    Attributes:
        gauges: each number's scale, and its number of bins in a unit, [2, D].
        features: [1, size]: the scaled observation, the three kinds of memory of earlier ones, and
            the latest action, one-hot.
        cell: a hash of the observation, in which each continuous number counts only by its bin.
    """

    def __init__(self, seen: int, num_actions: int, gauges: np.ndarray | None = None):
        self._seen, self._folded = seen, np.zeros(min(seen, _MEMORY_WIDTH), np.float32)
        self.size = seen + _KINDS * len(self._folded) + min(num_actions, _MEMORY_WIDTH)
        first = np.array([[1] * seen, [4] * seen], np.float32)
        self.gauges = first if gauges is None else gauges
        self.features, self.cell = np.zeros((1, self.size), np.float32), 0
        self._flat = self.features[0]
        self.state_size = self.size + len(self._folded) + 1

    def perceive(self, observation: np.ndarray, action: int) -> None:
        """Advances by a flat observation and the action that led to it, or -1 at a start."""
        self.cell = _perceive(observation, self.gauges, action, self._flat, self._folded)

    def advanced(self, observations: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Does what `perceive` does for B episodes, without changing this object.

        A state [state_size] holds the features, the folded observation, and 1 plus the latest
        action.
        """
        states = states.copy()
        for seen, state in zip(observations, states):
            _perceive(
                seen, self.gauges, int(state[-1]) - 1, state[: self.size], state[self.size : -1]
            )
        return states

    def calibrate(self, rows: np.ndarray, fixed: Any) -> bool:
        """Fits the scales and bins to earlier features `rows`, and rescales those in place.

        Both are powers of two, so that they seldom change. The `fixed` columns keep their scale.
        Returns whether the cells have changed.
        """
        if self._seen > _MEMORY_WIDTH:
            return self._rescale_all(rows, fixed)
        before, seen = self.gauges.prod(0), rows[:, : self._seen]
        largest = np.abs(seen).max(0)
        is_off = (largest > 0) & ((largest < _SIZES[0]) | (largest > _SIZES[1]))
        is_off[fixed] = False
        factors = np.where(is_off, 2 / _power_of_two(largest), 1).astype(np.float32)
        if is_off.any():
            rows[:, : (1 + _KINDS) * self._seen] *= np.tile(factors, 1 + _KINDS)
            self.gauges *= [factors, 1 / factors]
        sample = seen[:: len(seen) // 4096 + 1]
        counts = np.array([len(np.unique(values)) for values in sample.T])
        is_discrete = counts <= min(max(len(sample) // 16, 2), _MOST_VALUES)
        self.gauges[1, is_discrete] = 1 / _EXACT
        for column in np.flatnonzero(~is_discrete):
            bins = min(_CELLS ** (1 / np.sum(~is_discrete)), _MOST_BINS) / np.ptp(sample[:, column])
            if not 0.6 < bins / self.gauges[1, column] < 1.6:
                self.gauges[1, column] = _power_of_two(bins)
        return bool((self.gauges.prod(0) != before).any())

    def _rescale_all(self, rows: np.ndarray, fixed: Any) -> bool:
        """Gives a wide observation one scale, since most of its numbers may still be unseen."""
        is_free = np.ones(self._seen, bool)
        is_free[fixed] = False
        largest = np.abs(rows[:, : self._seen]).max(0)[is_free]
        typical = np.median(largest[largest > 0]) if largest.any() else 1
        if _SIZES[0] <= typical <= _SIZES[1]:
            return False
        factor = np.float32(1 / _power_of_two(typical))
        scaled = np.concatenate([is_free, np.ones(_KINDS * _MEMORY_WIDTH, bool)])
        rows[:, : len(scaled)] *= np.where(scaled, factor, 1)
        self.gauges[0, is_free] *= factor
        return True


def _power_of_two(value: Any) -> Any:
    return 2.0 ** np.round(np.log2(np.maximum(value, 1e-30)))
