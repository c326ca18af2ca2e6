"""Converts between Gymnasium's spaces and `dm_env`'s specs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from dm_env import specs

from mrl.base import errors, lazy
from mrl.interfaces import actions
from mrl.interfaces import observation as observation_lib

spaces = lazy.require("gymnasium", "gymnasium").spaces


def to_spec(space: Any, name: str) -> Any:
    """Returns the spec of a space, nested as the space is. `name` names the spec's arrays."""
    if isinstance(space, spaces.Discrete) and space.start == 0:
        return specs.DiscreteArray(int(space.n), space.dtype, name)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        count = space.n if isinstance(space, spaces.Discrete) else space.nvec
        high = space.start + (count - 1)
        return observation_lib.Categorical(space.shape, space.dtype, space.start, high, name)
    if isinstance(space, spaces.MultiBinary):
        return specs.BoundedArray(space.shape, space.dtype, 0, 1, name)
    if isinstance(space, spaces.Box):
        return specs.BoundedArray(space.shape, space.dtype, space.low, space.high, name)
    if isinstance(space, spaces.Tuple | spaces.Dict) and len(space) == 0:
        raise errors.UsageError(f"the {name} space is an empty {type(space).__name__}")
    if isinstance(space, spaces.Tuple):
        return tuple(to_spec(part, name) for part in space)
    if isinstance(space, spaces.Dict):
        return {key: to_spec(part, str(key)) for key, part in space.items()}
    raise errors.UsageError(
        f"the {name} space is a {type(space).__name__}, which has no array form"
    )


def to_space(spec: Any) -> Any:
    """Returns the space of a spec. An `OLT` spec becomes the `Dict` of what `export` returns."""
    if observation_lib.is_masked(spec):
        mask = spaces.Box(0, 1, spec.legal_actions.shape, np.int8)
        return spaces.Dict({"observation": to_space(spec.observation), _mask_key(mask): mask})
    if isinstance(spec, specs.DiscreteArray):
        return spaces.Discrete(spec.num_values)
    if isinstance(spec, observation_lib.Categorical):
        low, high = actions.bounds(spec)
        if spec.shape == ():
            return spaces.Discrete(int(high - low) + 1, start=int(low))
        return spaces.MultiDiscrete(high - low + 1, spec.dtype, start=low)
    if isinstance(spec, specs.BoundedArray):
        low, high = (np.broadcast_to(bound, spec.shape) for bound in (spec.minimum, spec.maximum))
        return spaces.Box(low, high, spec.shape, spec.dtype)
    if isinstance(spec, specs.Array):
        limits = np.finfo(spec.dtype) if spec.dtype.kind == "f" else np.iinfo(spec.dtype)
        return spaces.Box(limits.min, limits.max, spec.shape, spec.dtype)
    if isinstance(spec, Mapping):
        return spaces.Dict({key: to_space(part) for key, part in spec.items()})
    return spaces.Tuple([to_space(part) for part in spec])


def export(observation: Any) -> Any:
    """Converts an `OLT` to a dict with an action mask. Other observations pass unchanged."""
    if not observation_lib.is_masked(observation):
        return observation
    mask = observation.legal_actions.astype(np.int8)
    return {"observation": observation.observation, _mask_key(mask): mask}


def _mask_key(mask: Any) -> str:
    """Returns a mask's dict key. By convention, `action_mask` is the mask of a single choice."""
    return "action_mask" if len(mask.shape) == 1 else "action_masks"
