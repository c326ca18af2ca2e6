"""Truncates endless episodes, so that they cannot block a budget, an evaluation or Ctrl-C."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import dm_env

from mrl.base import protocols
from mrl.interfaces import wrapper
from mrl.process import compiling, interrupts

#: The step limit of an episode that is not known to end: the customary half hour of an Atari game.
MAX_STEPS = 27_000
# The steps and seconds by which an episode may overrun the budget, by whether it is known to end.
_GRACE = {False: (1000, 20.0), True: (MAX_STEPS, 300.0)}
_TRIAL_GRACE = 1000, 2.0


def seconds_allowed(environment: dm_env.Environment, seconds_left: float) -> float:
    """Returns how long an `EpisodeGuard` would let an episode last, with that much budget left."""
    return max(seconds_left, 0) + _GRACE[bool(protocols.declared(environment).always_ends)][1]


class EpisodeGuard(wrapper.Wrapper):
    """A wrapper that truncates an episode, with a warning, once it runs well past the budget.

    An episode is also truncated after `MAX_STEPS` steps, unless the environment declares
    `always_ends`. The last step keeps its discount, so agents still bootstrap.

    Attributes:
        budget: Returns the steps and the seconds that are left.
        was_cut: Whether this wrapper truncated the latest episode.
    """

    def __init__(
        self,
        environment: dm_env.Environment,
        budget: Callable[[], tuple[float, float]] = lambda: (math.inf, math.inf),
        is_trial: bool = False,
    ):
        """Wraps an environment.

        Args:
            environment: The environment to wrap.
            budget: Returns the steps and the seconds that are left. It is called at each reset.
            is_trial: Whether to allow only 1,000 steps or 2 seconds past the budget, and not warn.
        """
        super().__init__(environment)
        self.budget, self._warns = budget, not is_trial
        self._always_ends = bool(protocols.declared(environment).always_ends)
        self._grace = _TRIAL_GRACE if is_trial else _GRACE[self._always_ends]
        self._steps_left = self._deadline = math.inf
        self.was_cut = False

    def reset(self) -> dm_env.TimeStep:
        timestep = self.environment.reset()
        steps, seconds = (max(x, 0) + more for x, more in zip(self.budget(), self._grace))
        self._steps_left = steps if self._always_ends else min(steps, MAX_STEPS)
        self._deadline, self.was_cut = compiling.clock() + seconds, False
        return timestep

    def step(self, action: Any) -> dm_env.TimeStep:
        if self.was_cut:
            return self.reset()
        interrupts.check()
        timestep = self.environment.step(action)
        self._steps_left -= 1
        if timestep.last() or (self._steps_left > 0 and compiling.clock() < self._deadline):
            return timestep
        self.was_cut = True
        if self._warns:
            warnings.warn(
                f"an episode was cut short, since it outlasted the budget or {MAX_STEPS:,} steps; "
                "set max_episode_steps to choose a limit",
                stacklevel=1,
            )
        return wrapper.TruncatedTimeStep(dm_env.StepType.LAST, *timestep[1:])
