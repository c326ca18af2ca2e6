"""A seat with several bodies: twenty arms, a team, a fleet.

Its observations, actions, rewards and discounts have the N bodies on a leading axis. A body's
discount is 0 on the step that ends its life, and the episode ends when it does for all.
"""

import functools
from typing import Any, NamedTuple

import acme
import numpy as np
import tree
from dm_env import specs

from mrl.interfaces import actions as actions_lib
from mrl.interfaces import observation as observation_lib


class Bodies(NamedTuple):
    """What each body sees."""

    observation: Any  # [N, ...]
    legal_actions: Any  # float32 [N, A]; A is 0 where actions are no choice.
    alive: Any  # bool [N]: whether the body is to act. The others' actions are ignored.


def stacked(spec: specs.Array, count: int) -> specs.Array:
    shape = (count, *spec.shape)
    if isinstance(spec, specs.BoundedArray):
        return observation_lib.bounded_like(spec, shape, spec.minimum, spec.maximum)
    return specs.Array(shape, spec.dtype, spec.name)


def _first(spec: specs.Array) -> specs.Array:
    if not isinstance(spec, specs.BoundedArray):
        return specs.Array(spec.shape[1:], spec.dtype, spec.name)
    low, high = actions_lib.bounds(spec)
    return observation_lib.bounded_like(spec, spec.shape[1:], low[0], high[0])


def spec_of(count: int, observation: Any, action: specs.Array) -> acme.specs.EnvironmentSpec:
    """Returns the specs of `count` bodies, given what one sees and does."""
    choices = actions_lib.Choices.of(action)
    mask = specs.BoundedArray((choices.count if choices else 0,), np.float32, 0, 1, "legal_actions")
    one = acme.specs.EnvironmentSpec(
        Bodies(observation, mask, specs.Array((), bool, "alive")),
        action,
        specs.Array((), np.float32, "reward"),
        specs.BoundedArray((), np.float32, 0, 1, "discount"),
    )
    return tree.map_structure(lambda spec: stacked(spec, count), one)


class MultiAgentSpec:
    """Shows an agent any one-seat environment as N bodies, where a plain one has 1.

    Attributes:
        count: N.
        is_plural: whether the environment has the leading axis.
        one: the specs of one body, as of an environment of its own.
        batch_shape: that of the leading axis, if there is one.
    """

    def __init__(self, spec: acme.specs.EnvironmentSpec):
        self.is_plural = hasattr(spec.observations, "alive")
        self.count, self.one = 1, spec
        if self.is_plural:
            (self.count,) = spec.observations.alive.shape
            seen, mask, _ = tree.map_structure(_first, spec.observations)
            self._is_masked = mask.shape != (0,)
            actions = tree.map_structure(_first, spec.actions)
            self.one = observation_lib.seat_spec(seen, actions, mask.shape)
            if not self._is_masked:
                self.one = self.one._replace(observations=seen)
        self.batch_shape = (self.count,) if self.is_plural else ()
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

    @functools.cached_property
    def numbered(self) -> actions_lib.Choices | None:
        """One body's actions, if they are discrete."""
        return actions_lib.Choices.of(self.one.actions)

    @functools.cached_property
    def choices(self) -> actions_lib.Choices:
        """The same, for an agent that needs them to be."""
        return self.numbered or actions_lib.Choices(self.one.actions)

    @functools.cached_property
    def layout(self) -> actions_lib.Layout:
        return actions_lib.Layout(self.one.actions)

    def action(self, actions: np.ndarray) -> Any:
        """Returns the environment's action, given each body's as a vector, [N, K]."""
        return self.layout.unpack(actions.reshape(*self.batch_shape, -1))

    def chosen(self, numbers: np.ndarray) -> Any:
        """Returns the environment's action, given the number of each body's, [N]."""
        return self.choices.action(numbers if self.is_plural else numbers[0])

    def numbers(self, action: Any) -> Any:
        """The reverse of `chosen`."""
        return self.choices.number(action, self.batch_shape)
