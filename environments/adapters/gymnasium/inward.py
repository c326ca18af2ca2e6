"""Gymnasium's environments as dm_env ones."""

import contextlib
import copy
import functools
from collections.abc import Callable, Mapping
from typing import Any

import dm_env
import numpy as np

from mrl.base import errors, lazy, seeding, settings
from mrl.environments.adapters import rewinding
from mrl.environments.adapters.gymnasium import engines, normalising, reading
from mrl.interfaces import wrapper
from mrl.models import snapshots
from mrl.process import inheritance

gymnasium = lazy.require("gymnasium", "gymnasium")

_NOTHING_HIDDEN = ("Acrobot", "CartPole", "MountainCar", "MountainCarContinuous", "Pendulum")


class GymnasiumEnvironment(rewinding.Retraced, dm_env.Environment):
    """Seeds each episode. A truncation keeps the discount 1.

    Attributes:
        illegal_moves: how many actions of this episode a mask ruled out. They are played anyway.
        refuses_masks: whether a mask is an error, because nobody would obey it.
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
        self.adapted_class = type(environment.unwrapped)
        self._spaces = _own_spaces(environment)
        self._has_mask_method = self._mask_method() is not None
        spec = environment.spec  # One that was not made by name has none.
        self.hides_nothing = spec is not None and spec.name in _NOTHING_HIDDEN
        self.always_ends = spec is not None and spec.max_episode_steps is not None
        self.illegal_moves = 0
        self._seed = seed
        self._episode = first_episode
        self._running = False
        self._mask: Any = None
        self._ahead: tuple[int, Any] | None = None  # A seed, and what its reset has returned.
        self.refuses_masks = False
        self._trail: rewinding.Trail | None = None
        self._snapshotter: snapshots.Snapshotter | None = snapshots.Snapshotter((gymnasium.Space,))
        if isinstance(environment.unwrapped, gymnasium.utils.EzPickle):
            self._snapshotter = None  # It says that its state lies outside Python.

    def __deepcopy__(self, memo: dict[int, Any]) -> "GymnasiumEnvironment":
        twin = GymnasiumEnvironment(self.name, self._make, self._seed, self._episode)
        twin.restore((self._standing(), self._trail, None, None))
        normalising.copy(self._environment, twin._environment)
        return twin

    def reset(self) -> dm_env.TimeStep:
        seed, ahead = self._next_seed(), self._ahead
        observation, info = ahead[1] if ahead and ahead[0] == seed else self._start(seed)
        self._ahead = None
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

    def declares_masks(self) -> bool:
        """Whether it has `action_masks()`, or an `action_mask` with its first observation.

        That begins its next episode, which the next `reset` returns.
        """
        if self._reader.is_continuous:
            return False
        if self._has_mask_method:
            return True
        try:
            result = self._start(seed := self._next_seed())
        except Exception:
            return False  # The next `reset` raises it again.
        self._ahead = seed, result
        return self._reader.given_mask(*result) is not None

    def statistics(self) -> dict[str, np.ndarray]:
        """Returns the sums kept by its `NormalizeObservation` and `NormalizeReward` wrappers."""
        return normalising.read(self._environment)

    def set_statistics(self, statistics: Mapping[str, np.ndarray], frozen: bool = False) -> None:
        if statistics:
            self._ahead = None
            normalising.write(self._environment, statistics, frozen)

    def snapshot(self) -> Any:
        """Takes the state itself where Python holds all of it, and otherwise the way there."""
        state, generators = None, [space.np_random for space in self._spaces]
        try:
            state = self._snapshotter and self._snapshotter.take(self._environment, *generators)
        except snapshots.OpaqueError:
            self._snapshotter = None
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
        self._episode, self._running, self._mask, self.illegal_moves, self._ahead = standing

    def observation_spec(self) -> Any:
        return self._reader.observation_spec

    def action_spec(self) -> Any:
        return self._reader.action_spec

    def close(self) -> None:
        self._environment.close()

    def _standing(self) -> tuple[Any, ...]:
        return self._episode, self._running, self._mask, self.illegal_moves, self._ahead

    def _next_seed(self) -> int:
        return seeding.derive(self._seed, self._episode) >> 32

    def _mask_method(self) -> Any:
        """Returns the outermost `action_masks`, the method that Stable-Baselines3 asks for."""
        layers = normalising.layers(self._environment)
        return next(
            (x.action_masks for x in layers if callable(getattr(x, "action_masks", 0))), None
        )

    def _seen(self, observation: Any, info: Any) -> Any:
        self._mask = self._reader.given_mask(observation, info)
        if self._mask is None and self._has_mask_method:
            self._mask = copy.deepcopy(self._mask_method()())
        if self._mask is not None and self.refuses_masks and not self._reader.is_continuous:
            raise errors.UsageError(
                f"{self.name} gives an action_mask, though it had none at its first reset; say "
                "--env_config=masks=True to have it obeyed, or masks=False"
            )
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
    """The key `masks` says whether observations are `OLT`s; the rest go to Gymnasium."""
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
    has_masks = settings.checked("masks", config.get("masks"), bool | None)
    own = {key: value for key, value in config.items() if key not in ("masks", "max_episode_steps")}
    environment = GymnasiumEnvironment(name, make, seed, first_episode, own)
    if has_masks is None:
        has_masks = environment.declares_masks()
        environment.refuses_masks = not has_masks
    return wrapper.Masked(environment) if has_masks else environment
