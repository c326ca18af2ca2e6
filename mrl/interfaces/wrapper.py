"""The base class of environment wrappers, and a wrapper that exposes legal-action masks."""

from typing import Any

import dm_env
import numpy as np

from mrl.base import protocols
from mrl.interfaces import actions
from mrl.interfaces import observation as observation_lib


class Wrapper(dm_env.Environment):
    """Forwards all methods and public attributes, except `snapshot` and `restore`."""

    def __init__(self, environment: dm_env.Environment):
        self.environment = environment

    def __getattr__(self, name: str) -> Any:
        # A snapshot of the inner environment would miss the wrapper's own state.
        if name.startswith("_") or name in ("environment", "snapshot", "restore"):
            raise AttributeError(name)
        return getattr(self.environment, name)

    def reset(self) -> dm_env.TimeStep:
        return self.environment.reset()

    def step(self, action: Any) -> dm_env.TimeStep:
        return self.environment.step(action)

    def observation_spec(self) -> Any:
        return self.environment.observation_spec()

    def action_spec(self) -> Any:
        return self.environment.action_spec()

    def reward_spec(self) -> Any:
        return self.environment.reward_spec()

    def discount_spec(self) -> Any:
        return self.environment.discount_spec()

    def close(self) -> None:
        self.environment.close()


class TruncatedTimeStep(dm_env.TimeStep):
    """The last timestep of an episode that was truncated from outside the environment."""

    __slots__ = ()


def hides_masks(environment: dm_env.Environment) -> bool:
    """Returns whether an environment has a `current_mask()` that its observations leave out."""
    is_shown = observation_lib.is_masked(environment.observation_spec())
    return protocols.declared(environment).current_mask is not None and not is_shown


class Masked(Wrapper):
    """Turns observations into `OLT`s, using the environment's `current_mask()`."""

    def reset(self) -> dm_env.TimeStep:
        return self.masked(self.environment.reset())

    def step(self, action: Any) -> dm_env.TimeStep:
        return self.masked(self.environment.step(action))

    def observation_spec(self) -> Any:
        seen = observation_lib.without_mask(self.environment.observation_spec())
        choices = actions.Choices.of(spec := self.action_spec())
        return observation_lib.seat_spec(seen, spec, (choices.count if choices else 1,))[0]

    def masked(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        """Returns the environment's latest timestep with its observation as an `OLT`."""
        return timestep._replace(observation=self.seen(timestep.observation, timestep.last()))

    def seen(self, observation: Any, is_last: bool = False) -> observation_lib.OLT:
        """Returns the environment's latest observation as an `OLT`."""
        return observation_lib.OLT(
            observation_lib.without_mask(observation),
            self.environment.current_mask(),
            np.array([is_last], np.float32),
        )
