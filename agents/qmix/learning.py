"""The loss of QMIX (Rashid et al. 2018): double Q-learning on the value of the whole team.

    Q_tot(s, a) = mixer(Q(o_1, a_1), ..., Q(o_N, a_N); s)
    L = mean (R + d Q_tot,target(s', a') - Q_tot(s, a))²,  where a'_i = argmax_a Q(o'_i, a)

R is the discounted sum of the next n team rewards, s' the state after them, and d the discount that
is left. VDN's mixer is a sum. With no mixer, each body's own value is fitted to the team's return.
"""

import tensorflow as tf

from mrl import replay
from mrl.agents.qmix import networks
from mrl.agents.rollouts import agent
from mrl.learning import bound, losses, sgd


class TeamQLearning(agent.RolloutAgent):
    """The loss of `QMIX`.

    Attributes:
        network: the Q-network that all N bodies share.
        target_network: its Polyak average.
        mixer: the mixing network, or `None` for the mixers `vdn` and `none`.
        target_mixer: its Polyak average.
    """

    network: bound.BoundNetwork
    target_network: bound.BoundNetwork
    mixer: networks.Mixer | None
    target_mixer: networks.Mixer | None

    def loss(self, batch: replay.Transitions) -> tuple[tf.Tensor, sgd.Metrics]:
        """Returns the loss to minimise, and metrics whose means are logged. Override it freely.

        Args:
            batch: B steps of the team. An observation, [N × (D + 1)], is each body's flat
                observation followed by whether the body is present. The actions are [B, N].
        """
        later, _ = self._by_body(batch.next_observations)
        best = losses.greedy_actions(
            self._q_values(self.network, later, False), self.legal_actions(later)
        )
        next_values = self.team_values(batch.next_observations, best, target=True)
        targets = tf.stop_gradient(batch.returns[:, None] + batch.discounts[:, None] * next_values)
        values = self.team_values(batch.observations, tf.cast(batch.actions, tf.int64))
        errors = targets - values
        if self.config.mixer == "none":
            errors *= self._by_body(batch.observations)[1]
        return tf.reduce_mean(tf.square(errors)), {"value": values}

    def team_values(
        self, observations: tf.Tensor, actions: tf.Tensor, target: bool = False
    ) -> tf.Tensor:
        """Returns Q_tot, [B, 1]; or with the mixer `none` each body's value, [B, N].

        Args:
            observations: the team's observations, as a batch has them.
            actions: each body's action, int [B, N].
            target: whether to use the target networks.
        """
        network, mixer = (
            (self.target_network, self.target_mixer) if target else (self.network, self.mixer)
        )
        each, is_present = self._by_body(observations)
        values = losses.take(self._q_values(network, each, not target), actions) * is_present
        if self.config.mixer == "vdn":
            return tf.reduce_sum(values, 1, keepdims=True)
        return values if mixer is None else mixer(values, observations)

    def _by_body(self, observations: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        each = tf.reshape(observations, (-1, self._inputs.count, self._inputs.size + 1))
        return each[..., :-1], each[..., -1]

    def _q_values(
        self, network: bound.BoundNetwork, each: tf.Tensor, is_training: bool
    ) -> tf.Tensor:
        flat = network(tf.reshape(each, (-1, self._inputs.size)), is_training=is_training)[
            "q_values"
        ]
        return tf.reshape(flat, (-1, self._inputs.count, self._inputs.num_actions))
