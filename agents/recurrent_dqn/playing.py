"""A checkpoint's play, from its frozen program."""

import dataclasses
from typing import Any

import dm_env
import numpy as np

from mrl.agents import programs
from mrl.fighters import players
from mrl.networks import frozen


class _Actor(players.PassiveActor):
    def __init__(self, network: frozen.Frozen, inputs: programs.Inputs, size: int):
        self._network, self._inputs = network, inputs
        self._memory = np.zeros((1, size), np.float32)

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._memory = np.zeros_like(self._memory)

    def select_action(self, observation: Any) -> Any:
        rows = self._inputs.rows(observation)
        values, self._memory = self._network(np.concatenate([rows, self._memory], 1))
        legal = self._inputs.masks(rows)
        return self._inputs.roster.chosen(np.where(legal, values, -np.inf).argmax(1))


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class RecurrentFighter(programs.RememberingFighter):
    hidden_size: int

    def follow(self, inputs: programs.Inputs) -> _Actor:
        return _Actor(self._network, inputs, self.hidden_size)
