"""Targets that only shape the network's features, and that no search asks for (Wu 2019).

Their heads learn beside the network and are no part of it.
"""

import math
from typing import Any

import sonnet as snt
import tensorflow as tf

from mrl import interfaces
from mrl.agents.alphazero import config as config_lib
from mrl.learning import kl_penalty, sgd


class Heads(snt.Module):
    """Foretells the next move's policy and a later board. Each starts at zero."""

    def __init__(self, game: interfaces.Game, config: config_lib.AlphaZeroConfig):
        super().__init__()
        self._weights = config.reply_weight, config.outlook_weight
        self._reply, self._outlook = (
            snt.Linear(size, w_init=snt.initializers.Zeros())
            for size in (game.num_actions, math.prod(config.feature_set(game).board))
        )

    def __call__(self, features: tf.Tensor, replies: tf.Tensor, changes: tf.Tensor) -> Any:
        """Returns the weighted losses, [B]. `changes` are from the present row to the later one."""
        losses = 0.0
        if self._weights[0]:
            logs = kl_penalty.log_policies(self._reply(features), replies >= 0)
            entropies = -tf.reduce_sum(tf.nn.relu(replies) * logs, 1)
            sgd.note(reply_loss=entropies)
            losses += self._weights[0] * entropies
        if self._weights[1]:
            foretold = self._outlook(features)
            squares = tf.reduce_mean(tf.square(foretold - changes[:, : foretold.shape[1]]), 1)
            sgd.note(outlook_loss=squares)
            losses += self._weights[1] * squares
        return losses
