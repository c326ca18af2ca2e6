"""Gymnasium's environments as dm_env ones."""

import contextlib
import copy
import functools
from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np

from mrl.base import errors, lazy, seeding, settings
from mrl.environments.adapters import rewinding
from mrl.environments.adapters.gymnasium import engines, reading
from mrl.interfaces import wrapper
from mrl.process import inheritance
from mrl.rewinding import snapshots

gymnasium = lazy.require("gymnasium", "gymnasium")

_NOTHING_HIDDEN = ("Acrobot", "CartPole", "MountainCar", "MountainCarContinuous", "Pendulum")
_PROBE_STEPS = 100


class GymnasiumEnvironment(dm_env.Environment):
    """Seeds each episode. A truncation keeps the discount 1.

    Attributes:
        illegal_moves: how many actions of this episode a mask ruled out. They are played anyway.
    """

    def __init__(
        self,
        name: str,
        make: Callable[[], Any],
        seed: int,
        first_episode: int,
        config: dict[str, Any] | None = None,
    ):
        """`config` has the user's settings, which are named if the very first step fails."""
        self.name = name
        self._untried = config or {}
        self._make = make
        self._environment = environment = make()
        self._reader = reading.Reader(name, environment.observation_space, environment.action_space)
        self._spaces = _own_spaces(environment)
        spec = environment.spec  # One that was not made by name has none.
        self.hides_nothing = spec is not None and spec.name in _NOTHING_HIDDEN
        self.always_ends = spec is not None and spec.max_episode_steps is not None
        self.illegal_moves = 0
        self._seed = seed
        self._episode = first_episode
        self._running = False
        self._mask: Any = None
        self._trail: rewinding.Trail | None = None
        self._camera: snapshots.Camera | None = snapshots.Camera((gymnasium.Space,))
        if isinstance(environment.unwrapped, gymnasium.utils.EzPickle):
            self._camera = None  # It says that its state lies outside Python.

    def __deepcopy__(self, memo: dict[int, Any]) -> "GymnasiumEnvironment":
        twin = GymnasiumEnvironment(self.name, self._make, self._seed, self._episode)
        twin.restore((self._standing(), self._trail, None, None))
        return twin

    def reset(self) -> dm_env.TimeStep:
        observation, info = self._start(seeding.derive(self._seed, self._episode) >> 32)
        self._episode += 1
        self._running, self.illegal_moves = True, 0
        return dm_env.restart(self._seen(observation, info))

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._running:
            return self.reset()
        action = self._reader.action(action)
        if self._mask is not None:
            with contextlib.suppress(errors.UsageError):  # A bad mask matters to its readers only.
                self.illegal_moves += self._reader.forbids(self._mask, action)
        observation, reward, terminated, truncated, info = self._play(action)
        self._running = not (terminated or truncated)
        kind = dm_env.StepType.MID if self._running else dm_env.StepType.LAST
        reward, observation = self._reader.reward(reward), self._seen(observation, info)
        return dm_env.TimeStep(kind, reward, float(not terminated), observation)

    def current_mask(self) -> np.ndarray:
        """Returns the legal actions of the latest observation, float32 [A]."""
        return self._reader.mask(self._mask)

    def gives_masks(self) -> bool:
        """Plays the start of an episode, and says whether a mask came with any observation."""
        timestep, choices, rng = self.reset(), self._reader.choices, np.random.default_rng(0)
        for _ in range(_PROBE_STEPS):
            if choices is None or self._mask is not None or timestep.last():
                break
            timestep = self.step(choices.action(rng.integers(choices.count)))
        return self._mask is not None and choices is not None

    def snapshot(self) -> Any:
        """Takes the state itself where Python holds all of it, and otherwise the way there."""
        state, generators = None, [space.np_random for space in self._spaces]
        try:
            state = self._camera and self._camera.take(self._environment, *generators)
        except snapshots.OpaqueError:
            self._camera = None
        return self._standing(), self._trail, self._environment, state and (state, generators)

    def restore(self, token: Any) -> None:
        standing, trail, owner, state = token
        if state is not None and owner is self._environment:
            snapshots.restore(state[0])
            for space, generator in zip(self._spaces, state[1]):
                space._np_random = generator  # A reset since then has replaced it.
        else:
            rewinding.retrace(self._trail, trail, self._start, self._play)
        self._trail = trail
        self._episode, self._running, self._mask, self.illegal_moves = standing

    def observation_spec(self) -> Any:
        return self._reader.observation_spec

    def action_spec(self) -> Any:
        return self._reader.action_spec

    def close(self) -> None:
        self._environment.close()

    def _standing(self) -> tuple[Any, ...]:
        return self._episode, self._running, self._mask, self.illegal_moves

    def _seen(self, observation: Any, info: Any) -> Any:
        self._mask = self._reader.given_mask(observation, info)
        return self._reader.observation(observation)

    def _start(self, seed: int) -> Any:
        self._trail = rewinding.Trail(None, seed)
        with engines.blaming(self.name, self._untried):
            result = engines.reset(self._environment, self._spaces, seed)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise errors.UsageError(f"the reset of {self.name} must return (observation, info)")
        return result

    def _play(self, action: Any) -> Any:
        self._trail = rewinding.Trail(self._trail, action)
        if self._untried:
            config, self._untried = self._untried, {}
            with engines.blaming(self.name, config):
                return self._environment.step(copy.deepcopy(action))
        return self._environment.step(action if type(action) is int else copy.deepcopy(action))


def _own_spaces(environment: Any) -> list[Any]:
    """Returns the spaces on whose generators an environment or its wrappers could draw."""
    core, values = environment.unwrapped, []
    for name in "observation_space", "action_space":
        # One of the class would have the same generator in every instance.
        if isinstance(getattr(type(core), name, None), gymnasium.Space) and name not in vars(core):
            setattr(core, name, copy.deepcopy(getattr(core, name)))
        values.append(getattr(environment, name))
    while environment is not core:
        values, environment = [*values, *vars(environment).values()], environment.env
    return engines.simple_spaces([*values, *vars(core).values()])


def load(name: str, seed: int, first_episode: int, config: dict[str, Any]) -> dm_env.Environment:
    """The key `masks` makes observations `OLT`s; the rest go to Gymnasium."""
    name, own = engines.imported(name), {k: v for k, v in config.items() if k != "masks"}
    inheritance.join("gymnasium", gymnasium.registry)
    inheritance.claim("gymnasium", name)
    if name not in gymnasium.registry:
        raise errors.unknown("Gymnasium environment", name, gymnasium.registry)
    maker = functools.partial(gymnasium.make, name)
    make = functools.partial(engines.made, name, maker, {"disable_env_checker": True, **own})
    return wrap(f"gymnasium:{name}", make, seed, first_episode, config)


def wrap(
    name: str, make: Callable[[], Any], seed: int, first_episode: int, config: dict[str, Any]
) -> dm_env.Environment:
    """Returns the environment of a function that has been given its keys of `config` already."""
    has_masks = settings.checked("masks", config.get("masks", False), bool)
    own = {key: value for key, value in config.items() if key not in ("masks", "max_episode_steps")}
    environment = GymnasiumEnvironment(name, make, seed, first_episode, own)
    return wrapper.Masked(environment) if has_masks else environment
