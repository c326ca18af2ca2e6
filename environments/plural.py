"""The base class of environments that keep all their specs in one attribute."""

from typing import Any

import acme
import dm_env


class SpecEnvironment(dm_env.Environment):
    """An environment whose four specs are read from its attribute `spec`.

    A subclass that is a seat with several bodies builds `spec` with `bodies.spec_of`.
    """

    spec: acme.specs.EnvironmentSpec

    def observation_spec(self) -> Any:
        return self.spec.observations

    def action_spec(self) -> Any:
        return self.spec.actions

    def reward_spec(self) -> Any:
        return self.spec.rewards

    def discount_spec(self) -> Any:
        return self.spec.discounts
