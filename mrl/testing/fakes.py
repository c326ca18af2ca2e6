"""Environments that only hold an agent to their specs."""

from typing import Any

import acme
import dm_env
import numpy as np
import tree
from dm_env import specs

from mrl.base import errors
from mrl.interfaces import actions
from mrl.interfaces import observation as observation_lib

_WIDTH = 10  # Of the values of a number without bounds.


class Environment(dm_env.Environment):
    """Has random observations and rewards within any specs, and raises at an action outside them.

    The observations of an `OLT` have random masks, which an action must obey. Every second episode
    is cut short, and so ends with a discount of 1.
    """

    always_ends = True

    def __init__(self, spec: acme.specs.EnvironmentSpec, episode_length: int = 10, seed: int = 0):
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
            tree.map_structure(self._drawn, self._spec.rewards),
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

    def _drawn(self, spec: specs.Array) -> Any:
        low, high = actions.bounds(spec)
        low = np.where(np.isfinite(low), low, np.minimum(high, _WIDTH / 2) - _WIDTH)
        high = np.where(np.isfinite(high), high, low + _WIDTH)
        if spec.dtype.kind == "f":
            return np.asarray(self._rng.uniform(low, high), spec.dtype)[()]
        limits = (
            (0, 1) if spec.dtype == bool else (np.iinfo(spec.dtype).min, np.iinfo(spec.dtype).max)
        )
        low, high = (np.clip(end, *limits).astype(np.int64) for end in (low, high))
        return np.asarray(self._rng.integers(low, high, endpoint=True), spec.dtype)[()]

    def _observe(self) -> Any:
        seen = tree.map_structure(self._drawn, self._spec.observations)
        self._legal = None
        if observation_lib.is_masked(seen):
            self._legal = seen.legal_actions >= min(seen.legal_actions.max(), 0.5)
            is_last = np.array([self._step == self._length], np.float32)
            seen = seen._replace(legal_actions=self._legal.astype(np.float32), terminal=is_last)
        return seen

    def _check(self, action: Any) -> None:
        actions.Check("under test", self._spec.actions)(action)
        if (
            self._legal is not None
            and not self._legal[actions.Choices(self._spec.actions).number(action)]
        ):
            raise errors.IllegalMoveError(
                f"the action {action} is ruled out by the mask {self._legal}"
            )


def _spec(observations: Any, action: Any) -> acme.specs.EnvironmentSpec:
    discounts = specs.BoundedArray((), np.float32, 0, 1, "discount")
    rewards = specs.BoundedArray((), np.float32, -1, 1, "reward")
    return acme.specs.EnvironmentSpec(observations, action, rewards, discounts)


class DiscreteEnvironment(Environment):
    """One of `num_actions` actions, and real observations, which are `OLT`s if it is `masked`."""

    def __init__(
        self,
        num_actions: int = 3,
        observation_shape: tuple[int, ...] = (4,),
        masked: bool = False,
        episode_length: int = 10,
        seed: int = 0,
    ):
        seen: Any = specs.BoundedArray(observation_shape, np.float32, -1, 1, "observation")
        action = specs.DiscreteArray(num_actions, name="action")
        seen = (
            observation_lib.seat_spec(seen, action, (num_actions,)).observations if masked else seen
        )
        super().__init__(_spec(seen, action), episode_length, seed)


class ContinuousEnvironment(Environment):
    """`action_size` real actions from `low` to `high`, and real observations."""

    def __init__(
        self,
        action_size: int = 2,
        observation_shape: tuple[int, ...] = (4,),
        low: float = -1.0,
        high: float = 1.0,
        episode_length: int = 10,
        seed: int = 0,
    ):
        seen = specs.BoundedArray(observation_shape, np.float32, -1, 1, "observation")
        action = specs.BoundedArray((action_size,), np.float32, low, high, "action")
        super().__init__(_spec(seen, action), episode_length, seed)
