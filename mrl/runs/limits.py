"""Keeps an episode that never ends from hanging a budget, a test or a Ctrl-C."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import dm_env

from mrl.base import protocols
from mrl.interfaces import wrapper
from mrl.process import compiling, interrupts

#: Of an episode that is not known to end. It is the customary half hour of an Atari game.
MAX_STEPS = 27_000
# The steps and seconds that an episode may go on past a budget, by whether it is known to end.
_GRACE = {False: (1000, 20.0), True: (MAX_STEPS, 300.0)}
_TRIAL = 1000, 2.0


class Limited(wrapper.Wrapper):
    """Cuts such an episode short, with a warning. The last step keeps its discount.

    An environment whose episodes are known to end says so by `always_ends`.

    Attributes:
        was_cut: whether that befell the latest episode.
    """

    def __init__(
        self,
        environment: dm_env.Environment,
        budget: Callable[[], tuple[float, float]] = lambda: (math.inf, math.inf),
        is_trial: bool = False,
    ):
        """`budget` returns the steps and seconds that are left as an episode starts.

        A trial is cut within seconds, and without a warning.
        """
        super().__init__(environment)
        self._budget, self._warns = budget, not is_trial
        self._ends = protocols.offers(environment, protocols.Ending) and bool(
            environment.always_ends
        )
        self._grace = _TRIAL if is_trial else _GRACE[self._ends]
        self._steps_left = self._deadline = math.inf
        self.was_cut = False

    def reset(self) -> dm_env.TimeStep:
        timestep = self.environment.reset()
        steps, seconds = (max(x, 0) + more for x, more in zip(self._budget(), self._grace))
        self._steps_left = steps if self._ends else min(steps, MAX_STEPS)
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
        return wrapper.Cut(dm_env.StepType.LAST, *timestep[1:])
