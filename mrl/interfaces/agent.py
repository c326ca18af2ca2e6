"""The contract between the trainer and anything that learns."""

import abc
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import acme
import dm_env
from acme.utils import counting

from mrl.base import errors
from mrl.interfaces import fighter as fighter_lib
from mrl.interfaces import loop as loop_lib
from mrl.process import workers as workers_lib

if TYPE_CHECKING:
    from mrl import runs
    from mrl.learning import cloning


class Agent(acme.Actor, acme.Saveable):
    """An Acme actor that learns, can be tested, and can be saved between episodes.

    Attributes:
        oracle: whether it plans with knowledge that its seat could not have.
        keeps_league: whether it supplies the versions of the opponent `self` on its own.
        finds_equilibrium: whether it aims at an equilibrium in any game, so that its tests have
            NashConv even where nothing is hidden.
        has_checkpoints: whether `save` returns enough to rebuild it. If not, its run has none.
        resumes_exactly: whether a restored agent goes on exactly as the saved one would have.
        learner: what computes its updates, `tensorflow`, `kernel` or `python`, or `None` if it does
            not say. A run records this in `config.json`.
    """

    oracle = False
    keeps_league = False
    finds_equilibrium = False
    has_checkpoints = True
    resumes_exactly = True
    learner: str | None = None

    @abc.abstractmethod
    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        """Returns an actor that plays its best with the current weights, and learns nothing.

        Running that actor must leave the agent as it was.

        Args:
            environment: the one that it will act in, between episodes; `None` for an opponent.
            seed: for the actor's random choices.
        """

    @abc.abstractmethod
    def save(self) -> dict[str, Any]:
        """Returns a copy of the agent's state: nested dicts of arrays and JSON values.

        Whatever only further training needs goes under a key `training`, at any depth. The best and
        the final checkpoint leave that out.
        """

    @abc.abstractmethod
    def restore(self, state: dict[str, Any]) -> None:
        """Restores a saved state.

        Args:
            state: what `save` returned, with or without its `training` parts.
        """

    def cloning_targets(self) -> list["cloning.CloningTarget"]:
        """Returns the networks that `mrl imitate` trains, one for each role of body."""
        raise errors.UsageError(f"{type(self).__name__} cannot imitate")

    def fighter(self) -> fighter_lib.Fighter:
        """Returns a snapshot of the agent's present play, which needs only NumPy."""
        raise errors.UsageError(
            f"{type(self).__name__} can neither be exported nor play against self"
        )

    def diagnostics(self) -> dict[str, float]:
        """Returns the latest metrics of learning, which become columns of `train.csv`."""
        return {}

    def examine(
        self, environment: dm_env.Environment, episodes: int, seed: int
    ) -> "runs.Evaluation | None":
        """Tests the agent in its own way, or returns `None` to have its `evaluator` tested.

        Args:
            environment: a fresh copy of the test environment.
            episodes: the number of episodes to play.
            seed: for the agent's random choices. It is the same in every test.
        """
        return None

    def examine_copies(
        self,
        make_environment: Callable[..., dm_env.Environment],
        episodes: int,
        seed: int,
        seconds: float,
    ) -> "runs.Evaluation | None":
        """Tests the agent in many environments at once, or returns `None` to leave it to `examine`.

        Args:
            make_environment: makes a test environment, given `seed` and `first_episode`.
            episodes: the number of episodes to play.
            seed: for the environments and the agent's random choices. It is the same in every test.
            seconds: the time after which episodes that have not ended are to be cut short.
        """
        return None

    def loop(
        self,
        environment: dm_env.Environment,
        counter: counting.Counter,
        workers: workers_lib.Workers,
        make_environment: Callable[..., dm_env.Environment],
    ) -> Any:
        """Returns the loop that trains the agent: anything with `EnvironmentLoop.run_episode`.

        A loop that plays many episodes at once returns them as `batch`, a list of `runs.Episode`
        that may be empty. It may also return `columns` for the log, and have a `close` method.

        Args:
            environment: the training environment.
            counter: counts the run's steps and episodes.
            workers: the processes that may play for the agent.
            make_environment: makes a worker's environment, given `seed` and `first_episode`.
        """
        return loop_lib.Loop(environment, self, counter)
