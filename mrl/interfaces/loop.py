"""Acme's loop, for the usual case of one array of rewards."""

import functools
import operator
import time
from typing import Any

import acme
import dm_env
import numpy as np
from acme.utils import counting, loggers


class Loop(acme.EnvironmentLoop):
    """Makes the same calls, but saves the time that Acme takes to add rewards up as a nest."""

    def __init__(
        self,
        environment: dm_env.Environment,
        actor: acme.Actor,
        counter: counting.Counter | None = None,
        should_update: bool = True,
    ):
        super().__init__(environment, actor, counter, loggers.NoOpLogger(), should_update)
        self._rewards = environment.reward_spec()

    def run_episode(self) -> dict[str, Any]:
        if not isinstance(self._rewards, dm_env.specs.Array):
            return super().run_episode()
        actor, step, began = self._actor, self._environment.step, time.perf_counter()
        timestep, rewards = self._environment.reset(), []
        actor.observe_first(timestep)
        while not timestep.last():
            action = actor.select_action(timestep.observation)
            timestep = step(action)
            actor.observe(action, next_timestep=timestep)
            if self._should_update:
                actor.update()
            rewards.append(np.array(timestep.reward) if self._rewards.shape else timestep.reward)
        return {
            "episode_length": len(rewards),
            "episode_return": self._total(rewards),
            "steps_per_second": len(rewards) / (time.perf_counter() - began),
            **self._counter.increment(episodes=1, steps=len(rewards)),
        }

    def _total(self, rewards: list[Any]) -> np.ndarray:
        """Adds them up in order and in the spec's type, and so to the last bit as Acme does."""
        total = np.zeros(self._rewards.shape, self._rewards.dtype)
        if total.dtype == np.float64 and not total.shape:
            return np.array(functools.reduce(operator.add, map(float, rewards), 0.0))
        for reward in rewards:
            total += reward
        return total
