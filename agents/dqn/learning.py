"""The loss of DQN (Mnih et al. 2015), with double Q-learning and n-step returns.

    y = R + d Q_target(s', argmax_a Q(s', a))
    L = mean(w (y - Q(s, a))²) / 2

R is the discounted sum of the next n rewards, s' the observation after them, and d the discount
that is left, which is 0 after a termination. The argmax is over the legal actions. w is the
importance weight of prioritised replay.
"""

from typing import Any

import tensorflow as tf

from mrl import replay
from mrl.agents import base
from mrl.agents.dqn import updates
from mrl.learning import bound, losses, sgd


class QLearning(base.BuiltInAgent):
    """The loss of `DQN` and of `Generalist`."""

    _updater: updates.QUpdater
    _double_q = True

    def loss(self, batch: replay.Transitions) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns the loss to minimise, and metrics whose means are logged. Override it freely.

        It is traced once, as a TensorFlow graph. A metric `td_error` of shape [B] also sets the
        replay's priorities; without one, `td_errors` does.

        Args:
            batch: B transitions with flat observations. With `scale_rewards`, `batch.returns` are
                in units of the typical reward, as the network's Q-values are.
        """
        outputs = self.network(batch.observations)
        td_errors = self.td_errors(batch, outputs["q_values"])
        loss = 0.5 * tf.reduce_mean(batch.weights * tf.square(td_errors))
        legal = self.legal_actions(batch.observations)
        penalty, metrics = self._updater.kl_penalty(batch.observations, outputs, legal)
        values = losses.take(outputs["q_values"], batch.actions)
        return loss + penalty, {"value": values, "td_error": tf.abs(td_errors), **metrics}

    def td_errors(self, batch: replay.Transitions, q_values: tf.Tensor) -> tf.Tensor:
        """Returns y - Q(s, a), [B]. No gradient flows through the target y.

        Args:
            batch: B transitions.
            q_values: the online network's Q-values of `batch.observations`, [B, A].
        """
        later = batch.next_observations
        target = self.target_network(later)["q_values"]
        selector = self.network(later, is_training=False)["q_values"] if self._double_q else target
        next_values = losses.double_q_values(target, selector, self.legal_actions(later))
        targets = tf.stop_gradient(batch.returns + batch.discounts * next_values)
        return targets - losses.take(q_values, batch.actions)

    @property
    def network(self) -> bound.BoundNetwork:
        """The online network. Its output `q_values` is [B, A]."""
        self._updater.sync_to_sonnet()
        return self._updater.network

    @property
    def target_network(self) -> bound.BoundNetwork:
        """The copy of `network` that is renewed every `target_update_period` updates."""
        self._updater.sync_to_sonnet()
        return self._updater.target_network

    def _prioritised_loss(self, batch: Any) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns `loss`, with the errors that set the replay's priorities among its metrics."""
        loss, metrics = sgd.evaluate(self.loss, batch)
        errors = metrics.get("td_error")
        if getattr(errors, "shape", None) != batch.returns.shape:
            q_values = self.network(batch.observations, is_training=False)["q_values"]
            errors = self.td_errors(batch, q_values)
        return loss, metrics | {sgd.PRIORITIES: tf.cast(errors, tf.float32)}
