"""Auxiliary targets, which only shape the network's features (Wu 2019).

Their heads are trained with the network, but are no part of it, and no search uses them.
"""

import math

import sonnet as snt
import tensorflow as tf

from mrl import interfaces
from mrl.agents.alphazero import config as config_lib
from mrl.learning import losses, sgd


class Heads(snt.Module):
    """Predicts the next move's policy, and the change in the board eight moves later."""

    def __init__(self, game: interfaces.Game, config: config_lib.AlphaZeroConfig):
        super().__init__()
        self._weights = config.reply_weight, config.outlook_weight
        self._reply, self._outlook = (
            snt.Linear(size, w_init=snt.initializers.Zeros())
            for size in (game.num_actions, math.prod(config.feature_set(game).board))
        )

    def loss(
        self, outputs: dict[str, tf.Tensor], replies: tf.Tensor, changes: tf.Tensor
    ) -> tuple[tf.Tensor | float, sgd.Metrics]:
        """Returns the weighted losses [B], given the network's outputs and a batch's targets."""
        total, metrics = 0.0, {}
        if self._weights[0]:
            log_policy = losses.log_softmax(self._reply(outputs["features"]), replies >= 0)
            metrics["reply_loss"] = losses.cross_entropy(tf.nn.relu(replies), log_policy)
            total += self._weights[0] * metrics["reply_loss"]
        if self._weights[1]:
            predicted = self._outlook(outputs["features"])
            metrics["outlook_loss"] = tf.reduce_mean(
                tf.square(predicted - changes[:, : predicted.shape[1]]), 1
            )
            total += self._weights[1] * metrics["outlook_loss"]
        return total, metrics
