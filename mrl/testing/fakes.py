"""Fake environments that produce random data and check an agent's actions against their specs."""

from typing import Any

import acme
import dm_env
import numpy as np
import tree
from dm_env import specs

from mrl.base import errors
from mrl.interfaces import actions
from mrl.interfaces import observation as observation_lib

_WIDTH = 10  # The width of the interval from which an unbounded value is sampled.


class Environment(dm_env.Environment):
    """A fake environment with random observations and rewards that fit any given specs.

    An action outside the spec raises `IllegalMoveError`. If the observations are `OLT`s, they have
    random masks that the actions must obey. Every second episode is truncated, and so ends with a
    discount of 1.
    """

    always_ends = True

    def __init__(self, spec: acme.specs.EnvironmentSpec, episode_length: int = 10, seed: int = 0):
        """Creates the environment.

        Args:
            spec: The specs of the observations, actions, rewards and discounts.
            episode_length: The number of steps in every episode.
            seed: The seed of the observations and rewards.
        """
        self._spec, self._length = spec, episode_length
        self._rng, self._step, self._episodes = np.random.default_rng(seed), episode_length, 0

    def reset(self) -> dm_env.TimeStep:
        self._step, self._episodes = 0, self._episodes + 1
        return dm_env.restart(self._observe())

    def step(self, action: Any) -> dm_env.TimeStep:
        if self._step == self._length:
            return self.reset()
        self._check(action)
        self._step += 1
        is_last = self._step == self._length
        discount = float(not is_last or self._episodes % 2 == 0)
        return dm_env.TimeStep(
            dm_env.StepType.LAST if is_last else dm_env.StepType.MID,
            tree.map_structure(self._sample, self._spec.rewards),
            tree.map_structure(
                lambda x: np.full(x.shape, discount, x.dtype)[()], self._spec.discounts
            ),
            self._observe(),
        )

    def observation_spec(self) -> Any:
        return self._spec.observations

    def action_spec(self) -> Any:
        return self._spec.actions

    def reward_spec(self) -> Any:
        return self._spec.rewards

    def discount_spec(self) -> Any:
        return self._spec.discounts

    def _sample(self, spec: specs.Array) -> Any:
        low, high = actions.bounds(spec)
        low = np.where(np.isfinite(low), low, np.minimum(high, _WIDTH / 2) - _WIDTH)
        high = np.where(np.isfinite(high), high, low + _WIDTH)
        if spec.dtype.kind == "f":
            return np.asarray(self._rng.uniform(low, high), spec.dtype)[()]
        dtype = spec.dtype
        limits = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        low, high = (np.clip(end, *limits).astype(np.int64) for end in (low, high))
        return np.asarray(self._rng.integers(low, high, endpoint=True), spec.dtype)[()]

    def _observe(self) -> Any:
        seen = tree.map_structure(self._sample, self._spec.observations)
        self._legal = None
        if observation_lib.is_masked(seen):
            self._legal = seen.legal_actions >= min(seen.legal_actions.max(), 0.5)
            is_last = np.array([self._step == self._length], np.float32)
            seen = seen._replace(legal_actions=self._legal.astype(np.float32), terminal=is_last)
        return seen

    def _check(self, action: Any) -> None:
        actions.Check("under test", self._spec.actions)(action)
        legal = self._legal
        if legal is not None and not legal[actions.Choices(self._spec.actions).number(action)]:
            raise errors.IllegalMoveError(f"the action {action} is ruled out by the mask {legal}")


def _spec(observations: Any, action: Any) -> acme.specs.EnvironmentSpec:
    discounts = specs.BoundedArray((), np.float32, 0, 1, "discount")
    rewards = specs.BoundedArray((), np.float32, -1, 1, "reward")
    return acme.specs.EnvironmentSpec(observations, action, rewards, discounts)


class DiscreteEnvironment(Environment):
    """A fake environment with one discrete action and float32 observations in [-1, 1]."""

    def __init__(
        self,
        num_actions: int = 3,
        observation_shape: tuple[int, ...] = (4,),
        masked: bool = False,
        episode_length: int = 10,
        seed: int = 0,
    ):
        """Creates the environment.

        Args:
            num_actions: The number of actions.
            observation_shape: The shape of an observation.
            masked: Whether the observations are `OLT`s with random masks of legal actions.
            episode_length: The number of steps in every episode.
            seed: The seed of the observations, masks and rewards.
        """
        seen: Any = specs.BoundedArray(observation_shape, np.float32, -1, 1, "observation")
        action = specs.DiscreteArray(num_actions, name="action")
        if masked:
            seen = observation_lib.seat_spec(seen, action, (num_actions,)).observations
        super().__init__(_spec(seen, action), episode_length, seed)


class ContinuousEnvironment(Environment):
    """A fake environment with a vector of real actions and float32 observations in [-1, 1]."""

    def __init__(
        self,
        action_size: int = 2,
        observation_shape: tuple[int, ...] = (4,),
        low: float = -1.0,
        high: float = 1.0,
        episode_length: int = 10,
        seed: int = 0,
    ):
        """Creates the environment.

        Args:
            action_size: The length of the action vector.
            observation_shape: The shape of an observation.
            low: The lower bound of each entry of an action.
            high: The upper bound of each entry of an action.
            episode_length: The number of steps in every episode.
            seed: The seed of the observations and rewards.
        """
        seen = specs.BoundedArray(observation_shape, np.float32, -1, 1, "observation")
        action = specs.BoundedArray((action_size,), np.float32, low, high, "action")
        super().__init__(_spec(seen, action), episode_length, seed)
