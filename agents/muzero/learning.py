"""The loss of MuZero (Schrittwieser et al. 2020): the model is unrolled along stored moves.

From the latent state s₀ = h(o₀), the dynamics give s₁ … s_K for the moves that were played, and

    L = l₀ + (1 / K) Σ_k (l_k + m_k)
    l_k = CE(π_k, p(s_k)) + c_v CE(z_k, v(s_k))
    m_k = CE(r_k) + CE(the episode goes on) + CE(the next mover) + c_c mean((s_k - h(o_k))²)

CE is the cross entropy, π the search's policy and z a λ-return on the search's values. The last
term is the consistency loss (after Ye et al. 2021), whose target gets no gradient.

With chance, a move first leads to an afterstate, which predicts the move's return and the outcome
(Antonoglou et al. 2022). An encoder that sees the next observation picks the outcome, and is
trained through a straight-through gradient.
"""

from typing import Any

import tensorflow as tf

from mrl.agents.muzero import networks, replay, updates
from mrl.agents.rollouts import segments
from mrl.learning import bound, losses, sgd

_ENCODER_KL_WEIGHT = 0.05  # What the encoder pays for each nat that the afterstate cannot foresee.


class MuZeroLearning(segments.SegmentAgent):
    """The loss of `MuZero`."""

    _updater: updates.Updater

    def loss(self, batch: replay.MuZeroBatch) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns the loss to minimise, and metrics whose means are logged. Override it freely.

        Args:
            batch: B sequences of K moves.
        """
        net: networks.Network = self.network.module
        config, depth = self.config, self.config.unroll_steps
        by_depth = _ByDepth(config.batch_size)

        # Unroll the model. What it should arrive at is the representation of what was seen.
        encoded = tf.stop_gradient(net.representation(_joined(batch.observations[1:]), False))
        latents, steps = [net.representation(batch.observations[0], True)], []
        for k, target in enumerate(tf.split(encoded, depth)):
            latent = 0.5 * (latents[-1] + tf.stop_gradient(latents[-1]))  # Halves the gradient.
            steps.append(_step(net, batch, k, latent, target))
            latents.append(steps[-1]["latent"])
        step = {name: tf.concat([each[name] for each in steps], 0) for name in steps[0]}

        # Each state's policy and value. The policy is not masked, and so learns what is illegal.
        features, policies = net.prediction(tf.concat(latents, 0)), _joined(batch.policies)
        value_logits, values = net.value(features), _joined(batch.values)
        policy_loss = losses.cross_entropy(policies, tf.nn.log_softmax(net.policy(features)))
        state_loss = policy_loss + config.value_weight * net.value.loss(value_logits, values)

        # Each move's reward, end, outcome and next state.
        both = tf.concat([step["hidden"], features[config.batch_size :]], 1)
        reward_logits, rewards = net.reward(both), _joined(batch.rewards)
        end_loss = tf.nn.sigmoid_cross_entropy_with_logits(
            _joined(batch.discounts), net.goes_on(both)[:, 0]
        )
        consistency_loss = tf.reduce_mean(tf.square(step["latent"] - encoded), 1)
        move_loss = net.reward.loss(reward_logits, rewards) + end_loss + step["outcome_loss"]
        move_loss += config.consistency_weight * consistency_loss * _joined(batch.has_state[1:])
        if net.layout.num_outcomes:
            logits = net.afterstate_value(net.afterstate_prediction(step["afterstate"]))
            afterstate_loss = net.afterstate_value.loss(logits, _joined(batch.action_values))
            move_loss += config.value_weight * afterstate_loss

        weights = tf.constant([1.0] + [1 / depth] * depth)
        total = tf.reduce_sum(weights * by_depth.sums(state_loss, batch.has_state))
        total += tf.reduce_sum(weights[1:] * by_depth.sums(move_loss, batch.has_move))
        entropies = -tf.reduce_sum(tf.math.xlogy(policies, policies), 1)
        value_errors = tf.abs(net.value.mean(value_logits) - values)[:, 0]
        reward_errors = tf.abs(net.reward.mean(reward_logits) - rewards)[:, 0]
        return total / config.batch_size, {
            "value": batch.values[0, :, 0],
            "entropy": entropies[: config.batch_size],
            "consistency_loss": by_depth.mean(consistency_loss, batch.has_state[1:]),
            "end_loss": by_depth.mean(end_loss, batch.has_move),
            "outcome_loss": by_depth.mean(step["outcome_loss"], batch.has_move),
            **by_depth.columns("reward_error", reward_errors, batch.has_move, first=1),
            **by_depth.columns("value_error", value_errors, batch.has_state),
            **by_depth.columns("policy_error", policy_loss - entropies, batch.has_state),
        }

    @property
    def network(self) -> bound.BoundNetwork:
        """The networks. Its `module` has each of them as an attribute."""
        return self._updater.network


def _step(
    net: networks.Network, batch: Any, k: int, latent: tf.Tensor, target: tf.Tensor
) -> dict[str, tf.Tensor]:
    """Plays move `k` in latent states [B, L], whose successors' representations are `target`."""
    layout = net.layout
    move = tf.concat([latent, tf.one_hot(batch.actions[k], layout.num_choices)], 1)
    passes = tf.one_hot(batch.passes[k], layout.num_seats)
    if not layout.num_outcomes:
        latent, hidden = net.dynamics(move)
        mover_loss = losses.cross_entropy(passes, tf.nn.log_softmax(net.outcome(hidden)))
        return {"latent": latent, "hidden": hidden, "outcome_loss": mover_loss * batch.discounts[k]}

    afterstate, hidden = net.afterstate_dynamics(move)
    log_prior = tf.nn.log_softmax(net.outcome(hidden))
    rewards = tf.math.divide_no_nan(batch.rewards[k], net.reward.limit)
    seen = [tf.stop_gradient(afterstate), target, rewards, batch.discounts[k, :, None]]
    fits = tf.repeat(passes, layout.num_outcomes // layout.num_seats, 1) > 0  # The true next mover.
    log_posterior = losses.log_softmax(net.encoder(tf.concat(seen, 1)), fits)
    posterior = tf.exp(log_posterior)
    outcome = tf.one_hot(tf.argmax(log_posterior + batch.noise[k], 1), layout.num_outcomes)
    outcome += posterior - tf.stop_gradient(posterior)
    outcome = tf.pad(outcome, ((0, 0), (0, layout.num_choices - layout.num_outcomes)))
    latent, hidden = net.dynamics(tf.concat([afterstate, outcome], 1))
    prior_loss = losses.kl_divergence(tf.stop_gradient(log_posterior), log_prior)
    encoder_loss = losses.kl_divergence(log_posterior, tf.stop_gradient(log_prior))
    loss = prior_loss + _ENCODER_KL_WEIGHT * encoder_loss
    return {"latent": latent, "hidden": hidden, "outcome_loss": loss, "afterstate": afterstate}


def _joined(field: tf.Tensor) -> tf.Tensor:
    """Reshapes [K, B, ...] to [K × B, ...]."""
    return tf.reshape(field, (-1, *field.shape[2:]))


class _ByDepth:
    """Sums numbers [K × B] over the sequences in which a mask [K, B] is 1."""

    def __init__(self, batch_size: int):
        self._shape = -1, batch_size

    def sums(self, numbers: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.reshape(numbers, self._shape) * mask, 1)

    def mean(self, numbers: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        return tf.math.divide_no_nan(tf.reduce_sum(self.sums(numbers, mask)), tf.reduce_sum(mask))

    def columns(
        self, name: str, numbers: tf.Tensor, mask: tf.Tensor, first: int = 0
    ) -> sgd.Metrics:
        """Returns the mean at each depth, from `first` on, as `name_depth`."""
        means = tf.math.divide_no_nan(self.sums(numbers, mask), tf.reduce_sum(mask, 1))
        return {f"{name}_{k}": mean for k, mean in enumerate(tf.unstack(means), first)}
