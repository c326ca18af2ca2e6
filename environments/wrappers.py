"""Wrappers for any `dm_env.Environment`."""

from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np
import tree
from dm_env import specs

from mrl.base import errors, settings
from mrl.interfaces import entities
from mrl.interfaces import observation as observation_lib
from mrl.interfaces.wrapper import Wrapper

_TO_32_BITS = {np.dtype(np.float64): np.float32, np.dtype(np.int64): np.int32}


def _cast_value(value: Any) -> Any:
    if value is None:
        return None
    array = np.asarray(value)
    return array.astype(_TO_32_BITS[array.dtype])[()] if array.dtype in _TO_32_BITS else value


def _cast_spec(spec: specs.Array) -> specs.Array:
    dtype = _TO_32_BITS.get(spec.dtype)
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
    """Casts float64 to float32 and int64 to int32, in an environment's timesteps and specs."""

    def reset(self) -> dm_env.TimeStep:
        return self._cast(self.environment.reset())

    def step(self, action: Any) -> dm_env.TimeStep:
        return self._cast(self.environment.step(action))

    def observation_spec(self) -> Any:
        return tree.map_structure(_cast_spec, self.environment.observation_spec())

    def action_spec(self) -> Any:
        return tree.map_structure(_cast_spec, self.environment.action_spec())

    def reward_spec(self) -> Any:
        return tree.map_structure(_cast_spec, self.environment.reward_spec())

    def discount_spec(self) -> Any:
        return tree.map_structure(_cast_spec, self.environment.discount_spec())

    def _cast(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        return dm_env.TimeStep(timestep.step_type, *tree.map_structure(_cast_value, timestep[1:]))


class StepLimit(Wrapper):
    """Truncates episodes after a number of steps.

    The last step keeps its discount, so that agents still bootstrap from the final observation.
    """

    always_ends = True

    def __init__(self, environment: dm_env.Environment, max_episode_steps: int):
        """Wraps an environment.

        Args:
            environment: The environment to wrap.
            max_episode_steps: The largest number of steps in an episode.
        """
        super().__init__(environment)
        self.max_episode_steps = settings.checked("max_episode_steps", max_episode_steps, int, 1)
        self._steps = self.max_episode_steps

    def reset(self) -> dm_env.TimeStep:
        self._steps = 0
        return self.environment.reset()

    def step(self, action: Any) -> dm_env.TimeStep:
        if self._steps >= self.max_episode_steps:
            return self.reset()
        timestep = self.environment.step(action)
        self._steps = self.max_episode_steps if timestep.last() else self._steps + 1
        if self._steps >= self.max_episode_steps:
            return timestep._replace(step_type=dm_env.StepType.LAST)
        return timestep


class FrameStack(Wrapper):
    """Stacks the most recent observations on a new last axis, oldest first.

    Frames from before the start of the episode are zeros. In an `OLT` only the observation is
    stacked, and the legal actions are those of the current step.
    """

    def __init__(self, environment: dm_env.Environment, num_frames: int):
        """Wraps an environment.

        Args:
            environment: The environment to wrap.
            num_frames: The number of observations in the stack, from 1 to 1024.
        """
        super().__init__(environment)
        self._num_frames = settings.checked("frame_stack", num_frames, int, 1, 1024)
        if entities.layout_in(environment.observation_spec()):
            raise errors.UsageError("entities cannot be stacked; give ppo memory=gru instead")
        self._frames: Any = None

    def reset(self) -> dm_env.TimeStep:
        return self._stacked(self.environment.reset())

    def step(self, action: Any) -> dm_env.TimeStep:
        return self._stacked(self.environment.step(action))

    def observation_spec(self) -> Any:
        def stack(spec: specs.Array) -> specs.Array:
            shape = (*spec.shape, self._num_frames)
            spec = spec.replace(name=f"{spec.name or 'observation'} {observation_lib.STACKED}")
            if not isinstance(spec, specs.BoundedArray):
                return specs.Array(shape, spec.dtype, spec.name)
            low, high = np.minimum(spec.minimum, 0), np.maximum(spec.maximum, 0)
            return observation_lib.bounded_like(spec, shape, low[..., None], high[..., None])

        spec = self.environment.observation_spec()
        return _map_observation(lambda nest: tree.map_structure(stack, nest), spec)

    def _stacked(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        def blank(frame: Any) -> np.ndarray:
            return np.zeros((*np.shape(frame), self._num_frames), np.asarray(frame).dtype)

        def push(frames: np.ndarray, frame: Any) -> np.ndarray:
            return np.concatenate([frames[..., 1:], np.asarray(frame)[..., None]], -1)

        def add(observation: Any) -> Any:
            if timestep.first() or self._frames is None:
                self._frames = tree.map_structure(blank, observation)
            self._frames = tree.map_structure(push, self._frames, observation)
            return tree.map_structure(np.copy, self._frames)

        return timestep._replace(observation=_map_observation(add, timestep.observation))


def _map_observation(function: Callable[[Any], Any], observation: Any) -> Any:
    """Applies a function to an observation, leaving any legal-action mask unchanged."""
    if observation_lib.is_masked(observation):
        return observation._replace(observation=function(observation.observation))
    return function(observation)
