"""One update of the critics, the policy and their targets."""

import copy
from collections.abc import Sequence
from typing import Any

import sonnet as snt
import tensorflow as tf

from mrl import replay
from mrl.agents.ddpg import config as config_lib
from mrl.learning import bound, sgd
from mrl.networks import presenting


def _variables(modules: Sequence[snt.Module]) -> dict[str, tf.Variable]:
    return bound.grouped(**{str(n): bound.named(each) for n, each in enumerate(modules)})


class Update:
    """A step for `learning.Fused`. A batch's extras are standard normal draws, one an action.

    Attributes:
        state: every variable that it changes, except the policy's.
    """

    def __init__(
        self,
        policy: bound.BoundNetwork,
        critics: Sequence[snt.Module],
        action_size: int,
        config: config_lib.DDPGConfig,
    ):
        self._policy, self._critics, self._config = policy, critics, config
        self._values(critics, tf.zeros((2, policy.encoding.size)), tf.zeros((2, action_size)))
        self._target_policy, self._target_critics = policy.twin(), copy.deepcopy(critics)
        self._online = bound.grouped(policy=policy.named, critics=_variables(critics))
        self._targets = bound.grouped(
            policy=self._target_policy.named, critics=_variables(self._target_critics)
        )
        self._updates = tf.Variable(0, trainable=False, dtype=tf.int64)
        self._fit_critics, self._fit_policy = (
            sgd.SGDStep(snt.optimizers.Adam(rate), own, loss, config.max_gradient_norm, column)
            for rate, own, loss, column in (
                (
                    config.critic_learning_rate,
                    _variables(critics),
                    self._critic_loss,
                    "gradient_norm",
                ),
                (config.policy_learning_rate, policy.named, self._policy_loss, None),
            )
        )
        self.state = bound.grouped(
            critics=_variables(critics),
            targets=self._targets,
            critic_optimizer=self._fit_critics.state,
            policy_optimizer=self._fit_policy.state,
            updates=self._updates,
        )

    def __call__(self, batch: replay.Transitions) -> tuple[tf.Tensor, tf.Tensor]:
        result = self._fit_critics(batch)
        is_due = self._updates.assign_add(1) % self._config.policy_delay == 0
        if self._config.policy_delay == 1:
            self._improve(batch)
        else:
            tf.cond(is_due, lambda: self._improve(batch), lambda: None)
        return result

    def targets(self, batch: replay.Transitions) -> tf.Tensor:
        """Returns [B]."""
        clip = self._config.target_noise_clip
        noise = tf.clip_by_value(self._config.target_noise * batch.extras, -clip, clip)
        actions = tf.tanh(self._target_policy(batch.next_observations)[0]) + noise
        values = self._values(
            self._target_critics, batch.next_observations, tf.clip_by_value(actions, -1, 1)
        )
        return tf.stop_gradient(batch.returns + batch.discounts * tf.reduce_min(values, 0))

    def renew_targets(self) -> None:
        bound.copy_values(self._online, self._targets)

    def _values(self, critics: Sequence[snt.Module], rows: tf.Tensor, actions: tf.Tensor) -> Any:
        """Returns [critics, B]."""
        inputs = tf.concat([presenting.expanded(self._policy.encoding, rows), actions], 1)
        return tf.stack([tf.reshape(critic(inputs), [-1]) for critic in critics])

    def _critic_loss(self, batch: replay.Transitions) -> tuple[tf.Tensor, tf.Tensor]:
        values = self._values(self._critics, batch.observations, batch.actions)
        errors = self.targets(batch) - values
        sgd.note(value=values, action_size=tf.abs(batch.actions))
        return tf.reduce_mean(tf.square(errors)), errors[0]

    def _policy_loss(self, batch: replay.Transitions) -> tuple[tf.Tensor, tf.Tensor]:
        (outputs,) = self._policy(batch.observations)
        values = self._values(self._critics[:1], batch.observations, tf.tanh(outputs))[0]
        penalty = self._config.action_penalty * tf.reduce_mean(tf.square(outputs))
        return penalty - tf.reduce_mean(values), values

    def _improve(self, batch: replay.Transitions) -> None:
        self._fit_policy(batch)
        for target, online in zip(self._targets.values(), self._online.values()):
            if target.dtype.is_floating:
                target.assign_add(self._config.tau * (online - target))
