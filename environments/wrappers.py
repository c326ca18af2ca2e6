"""Wrappers for any `dm_env.Environment`."""

from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np
import tree
from dm_env import specs

from mrl.base import settings
from mrl.interfaces import observation as observation_lib
from mrl.interfaces.wrapper import Wrapper

_NARROWER = {np.dtype(np.float64): np.float32, np.dtype(np.int64): np.int32}


def _narrow_value(value: Any) -> Any:
    if value is None:
        return None
    array = np.asarray(value)
    return array.astype(_NARROWER[array.dtype])[()] if array.dtype in _NARROWER else value


def _narrow_spec(spec: specs.Array) -> specs.Array:
    dtype = _NARROWER.get(spec.dtype)
    if dtype is None:
        return spec
    if isinstance(spec, specs.BoundedArray) and not isinstance(spec, specs.DiscreteArray):
        limits = np.iinfo(np.int32) if dtype is np.int32 else np.finfo(np.float32)
        low, high = (
            np.where(np.isinf(bound), bound, np.clip(bound, limits.min, limits.max))
            for bound in (spec.minimum, spec.maximum)
        )
        return spec.replace(dtype=dtype, minimum=low, maximum=high)
    return spec.replace(dtype=dtype)


class SinglePrecision(Wrapper):
    """Turns float64 into float32 and int64 into int32, in timesteps and in specs."""

    def reset(self) -> dm_env.TimeStep:
        return self._narrow(self.environment.reset())

    def step(self, action: Any) -> dm_env.TimeStep:
        return self._narrow(self.environment.step(action))

    def observation_spec(self) -> Any:
        return tree.map_structure(_narrow_spec, self.environment.observation_spec())

    def action_spec(self) -> Any:
        return tree.map_structure(_narrow_spec, self.environment.action_spec())

    def reward_spec(self) -> Any:
        return tree.map_structure(_narrow_spec, self.environment.reward_spec())

    def discount_spec(self) -> Any:
        return tree.map_structure(_narrow_spec, self.environment.discount_spec())

    def _narrow(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        return dm_env.TimeStep(timestep.step_type, *tree.map_structure(_narrow_value, timestep[1:]))


class StepLimit(Wrapper):
    """Cuts episodes short. The last step keeps its discount, so that agents still bootstrap."""

    always_ends = True

    def __init__(self, environment: dm_env.Environment, max_episode_steps: int):
        super().__init__(environment)
        self._limit = settings.checked("max_episode_steps", max_episode_steps, int, 1)
        self._steps = self._limit

    def reset(self) -> dm_env.TimeStep:
        self._steps = 0
        return self.environment.reset()

    def step(self, action: Any) -> dm_env.TimeStep:
        if self._steps >= self._limit:
            return self.reset()
        timestep = self.environment.step(action)
        self._steps = self._limit if timestep.last() else self._steps + 1
        if self._steps >= self._limit:
            return timestep._replace(step_type=dm_env.StepType.LAST)
        return timestep


class FrameStack(Wrapper):
    """Shows the latest observations on a new last axis, oldest first, and zeros before the start.

    An `OLT`'s mask stays that of the latest.
    """

    def __init__(self, environment: dm_env.Environment, num_frames: int):
        super().__init__(environment)
        self._count = settings.checked("frame_stack", num_frames, int, 1, 1024)
        self._frames: Any = None

    def reset(self) -> dm_env.TimeStep:
        return self._stacked(self.environment.reset())

    def step(self, action: Any) -> dm_env.TimeStep:
        return self._stacked(self.environment.step(action))

    def observation_spec(self) -> Any:
        def stack(spec: specs.Array) -> specs.Array:
            shape = (*spec.shape, self._count)
            spec = spec.replace(name=f"{spec.name or 'observation'} {observation_lib.STACKED}")
            if not isinstance(spec, specs.BoundedArray):
                return specs.Array(shape, spec.dtype, spec.name)
            low, high = np.minimum(spec.minimum, 0), np.maximum(spec.maximum, 0)
            return observation_lib.bounded_like(spec, shape, low[..., None], high[..., None])

        return _map_seen(
            lambda seen: tree.map_structure(stack, seen), self.environment.observation_spec()
        )

    def _stacked(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        def blank(frame: Any) -> np.ndarray:
            return np.zeros((*np.shape(frame), self._count), np.asarray(frame).dtype)

        def push(frames: np.ndarray, frame: Any) -> np.ndarray:
            return np.concatenate([frames[..., 1:], np.asarray(frame)[..., None]], -1)

        def add(seen: Any) -> Any:
            if timestep.first() or self._frames is None:
                self._frames = tree.map_structure(blank, seen)
            self._frames = tree.map_structure(push, self._frames, seen)
            return tree.map_structure(np.copy, self._frames)

        return timestep._replace(observation=_map_seen(add, timestep.observation))


def _map_seen(function: Callable[[Any], Any], observation: Any) -> Any:
    if observation_lib.is_masked(observation):
        return observation._replace(observation=function(observation.observation))
    return function(observation)
