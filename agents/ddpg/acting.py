"""One policy for all bodies. Inside the agent an action is a flat vector in [-1, 1]."""

from typing import Any

import numpy as np

from mrl.base import errors
from mrl.fighters import players, policies
from mrl.interfaces import bodies
from mrl.learning import bound


class Noise:
    """Each body has its own. With `theta` 1 nothing of the last draw is left: that is Gaussian."""

    def __init__(self, shape: tuple[int, int], sigma: float, theta: float, seed: int):
        self.rng = np.random.default_rng(seed)
        self._sigma, self._kept = sigma, 1 - theta
        self._level = np.zeros(shape)

    def reset(self) -> None:
        self._level = np.zeros_like(self._level)

    def draw(self) -> np.ndarray:
        self._level = self._kept * self._level + self.rng.normal(0, self._sigma, self._level.shape)
        return self._level


class PolicyActor(players.PassiveActor):
    """Plays the policy without noise, and learns nothing."""

    def __init__(self, policy: bound.BoundNetwork, team_spec: bodies.MultiAgentSpec):
        self.scale = policies.Scale(team_spec)
        self._policy, self._team_spec = policy, team_spec

    def rows(self, observation: Any) -> np.ndarray:
        return self._policy.encoding.encode_batch(self._team_spec.each(observation))

    def means(self, observation: Any) -> np.ndarray:
        (outputs,) = self._policy.predict(self.rows(observation))
        if not np.isfinite(outputs).all():
            raise errors.NumericsError("the policy network gave a NaN or an infinity")
        return np.tanh(outputs)

    def select_action(self, observation: Any) -> Any:
        return self.scale.outward(self.means(observation))
