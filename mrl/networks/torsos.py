"""The built-in torsos, which `network=NAME` selects. Each turns flat observations into features."""

import math
from collections.abc import Sequence
from typing import Any

import sonnet as snt
import tensorflow as tf

from mrl.networks import layers

_SQUEEZED = 8  # The channels of a tower's last convolution.
_LARGE = 32  # A board with sides this long is a picture, and gets strided convolutions.


class Block(snt.Module):
    """A residual block that starts as the identity, and so needs no batch normalisation."""

    def __init__(self, filters: int, w_init: layers.Initializer):
        super().__init__()
        self._first = snt.Conv2D(filters, 3, w_init=w_init)
        self._second = snt.Conv2D(filters, 3, w_init=snt.initializers.Zeros())

    def __call__(self, planes: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu(planes + self._second(tf.nn.relu(self._first(planes))))


class OnBoard(snt.Module):
    """Applies layers to the board that a flat observation starts with, and appends the rest."""

    def __init__(self, board: Sequence[int], stack: list[Any]):
        super().__init__()
        self._board, self._cells = tuple(board), math.prod(board)
        self._stack = snt.Sequential([*stack, tf.nn.relu, snt.Flatten()])

    def __call__(self, flat: tf.Tensor) -> tf.Tensor:
        board = tf.reshape(tf.slice(flat, [0, 0], [-1, self._cells]), (-1, *self._board))
        if _has_channels_first(self._board):
            board = tf.transpose(board, (0, 2, 3, 1))
        count = flat.shape[1] - self._cells
        extras = [tf.slice(flat, [0, self._cells], [-1, count])] if count else []
        return tf.concat([self._stack(board), *extras], 1)


def _has_channels_first(board: Sequence[int]) -> bool:
    return board[0] < _LARGE <= min(board[1:])


def _strided(board: Sequence[int], filters: int, w_init: layers.Initializer) -> list[Any]:
    """Returns the convolutions of Mnih et al. (2013) for a picture, and none for a small board."""
    if min(board[:2]) < _LARGE and not _has_channels_first(board):
        return []
    first = snt.Conv2D(-(-filters // 2), 8, 4, padding="VALID", w_init=w_init)
    return [first, tf.nn.relu, snt.Conv2D(filters, 4, 2, padding="VALID", w_init=w_init)]


def mlp(
    hidden_sizes: Sequence[int], w_init: layers.Initializer, activation: str = "relu"
) -> snt.Module:
    """Returns dense layers, each followed by the function of `tf.nn` named `activation`."""
    return snt.Sequential(layers.dense_layers(hidden_sizes, w_init, getattr(tf.nn, activation)))


def squared(hidden_sizes: Sequence[int], w_init: layers.Initializer) -> snt.Module:
    """Returns an MLP whose first layer's outputs are squared.

    A square contains the products of pairs of inputs, which ReLUs can only approximate.
    """
    first, rest = (
        layers.dense_layers(sizes, w_init) for sizes in (hidden_sizes[:1], hidden_sizes[1:])
    )
    return snt.Sequential([*first, tf.square, *rest[1:]])


def conv(
    board: Sequence[int], hidden_sizes: Sequence[int], w_init: layers.Initializer, filters: int = 32
) -> snt.Module:
    """Returns one convolution on a board [H, W, C], or two on a picture, followed by an MLP."""
    size = [min(4, side) for side in board[:2]]
    stack = _strided(board, filters, w_init)
    stack = stack or [snt.Conv2D(filters, size, padding="VALID", w_init=w_init)]
    return snt.Sequential([OnBoard(board, stack), mlp(hidden_sizes, w_init)])


def tower(
    board: Sequence[int],
    hidden_sizes: Sequence[int],
    w_init: layers.Initializer,
    filters: int = 32,
    blocks: int = 4,
) -> snt.Module:
    """Returns residual blocks of convolutions on a board [H, W, C], followed by an MLP."""
    stack = _strided(board, filters, w_init) or [snt.Conv2D(filters, 3, w_init=w_init)]
    stack += [tf.nn.relu, *(Block(filters, w_init) for _ in range(blocks))]
    stack += [snt.Conv2D(_SQUEEZED, 1, w_init=w_init)]
    return snt.Sequential([OnBoard(board, stack), mlp(hidden_sizes, w_init)])
