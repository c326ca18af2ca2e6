"""The mixing network, and the team's Q-learning loss. Shapes: B steps, N bodies, A actions."""

import copy
from typing import Any

import sonnet as snt
import tensorflow as tf

from mrl import replay
from mrl.agents.qmix import config as config_lib
from mrl.fighters import policies
from mrl.learning import bound, sgd


class Mixer(snt.Module):
    """Two layers whose weights come from the state, and are kept positive.

    The team's value then rises with each body's, so their best actions are the team's best.
    """

    def __init__(self, count: int, size: int, w_init: Any):
        super().__init__()
        self._first, self._first_bias, self._second, self._second_bias = (
            snt.nets.MLP([2 * size, outputs], w_init=w_init)
            for outputs in (count * size, size, size, 1)
        )

    def __call__(self, values: tf.Tensor, states: tf.Tensor) -> tf.Tensor:
        """Takes values [B, N] and states [B, N * D]; returns [B, 1]."""
        weights = tf.reshape(tf.abs(self._first(states)), (*values.shape, -1))
        hidden = tf.nn.elu(tf.reduce_sum(values[..., None] * weights, 1) + self._first_bias(states))
        mixed = tf.reduce_mean(hidden * tf.abs(self._second(states)), 1, keepdims=True)
        # ELU is flat below 0. Without the sum, values of a game of costs would get no gradient.
        return mixed + tf.reduce_sum(values, 1, keepdims=True) + self._second_bias(states)


class TeamQLearning:
    """Double Q-learning. An observation is all bodies' rows, each followed by whether it counts.

    Attributes:
        trainable: the bodies' network and the mixer.
        state: the mixer and the targets.
    """

    def __init__(
        self,
        network: bound.BoundNetwork,
        inputs: policies.Inputs,
        config: config_lib.QMIXConfig,
        w_init: Any,
    ):
        self._network, self._inputs, self._config = network, inputs, config
        mixers = [Mixer(inputs.count, config.mixer_size, w_init)] * (config.mixer == "qmix")
        for mixer in mixers:
            mixer(tf.zeros((2, inputs.count)), tf.zeros((2, inputs.count * (inputs.size + 1))))
        self._target = network.twin()
        self._mixers = (*mixers, *copy.deepcopy(mixers)) or (None, None)
        own, target = ({} if each is None else bound.named(each) for each in self._mixers)
        self.trainable = bound.grouped(network=network.named, mixer=own)
        self._targets = bound.grouped(network=self._target.named, mixer=target)
        self.state = bound.grouped(mixer=own, targets=self._targets)

    def team_values(self, observations: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        """Returns [B, 1] for the actions [B, N], or with no mixer [B, N]."""
        return self._mixed(self._network, self._mixers[0], observations, actions)

    def loss(self, batch: replay.Transitions) -> tuple[tf.Tensor, tf.Tensor]:
        rows, _ = self._split(batch.next_observations)
        choosing = self._q_values(self._network, rows)
        best = tf.argmax(tf.where(self._inputs.masks(rows), choosing, choosing.dtype.min), 2)
        later = self._mixed(self._target, self._mixers[1], batch.next_observations, best)
        targets = tf.stop_gradient(batch.returns[:, None] + batch.discounts[:, None] * later)
        values = self.team_values(batch.observations, tf.cast(batch.actions, tf.int64))
        sgd.note(value=values)
        errors = targets - values
        if self._config.mixer == "none":
            errors *= self._split(batch.observations)[1]
        return tf.reduce_mean(tf.square(errors)), errors[:, 0]

    def after_update(self) -> None:
        for target, online in zip(self._targets.values(), self.trainable.values()):
            target.assign_add(self._config.tau * (online - target))

    def renew_targets(self) -> None:
        bound.copy_values(self.trainable, self._targets)

    def _split(self, observations: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        each = tf.reshape(observations, (-1, self._inputs.count, self._inputs.size + 1))
        return each[..., :-1], each[..., -1]

    def _q_values(self, network: bound.BoundNetwork, rows: tf.Tensor) -> tf.Tensor:
        (flat,) = network(tf.reshape(rows, (-1, self._inputs.size)))
        return tf.reshape(flat, (-1, self._inputs.count, self._inputs.num_actions))

    def _mixed(
        self, network: bound.BoundNetwork, mixer: Any, observations: tf.Tensor, actions: tf.Tensor
    ) -> tf.Tensor:
        rows, counts = self._split(observations)
        taken = tf.one_hot(actions, self._inputs.num_actions)
        values = tf.reduce_sum(self._q_values(network, rows) * taken, 2) * counts
        if self._config.mixer == "vdn":
            return tf.reduce_sum(values, 1, keepdims=True)
        return values if mixer is None else mixer(values, observations)
