"""Adapts Gymnasium's environments to `dm_env`."""

import contextlib
import copy
import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import dm_env
import numpy as np

from mrl.base import errors, inheritance, lazy, seeding, settings
from mrl.environments.adapters import rewinding
from mrl.environments.adapters.gymnasium import engines, normalising, reading, vector
from mrl.interfaces import wrapper
from mrl.models import snapshots

if TYPE_CHECKING:
    from gymnasium import Env

gymnasium = lazy.require("gymnasium", "gymnasium")

_FULLY_OBSERVED = ("Acrobot", "CartPole", "MountainCar", "MountainCarContinuous", "Pendulum")
_CART_POLES = "gymnasium.envs.classic_control.cartpole:CartPoleVectorEnv"
_CART_POLE_KEYS = {"max_episode_steps", "sutton_barto_reward"}


class GymnasiumEnvironment(rewinding.KeepsHistory, dm_env.Environment):
    """A Gymnasium environment as a `dm_env` environment that seeds each episode.

    The last step of an episode has discount 0 after a termination, and 1 after a truncation.

    Attributes:
        illegal_moves: The number of actions in this episode that the action mask ruled out. Such
            actions are played anyway.
        refuses_masks: Whether an action mask raises an error. This is set when the first reset had
            no mask, so that the agent would ignore a later one.
    """

    def __init__(
        self,
        name: str,
        make: Callable[[], "Env"],
        seed: int,
        first_episode: int,
        config: dict[str, Any] | None = None,
    ):
        """Makes the Gymnasium environment and reads its spaces.

        Args:
            name: The environment's name, for messages.
            make: A function that returns a new instance of the Gymnasium environment.
            seed: The seed from which each episode's seed is derived.
            first_episode: The number of the first episode to play.
            config: The user's settings, which the error names if the first reset or step fails.
        """
        self.name = name
        self._unchecked_config = config or {}
        self._make = make
        self._environment = environment = make()
        self._reader = reading.Reader(name, environment.observation_space, environment.action_space)
        self.adapted_class = type(environment.unwrapped)
        self._spaces = _own_spaces(environment)
        self._has_mask_method = self._mask_method() is not None
        spec = environment.spec  # This is `None` unless `gymnasium.make` made the environment.
        self.hides_nothing = spec is not None and spec.name in _FULLY_OBSERVED
        self.always_ends = spec is not None and spec.max_episode_steps is not None
        self.illegal_moves = 0
        self._seed = seed
        self._episode = first_episode
        self._running = False
        self._mask: Any = None
        # The seed and result of a reset that `declares_masks` made early, for `reset` to return.
        self._early_reset: tuple[int, Any] | None = None
        self.refuses_masks = False
        self._history: rewinding.History | None = None
        self._snapshotter: snapshots.Snapshotter | None = snapshots.Snapshotter((gymnasium.Space,))
        if isinstance(environment.unwrapped, gymnasium.utils.EzPickle):
            self._snapshotter = None  # `EzPickle` marks environments with state outside Python.

    def __deepcopy__(self, memo: dict[int, Any]) -> "GymnasiumEnvironment":
        clone = type(self)(self.name, self._make, self._seed, self._episode)
        clone.restore((self._own_state(), self._history, None, None))
        normalising.copy(self._environment, clone._environment)
        return clone

    def reset(self) -> dm_env.TimeStep:
        seed, early = self._next_seed(), self._early_reset
        observation, info = early[1] if early and early[0] == seed else self._start(seed)
        self._early_reset = None
        self._episode += 1
        self._running, self.illegal_moves = True, 0
        return dm_env.restart(self._read_observation(observation, info))

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._running:
            return self.reset()
        action = self._reader.action(action)
        if self._mask is not None:
            with contextlib.suppress(errors.UsageError):  # A malformed mask fails only where used.
                self.illegal_moves += self._reader.forbids(self._mask, action)
        observation, reward, terminated, truncated, info = self._play(action)
        self._running = not (terminated or truncated)
        kind = dm_env.StepType.MID if self._running else dm_env.StepType.LAST
        reward, observation = self._reader.reward(reward), self._read_observation(observation, info)
        return dm_env.TimeStep(kind, reward, float(not terminated), observation)

    def current_mask(self) -> np.ndarray:
        """Returns the legal actions of the latest observation, float32 [A]."""
        return self._reader.mask(self._mask)

    def declares_masks(self) -> bool:
        """Returns whether the environment has `action_masks()`, or an `action_mask` at reset.

        Looking for `action_mask` starts the next episode early. The next `reset` returns that
        episode's first observation without resetting again.
        """
        if self._reader.is_continuous:
            return False
        if self._has_mask_method:
            return True
        try:
            result = self._start(seed := self._next_seed())
        except Exception:
            return False  # The next `reset` raises the same error.
        self._early_reset = seed, result
        return self._reader.raw_mask(*result) is not None

    def statistics(self) -> dict[str, np.ndarray]:
        """Returns the running sums of any `NormalizeObservation` and `NormalizeReward` wrappers."""
        return normalising.read(self._environment)

    def set_statistics(self, statistics: Mapping[str, np.ndarray], frozen: bool = False) -> None:
        """Loads sums from `statistics()` into the wrappers, which stop updating if `frozen`."""
        if statistics:
            self._early_reset = None
            normalising.write(self._environment, statistics, frozen)

    def snapshot(self) -> Any:
        """Returns a token for the current position.

        The token holds the environment's state if all of it is in Python objects. Otherwise
        `restore` replays the episode's seed and actions.
        """
        state, generators = None, [space.np_random for space in self._spaces]
        try:
            state = self._snapshotter and self._snapshotter.take(self._environment, *generators)
        except snapshots.OpaqueError:
            self._snapshotter = None
        return (self._own_state(), self._history, self._environment, state and (state, generators))

    def restore(self, token: Any) -> None:
        fields, history, owner, state = token
        if state is not None and owner is self._environment:
            snapshots.restore(state[0])
            for space, generator in zip(self._spaces, state[1]):
                space._np_random = generator  # A later reset may have replaced the generator.
        else:
            rewinding.replay(self._history, history, self._start, self._play)
        self._history = history
        self._episode, self._running, self._mask, self.illegal_moves, self._early_reset = fields

    def observation_spec(self) -> Any:
        return self._reader.observation_spec

    def action_spec(self) -> Any:
        return self._reader.action_spec

    def close(self) -> None:
        self._environment.close()

    def _own_state(self) -> tuple[Any, ...]:
        """Returns the adapter's own mutable fields, which a snapshot must include."""
        return self._episode, self._running, self._mask, self.illegal_moves, self._early_reset

    def _next_seed(self) -> int:
        return seeding.derive(self._seed, self._episode) >> 32

    def _mask_method(self) -> Any:
        """Returns the outermost `action_masks` method (Stable-Baselines3's convention), if any."""
        methods = (getattr(x, "action_masks", None) for x in normalising.layers(self._environment))
        return next(filter(callable, methods), None)

    def _read_observation(self, observation: Any, info: Any) -> Any:
        """Stores a step's action mask, and returns its observation converted to the spec."""
        self._mask = self._reader.raw_mask(observation, info)
        if self._mask is None and self._has_mask_method:
            self._mask = copy.deepcopy(self._mask_method()())
        if self._mask is not None and self.refuses_masks and not self._reader.is_continuous:
            raise errors.UsageError(
                f"{self.name} gives an action_mask, though it had none at its first reset; say "
                "--env_config=masks=True to have it obeyed, or masks=False"
            )
        return self._reader.observation(observation)

    def _start(self, seed: int) -> tuple[Any, dict[str, Any]]:
        self._history = rewinding.History(None, seed)
        with engines.blame_settings(self.name, self._unchecked_config):
            result = engines.reset(self._environment, self._spaces, seed)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise errors.UsageError(f"the reset of {self.name} must return (observation, info)")
        return result

    def _play(self, action: Any) -> tuple[Any, ...]:
        self._history = rewinding.History(self._history, action)
        if self._unchecked_config:
            config, self._unchecked_config = self._unchecked_config, {}
            with engines.blame_settings(self.name, config):
                return self._environment.step(copy.deepcopy(action))
        return self._environment.step(action if type(action) is int else copy.deepcopy(action))


def _own_spaces(environment: Any) -> list[Any]:
    """Returns the spaces whose random generators an environment or its wrappers could use."""
    core, values = environment.unwrapped, []
    for name in "observation_space", "action_space":
        # A space that is a class attribute would share its generator among all instances.
        if isinstance(getattr(type(core), name, None), gymnasium.Space) and name not in vars(core):
            setattr(core, name, copy.deepcopy(getattr(core, name)))
        values.append(getattr(environment, name))
    values += [x for layer in normalising.layers(environment) for x in vars(layer).values()]
    return engines.leaf_spaces(values)


def load(name: str, seed: int, first_episode: int, config: dict[str, Any]) -> dm_env.Environment:
    """Returns the environment `gymnasium:<name>`.

    Args:
        name: A Gymnasium id, optionally after the module that registers it: `module:Name-v0`.
        seed: The seed from which each episode's seed is derived.
        first_episode: The number of the first episode to play.
        config: Keyword arguments for `gymnasium.make`, and the key `masks` (see `wrap`).
    """
    name, kwargs = engines.import_prefix(name), {k: v for k, v in config.items() if k != "masks"}
    inheritance.join("gymnasium", gymnasium.registry)
    inheritance.claim("gymnasium", name)
    if name not in gymnasium.registry:
        raise errors.unknown("Gymnasium environment", name, gymnasium.registry)
    maker = functools.partial(gymnasium.make, name)
    make = functools.partial(engines.construct, name, maker, {"disable_env_checker": True} | kwargs)
    environment = wrap(f"gymnasium:{name}", make, seed, first_episode, config)
    spec, is_plain = gymnasium.registry[name], config.keys() <= _CART_POLE_KEYS
    if spec.vector_entry_point == _CART_POLES and is_plain and not spec.additional_wrappers:
        environment.make_batch = functools.partial(vector.CartPoles, name, kwargs)
    return environment


def wrap(
    name: str, make: Callable[[], "Env"], seed: int, first_episode: int, config: dict[str, Any]
) -> dm_env.Environment:
    """Adapts the Gymnasium environment that a function makes.

    Args:
        name: The environment's name, for messages.
        make: A function that returns a new instance, with the user's settings already bound.
        seed: The seed from which each episode's seed is derived.
        first_episode: The number of the first episode to play.
        config: The user's settings. `masks` says whether observations are `OLT`s with the legal
            actions. By default they are if the environment declares a mask.
    """
    has_masks = settings.checked("masks", config.get("masks"), bool | None)
    kwargs = {k: v for k, v in config.items() if k not in ("masks", "max_episode_steps")}
    environment = GymnasiumEnvironment(name, make, seed, first_episode, kwargs)
    if has_masks is None:
        has_masks = environment.declares_masks()
        environment.refuses_masks = not has_masks
    return wrapper.Masked(environment) if has_masks else environment
