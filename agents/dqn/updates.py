"""Adam and a target network around a Q-learning loss, in TensorFlow."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl import replay as replay_lib
from mrl.learning import bound, kl_penalty, normalisers, online, sgd, targets, variables
from mrl.replay import store

#: The temperature at which Q-values stand for a policy, in imitation and in the KL penalty.
TEMPERATURE = 0.1


class QUpdater(online.Updater):
    """Trains a Q-network, and renews its target network periodically.

    Args:
        network: the online network.
        loss: the function to minimise.
        learning_rate: the learning rate of Adam; a variable if `set_learning_rate` is to be used.
        period: the number of updates between renewals of the target network.
        seed: for random operations in the loss.
        max_gradient_norm: the limit of the gradients' global norm, if any.
        kl_weight: the weight of `kl_penalty`.
        scale_rewards: whether returns are divided by their root mean square so far.
        prepare: changes the stacked batches of a call before they go to TensorFlow.
    """

    def __init__(
        self,
        network: bound.BoundNetwork,
        loss: sgd.Loss,
        learning_rate: float | tf.Variable,
        period: int,
        seed: int,
        *,
        max_gradient_norm: float | None = None,
        kl_weight: float = 0.0,
        scale_rewards: bool = False,
        prepare: Callable[[Any], Any] = lambda batches: batches,
    ):
        self.target_network = network.copy()
        self.kl_penalty = kl_penalty.KLPenalty(network, kl_weight, TEMPERATURE)
        self.reward_scale, self._scales_rewards = normalisers.RewardScale(), scale_rewards
        self._targets = targets.Targets(network.variables, self.target_network.variables, period)
        self._adam = snt.optimizers.Adam(learning_rate)
        optimizer = sgd.Optimizer(self._adam, network.variables, max_gradient_norm)
        state = variables.grouped(
            optimizer=optimizer.state,
            target=self.target_network.variables,
            updates=self._targets.updates,
            reference=self.kl_penalty.variables,
        )
        step = sgd.SGDStep(loss, optimizer, after_update=self._targets.after_update)
        super().__init__(network, step, state, seed, prepare, self._set_references)

    def q_values(self, observations: np.ndarray) -> np.ndarray:
        """Returns Q-values [B, A]. Columns of `observations` beyond the network's are ignored."""
        return self.network.predict(observations[:, : self.network.encoding.size])["q_values"]

    def set_learning_rate(self, rate: float) -> None:
        """Changes Adam's learning rate, which must have been given as a variable."""
        self._adam.learning_rate.assign(rate)

    def learn(self, replay: replay_lib.Replay, drawn: store.SampledSlots) -> np.ndarray:
        if self._scales_rewards:
            self.reward_scale.scale_batches(drawn.returns, drawn.weights)
        errors = self._learn(replay, drawn)
        if "value" in self.metrics:
            self.metrics["value"] *= self.reward_scale.rms
        return errors

    def save(self) -> dict[str, Any]:
        state, scale = super().save(), self.reward_scale
        state["training"]["reward_scale"] = [scale.count, scale.squares]
        return state | {"value_unit": scale.rms}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        if training := state.get("training"):
            self.reward_scale = normalisers.RewardScale(*training["reward_scale"])
        elif self._scales_rewards and state["value_unit"]:
            self.reward_scale = normalisers.RewardScale(1.0, state["value_unit"] ** 2)

    def _learn(self, replay: replay_lib.Replay, drawn: store.SampledSlots) -> np.ndarray:
        return super().learn(replay, drawn)

    def _set_references(self) -> None:
        """Copies the online weights to the target network and the KL reference."""
        self._targets.reset()
        self.kl_penalty.set_reference()
