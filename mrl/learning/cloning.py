"""Fitting a policy to another player's moves, and a value to what came of them."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl.learning import bound, kl_penalty, sgd


class Demonstrations(NamedTuple):
    """K moves."""

    rows: np.ndarray  # What the policy is shown, and then what only a critic is.
    masks: np.ndarray  # bool [K, A]
    actions: np.ndarray  # Their numbers, with -1 for one that the student lacks; or real vectors.
    returns: np.ndarray  # [K, V]: the mover's, and any other seats' from there on.
    rewards: np.ndarray


@dataclasses.dataclass(frozen=True)
class CloningTarget:
    """The part of an agent that imitation teaches.

    Attributes:
        policy: its first output is logits, times `temperature`; or the means of real actions.
        values: takes the policy's outputs and a batch, and returns the values [B, V].
        targets: returns what those should be, in their own scale.
        settle: brings the rest of the agent up to date with the weights.
        prepare: sees all demonstrations once, before they are learned from.
        variables: any others that `values` depends on.
    """

    policy: bound.BoundNetwork
    values: Callable[[list[tf.Tensor], Any], tf.Tensor]
    targets: Callable[[Demonstrations], np.ndarray]
    settle: Callable[[], None]
    prepare: Callable[[Demonstrations], None] = lambda demonstrations: None
    variables: bound.Named = dataclasses.field(default_factory=dict)
    temperature: float = 1.0


class Cloner:
    """Cross entropy on the moves, or squared error on real ones, and Huber's loss on the values."""

    def __init__(self, student: CloningTarget, value_weight: float):
        self._student, self._value_weight = student, value_weight
        self._rate = tf.Variable(0.0, trainable=False)
        self._learner = sgd.FusedLearner(
            student.policy,
            snt.optimizers.Adam(self._rate),
            self._loss,
            variables=bound.grouped(policy=student.policy.named, values=student.variables),
            max_gradient_norm=10.0,
        )

    def learn(
        self, demonstrations: Demonstrations, updates: int, learning_rate: float
    ) -> dict[str, float]:
        """Divides some demonstrations among that many updates."""
        self._rate.assign(learning_rate)
        demonstrations = demonstrations._replace(
            returns=self._student.targets(demonstrations).astype(np.float32)
        )
        self._learner.learn(
            Demonstrations(*(x.reshape(updates, -1, *x.shape[1:]) for x in demonstrations))
        )
        return self._learner.notes

    def _loss(self, batch: Any) -> tuple[tf.Tensor, tf.Tensor]:
        student = self._student
        outputs = student.policy(batch.rows[:, : student.policy.encoding.size])
        if batch.actions.dtype.is_floating:
            losses = tf.reduce_sum(tf.square(outputs[0] - batch.actions), 1)
        else:
            logs = kl_penalty.log_policies(outputs[0] / student.temperature, batch.masks)
            losses = -tf.reduce_sum(logs * tf.one_hot(batch.actions, logs.shape[1]), 1)
        gaps = tf.abs(batch.returns - student.values(outputs, batch))
        errors = tf.reduce_mean(tf.where(gaps < 1, tf.square(gaps), 2 * gaps - 1), 1)
        sgd.note(policy_loss=losses, value_loss=errors)
        return tf.reduce_mean(losses + self._value_weight * errors), losses
