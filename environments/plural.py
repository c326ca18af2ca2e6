"""The base of environments that keep their specs in one attribute."""

from typing import Any

import acme
import dm_env


class Plural(dm_env.Environment):
    """Usually a seat with several bodies, whose `spec` comes from `bodies.spec_of`."""

    spec: acme.specs.EnvironmentSpec

    def observation_spec(self) -> Any:
        return self.spec.observations

    def action_spec(self) -> Any:
        return self.spec.actions

    def reward_spec(self) -> Any:
        return self.spec.rewards

    def discount_spec(self) -> Any:
        return self.spec.discounts
