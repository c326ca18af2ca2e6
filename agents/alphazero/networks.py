"""The networks that `network=` names. Each turns rows of features into logits and a value."""

import math
from typing import Any

import sonnet as snt
import tensorflow as tf

from mrl import interfaces
from mrl.agents.alphazero import config as config_lib
from mrl.networks import layers, ramps
from mrl.rules import survey

_SQUEEZED = 8  # Planes that a tower hands to the dense layers.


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


def make(
    config: config_lib.AlphaZeroConfig, game: interfaces.Game, seed: int, is_plain: bool = False
) -> snt.Module:
    """A network that `is_plain` has no ramps and one value, whatever the game."""
    is_fitted = survey.is_needed(game) and not is_plain
    num_values = game.num_seats if is_fitted and game.takes_turns else 1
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
            *([ramps.Ramps(survey.of(game).rows)] if is_fitted else []),
            *([OnBoard(game.features, stack)] if stack else []),
            *layers.torso(config.hidden_sizes, w_init),
            layers.PolicyValueHead(game.num_actions, w_init, num_values),
        ]
    )
