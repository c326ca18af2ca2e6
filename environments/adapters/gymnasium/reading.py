"""The one reading of what a Gymnasium or PettingZoo environment gives an agent, and takes."""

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
    """Holds one agent's values against its spaces.

    A value that could be read only by changing it is an error. One that just lies outside its
    bounds is passed on with a warning, as in Gymnasium.

    Attributes:
        observation_spec, action_spec: those of the spaces.
        choices: the actions, if they can be numbered.
        is_continuous: whether all actions are real numbers, to which no mask applies.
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
        self._numbers = range(0)
        if isinstance(action_space, spaces.spaces.Discrete):
            self._numbers = range(action_space.start, action_space.start + action_space.n)
        self._warned: set[str] = set()

    def observation(self, value: Any) -> Any:
        """Returns a copy of an observation in its spec's types."""
        try:
            return self._conformed(value, self.observation_spec, "observation", is_action=False)
        except _MisfitError as error:
            raise errors.UsageError(f"{self._name} gave an {error}") from None

    def action(self, value: Any) -> Any:
        """Returns a copy of an action in its space's types. A `Box` may be overstepped."""
        if (
            isinstance(value, int | np.integer)
            and self._numbers.start <= value < self._numbers.stop
        ):
            return int(value)
        try:
            action = self._conformed(value, self.action_spec, "action", is_action=True)
        except _MisfitError as error:
            raise errors.IllegalMoveError(
                f"{reprlib.repr(value)} is not an action of {self._name}: {self._action_space} "
                f"takes no {error}"
            ) from None
        return int(action) if isinstance(self._action_space, spaces.spaces.Discrete) else action

    def reward(self, value: Any) -> float:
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

    def given_mask(self, observation: Any, info: Any) -> Any:
        """Returns a copy of the mask in an observation or else in its info, or `None`."""
        for holder in observation, info:
            if isinstance(holder, Mapping) and holder.get(observation_lib.MASK_KEY) is not None:
                mask = holder[observation_lib.MASK_KEY]
                return mask.copy() if isinstance(mask, np.ndarray) else copying.clone(mask)
        return None

    def mask(self, given: Any) -> np.ndarray:
        """Returns what `given_mask` did as float32 [A]; where actions are no choice, a single 1."""
        if given is None or self._layout.is_real:
            return np.ones(self.choices.count if self.choices else 1, np.float32)
        if self.choices is None:
            raise errors.UsageError(
                f"{self._name} has an action_mask, which mrl can obey only if all actions are "
                f"discrete, with up to {actions.MAX_COMBINATIONS:,} combinations; "
                "masks=False ignores it"
            )
        try:
            return masks.combined(self._action_space, given).astype(np.float32)
        except (TypeError, ValueError) as error:
            raise errors.UsageError(
                f"{self._name} gave an action_mask that does not fit {self._action_space}: {error}"
            ) from None

    def forbids(self, given: Any, action: Any) -> bool:
        """Whether a mask rules an action out. An empty one leaves the action to the engine."""
        if given is None or self.choices is None or self.mask(given)[self.choices.number(action)]:
            return False
        return masks.marks_any(given)

    def _conformed(self, value: Any, spec: Any, path: str, is_action: bool) -> Any:
        if isinstance(spec, specs.Array):
            return self._array(value, spec, path, is_action)
        if isinstance(spec, Mapping):
            if not isinstance(value, Mapping) or not value.keys() >= spec.keys():
                found = list(value) if isinstance(value, Mapping) else type(value).__name__
                raise _MisfitError(f"{path} of {found}, where its space has the keys {list(spec)}")
            if len(value) > len(spec):
                self._warn(path, f"has keys that its space lacks, of {list(value)}")
            return {
                k: self._conformed(value[k], spec[k], f"{path}[{k!r}]", is_action) for k in spec
            }
        if not isinstance(value, tuple | list | np.ndarray) or getattr(value, "ndim", 1) == 0:
            raise _MisfitError(f"{path} of {type(value).__name__}, where its space is a Tuple")
        if len(value) != len(spec):
            raise _MisfitError(f"{path} of {len(value)} parts, where its space has {len(spec)}")
        return tuple(
            self._conformed(item, part, f"{path}[{index}]", is_action)
            for index, (item, part) in enumerate(zip(value, spec))
        )

    def _array(self, value: Any, spec: specs.BoundedArray, path: str, is_action: bool) -> Any:
        try:
            given = np.asarray(value)
        except ValueError:
            raise _MisfitError(f"{path} with rows of different lengths") from None
        if given.dtype.kind not in "biuf":
            raise _MisfitError(f"{path} that is not numbers: {reprlib.repr(value)}")
        if given.shape != spec.shape:
            shapes = f"of shape {given.shape}, where its space has {spec.shape}"
            if [n for n in given.shape if n != 1] != [n for n in spec.shape if n != 1]:
                raise _MisfitError(f"{path} {shapes}")
            if not is_action:
                self._warn(path, f"is {shapes}")
            given = given.reshape(spec.shape)
        if given.dtype == spec.dtype:
            array = given.copy()
        else:
            with np.errstate(all="ignore"):
                array = given.astype(spec.dtype)
        is_real = spec.dtype.kind == "f"
        is_changed = not is_real and given.dtype != spec.dtype and (array != given).any()
        inside = np.count_nonzero((spec.minimum <= array) & (array <= spec.maximum))
        if is_changed or inside < array.size:
            if np.isnan(given).any() and not is_action:
                raise errors.NumericsError(f"{self._name} gave a NaN in its {path}")
            if is_changed:
                lost = given[array != given].flat[0]
                raise _MisfitError(
                    f"{path} with {lost}, which its space's {spec.dtype} cannot hold"
                )
            if is_action and not (is_real and np.isfinite(array).all()):
                raise _MisfitError(f"{path} outside its bounds")
            if not is_action:
                self._warn(path, "lies outside the bounds of its space")
        return array[()]

    def _warn(self, path: str, fault: str) -> None:
        if (message := f"the {path} of {self._name} {fault}") not in self._warned:
            self._warned.add(message)
            warnings.warn(message, stacklevel=1)


class _MisfitError(Exception):
    """A value that its space cannot hold. The message goes on from "an"."""
