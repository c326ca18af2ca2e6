"""Quantile-regression DQN (Dabney et al. 2018): DQN with a new head and a new loss.

mrl train --plugin=mrl.examples.quantile_dqn --agent=quantile_dqn --env=connectx --run_dir=runs/qr
mrl export --fighter=runs/qr --out=submission.py
"""

import sonnet as snt
import tensorflow as tf

from mrl import agents, learning


@agents.register_agent("quantile_dqn")
class QuantileDQN(agents.DQN):
    """DQN that learns N quantiles of each action's return, and acts on their mean."""

    class Config(agents.DQN.Config):
        num_quantiles: int = 16

    def make_network(self, torso, num_actions):
        count = self.config.num_quantiles

        def outputs(flat):
            quantiles = tf.reshape(flat, (-1, count, num_actions))
            return {"q_values": tf.reduce_mean(quantiles, 1), "quantiles": quantiles}

        return snt.Sequential([torso, snt.Linear(count * num_actions, w_init=self.w_init), outputs])

    def loss(self, batch):
        later = batch.next_observations
        selector = self.network(later, is_training=False)["q_values"]
        best = learning.greedy_actions(selector, self.legal_actions(later))
        next_quantiles = learning.take(self.target_network(later)["quantiles"], best[:, None])
        targets = batch.returns[:, None] + batch.discounts[:, None] * next_quantiles  # [B, N]

        outputs = self.network(batch.observations)
        quantiles = learning.take(outputs["quantiles"], batch.actions[:, None])  # [B, N]
        errors = tf.stop_gradient(targets)[:, None, :] - quantiles[:, :, None]  # [B, N, N]

        count = self.config.num_quantiles
        levels = (tf.range(count, dtype=tf.float32)[:, None] + 0.5) / count
        pinball = tf.abs(levels - tf.cast(errors < 0, tf.float32)) * learning.huber(errors)
        loss = tf.reduce_mean(batch.weights * tf.reduce_sum(tf.reduce_mean(pinball, 2), 1))
        return loss, {"value": quantiles, "spread": quantiles[:, -1] - quantiles[:, 0]}
