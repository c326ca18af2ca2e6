"""The generalist's play without exploration."""

import dataclasses
from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np

from mrl.agents.generalist import history
from mrl.fighters import players, policies


class Actor(players.PassiveActor):
    """Takes the best action by some Q-values of its row."""

    def __init__(
        self, values: Callable[[np.ndarray], np.ndarray], inputs: policies.Inputs, gauges: Any
    ):
        self._values, self._inputs = values, inputs
        self._history, self._latest = (
            history.HistoryFeatures(inputs.size, inputs.num_actions, gauges),
            -1,
        )

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._latest = -1

    def select_action(self, observation: Any) -> Any:
        (row,) = self._inputs.rows(observation)
        self._history.perceive(row, self._latest)
        values = self._values(self._history.row)
        self._latest = int(np.where(self._inputs.masks(row), values, -np.inf).argmax())
        return self._inputs.team_spec.choices.action(self._latest)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class GeneralistFighter(policies.RememberingFighter):
    """The best member of a checkpoint, which reads the first `columns` of a row."""

    gauges: np.ndarray
    columns: int

    def follow(self, inputs: policies.Inputs) -> Actor:
        return Actor(lambda row: self._network(row[:, : self.columns])[0][0], inputs, self.gauges)
