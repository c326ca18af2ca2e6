"""The SAC agent."""

import math

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl.agents.sac import config, learning
from mrl.learning import bound, sgd, variables
from mrl.networks import layers


class SAC(learning.SoftLearning):
    """Soft actor-critic, which maximises the return plus the entropy of a stochastic policy.

    It samples its actions in training, and plays their mode in tests.
    """

    Config = config.SACConfig
    _output_names = "pre_tanh_means", "log_deviations"

    def make_network(self, torso: snt.Module, action_size: int) -> snt.Module:
        """Returns the policy, whose outputs are a Gaussian's means and log deviations, each [B, K].

        Args:
            torso: the module that `network=NAME` chose, from observations to features [B, F].
            action_size: K.
        """
        return snt.Sequential([torso, layers.head(2 * action_size, self.w_init, 0.01), _gaussian])

    def _set_up_training(self, policy: bound.BoundNetwork) -> dict[str, tf.Variable]:
        state = super()._set_up_training(policy)
        self.log_temperature = tf.Variable(
            math.log(self.config.initial_temperature), name="log_temperature"
        )
        own = {"log_temperature": self.log_temperature}
        adam = snt.optimizers.Adam(self.config.temperature_learning_rate)
        self._optimizers.append(sgd.Optimizer(adam, own, column=None, allows_unused=True))
        return state | own | variables.grouped(temperature_optimizer=self._optimizers[-1].state)

    def _explore(self, *outputs: np.ndarray) -> np.ndarray:
        means, log_deviations = outputs
        return np.tanh(means + np.exp(log_deviations) * self._rng.standard_normal(means.shape))


def _gaussian(outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Splits a layer's outputs into means, and log deviations that lie between -5 and 2."""
    means, unbounded = tf.split(outputs, 2, 1)
    return means, 3.5 * tf.tanh(unbounded) - 1.5
