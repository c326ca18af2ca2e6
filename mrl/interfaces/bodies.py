"""A seat with several bodies: twenty arms, a team, a fleet.

Its observations, actions, rewards and discounts have the N bodies on a leading axis. A body's
discount is 0 on the step that ends its life, and the episode ends when it does for all.
"""

from typing import Any, NamedTuple

import acme
import numpy as np
import tree
from dm_env import specs

from mrl.interfaces import observation as observation_lib


class Bodies(NamedTuple):
    """What each body sees."""

    observation: Any  # [N, ...]
    legal_actions: Any  # float32 [N, A]; A is 0 where actions are no choice.
    alive: Any  # bool [N]: whether the body is to act. The others' actions are ignored.


def stacked(spec: specs.Array, count: int) -> specs.Array:
    shape = (count, *spec.shape)
    if isinstance(spec, specs.BoundedArray):
        return specs.BoundedArray(shape, spec.dtype, spec.minimum, spec.maximum, spec.name)
    return specs.Array(shape, spec.dtype, spec.name)


def _first(spec: specs.Array) -> specs.Array:
    if not isinstance(spec, specs.BoundedArray):
        return specs.Array(spec.shape[1:], spec.dtype, spec.name)
    low, high = (np.broadcast_to(bound, spec.shape)[0] for bound in (spec.minimum, spec.maximum))
    return specs.BoundedArray(spec.shape[1:], spec.dtype, low, high, spec.name)


def spec_of(count: int, observation: Any, action: specs.Array) -> acme.specs.EnvironmentSpec:
    """Returns the specs of `count` bodies, given what one sees and does."""
    mask = specs.BoundedArray(
        (getattr(action, "num_values", 0),), np.float32, 0, 1, "legal_actions"
    )
    one = acme.specs.EnvironmentSpec(
        Bodies(observation, mask, specs.Array((), bool, "alive")),
        action,
        specs.Array((), np.float32, "reward"),
        specs.BoundedArray((), np.float32, 0, 1, "discount"),
    )
    return tree.map_structure(lambda spec: stacked(spec, count), one)


class Roster:
    """Shows an agent any one-seat environment as N bodies, where a plain one has 1.

    Attributes:
        count: N.
        is_plural: whether the environment has the leading axis.
        one: the specs of one body, as of an environment of its own.
    """

    def __init__(self, spec: acme.specs.EnvironmentSpec):
        self.is_plural = hasattr(spec.observations, "alive")
        self.count, self.one = 1, spec
        if self.is_plural:
            (self.count,) = spec.observations.alive.shape
            seen, mask, _ = tree.map_structure(_first, spec.observations)
            self._is_masked = mask.shape != (0,)
            self.one = observation_lib.seat_spec(seen, _first(spec.actions), mask.shape)
            if not self._is_masked:
                self.one = self.one._replace(observations=seen)
        self._everyone = np.ones(self.count, bool)

    def each(self, observation: Any) -> Any:
        """Returns the bodies' observations as a batch that `Encoding.encode_batch` takes."""
        if not self.is_plural:
            return [observation]
        if not self._is_masked:
            return observation.observation
        terminal = ~np.asarray(observation.alive)[:, None]
        return observation_lib.OLT(observation.observation, observation.legal_actions, terminal)

    def alive(self, observation: Any) -> np.ndarray:
        return np.array(observation.alive, bool) if self.is_plural else self._everyone

    def action(self, actions: np.ndarray) -> Any:
        """Returns the environment's action, given one for each body."""
        actions = actions.reshape(self.count, *self.one.actions.shape).astype(
            self.one.actions.dtype
        )
        return actions if self.is_plural else actions[0]
