"""Epsilon-greedy play among the legal actions."""

from collections.abc import Callable
from typing import Any

import acme
import dm_env
import numpy as np

from mrl import errors
from mrl.interfaces import bodies
from mrl.kernels.jit import njit
from mrl.networks import bound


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


class QActor(acme.Actor):
    """Acts on a network's Q-values, and learns nothing."""

    def __init__(
        self,
        network: bound.BoundNetwork,
        roster: bodies.Roster,
        seed: int,
        epsilon: Callable[[], float] = lambda: 0.0,
    ):
        self.rng = np.random.default_rng(seed)
        self._network = network
        self._roster = roster
        self._all_legal = np.ones(int(roster.one.actions.maximum) + 1, np.float32)
        self._epsilon = epsilon

    def rows(self, observation: Any) -> np.ndarray:
        """Returns one for each body."""
        if self._roster.is_plural:
            return self._network.encoding.encode_batch(self._roster.each(observation))
        return self._network.encoding.encode(observation)[None]

    def select_action(self, observation: Any) -> Any:
        rows, columns, rng = self.rows(observation), self._network.encoding.mask, self.rng
        (q_values,), actions = self._network.predict(rows), np.empty(len(rows), np.int64)
        for body in range(len(rows)):
            mask = rows[body, columns] if columns else self._all_legal
            action = choose(q_values[body], mask, rng.random() < self._epsilon(), rng.random())
            if action < 0:
                raise errors.NumericsError("the Q-network gave a NaN or an infinity")
            actions[body] = action
        return self._roster.action(actions)

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        pass

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        pass

    def update(self, wait: bool = False) -> None:
        pass
