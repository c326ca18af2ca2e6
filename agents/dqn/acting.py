"""Epsilon-greedy play among the legal actions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mrl.base import errors
from mrl.fighters import actors, players
from mrl.kernels.jit import njit

_NOT_FINITE = "the Q-network gave a NaN or an infinity"


@njit
def _choose(q_values: np.ndarray, mask: np.ndarray, explore: bool, uniform: float) -> int:
    """The kernel of `pick`. It returns -1 if a Q-value is not finite."""
    best, ties = -np.inf, 0
    for action in range(len(mask)):
        if not np.isfinite(q_values[action]):
            return -1
        if mask[action] and (explore or q_values[action] >= best):
            ties = ties + 1 if explore or q_values[action] == best else 1
            best = q_values[action]
    skip = int(uniform * ties)
    for action in range(len(mask)):
        if mask[action] and (explore or q_values[action] == best):
            if skip == 0:
                return action
            skip -= 1
    return 0


@njit
def _choose_each(
    q_values: np.ndarray, masks: np.ndarray, epsilon: float, uniforms: np.ndarray, out: np.ndarray
) -> int:
    """Fills `out` [N] with each body's epsilon-greedy action.

    Of a body's two `uniforms` [N, 2], the first decides whether it explores, and the second breaks
    ties. The result is the lowest action: that of a single body, or -1 if a Q-value is not finite.
    """
    lowest = masks.shape[1]
    for body in range(len(out)):
        explore, uniform = uniforms[body, 0] < epsilon, uniforms[body, 1]
        out[body] = _choose(q_values[body], masks[body], explore, uniform)
        lowest = min(lowest, out[body])
    return lowest


def pick(q_values: np.ndarray, mask: np.ndarray, explore: bool, uniform: float) -> int:
    """Returns a best legal action, or any to `explore`. `uniform` in [0, 1) breaks ties."""
    action = _choose(q_values, mask, explore, uniform)
    if action < 0:
        raise errors.NumericsError(_NOT_FINITE)
    return action


class QActor(players.PassiveActor):
    """Plays epsilon-greedily for each of a seat's bodies, and learns nothing.

    Args:
        predict: turns flat observations [B, D] into Q-values [B, A].
        inputs: the seat's encoding and bodies.
        seed: for exploration and ties.
        epsilon: returns the present probability of a random action.
    """

    def __init__(
        self,
        predict: Callable[[np.ndarray], np.ndarray],
        inputs: actors.Inputs,
        seed: int,
        epsilon: Callable[[], float] = lambda: 0.0,
    ):
        self.rng = np.random.default_rng(seed)
        self._predict, self._encoding, self._team_spec = predict, inputs.encoding, inputs.team_spec
        self._all_legal = np.ones((inputs.count, inputs.num_actions), np.float32)
        self._uniforms, self._chosen = np.empty((inputs.count, 2)), np.empty(inputs.count, np.int64)
        self._epsilon = epsilon

    def flatten(self, observation: Any) -> np.ndarray:
        """Returns each body's flat observation, [N, D]."""
        if self._team_spec.is_plural:
            return self._encoding.encode_batch(self._team_spec.body_observations(observation))
        return self._encoding.encode(observation)[None]

    def select_action(self, observation: Any) -> Any:
        return self.action_for(self.flatten(observation))

    def action_for(self, flat: np.ndarray) -> Any:
        """Returns the seat's action, given each body's flat observation, [N, D]."""
        masks = flat[:, self._encoding.mask] if self._encoding.mask else self._all_legal
        uniforms, chosen = self.rng.random(out=self._uniforms), self._chosen
        action = _choose_each(self._predict(flat), masks, self._epsilon(), uniforms, chosen)
        if action < 0:
            raise errors.NumericsError(_NOT_FINITE)
        return self._team_spec.choices.action(
            chosen.copy() if self._team_spec.is_plural else action
        )
