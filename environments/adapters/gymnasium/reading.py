"""Validates the observations, actions, rewards and masks of Gymnasium and PettingZoo agents."""

import math
import reprlib
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from dm_env import specs

from mrl.base import copying, errors
from mrl.environments.adapters.gymnasium import masks, spaces
from mrl.interfaces import actions
from mrl.interfaces import observation as observation_lib


class Reader(copying.Shared):
    """Checks one agent's values against its spaces, and converts them to the specs' types.

    A value that conversion would alter is an error. An observation that only lies outside its
    bounds is passed on with a warning, as in Gymnasium.

    Attributes:
        observation_spec: The `dm_env` spec of the observation space.
        action_spec: The `dm_env` spec of the action space.
        choices: The numbering of the joint actions, or `None` if they cannot be enumerated.
        is_continuous: Whether all components of an action are real numbers, so no mask applies.
    """

    def __init__(self, name: str, observation_space: Any, action_space: Any):
        self._name, self._action_space = name, action_space
        try:
            self.observation_spec = spaces.to_spec(observation_space, "observation")
            self.action_spec = spaces.to_spec(action_space, "action")
        except errors.UsageError as error:
            raise errors.UsageError(f"{name}: {error}") from None
        self.choices = actions.Choices.of(self.action_spec)
        self._layout = actions.Layout(self.action_spec)
        self.is_continuous = self._layout.is_real
        self._observation_range, self._discrete_range = map(
            _range_of, (observation_space, action_space)
        )
        self._warned: set[str] = set()

    def observation(self, value: Any) -> Any:
        """Returns a copy of an observation in its spec's types."""
        if isinstance(value, int | np.integer) and int(value) in self._observation_range:
            return self.observation_spec.dtype.type(value)
        try:
            return self._convert(value, self.observation_spec, "observation", is_action=False)
        except _SpaceError as error:
            raise errors.UsageError(f"{self._name} gave an {error}") from None

    def action(self, value: Any) -> Any:
        """Returns a copy of an action in its space's types. Real values may exceed the bounds."""
        valid = self._discrete_range
        if isinstance(value, int | np.integer) and valid.start <= value < valid.stop:
            return int(value)
        try:
            action = self._convert(value, self.action_spec, "action", is_action=True)
        except _SpaceError as error:
            raise errors.IllegalMoveError(
                f"{reprlib.repr(value)} is not an action of {self._name}: {self._action_space} "
                f"takes no {error}"
            ) from None
        return int(action) if isinstance(self._action_space, spaces.spaces.Discrete) else action

    def reward(self, value: Any) -> float:
        """Returns a reward as a float, and raises an error unless it is one finite number."""
        if isinstance(value, float) and math.isfinite(value):
            return float(value)
        try:
            if isinstance(value, str | bytes):
                raise TypeError
            reward = float(value if np.ndim(value) == 0 else np.asarray(value).item())
        except (TypeError, ValueError):
            raise errors.UsageError(
                f"{self._name} gave a reward that is not one number: {reprlib.repr(value)}"
            ) from None
        if not math.isfinite(reward):
            raise errors.NumericsError(f"{self._name} gave a NaN or infinite reward")
        return reward

    def raw_mask(self, observation: Any, info: Any) -> Any:
        """Returns a copy of the `action_mask` in an observation or else in `info`, or `None`."""
        for source in observation, info:
            if isinstance(source, Mapping) and source.get(observation_lib.MASK_KEY) is not None:
                mask = source[observation_lib.MASK_KEY]
                return mask.copy() if isinstance(mask, np.ndarray) else copying.clone(mask)
        return None

    def mask(self, raw: Any) -> np.ndarray:
        """Converts a raw mask to float32 [A], or to a single 1 if actions have no numbering."""
        if raw is None or self._layout.is_real:
            return np.ones(self.choices.count if self.choices else 1, np.float32)
        if self.choices is None:
            raise errors.UsageError(
                f"{self._name} has an action_mask, which mrl can obey only if all actions are "
                f"discrete, with up to {actions.MAX_COMBINATIONS:,} combinations; "
                "masks=False ignores it"
            )
        try:
            return masks.combined(self._action_space, raw).astype(np.float32)
        except (TypeError, ValueError) as error:
            raise errors.UsageError(
                f"{self._name} gave an action_mask that does not fit {self._action_space}: {error}"
            ) from None

    def forbids(self, raw: Any, action: Any) -> bool:
        """Returns whether a raw mask rules out an action. An all-zero mask rules out nothing."""
        if raw is None or self.choices is None or self.mask(raw)[self.choices.number(action)]:
            return False
        return masks.allows_any(raw)

    def _convert(self, value: Any, spec: Any, path: str, is_action: bool) -> Any:
        """Converts a possibly nested value to its spec. `path` names the value in messages."""
        if isinstance(spec, specs.Array):
            return self._to_array(value, spec, path, is_action)
        if isinstance(spec, Mapping):
            if not isinstance(value, Mapping) or not value.keys() >= spec.keys():
                found = list(value) if isinstance(value, Mapping) else type(value).__name__
                raise _SpaceError(f"{path} of {found}, where its space has the keys {list(spec)}")
            if len(value) > len(spec):
                self._warn_once(path, f"has keys that its space lacks, of {list(value)}")
            return {k: self._convert(value[k], spec[k], f"{path}[{k!r}]", is_action) for k in spec}
        if not isinstance(value, tuple | list | np.ndarray) or getattr(value, "ndim", 1) == 0:
            raise _SpaceError(f"{path} of {type(value).__name__}, where its space is a Tuple")
        if len(value) != len(spec):
            raise _SpaceError(f"{path} of {len(value)} parts, where its space has {len(spec)}")
        return tuple(
            self._convert(item, part, f"{path}[{index}]", is_action)
            for index, (item, part) in enumerate(zip(value, spec))
        )

    def _to_array(self, value: Any, spec: specs.BoundedArray, path: str, is_action: bool) -> Any:
        try:
            raw = np.asarray(value)
        except ValueError:
            raise _SpaceError(f"{path} with rows of different lengths") from None
        if raw.dtype.kind not in "biuf":
            raise _SpaceError(f"{path} that is not numbers: {reprlib.repr(value)}")
        if raw.shape != spec.shape:
            shapes = f"of shape {raw.shape}, where its space has {spec.shape}"
            if [n for n in raw.shape if n != 1] != [n for n in spec.shape if n != 1]:
                raise _SpaceError(f"{path} {shapes}")
            if not is_action:
                self._warn_once(path, f"is {shapes}")
            raw = raw.reshape(spec.shape)
        if raw.dtype == spec.dtype:
            array = raw.copy()
        else:
            with np.errstate(all="ignore"):
                array = raw.astype(spec.dtype)
        is_real = spec.dtype.kind == "f"
        is_changed = not is_real and raw.dtype != spec.dtype and (array != raw).any()
        inside = np.count_nonzero((spec.minimum <= array) & (array <= spec.maximum))
        if is_changed or inside < array.size:
            if np.isnan(raw).any() and not is_action:
                raise errors.NumericsError(f"{self._name} gave a NaN in its {path}")
            if is_changed:
                lost = raw[array != raw].flat[0]
                raise _SpaceError(f"{path} with {lost}, which its space's {spec.dtype} cannot hold")
            if is_action and not (is_real and np.isfinite(array).all()):
                raise _SpaceError(f"{path} outside its bounds")
            if not is_action:
                self._warn_once(path, "lies outside the bounds of its space")
        return array[()]

    def _warn_once(self, path: str, fault: str) -> None:
        if (message := f"the {path} of {self._name} {fault}") not in self._warned:
            self._warned.add(message)
            warnings.warn(message, stacklevel=1)


def _range_of(space: Any) -> range:
    """Returns the values of a `Discrete` space, and none for any other."""
    is_discrete = isinstance(space, spaces.spaces.Discrete)
    return range(space.start, space.start + space.n) if is_discrete else range(0)


class _SpaceError(Exception):
    """Raised for a value that its space cannot hold. The message is written to follow "an"."""
