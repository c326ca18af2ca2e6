"""Munchausen DQN (Vieillard et al. 2020): DQN with a new loss, and two new settings.

mrl train --plugin=mrl.examples.munchausen_dqn --agent=munchausen_dqn --env=bsuite:catch/0 \\
    --num_episodes=1000
"""

import tensorflow as tf

from mrl import agents, learning


@agents.register_agent("munchausen_dqn")
class MunchausenDQN(agents.DQN):
    """DQN that adds the scaled log-policy to the reward, and bootstraps softly."""

    class Config(agents.DQN.Config):
        temperature: float = 0.03  # τ: the policy is softmax(Q / τ).
        alpha: float = 0.9  # The weight of the log-policy in the reward.

    def log_policy(self, observations):
        """Returns the target network's Q-values, and its log-policy. Both are [B, A]."""
        q_values = self.target_network(observations)["q_values"]
        legal = self.legal_actions(observations)
        return q_values, learning.log_softmax(q_values / self.config.temperature, legal)

    def loss(self, batch):
        tau = self.config.temperature
        _, log_policy = self.log_policy(batch.observations)
        bonus = tf.clip_by_value(tau * learning.take(log_policy, batch.actions), -1.0, 0.0)

        next_q_values, next_log_policy = self.log_policy(batch.next_observations)
        soft_q_values = next_q_values - tau * next_log_policy
        next_values = tf.reduce_sum(tf.exp(next_log_policy) * soft_q_values, 1)
        targets = batch.returns + self.config.alpha * bonus + batch.discounts * next_values

        values = learning.take(self.network(batch.observations)["q_values"], batch.actions)
        errors = tf.stop_gradient(targets) - values
        loss = tf.reduce_mean(batch.weights * learning.huber(errors))
        return loss, {"value": values, "td_error": tf.abs(errors), "bonus": bonus}
