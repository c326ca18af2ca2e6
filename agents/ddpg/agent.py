"""The DDPG and TD3 agents."""

import dm_env
import numpy as np
import sonnet as snt

from mrl.agents.ddpg import config, learning
from mrl.networks import layers


class DDPG(learning.DeterministicLearning):
    """Deep deterministic policy gradients, which explore by adding noise to the actions."""

    Config: type[config.DDPGConfig] = config.DDPGConfig
    _output_names = ("pre_tanh_means",)
    _noise: np.ndarray | float = 0.0

    def make_network(self, torso: snt.Module, action_size: int) -> snt.Module:
        """Returns the policy. The agent applies tanh to its output [B, K], and scales that.

        Args:
            torso: the module that `network=NAME` chose, from observations to features [B, F].
            action_size: K.
        """
        return snt.Sequential([torso, layers.head(action_size, self.w_init, 0.01)])

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._noise = 0.0
        super().observe_first(timestep)

    def _explore(self, *outputs: np.ndarray) -> np.ndarray:
        (means,), chosen = outputs, self.config
        kept = 1 - chosen.theta if chosen.noise == "ou" else 0.0
        self._noise = kept * self._noise + self._rng.normal(0, chosen.sigma, means.shape)
        return np.tanh(means) + self._noise


class TD3(DDPG):
    """Twin delayed DDPG: `DDPG` with two critics, a delayed policy and smoothed targets."""

    Config = config.TD3Config
