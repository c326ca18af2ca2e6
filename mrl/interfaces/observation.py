"""Observations that carry a mask of legal actions."""

from typing import Any, NamedTuple

import acme
import numpy as np
from dm_env import specs

from mrl import errors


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


def legal_actions(observation: Any, num_actions: int) -> np.ndarray:
    """Returns the mask, bool [A]; without one every action is legal."""
    if is_masked(observation):
        return np.asarray(observation.legal_actions, bool)
    return np.ones(num_actions, bool)


def count_actions(action_spec: Any, who: str) -> int:
    """Returns A if an action is one whole number in [0, A), and otherwise refuses it by name."""
    if (
        isinstance(action_spec, specs.BoundedArray)
        and action_spec.shape == ()
        and np.issubdtype(action_spec.dtype, np.integer)
        and action_spec.minimum == 0
    ):
        return int(action_spec.maximum) + 1
    if isinstance(action_spec, specs.Array):
        found = f"{action_spec.dtype} actions of shape {action_spec.shape}"
    else:
        found = "nested actions"
    raise errors.UsageError(f"{who} needs one discrete action a step; the environment has {found}")
