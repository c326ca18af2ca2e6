"""Networks whose latent state is a square board, with one MLP for all its rows and columns.

They suit a game such as 2048, in which a move does the same to every line. Each step then teaches
that rule several times over. Shapes: a board has N × N cells, and each has C latent numbers.
"""

from collections.abc import Sequence

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl.networks import layers, ramps, torsos

_EMBEDDING_SCALE = 3.0


def _lines(latents: tf.Tensor, side: int) -> tf.Tensor:
    """Turns latent states [B, N × N × C] into their rows and then columns, [B × 2 N, N × C]."""
    board = tf.reshape(latents, (-1, side, side, latents.shape[1] // side**2))
    both = tf.concat([board, tf.transpose(board, (0, 2, 1, 3))], 1)
    return tf.reshape(both, (-1, latents.shape[1] // side))


class CellEmbedding(snt.Module):
    """Gives each value that a cell can have C numbers, and interpolates between those values.

    Args:
        boards: a sample of flat boards, [K, N × N].
        size: the length of a latent state, N × N × C.
        w_init: the initialiser of the weights.
    """

    def __init__(self, boards: np.ndarray, size: int, w_init: layers.Initializer):
        super().__init__()
        self._cells, self._size = boards.shape[1], size
        self._knots = ramps.knots_of(boards.ravel()).astype(np.float32)
        self._linear = layers.head(size // self._cells, w_init, _EMBEDDING_SCALE)

    def __call__(self, flat: tf.Tensor, is_training: bool) -> tf.Tensor:
        cells = tf.reshape(flat[:, : self._cells], (-1, 1))
        return tf.reshape(self._linear(ramps.two_hot(cells, self._knots)), (-1, self._size))


class Transition(snt.Module):
    """Adds to each cell what a move does to its row and to its column.

    It takes and returns what `networks.Transition` does. The hidden features are the lines' mean.
    """

    def __init__(
        self, side: int, size: int, hidden_sizes: Sequence[int], w_init: layers.Initializer
    ):
        super().__init__()
        self._side, self._size, self._width = side, size, hidden_sizes[0]
        self._line = snt.Linear(self._width, w_init=w_init)
        self._move = snt.Linear(2 * self._width, w_init=w_init)  # For rows, and for columns.
        self._hidden = torsos.mlp(hidden_sizes[1:], w_init)
        self._change = layers.head(size // side, w_init, 0.3)

    def __call__(self, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        side, latents, moves = self._side, inputs[:, : self._size], inputs[:, self._size :]
        first = tf.reshape(self._line(_lines(latents, side)), (-1, 2, side, self._width))
        first += tf.reshape(self._move(moves), (-1, 2, 1, self._width))
        hidden = self._hidden(tf.square(tf.nn.relu(tf.reshape(first, (-1, self._width)))))
        changes = tf.reshape(self._change(hidden), (-1, 2, side, side, self._size // side**2))
        change = changes[:, 0] + tf.transpose(changes[:, 1], (0, 2, 1, 3))
        mean = tf.reduce_mean(tf.reshape(hidden, (-1, 2 * side, hidden.shape[1])), 1)
        return latents + tf.reshape(change, (-1, self._size)), mean


class Prediction(snt.Module):
    """Applies its first hidden layer to each line, and the others to all lines' features."""

    def __init__(self, side: int, hidden_sizes: Sequence[int], w_init: layers.Initializer):
        super().__init__()
        self._side, self._width = side, 2 * side * hidden_sizes[0]
        self._line = torsos.mlp(hidden_sizes[:1], w_init)
        self._board = torsos.mlp(hidden_sizes[1:], w_init)

    def __call__(self, latents: tf.Tensor) -> tf.Tensor:
        features = self._line(_lines(latents, self._side))
        return self._board(tf.reshape(features, (-1, self._width)))
