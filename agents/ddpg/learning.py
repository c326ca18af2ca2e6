"""The losses of DDPG (Lillicrap et al. 2016) and TD3 (Fujimoto et al. 2018).

    a' = clip(π_target(s') + clip(σ ε, -c, c), -1, 1)
    L_critic = mean (R + d min_i Q_i,target(s', a') - Q_i(s, a))²
    L_policy = -mean Q_1(s, π(s)) + action_penalty × mean u(s)²

The policy is π(s) = tanh(u(s)), and ε is standard normal. R is the discounted sum of the next n
rewards, s' the observation after them, and d the discount that is left. DDPG has one critic and σ =
0.
"""

import tensorflow as tf

from mrl import replay
from mrl.agents.actor_critic import agent
from mrl.learning import bound, losses, sgd, variables


class DeterministicLearning(agent.ActorCritic):
    """The two terms of the `loss` of `DDPG` and `TD3`.

    Attributes:
        target_network: the Polyak average of the policy, `network`.
    """

    def critic_loss(self, batch: replay.Transitions) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns the critics' mean squared TD error, and its metrics.

        Args:
            batch: B transitions. `batch.extras` is the noise ε, [B, K].
        """
        clip, later = self.config.target_noise_clip, batch.next_observations
        noise = tf.clip_by_value(self.config.target_noise * batch.extras, -clip, clip)
        actions = tf.tanh(self.target_network(later)["pre_tanh_means"]) + noise
        next_values = self.q_values(later, tf.clip_by_value(actions, -1, 1), self.target_critics)
        targets = tf.stop_gradient(batch.returns + batch.discounts * tf.reduce_min(next_values, 0))
        values = self.q_values(batch.observations, batch.actions)
        metrics = {"value": values, "action_size": tf.abs(batch.actions)}
        return tf.reduce_mean(tf.square(targets - values)), metrics

    def policy_loss(self, batch: replay.Transitions) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns minus the first critic's value of the policy's actions, plus the penalty.

        Args:
            batch: B transitions.
        """

        def first_critic(actions: tf.Tensor) -> tf.Tensor:
            return self.q_values(batch.observations, actions, self.critics[:1], False)[0]

        outputs = self.network(batch.observations)["pre_tanh_means"]
        values = losses.through_actions(first_critic, tf.tanh(outputs))
        penalty = self.config.action_penalty * tf.reduce_mean(tf.square(outputs))
        return penalty - tf.reduce_mean(values), {}

    def _make_target_policy(self, policy: bound.BoundNetwork) -> variables.Named:
        self.target_network = policy.copy()
        return self.target_network.variables
