"""The loss of bootstrapped DQN with randomised prior functions (Osband et al. 2018).

    Q_k = f_k + β p_k
    L = mean Σ_k m_k (r + d max_a Q_k,target(s', a) - Q_k(s, a))²

Each of the K members has a trained network f_k and a fixed random prior p_k. The mask m_k is 1 if
member k learns from the transition. d is the discount, which is 0 after a termination.
"""

import tensorflow as tf

from mrl import replay
from mrl.agents import base
from mrl.learning import bound, losses, sgd


class EnsembleLearning(base.ReplayAgent):
    """The loss of `BootDQN`.

    Attributes:
        target_network: the copy of `network` that is renewed every `target_update_period` updates.
    """

    target_network: bound.BoundNetwork

    def loss(self, batch: replay.Transitions) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns the loss to minimise, and metrics whose means are logged. Override it freely.

        Args:
            batch: B transitions. Each flat observation is followed by the priors' values for it,
                and `batch.extras` are the masks m, [B, K].
        """
        later = self.member_q_values(self.target_network, batch.next_observations)
        legal = self.legal_actions(batch.next_observations)[:, None]
        next_values = losses.double_q_values(later, later, legal)
        targets = tf.stop_gradient(batch.returns[:, None] + batch.discounts[:, None] * next_values)
        q_values = self.member_q_values(self.network, batch.observations)
        values = losses.take(q_values, batch.actions[:, None])
        loss = tf.reduce_mean(tf.reduce_sum(batch.extras * tf.square(targets - values), 1))
        return loss, {"value": values, "td_error": tf.abs(targets - values)[:, -1]}

    def member_q_values(self, network: bound.BoundNetwork, observations: tf.Tensor) -> tf.Tensor:
        """Returns each member's Q-values with its prior, [B, K, A].

        Args:
            network: `self.network` or `self.target_network`.
            observations: `batch.observations` or `batch.next_observations`.
        """
        size = self._inputs.size
        flat = network(observations[:, :size])["q_values"] + observations[:, size:]
        return tf.reshape(flat, (-1, self.config.members, self._inputs.num_actions))
