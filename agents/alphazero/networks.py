"""The networks that `network=` names. Each turns rows of features into logits and a value."""

import math
from typing import Any

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl import interfaces
from mrl.agents.alphazero import config as config_lib
from mrl.networks import layers
from mrl.rules import survey

_SQUEEZED = 8  # Planes that a tower hands to the dense layers.
_MOST_RAMPS, _MOST_KNOTS = 1024, 24  # In all, and of one column.
_CODES = 8  # A column that spans more is taken for a count.
_BEYOND = np.array([1, 3, 7, 15, 31])  # Spans past the largest value: five doublings.


class Block(snt.Module):
    """A residual block that starts as the identity, and so needs no batch normalisation."""

    def __init__(self, filters: int, w_init: Any):
        super().__init__()
        self._first = snt.Conv2D(filters, 3, w_init=w_init)
        self._second = snt.Conv2D(filters, 3, w_init=snt.initializers.Zeros())

    def __call__(self, planes: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu(planes + self._second(tf.nn.relu(self._first(planes))))


class OnBoard(snt.Module):
    """Runs layers on a row's board, and passes the rest of the row on."""

    def __init__(self, features: interfaces.Features, stack: list[Any]):
        super().__init__()
        self._board, self._cells = features.board, math.prod(features.board)
        self._stack = snt.Sequential([*stack, tf.nn.relu, snt.Flatten()])

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        board = tf.reshape(tf.slice(rows, [0, 0], [-1, self._cells]), (-1, *self._board))
        count = rows.shape[1] - self._cells
        extras = [tf.slice(rows, [0, self._cells], [-1, count])] if count else []
        return tf.concat([self._stack(board), *extras], 1)


class Ramps(snt.Module):
    """Makes counts, codes and other numbers beyond 1 easy to learn from, whatever their scale.

    Each such column is scaled down, and gains a ramp from 0 to 1 between each two of its usual
    values (piecewise linear encoding; Gorishniy et al. 2022). A column that looks unbounded gains
    more beyond them, since good play reaches numbers that random play does not.
    """

    def __init__(self, rows: np.ndarray):
        """`rows` [N, D] are a sample of its input."""
        super().__init__()
        largest = np.abs(rows).max(0)
        wide = np.flatnonzero(largest > 1)
        self._scales = (1 / np.maximum(largest, 1)).astype(np.float32)
        most = min(_MOST_RAMPS // max(len(wide), 1), _MOST_KNOTS)
        knots = [_knots(rows[:, column], most) for column in wide] if most > len(_BEYOND) else []
        self._sources = np.repeat(wide[: len(knots)], [len(each) - 1 for each in knots])
        self._starts = np.concatenate([[], *(each[:-1] for each in knots)]).astype(np.float32)
        self._slopes = 1 / np.concatenate([[], *map(np.diff, knots)]).astype(np.float32)

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        scaled = rows if (self._scales == 1).all() else rows * self._scales
        if len(self._sources) == 0:
            return scaled
        risen = (tf.gather(rows, self._sources, axis=1) - self._starts) * self._slopes
        return tf.concat([scaled, 1 - tf.nn.relu(1 - tf.nn.relu(risen))], 1)


def _knots(values: np.ndarray, most: int) -> np.ndarray:
    knots = np.unique(values)
    if len(knots) > most:
        knots = np.quantile(values, np.linspace(0, 1, most), method="nearest")
    span = max(knots[-1], 0) - min(knots[0], 0)
    beyond = span * _BEYOND[: len(_BEYOND) if span > _CODES else 1]
    below = knots[0] - beyond if knots[0] < 0 else [0]
    return np.unique([*below, *knots, *(knots[-1] + beyond)])


def num_values(game: interfaces.Game) -> int:
    """A mover's network values every seat, unless its own value tells the others'."""
    return game.num_seats if game.takes_turns and survey.is_needed(game) else 1


def make(config: config_lib.AlphaZeroConfig, game: interfaces.Game, seed: int) -> snt.Module:
    w_init, stack = layers.SeededInitializer(seed), []
    if config.network == "conv":
        size = [min(4, side) for side in game.features.board[:2]]
        stack = [snt.Conv2D(config.filters, size, padding="VALID", w_init=w_init)]
    elif config.network == "tower":
        stack = [snt.Conv2D(config.filters, 3, w_init=w_init), tf.nn.relu]
        stack += [Block(config.filters, w_init) for _ in range(config.blocks)]
        stack += [snt.Conv2D(_SQUEEZED, 1, w_init=w_init)]
    return snt.Sequential(
        [
            *([Ramps(survey.of(game).rows)] if survey.is_needed(game) else []),
            *([OnBoard(game.features, stack)] if stack else []),
            *layers.torso(config.hidden_sizes, w_init),
            layers.PolicyValueHead(game.num_actions, w_init, num_values(game)),
        ]
    )
