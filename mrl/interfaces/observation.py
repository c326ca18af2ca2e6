"""Observations: categories, and those that carry a mask of legal actions."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import acme
import numpy as np
from dm_env import specs

from mrl.interfaces import actions as actions_lib

MASK_KEY = "action_mask"  # Gymnasium's and PettingZoo's, in an observation or an info.
STACKED = "(stacked)"  # Ends the name of a spec whose last axis has the latest frames.


class Categorical(specs.BoundedArray):
    """Whole numbers that each name a category, so that their size means nothing."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Categorical, (self.shape, self.dtype, self.minimum, self.maximum, self.name)


def is_categorical(spec: specs.Array) -> bool:
    return isinstance(spec, Categorical | specs.DiscreteArray)


def bounded_like(spec: specs.Array, shape: tuple[int, ...], low: Any, high: Any) -> specs.Array:
    """Returns a spec of the same kind of values, with another shape and bounds."""
    kind = Categorical if is_categorical(spec) else specs.BoundedArray
    return kind(shape, spec.dtype, low, high, spec.name)


def frames_in(spec: specs.Array) -> int:
    """Returns how many frames a part of an observation has on its last axis, by `FrameStack`."""
    return spec.shape[-1] if str(spec.name).endswith(STACKED) else 1


class OLT(NamedTuple):
    """An observation with its legal actions, under the field names that Acme uses."""

    observation: Any
    legal_actions: Any  # float32 [A]: 1 where legal, and all 0 for a seat that is not to act.
    terminal: Any  # float32 [1]


def seat_spec(
    observation: Any, actions: specs.Array, mask_shape: tuple[int, ...]
) -> acme.specs.EnvironmentSpec:
    """Returns the specs of one seat at a table."""
    masked = OLT(
        observation,
        specs.BoundedArray(mask_shape, np.float32, 0, 1, "legal_actions"),
        specs.BoundedArray((1,), np.float32, 0, 1, "terminal"),
    )
    rewards = specs.Array((), np.float32, "reward")
    discounts = specs.BoundedArray((), np.float32, 0, 1, "discount")
    return acme.specs.EnvironmentSpec(masked, actions, rewards, discounts)


def is_masked(observation: Any) -> bool:
    """Whether an observation, or its spec, is an `OLT`: ours, Acme's or the user's."""
    return hasattr(observation, "legal_actions") and hasattr(observation, "observation")


def without_mask(observation: Any) -> Any:
    """Returns the `observation` of a dict that has just that and a mask, and any other as it is."""
    is_pair = isinstance(observation, Mapping) and observation.keys() == {"observation", MASK_KEY}
    return observation["observation"] if is_pair else observation


def legal_actions(observation: Any, num_actions: int) -> np.ndarray:
    """Returns the mask, bool [A]; without one every action is legal."""
    if is_masked(observation):
        return np.asarray(observation.legal_actions, bool)
    return np.ones(num_actions, bool)


def count_actions(action_spec: Any, who: str) -> int:
    """Returns how many actions there are to choose from, or refuses the spec by name."""
    return actions_lib.Choices(action_spec, who).count
