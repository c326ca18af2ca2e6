"""One of the generalist's Q-networks, with its learner."""

from typing import Any

import numpy as np
import sonnet as snt
import tensorflow as tf
from dm_env import specs

from mrl import replay as replay_lib
from mrl.agents.dqn import compiled
from mrl.agents.dqn import learning as q_learning
from mrl.agents.generalist import config as config_lib
from mrl.learning import bound, online
from mrl.learning.mlp_kernel import perceptrons
from mrl.networks import building, encoding, layers
from mrl.replay import store


class Member:
    """Double Q-learning on the first `size` columns of a replay's rows."""

    def __init__(
        self,
        builder: building.Builder,
        seen: encoding.Encoding,
        size: int,
        num_actions: int,
        config: config_lib.GeneralistConfig,
        replay: replay_lib.Replay,
    ):
        head = layers.DuellingHead(num_actions, w_init=builder.w_init)
        self._size, self._replay = size, replay
        self.network = bound.BoundNetwork(
            snt.Sequential([builder.on_rows(), head]),
            encoding.Encoding(specs.Array((size,), np.float32)),
            [num_actions],
        )
        learning = q_learning.QLearning(
            self.network, config.target_update_period, double_q=True, mask=seen.mask
        )
        self._rate = tf.Variable(config.learning_rate, trainable=False)
        self._general = learning.target.learner(learning.loss, self._rate)
        self._fast = None if seen.pictures() else perceptrons.of(self.network)
        rule = compiled.Rule(
            mask=seen.mask.start if seen.mask else -1,
            priors=-1,
            double_q=True,
            loss_weight=0.5,
            period=config.target_update_period,
            max_gradient_norm=np.inf,
        )
        self._compiled = (
            compiled.CompiledQ(self._fast, learning.target, rule, config.batch_size)
            if self._fast
            else None
        )
        self.weights = online.Weights(
            self.network, self._general, self._compiled, learning.target.renew
        )

    def values(self, rows: np.ndarray) -> np.ndarray:
        """Returns Q-values [A] for rows [1, D]."""
        if self._fast:
            return self._fast.predict(rows)[0]
        return self.network.predict(rows[:, : self._size])[0][0]

    def learn(self, drawn: store.Drawn, rate: float) -> np.ndarray:
        """Returns the errors. `rate` is Adam's."""
        if self._compiled:
            self._compiled.rate = rate
        else:
            self._rate.assign(rate)
        return self.weights.learn(self._replay, drawn, self._own_columns)

    def _own_columns(self, batches: replay_lib.Transitions) -> Any:
        return batches._replace(
            observations=batches.observations[..., : self._size],
            next_observations=batches.next_observations[..., : self._size],
        )
