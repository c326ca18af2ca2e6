"""The loss of PPO (Schulman et al. 2017): a clipped surrogate, an entropy bonus and a value loss.

    ρ = π(a | s) / π_old(a | s)
    L = -mean(min(ρ Â, clip(ρ, 1 - ε, 1 + ε) Â) + c H[π(· | s)]) + mean (V(s) - G)²

Â is the normalised GAE advantage, G the λ-return, ε the setting `clip` and c the setting `entropy`.
The policy and the critic are separate networks, each with its own Adam and gradient clipping.

Workers play a policy that may be some batches old. So π_old is the policy at the start of a batch's
updates, and Â includes an importance weight from the policy that played (Hilton et al. 2022).
"""

import tensorflow as tf

from mrl.agents.ppo import updates
from mrl.agents.rollouts import agent
from mrl.learning import bound, losses, sgd

_MAX_LOG_RATIO = 10.0


class ClippedLearning(agent.RolloutAgent):
    """The loss of `PPO` and `MAPPO`."""

    _role: updates.RoleUpdater  # Of the kind of body whose networks are being updated.

    def loss(self, batch: updates.PPOBatch) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns the loss to minimise, and metrics whose means are logged. Override it freely.

        It is traced once, as a TensorFlow graph. Its gradient trains the policy and the critic.

        Args:
            batch: a minibatch of B moves.
        """
        outputs = self.network(batch.observations)
        log_probabilities, entropies = self.evaluate_actions(batch, outputs)
        log_ratios = tf.minimum(log_probabilities - batch.log_probabilities, _MAX_LOG_RATIO)
        ratios = tf.exp(log_ratios)
        clipped = tf.clip_by_value(ratios, 1 - self.config.clip, 1 + self.config.clip)
        surrogate = tf.minimum(ratios * batch.advantages, clipped * batch.advantages)
        policy_loss = -tf.reduce_mean(surrogate + self.config.entropy * entropies)
        value_loss = tf.reduce_mean(tf.square(batch.value_targets - self.values(batch)))
        legal = self.legal_actions(batch.observations)
        penalty, metrics = self._role.kl_penalty(batch.observations, outputs, legal)
        return policy_loss + value_loss + penalty, {
            "policy_loss": -surrogate,
            "value_loss": value_loss,
            "entropy": entropies,
            "kl": ratios - 1 - log_ratios,
            "clip_fraction": ratios != clipped,
            **metrics,
        }

    def evaluate_actions(
        self, batch: updates.PPOBatch, outputs: dict[str, tf.Tensor] | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns log π(a | s) of a batch's actions under the present policy, and π's entropies.

        Both are [B]. Illegal actions are masked, and continuous ones have a diagonal Gaussian.

        Args:
            batch: a minibatch of B moves.
            outputs: `self.network(batch.observations)`, if you have it already.
        """
        outputs = outputs or self.network(batch.observations)
        if "means" in outputs:
            log_deviations = outputs["log_deviations"]
            noise = (batch.actions - outputs["means"]) * tf.exp(-log_deviations)
            entropies = -losses.gaussian_log_density(tf.ones_like(noise), log_deviations)
            return losses.gaussian_log_density(noise, log_deviations), entropies
        log_policy = losses.log_softmax(outputs["logits"], self.legal_actions(batch.observations))
        return losses.take(log_policy, batch.actions), losses.entropy(log_policy)

    def values(self, batch: updates.PPOBatch) -> tf.Tensor:
        """Returns the critic's present values, [B], on the scale of `batch.value_targets`.

        Args:
            batch: a minibatch of B moves.
        """
        return self.critic(tf.concat([batch.observations, batch.team_observations], 1))["values"][
            :, 0
        ]

    @property
    def network(self) -> bound.BoundNetwork:
        """The policy. Its outputs are `logits` [B, A], or `means` and `log_deviations` [B, K]."""
        return self._role.policy

    @property
    def critic(self) -> bound.BoundNetwork:
        """The value network, which `values` calls."""
        return self._role.critic
