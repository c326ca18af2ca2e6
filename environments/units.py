"""The view of a seat in which each of its units is a body, and units come and go."""

from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from mrl.environments import plural
from mrl.interfaces import bodies


def spec_of(units: Any) -> Any:
    rows = specs.Array((units.size,), np.float32)
    return bodies.spec_of(len(units.roles), rows, specs.DiscreteArray(units.num_actions))


class UnitsView(plural.Plural):
    """Wraps one seat of a game that has `units`. Units fill their role's slots anew at each step.

    Attributes:
        roles: the kind of unit in each slot.
        parents: for each slot, the one whose unit it was or came from a step ago; -1 for none.
        episode_return: the seat's own, which the units' rewards only lead towards.
    """

    def __init__(self, environment: Any, features: str = "default"):
        self._environment = environment
        self._units = environment.table.seating.units_seeing(features)
        self.roles, self.always_ends = self._units.roles, environment.always_ends
        self.spec = spec_of(self._units)
        self._is_running = False

    @property
    def outcome(self) -> int | None:
        return self._environment.outcome

    def reset(self) -> dm_env.TimeStep:
        self._survey = self._units.survey(self._environment.reset().observation)
        self.episode_return, self._is_running = 0.0, True
        return dm_env.restart(self._survey.bodies)

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._is_running:
            return self.reset()
        before, orders = self._survey, self._units.reconcile(self._survey, action)
        timestep = self._environment.step(self._units.action(before, orders))
        self.episode_return += float(timestep.reward)
        self._survey, self._is_running = (
            self._units.survey(timestep.observation),
            not timestep.last(),
        )
        self.parents, rewards = self._units.credit(
            before, orders, self._survey, timestep.last(), reward=float(timestep.reward)
        )
        discounts = np.full_like(rewards, timestep.discount)
        return dm_env.TimeStep(timestep.step_type, rewards, discounts, self._survey.bodies)

    def close(self) -> None:
        self._environment.close()
