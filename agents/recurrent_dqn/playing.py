"""A checkpoint's play, from its frozen program."""

import dataclasses
from typing import Any

import dm_env
import numpy as np

from mrl.fighters import players, policies
from mrl.inference import frozen


class _Actor(players.PassiveActor):
    def __init__(self, network: frozen.FrozenGraph, inputs: policies.Inputs, size: int):
        self._network, self._inputs = network, inputs
        self._memory = np.zeros((1, size), np.float32)

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._memory = np.zeros_like(self._memory)

    def select_action(self, observation: Any) -> Any:
        rows = self._inputs.rows(observation)
        values, self._memory = self._network(np.concatenate([rows, self._memory], 1))
        legal = self._inputs.masks(rows)
        return self._inputs.team_spec.chosen(np.where(legal, values, -np.inf).argmax(1))


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class RecurrentFighter(policies.RememberingFighter):
    hidden_size: int

    def follow(self, inputs: policies.Inputs) -> _Actor:
        return _Actor(self._network, inputs, self.hidden_size)
