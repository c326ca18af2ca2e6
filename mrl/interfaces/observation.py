"""Specs and helpers for categorical observations and observations with legal-action masks."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import acme
import numpy as np
from dm_env import specs

from mrl.interfaces import actions as actions_lib

MASK_KEY = "action_mask"  # Where Gymnasium and PettingZoo put a mask in an observation or info.
STACKED = "(stacked)"  # The suffix of the name of a spec whose last axis holds stacked frames.


class Categorical(specs.BoundedArray):
    """The spec of integers that label categories, so that their order and size have no meaning.

    The constructor takes the arguments of `dm_env.specs.BoundedArray`.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return Categorical, (self.shape, self.dtype, self.minimum, self.maximum, self.name)


def is_categorical(spec: specs.Array) -> bool:
    return isinstance(spec, Categorical | specs.DiscreteArray)


def bounded_like(spec: specs.Array, shape: tuple[int, ...], low: Any, high: Any) -> specs.Array:
    """Returns a copy of `spec` with another shape and bounds. A categorical spec stays so."""
    kind = Categorical if is_categorical(spec) else specs.BoundedArray
    return kind(shape, spec.dtype, low, high, spec.name)


def frames_in(spec: specs.Array) -> int:
    """Returns the number of frames that `FrameStack` put on a spec's last axis, or 1."""
    return spec.shape[-1] if str(spec.name).endswith(STACKED) else 1


class OLT(NamedTuple):
    """An observation with its legal actions and a terminal flag, under Acme's field names.

    Attributes:
        observation: What the seat sees.
        legal_actions: A mask that is 1 for each legal action, float32 [A]. It is all 0 for a seat
            that is not to act.
        terminal: 1 if the episode has ended and 0 otherwise, float32 [1].
    """

    observation: Any
    legal_actions: Any
    terminal: Any


def seat_spec(
    observation: Any, actions: specs.Array, mask_shape: tuple[int, ...]
) -> acme.specs.EnvironmentSpec:
    """Returns the specs of one seat of a `Table`, whose observations are `OLT`s."""
    masked = OLT(
        observation,
        specs.BoundedArray(mask_shape, np.float32, 0, 1, "legal_actions"),
        specs.BoundedArray((1,), np.float32, 0, 1, "terminal"),
    )
    rewards = specs.Array((), np.float32, "reward")
    discounts = specs.BoundedArray((), np.float32, 0, 1, "discount")
    return acme.specs.EnvironmentSpec(masked, actions, rewards, discounts)


def is_masked(observation: Any) -> bool:
    """Returns whether an observation or its spec has the fields of an `OLT`, whatever its class."""
    return hasattr(observation, "legal_actions") and hasattr(observation, "observation")


def without_mask(observation: Any) -> Any:
    """Unwraps a dict with just the keys `observation` and `action_mask`; passes on all else."""
    is_pair = isinstance(observation, Mapping) and observation.keys() == {"observation", MASK_KEY}
    return observation["observation"] if is_pair else observation


def legal_actions(observation: Any, num_actions: int) -> np.ndarray:
    """Returns an observation's mask, bool [A]. If it has no mask, every action is legal."""
    if is_masked(observation):
        return np.asarray(observation.legal_actions, bool)
    return np.ones(num_actions, bool)


def part_shape(spec: acme.specs.EnvironmentSpec) -> tuple[int, int] | None:
    """Returns (P, A) if an action is P integers, each with its own row of A flags in the mask."""
    seen, actions = spec.observations, spec.actions
    if not (is_masked(seen) and isinstance(actions, specs.Array) and actions.dtype.kind in "iu"):
        return None
    shape = seen.legal_actions.shape
    return shape if len(shape) == 2 and shape[:1] == actions.shape else None


def count_actions(action_spec: Any, who: str) -> int:
    """Returns the number of discrete actions, or raises a `UsageError` whose subject is `who`."""
    return actions_lib.Choices(action_spec, who).count


def stacked(observations: Sequence[OLT]) -> OLT:
    """Returns one `OLT` whose arrays have a leading axis for the K given observations.

    Args:
        observations: K observations whose parts are plain arrays.
    """
    return OLT(*map(np.array, zip(*observations)))
