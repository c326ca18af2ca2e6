"""Specs for a seat that controls several agents (*bodies*), such as twenty arms or a team.

The seat's observations, actions, rewards and discounts have a leading axis for the N bodies. A
body's discount is 0 on the step that ends its life. The episode ends for all bodies together.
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
    """The observations of the N bodies (agents) that one seat controls.

    Attributes:
        observation: Each body's observation, shape [N, ...].
        legal_actions: Each body's mask of legal actions, float32 [N, A]. A is 0 if the actions are
            not discrete.
        alive: Whether each body is to act, bool [N]. The actions of the other bodies are ignored.
    """

    observation: Any
    legal_actions: Any
    alive: Any


def stacked(spec: specs.Array, count: int) -> specs.Array:
    """Returns a spec with an added leading axis of size `count`."""
    shape = (count, *spec.shape)
    if isinstance(spec, specs.BoundedArray):
        return observation_lib.bounded_like(spec, shape, spec.minimum, spec.maximum)
    return specs.Array(shape, spec.dtype, spec.name)


def _unstacked(spec: specs.Array) -> specs.Array:
    if not isinstance(spec, specs.BoundedArray):
        return specs.Array(spec.shape[1:], spec.dtype, spec.name)
    low, high = actions_lib.bounds(spec)
    return observation_lib.bounded_like(spec, spec.shape[1:], low[0], high[0])


def spec_of(count: int, observation: Any, action: specs.Array) -> acme.specs.EnvironmentSpec:
    """Returns the specs of `count` bodies, given the observation and action specs of one body."""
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
    """Presents any one-seat environment to an agent as N bodies; a plain environment has N = 1.

    Attributes:
        count: The number of bodies, N.
        is_plural: Whether the environment's arrays have a leading axis for the bodies.
        body_spec: The specs of one body, as if it had an environment to itself.
        batch_shape: `(N,)` if the environment has the leading axis, and `()` otherwise.
    """

    def __init__(self, spec: acme.specs.EnvironmentSpec):
        self.is_plural = hasattr(spec.observations, "alive")
        self.count, self.body_spec = 1, spec
        if self.is_plural:
            (self.count,) = spec.observations.alive.shape
            seen, mask, _ = tree.map_structure(_unstacked, spec.observations)
            self._is_masked = mask.shape != (0,)
            actions = tree.map_structure(_unstacked, spec.actions)
            self.body_spec = observation_lib.seat_spec(seen, actions, mask.shape)
            if not self._is_masked:
                self.body_spec = self.body_spec._replace(observations=seen)
        self.batch_shape = (self.count,) if self.is_plural else ()
        self._all_alive = np.ones(self.count, bool)

    def body_observations(self, observation: Any) -> Any:
        """Returns the bodies' observations as a batch that `Encoding.encode_batch` takes."""
        if not self.is_plural:
            return [observation]
        if not self._is_masked:
            return observation.observation
        terminal = ~np.asarray(observation.alive)[:, None]
        return observation_lib.OLT(observation.observation, observation.legal_actions, terminal)

    def alive(self, observation: Any) -> np.ndarray:
        """Returns which bodies are to act, bool [N]."""
        return np.array(observation.alive, bool) if self.is_plural else self._all_alive

    @functools.cached_property
    def numbered(self) -> actions_lib.Choices | None:
        """The enumeration of one body's actions, or `None` if they are not discrete."""
        return actions_lib.Choices.of(self.body_spec.actions)

    @functools.cached_property
    def choices(self) -> actions_lib.Choices:
        """The enumeration of one body's actions. Raises `UsageError` if they are not discrete."""
        return self.numbered or actions_lib.Choices(self.body_spec.actions)

    @functools.cached_property
    def layout(self) -> actions_lib.Layout:
        """The layout of one body's action as a flat vector [K]."""
        return actions_lib.Layout(self.body_spec.actions)

    def action(self, actions: np.ndarray) -> Any:
        """Converts the bodies' flat action vectors [N, K] to the environment's action."""
        return self.layout.unpack(actions.reshape(*self.batch_shape, -1))

    def from_indices(self, numbers: np.ndarray) -> Any:
        """Converts the bodies' action indices [N] to the environment's action."""
        return self.choices.action(numbers if self.is_plural else numbers[0])

    def to_indices(self, action: Any) -> Any:
        """Converts the environment's action to action indices of shape `batch_shape`."""
        return self.choices.number(action, self.batch_shape)
