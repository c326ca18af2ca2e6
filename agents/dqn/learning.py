"""The Q-learning loss and its target network."""

import sonnet as snt
import tensorflow as tf

from mrl import replay
from mrl.learning import bound, kl_penalty, sgd

TEMPERATURE = 0.1  # At which Q-values stand for a policy, in imitation and in the KL penalty.


class Target:
    """A copy of a network that is renewed every `period` updates."""

    def __init__(self, network: bound.BoundNetwork, period: int):
        self.online, self.network, self._period = network, network.twin(), period
        self.updates = tf.Variable(0, trainable=False, dtype=tf.int64)
        self.variables = bound.grouped(target=self.network.named, updates=self.updates)

    def learner(
        self,
        loss: sgd.Loss,
        learning_rate: float | tf.Variable,
        max_gradient_norm: float | None = None,
        state: bound.Named | None = None,
    ) -> sgd.Fused:
        """Returns Adam on the online network, which keeps this copy renewed and saves it too."""
        self.optimizer = snt.optimizers.Adam(learning_rate)
        return sgd.FusedLearner(
            self.online,
            self.optimizer,
            loss,
            max_gradient_norm=max_gradient_norm,
            after_update=self.after_update,
            state={**self.variables, **(state or {})},
        )

    def after_update(self) -> None:
        renew = self.updates.assign_add(1) % self._period == 0
        for target, online in zip(self.network.variables, self.online.variables):
            target.assign(tf.where(renew, online, target))

    def renew(self) -> None:
        bound.copy_values(self.online.named, self.network.named)


class RewardScale:
    """Measures returns in units of their root mean square so far, leaving out those that are 0.

    Adam's steps and a new network's outputs have a fixed size, which suits rewards near 1 alone.
    """

    def __init__(self) -> None:
        self.sums = tf.Variable(tf.zeros(2, tf.float64), trainable=False)
        self.variables = {"sums": self.sums}

    def __call__(self, batch: replay.Transitions) -> replay.Transitions:
        returns = tf.cast(batch.returns, tf.float64)
        counted = tf.cast(batch.weights, tf.float64) * tf.abs(tf.sign(returns))
        sums = self.sums.assign_add(tf.reduce_sum([counted, counted * tf.square(returns)], 1))
        scaled = returns * tf.sqrt(tf.math.divide_no_nan(sums[0], sums[1]))
        return batch._replace(returns=tf.cast(scaled, tf.float32))

    def unit(self) -> tf.Tensor:
        return tf.cast(tf.sqrt(tf.math.divide_no_nan(self.sums[1], self.sums[0])), tf.float32)


class QLearning:
    """n-step Q-learning towards a target network."""

    def __init__(
        self,
        network: bound.BoundNetwork,
        target_update_period: int,
        double_q: bool,
        scale_rewards: bool = False,
        mask: slice | None = None,
        kl_weight: float = 0.0,
    ):
        """`mask` has the columns of the legal actions, if the network's encoding does not."""
        self._network, self._mask = network, mask or network.encoding.mask
        self.target = Target(network, target_update_period)
        self._double_q = double_q
        self.scale = RewardScale() if scale_rewards else None
        self._kl_penalty = kl_penalty.KLPenalty(network, kl_weight, TEMPERATURE)
        self.state = bound.grouped(
            reward_scale=self.scale.variables if self.scale else {},
            reference=self._kl_penalty.variables,
        )

    def begin(self) -> None:
        """Takes the network's present weights for its first."""
        self.target.renew()
        self._kl_penalty.set_reference()

    def targets(self, batch: replay.Transitions) -> tf.Tensor:
        """Returns [B]. In double Q (van Hasselt et al. 2016) the online network chooses."""
        (values,) = self.target.network(batch.next_observations)
        (choosing,) = self._network(batch.next_observations) if self._double_q else (values,)
        if mask := self._mask:
            choosing = tf.where(batch.next_observations[:, mask] > 0, choosing, choosing.dtype.min)
        best = tf.one_hot(tf.argmax(choosing, 1), values.shape[1])
        return tf.stop_gradient(batch.returns + batch.discounts * tf.reduce_sum(values * best, 1))

    def loss(self, batch: replay.Transitions) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the weighted squared loss, and the TD errors [B]."""
        batch = self.scale(batch) if self.scale else batch
        (q_values,) = self._network(batch.observations)
        taken = tf.reduce_sum(q_values * tf.one_hot(batch.actions, q_values.shape[1]), 1)
        td_errors = self.targets(batch) - taken
        sgd.note(value=taken * self.scale.unit() if self.scale else taken)
        loss = 0.5 * tf.reduce_mean(batch.weights * tf.square(td_errors))
        if self._kl_penalty.variables:
            masks = batch.observations[:, self._mask] > 0 if self._mask else True
            loss += tf.reduce_mean(self._kl_penalty.penalty(batch.observations, q_values, masks))
        return loss, td_errors
