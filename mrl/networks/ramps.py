"""A first layer that makes counts and codes easy to learn from, whatever their scale or form."""

import numpy as np
import sonnet as snt
import tensorflow as tf

_MOST_RAMPS, _MOST_KNOTS = 1024, 24  # In total, and for one column.
_CODES = 8  # A column whose range is wider than this is treated as a count.
_BEYOND = np.array([1, 3, 7, 15, 31])  # Spans past the largest value: five doublings.


class Ramps(snt.Module):
    """Scales its input [B, D] into [-1, 1], and appends a piecewise linear encoding of it.

    Each column with values beyond 1, and the index of each long one-hot part, gets one ramp from 0
    to 1 between each two neighbouring values of a sample (Gorishniy et al. 2022). A count gets
    further ramps beyond the sample, since good play reaches numbers that random play does not.
    """

    def __init__(self, rows: np.ndarray):
        """Fits the scales and the ramps to `rows`, a sample [N, D] of the input."""
        super().__init__()
        largest = np.abs(rows).max(0)
        self._scales = (1 / np.maximum(largest, 1)).astype(np.float32)
        self._places = _one_hot_places(rows)
        numbers = np.concatenate([rows, rows @ self._places], 1)
        wide = np.flatnonzero(np.abs(numbers).max(0) > 1)
        most = min(_MOST_RAMPS // max(len(wide), 1), _MOST_KNOTS)
        knots = (
            [knots_of(numbers[:, column], most) for column in wide] if most > len(_BEYOND) else []
        )
        self._sources = np.repeat(wide[: len(knots)], [len(each) - 1 for each in knots])
        self._starts = np.concatenate([[], *(each[:-1] for each in knots)]).astype(np.float32)
        self._slopes = 1 / np.concatenate([[], *map(np.diff, knots)]).astype(np.float32)

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        scaled = rows if (self._scales == 1).all() else rows * self._scales
        if len(self._sources) == 0:
            return scaled
        if count := self._places.shape[1]:
            rows = tf.concat([rows, rows @ self._places + np.zeros(count, np.float32)], 1)
        risen = (tf.gather(rows, self._sources, axis=1) - self._starts) * self._slopes
        return tf.concat([scaled, 1 - tf.nn.relu(1 - tf.nn.relu(risen))], 1)


def _one_hot_places(rows: np.ndarray) -> np.ndarray:
    """Returns the matrix [D, G] that gives the place of the 1 in each of G long one-hot parts.

    Between the two ends of such a part, every row's running sum grows by exactly 1.
    """
    is_binary = np.isin(rows, (0, 1))
    sums = np.pad(rows == 1, ((0, 0), (1, 0))).cumsum(1, np.int32)
    ends = {((column - column[0]).tobytes(), column[0]): at for at, column in enumerate(sums.T)}
    parts = [(at, ends.get((pattern, total + 1), at)) for (pattern, total), at in ends.items()]
    parts = [(at, end) for at, end in parts if end - at > _CODES and is_binary[:, at:end].all()]
    places = np.zeros((rows.shape[1], len(parts)), np.float32)
    for number, (at, end) in enumerate(parts):
        places[at:end, number] = np.arange(end - at)
    return places


def two_hot(values: tf.Tensor, knots: np.ndarray) -> tf.Tensor:
    """Shares each of `values` [..., 1] between its two nearest `knots` [N], linearly.

    The result has the shape [..., N]. A value beyond the knots goes to the last one.
    """
    slopes = np.pad(1 / np.diff(knots), 1).astype(np.float32)
    offsets = values - knots
    return tf.nn.relu(1 + tf.minimum(offsets * slopes[:-1], -offsets * slopes[1:]))


def knots_of(values: np.ndarray, most: int = _MOST_KNOTS) -> np.ndarray:
    """Returns up to `most` of a sample's values, and some that lie beyond it, in order."""
    knots = np.unique(values)
    if len(knots) > most:
        knots = np.quantile(knots, np.linspace(0, 1, most), method="nearest")
    span = max(knots[-1], 0) - min(knots[0], 0)
    beyond = span * _BEYOND[: len(_BEYOND) if span > _CODES else 1]
    below = knots[0] - beyond if knots[0] < 0 else [0]
    return np.unique([*below, *knots, *(knots[-1] + beyond)])
