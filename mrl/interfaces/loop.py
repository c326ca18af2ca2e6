"""A faster version of Acme's environment loop, for rewards that are a single array."""

import functools
import operator
import time
from typing import Any

import acme
import dm_env
import numpy as np
from acme.utils import counting, loggers

_LAST = dm_env.StepType.LAST  # Looking it up takes as long as the rest of the loop's own work.


class Loop(acme.EnvironmentLoop):
    """Makes the same calls as Acme's loop, without the cost of summing rewards as a nest."""

    def __init__(
        self,
        environment: dm_env.Environment,
        actor: acme.Actor,
        counter: counting.Counter | None = None,
        should_update: bool = True,
    ):
        super().__init__(environment, actor, counter, loggers.NoOpLogger(), should_update)
        self._reward_spec = environment.reward_spec()

    def run_episode(self) -> dict[str, Any]:
        if not isinstance(spec := self._reward_spec, dm_env.specs.Array):
            return super().run_episode()
        actor, step, start_time = self._actor, self._environment.step, time.perf_counter()
        timestep, rewards = self._environment.reset(), []
        actor.observe_first(timestep)
        while timestep.step_type != _LAST:
            action = actor.select_action(timestep.observation)
            timestep = step(action)
            actor.observe(action, next_timestep=timestep)
            if self._should_update:
                actor.update()
            rewards.append(np.array(timestep.reward) if spec.shape else timestep.reward)
        return {
            "episode_length": len(rewards),
            "episode_return": self._episode_return(rewards),
            "steps_per_second": len(rewards) / (time.perf_counter() - start_time),
            **self._counter.increment(episodes=1, steps=len(rewards)),
        }

    def _episode_return(self, rewards: list[Any]) -> np.ndarray:
        """Sums rewards in order and in the spec's dtype, which matches Acme's sum bit for bit."""
        total = np.zeros(self._reward_spec.shape, self._reward_spec.dtype)
        if total.dtype == np.float64 and not total.shape:
            return np.array(functools.reduce(operator.add, map(float, rewards), 0.0))
        for reward in rewards:
            total += reward
        return total
