"""Behaviour cloning: fits a policy to a teacher's moves, and a value function to their returns.

    L = -log π(a | s) + value_weight × 2 Huber(G - V(s))

With continuous actions the first term is the squared error ‖μ(s) - a‖².
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl.learning import bound, losses, sgd, variables


class Demonstrations(NamedTuple):
    """K of a teacher's moves.

    Attributes:
        observations: the policy's flat observation, followed by what only a critic sees, [K, D].
        masks: the legal actions, bool [K, A], or [K, P, A] if an action has P parts.
        actions: their indices, [K] or [K, P], with -1 for what the agent cannot do; or vectors.
        returns: the mover's return, followed by any other seats', [K, V].
        rewards: the mover's rewards, [K].
    """

    observations: np.ndarray
    masks: np.ndarray
    actions: np.ndarray
    returns: np.ndarray
    rewards: np.ndarray


@dataclasses.dataclass(frozen=True)
class CloningTarget:
    """The part of an agent that imitation trains.

    Attributes:
        policy: a network whose first output is logits times `temperature`, or mean actions.
        values: takes the policy's outputs and a batch, and returns the values [B, V].
        scale_returns: converts returns [K, V] to the scale of those values.
        after_update: brings the rest of the agent up to date with the new weights.
        observe: sees all demonstrations once, to update the agent's normalisers.
        critic: any further variables that `values` depends on.
        temperature: divides the policy's first output to give logits.
    """

    policy: bound.BoundNetwork
    values: Callable[[dict[str, tf.Tensor], Demonstrations], tf.Tensor]
    scale_returns: Callable[[np.ndarray], np.ndarray]
    after_update: Callable[[], None]
    observe: Callable[[Demonstrations], None] = lambda demonstrations: None
    critic: variables.Named = dataclasses.field(default_factory=dict)
    temperature: float = 1.0


class Cloner:
    """Trains a `CloningTarget` with Adam."""

    def __init__(self, target: CloningTarget, value_weight: float, seed: int):
        self._target, self._value_weight = target, value_weight
        self._rate = tf.Variable(0.0, trainable=False)
        trained = variables.grouped(policy=target.policy.variables, critic=target.critic)
        adam = sgd.Optimizer(snt.optimizers.Adam(self._rate), trained, 10.0, allows_unused=True)
        state = variables.grouped(trained=trained, optimizer=adam.state)
        self._fused = sgd.FusedSteps(target.policy, sgd.SGDStep(self.loss, adam), state, seed)

    def loss(self, batch: Demonstrations) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns the loss in this module's docstring, and its two terms."""
        target = self._target
        outputs = target.policy(batch.observations[:, : target.policy.encoding.size])
        first = outputs[next(iter(target.policy.sizes))]
        if tf.as_dtype(batch.actions.dtype).is_floating:
            policy_loss = tf.reduce_sum(tf.square(first - batch.actions), 1)
        else:
            log_policy = losses.log_policy(first / target.temperature, batch.masks)
            policy_loss = -losses.over_parts(losses.take(log_policy, batch.actions), batch.masks)
        value_loss = 2 * tf.reduce_mean(
            losses.huber(batch.returns - target.values(outputs, batch)), 1
        )
        loss = tf.reduce_mean(policy_loss + self._value_weight * value_loss)
        return loss, {"policy_loss": policy_loss, "value_loss": value_loss}

    def learn(self, batch: Demonstrations, updates: int, learning_rate: float) -> dict[str, float]:
        """Divides demonstrations evenly among that many updates, and returns the mean metrics."""
        self._rate.assign(learning_rate)
        batch = batch._replace(returns=self._target.scale_returns(batch.returns).astype(np.float32))
        self._fused.learn(Demonstrations(*(x.reshape(updates, -1, *x.shape[1:]) for x in batch)))
        return self._fused.metrics
