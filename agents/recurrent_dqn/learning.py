"""The loss of recurrent DQN: double Q-learning on sequences, with Peng's Q(λ) returns.

    v_t = Q_target(h_t, argmax_a Q(h_t, a))
    G_t = r_t + d_t ((1 - λ) v_t+1 + λ G_t+1)
    L = mean_t (G_t - Q(h_t, a_t))²

h_t is the history up to step t. A sequence starts from the state that the agent had when it played
there (Kapturowski et al. 2019), and its last step bootstraps fully.
"""

import tensorflow as tf

from mrl import replay
from mrl.agents import base
from mrl.learning import bound, losses, sgd


class SequenceLearning(base.ReplayAgent):
    """The loss of `RecurrentDQN`.

    Attributes:
        target_network: the copy of `network` that is renewed every `target_update_period` updates.
    """

    target_network: bound.BoundNetwork

    def loss(self, batch: replay.Sequences) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns the loss to minimise, and metrics whose means are logged. Override it freely.

        Args:
            batch: B sequences of up to T steps. `batch.extras` are their first states, [B, H].
        """
        observations = tf.transpose(batch.observations, (1, 0, 2))  # Time comes first from here on.
        actions, rewards, discounts, valid = map(tf.transpose, batch[1:5])
        online = self.network.module.unroll(observations, batch.extras, is_training=True)
        target = self.target_network.module.unroll(observations, batch.extras, is_training=False)
        legal = self.legal_actions(observations[1:])
        next_values = losses.double_q_values(target[1:], online[1:], legal)
        lambdas = self.config.td_lambda * tf.concat([valid[1:], tf.zeros_like(valid[:1])], 0)
        targets = tf.stop_gradient(losses.lambda_returns(rewards, discounts, next_values, lambdas))
        values, count = losses.take(online[:-1], actions), tf.reduce_sum(valid)
        loss = tf.reduce_sum(valid * tf.square(targets - values)) / count
        return loss, {"value": tf.reduce_sum(valid * values) / count}
