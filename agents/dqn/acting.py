"""Epsilon-greedy play among the legal actions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mrl.base import errors
from mrl.fighters import players
from mrl.interfaces import bodies
from mrl.kernels.jit import njit
from mrl.networks import encoding


@njit
def choose(q_values: np.ndarray, mask: np.ndarray, explore: bool, uniform: float) -> int:
    """Returns a best legal action (any, to explore) by a number in [0, 1); -1 on a NaN."""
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


def pick(q_values: np.ndarray, mask: np.ndarray, explore: bool, uniform: float) -> int:
    action = choose(q_values, mask, explore, uniform)
    if action < 0:
        raise errors.NumericsError("the Q-network gave a NaN or an infinity")
    return action


def decayed(final: float, steps: int, decay_steps: int) -> float:
    """Returns a chance that falls from 1 to `final` over some steps."""
    return final if steps >= decay_steps else 1 - (1 - final) * steps / decay_steps


class QActor(players.PassiveActor):
    """Acts on Q-values, and learns nothing."""

    def __init__(
        self,
        predict: Callable[[np.ndarray], np.ndarray],
        rows: encoding.Encoding,
        team_spec: bodies.MultiAgentSpec,
        seed: int,
        epsilon: Callable[[], float] = lambda: 0.0,
    ):
        """`predict` turns rows [B, D] into Q-values [B, A]."""
        self.rng = np.random.default_rng(seed)
        self._predict, self._encoding, self._team_spec = predict, rows, team_spec
        self._all_legal = np.ones(team_spec.choices.count, np.float32)
        self._epsilon = epsilon

    def rows(self, observation: Any) -> np.ndarray:
        """Returns one for each body."""
        if self._team_spec.is_plural:
            return self._encoding.encode_batch(self._team_spec.each(observation))
        return self._encoding.encode(observation)[None]

    def select_action(self, observation: Any) -> Any:
        rows = self.rows(observation)
        q_values = self._predict(rows)
        if not self._team_spec.is_plural:
            return self._team_spec.choices.action(self._pick(rows[0], q_values[0]))
        return self._team_spec.chosen(np.array(list(map(self._pick, rows, q_values))))

    def _pick(self, row: np.ndarray, q_values: np.ndarray) -> int:
        columns, rng = self._encoding.mask, self.rng
        mask = row[columns] if columns else self._all_legal
        return pick(q_values, mask, rng.random() < self._epsilon(), rng.random())
