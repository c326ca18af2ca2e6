"""The environment that presents a seat's varying set of units as bodies."""

from typing import TYPE_CHECKING, Any

import dm_env
import numpy as np
from dm_env import specs

from mrl.environments import plural
from mrl.interfaces import bodies, observation

if TYPE_CHECKING:
    import acme


def spec_of(units: Any) -> "acme.specs.EnvironmentSpec":
    """Returns the specs of all slots for a game's `units`, such as Halite's `Fleet`."""
    rows = specs.Array((units.size,), np.float32)
    return bodies.spec_of(len(units.roles), rows, specs.DiscreteArray(units.num_actions))


class UnitsView(plural.SpecEnvironment):
    """Wraps one seat of a game that has `units`, so that each unit is a body.

    Each role has a fixed number of slots. Units are assigned to slots afresh at every step, and
    `parents` links the slots of consecutive steps.

    Attributes:
        roles: The kind of unit in each slot, [N].
        parents: For each slot, the previous step's slot of the same unit or of the unit that
            created it, [N]. It is -1 if there is none.
        episode_return: The seat's return under the game's rewards, for which the units' rewards are
            only a proxy.
    """

    def __init__(self, environment: Any, features: str = "default"):
        self._environment = environment
        self._units = environment.table.seating.units_with_features(features)
        self.roles, self.always_ends = self._units.roles, environment.always_ends
        self.spec = spec_of(self._units)
        self._is_running = False

    @property
    def outcome(self) -> int | None:
        return self._environment.outcome

    def reset(self) -> dm_env.TimeStep:
        bodies_seen = self._observe(self._environment.reset())
        self.episode_return, self._is_running = 0.0, True
        return dm_env.restart(bodies_seen)

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._is_running:
            return self.reset()
        before, orders = self._survey, self._units.reconcile(self._survey, np.asarray(action)[None])
        timestep = self._environment.step(self._units.action(before, orders)[0])
        self.episode_return += float(timestep.reward)
        bodies_seen = self._observe(timestep)
        self._is_running = not timestep.last()
        (self.parents,), (rewards,) = self._units.credit(
            before, orders, self._survey, np.array([timestep.last()]), np.array([timestep.reward])
        )
        discounts = np.full_like(rewards, timestep.discount)
        return dm_env.TimeStep(timestep.step_type, rewards, discounts, bodies_seen)

    def _observe(self, timestep: dm_env.TimeStep) -> bodies.Bodies:
        self._survey = self._units.survey(observation.stacked([timestep.observation]))
        return bodies.Bodies(*(part[0] for part in self._survey.bodies))

    def close(self) -> None:
        self._environment.close()
