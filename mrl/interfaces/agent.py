"""What the trainer needs from anything that learns."""

import abc
from collections.abc import Callable
from typing import Any

import acme
import dm_env
from acme.utils import counting

from mrl.base import errors
from mrl.interfaces import fighter as fighter_lib
from mrl.interfaces import loop as loop_lib
from mrl.process import workers as workers_lib


class Agent(acme.Actor, acme.Saveable):
    """An Acme actor that learns, can be tested, and can be saved between episodes."""

    #: Whether it plans with knowledge that its seat could not have.
    oracle = False
    #: Whether it supplies the versions of the opponent `self` on its own.
    keeps_league = False
    #: Whether `save` returns enough to make it again. If not, its run has no checkpoints.
    has_checkpoints = True
    #: Whether a restored agent is known to go on exactly as the saved one would have.
    resumes_exactly = True

    @abc.abstractmethod
    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        """Returns an actor that plays its best with the current weights and learns nothing.

        Running it leaves the agent as it was.

        Args:
            environment: the one it will act in, between episodes; `None` when it is an opponent.
            seed: for its own random choices.
        """

    @abc.abstractmethod
    def save(self) -> dict[str, Any]:
        """Returns a copy of its state: nested dicts of arrays and JSON values.

        Whatever only further training needs goes under a key `training`, at any depth, which the
        best and the final checkpoint leave out.
        """

    @abc.abstractmethod
    def restore(self, state: dict[str, Any]) -> None:
        """Takes up a saved state, with or without its `training` part."""

    def cloning_targets(self) -> list[Any]:
        """Returns what `mrl imitate` teaches: a `networks.cloning.CloningTarget` for each role."""
        raise errors.UsageError(f"{type(self).__name__} cannot imitate")

    def fighter(self) -> fighter_lib.Fighter:
        """Returns a copy of its present play in a native game, which needs only NumPy."""
        raise errors.UsageError(
            f"{type(self).__name__} can neither be exported nor play against self"
        )

    def diagnostics(self) -> dict[str, float]:
        """Returns numbers that show how its learning goes, which become columns of `train.csv`."""
        return {}

    def examine(self, environment: dm_env.Environment, episodes: int, seed: int) -> Any:
        """Returns a `runs.Evaluation` if it tests itself, rather than through its `evaluator`."""
        return None

    def loop(
        self,
        environment: dm_env.Environment,
        counter: counting.Counter,
        workers: workers_lib.Workers,
        make_environment: Callable[..., dm_env.Environment],
    ) -> Any:
        """Returns the loop that trains it: anything with `EnvironmentLoop.run_episode`.

        A loop that plays many episodes at once returns them as `batch`, a list of `runs.Episode`
        that may be empty. It may add `columns` for the log, and have a `close`. `workers` has the
        workers that can play for it, in environments of their own.
        """
        return loop_lib.Loop(environment, self, counter)
