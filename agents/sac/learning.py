"""The losses of soft actor-critic, with a learned temperature α (Haarnoja et al. 2018).

    L_critic = mean (R + d (min_i Q_i,target(s', a') - α log π(a' | s')) - Q_i(s, a))²
    L_policy = mean (α log π(ã | s) - min_i Q_i(s, ã))
    L_α = -log α × mean (log π(ã | s) + H)

The actions a' and ã are sampled from the policy, a Gaussian followed by tanh. H is the target
entropy. R is the discounted sum of the next n rewards, s' the observation after them, and d the
discount that is left.
"""

import math

import tensorflow as tf

from mrl import replay
from mrl.agents.actor_critic import agent
from mrl.learning import losses, sgd


class SoftLearning(agent.ActorCritic):
    """The two terms of the `loss` of `SAC`.

    Attributes:
        log_temperature: the variable log α.
    """

    log_temperature: tf.Variable
    _noise_vectors = 2

    def critic_loss(self, batch: replay.Transitions) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns the critics' mean squared soft TD error, and its metrics.

        Args:
            batch: B transitions. The first half of `batch.extras`, [B, K], is the noise for a'.
        """
        later, (noise, _) = batch.next_observations, tf.split(batch.extras, 2, 1)
        actions, log_probabilities = self.sample(later, noise, is_training=False)
        next_values = tf.reduce_min(self.q_values(later, actions, self.target_critics), 0)
        next_values -= tf.exp(self.log_temperature) * log_probabilities
        targets = tf.stop_gradient(batch.returns + batch.discounts * next_values)
        values = self.q_values(batch.observations, batch.actions)
        return tf.reduce_mean(tf.square(targets - values)), {"value": values}

    def policy_loss(self, batch: replay.Transitions) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns L_policy + L_α, and their metrics.

        Args:
            batch: B transitions. The second half of `batch.extras`, [B, K], is the noise for ã.
        """

        def lowest_value(actions: tf.Tensor) -> tf.Tensor:
            return tf.reduce_min(self.q_values(batch.observations, actions, is_training=False), 0)

        actions, log_probabilities = self.sample(
            batch.observations, tf.split(batch.extras, 2, 1)[1]
        )
        temperature = tf.stop_gradient(tf.exp(self.log_temperature))
        entropy = -tf.reduce_mean(log_probabilities)
        loss = -temperature * entropy - tf.reduce_mean(
            losses.through_actions(lowest_value, actions)
        )
        excess = tf.stop_gradient(entropy - self.config.target_entropy * actions.shape[1])
        return loss + self.log_temperature * excess, {
            "entropy": entropy,
            "temperature": temperature,
        }

    def sample(
        self, observations: tf.Tensor, noise: tf.Tensor, is_training: bool = True
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns reparameterised actions [B, K] in [-1, 1], and their log probabilities [B].

        Args:
            observations: flat observations, [B, D].
            noise: standard normal draws, [B, K].
            is_training: passed to the policy.
        """
        outputs = self.network(observations, is_training=is_training)
        pre_tanh = outputs["pre_tanh_means"] + tf.exp(outputs["log_deviations"]) * noise
        log_slopes = 2 * (math.log(2) - pre_tanh - tf.nn.softplus(-2 * pre_tanh))  # log(1 - tanh²)
        log_density = losses.gaussian_log_density(noise, outputs["log_deviations"])
        return tf.tanh(pre_tanh), log_density - tf.reduce_sum(log_slopes, 1)
