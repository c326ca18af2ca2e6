"""Gymnasium's environments as dm_env ones."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np

from mrl import copying, errors, lazy, seeding, snapshots
from mrl.environments.adapters import rewinding
from mrl.environments.adapters.gymnasium import spaces

gymnasium = lazy.require("gymnasium", "gymnasium")

_NOTHING_HIDDEN = ("Acrobot", "CartPole", "MountainCar", "MountainCarContinuous", "Pendulum")


class GymnasiumEnvironment(dm_env.Environment):
    """Seeds each episode. A truncation keeps the discount 1."""

    def __init__(self, name: str, make: Callable[[], Any], seed: int, first_episode: int):
        self.name = name
        self._make = make
        self._environment = make()
        self._observation_spec = spaces.to_spec(self._environment.observation_space, "observation")
        self._action_spec = spaces.to_spec(self._environment.action_space, "action")
        self.hides_nothing = self._environment.spec.name in _NOTHING_HIDDEN
        self._seed = seed
        self._episode = first_episode
        self._running = False
        self._trail: rewinding.Trail | None = None
        self._camera: snapshots.Camera | None = snapshots.Camera((gymnasium.Space,))
        if isinstance(self._environment.unwrapped, gymnasium.utils.EzPickle):
            self._camera = None  # It says that its state lies outside Python.

    def __deepcopy__(self, memo: dict[int, Any]) -> "GymnasiumEnvironment":
        twin = GymnasiumEnvironment(self.name, self._make, self._seed, self._episode)
        twin.restore((self._episode, self._running, self._trail, None, None))
        return twin

    def reset(self) -> dm_env.TimeStep:
        observation = self._start(seeding.derive(self._seed, self._episode) >> 32)
        self._episode += 1
        self._running = True
        return dm_env.restart(spaces.conform(observation, self._observation_spec))

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._running:
            return self.reset()
        observation, reward, terminated, truncated, _ = self._play(self._checked(action))
        self._running = not (terminated or truncated)
        kind = dm_env.StepType.MID if self._running else dm_env.StepType.LAST
        observation = spaces.conform(observation, self._observation_spec)
        return dm_env.TimeStep(kind, float(reward), float(not terminated), observation)

    def snapshot(self) -> Any:
        """Takes the state itself where Python holds all of it, and otherwise the way there."""
        state = None
        try:
            state = self._camera and self._camera.take(self._environment)
        except snapshots.OpaqueError:
            self._camera = None
        return self._episode, self._running, self._trail, self._environment, state

    def restore(self, token: Any) -> None:
        self._episode, self._running, trail, owner, state = token
        if state is not None and owner is self._environment:
            snapshots.restore(state)
        else:
            rewinding.retrace(self._trail, trail, self._start, self._play)
        self._trail = trail

    def observation_spec(self) -> Any:
        return self._observation_spec

    def action_spec(self) -> Any:
        return self._action_spec

    def close(self) -> None:
        self._environment.close()

    def _checked(self, action: Any) -> Any:
        space = self._environment.action_space
        if not isinstance(space, gymnasium.spaces.Discrete):
            return spaces.conform(action, self._action_spec)
        if (
            np.shape(action) != ()
            or not space.start <= action < space.start + space.n
            or action % 1
        ):
            raise errors.IllegalMoveError(f"{action!r} is not an action of {self.name}: {space}")
        return int(action)

    def _start(self, seed: int) -> Any:
        self._trail = rewinding.Trail(None, seed)
        return self._environment.reset(seed=seed)[0]

    def _play(self, action: Any) -> Any:
        self._trail = rewinding.Trail(self._trail, action)
        return self._environment.step(copy.deepcopy(action))


def _make(name: str, config: dict[str, Any]) -> Any:
    if name not in gymnasium.registry:
        raise errors.unknown("Gymnasium environment", name, gymnasium.registry)
    try:
        return gymnasium.make(name, disable_env_checker=True, **copying.clone(config))
    except Exception as error:  # An environment may raise anything at a setting that it lacks.
        raise errors.UsageError(f"cannot make {name} ({errors.summary(error)})") from error


def load(name: str, seed: int, first_episode: int, config: dict[str, Any]) -> dm_env.Environment:
    make = functools.partial(_make, name, config)
    return GymnasiumEnvironment(f"gymnasium:{name}", make, seed, first_episode)
