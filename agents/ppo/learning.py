"""The loss of PPO (Schulman et al. 2017): a clipped surrogate, an entropy bonus and a value loss.

    ρ = π(a | s) / π_old(a | s)
    L = -mean(min(ρ Â, clip(ρ, 1 - ε, 1 + ε) Â) + c H[π(· | s)]) + mean (V(s) - G)²

Â is the normalised GAE advantage, G the λ-return, ε the setting `clip` and c the present weight of
the entropy bonus. `kl_weight` or `average_kl_weight` adds a multiple of KL(π_reference ‖ π).
The policy and the critic each have their own Adam and gradient clipping. Where an action has parts,
π is the product of theirs.

Workers play a policy that may be some batches old. So π_old is the policy at the start of a batch's
updates, and Â includes an importance weight from the policy that played (Hilton et al. 2022).
"""

import tensorflow as tf

from mrl.agents.ppo import batches, kernel, updates
from mrl.agents.rollouts import agent
from mrl.learning import bound, losses, sgd


class ClippedLearning(agent.RolloutAgent):
    """The loss of `PPO` and `MAPPO`."""

    _role: updates.RoleUpdater  # Of the kind of body whose networks are being updated.

    def loss(self, batch: batches.PPOBatch) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns the loss to minimise, and metrics whose means are logged. Override it freely.

        It is traced once, as a TensorFlow graph. Its gradient trains the policy and the critic.

        Args:
            batch: a minibatch of B moves.
        """
        outputs = self.network(batch.observations)
        log_probabilities, entropies = self.evaluate_actions(batch, outputs)
        log_ratios = tf.minimum(log_probabilities - batch.log_probabilities, kernel.MAX_LOG_RATIO)
        ratios = tf.exp(log_ratios)
        clipped = tf.clip_by_value(ratios, 1 - self.config.clip, 1 + self.config.clip)
        surrogate = tf.minimum(ratios * batch.advantages, clipped * batch.advantages)
        policy_loss = -tf.reduce_mean(surrogate + self.entropy_weight * entropies)
        value_loss = tf.reduce_mean(tf.square(batch.value_targets - self.values(batch, outputs)))
        legal = self._inputs.by_part(self.legal_actions(batch.observations))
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
        self, batch: batches.PPOBatch, outputs: dict[str, tf.Tensor] | None = None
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
        legal = self._inputs.by_part(self.legal_actions(batch.observations))
        log_policy = losses.log_policy(outputs["logits"], legal)
        logs, entropies = losses.take(log_policy, batch.actions), losses.entropy(log_policy)
        return losses.over_parts(logs, legal), losses.over_parts(entropies, legal)

    def values(
        self, batch: batches.PPOBatch, outputs: dict[str, tf.Tensor] | None = None
    ) -> tf.Tensor:
        """Returns the critic's present values, [B], on the scale of `batch.value_targets`.

        Args:
            batch: a minibatch of B moves.
            outputs: `self.network(batch.observations)`, if you have it already. Only a critic that
                shares the policy's torso needs it.
        """
        if self._role.shares_torso:
            outputs = outputs or self.network(batch.observations)
        return self._role.value_tensor(batch.observations, batch.team_observations, outputs)

    @property
    def entropy_weight(self) -> float | tf.Variable:
        """The present weight of the entropy bonus, which falls with `entropy_anneal_steps`."""
        return self._role.entropy_weight

    @property
    def network(self) -> bound.BoundNetwork:
        """The policy. Its outputs are `logits` [B, A], or `means` and `log_deviations` [B, K]."""
        self._role.sync_to_sonnet()
        return self._role.policy

    @property
    def critic(self) -> bound.BoundNetwork:
        """The value network, which `values` calls."""
        self._role.sync_to_sonnet()
        return self._role.critic
