"""The conformance test of an agent."""

import abc
import functools
import pathlib
import tempfile
from collections.abc import Callable
from typing import Any

import acme
import dm_env
import numpy as np
import tree
from acme.utils import loggers

from mrl.base import protocols, seeding
from mrl.interfaces import actions, wrapper
from mrl.runs import checkpoints, states
from mrl.testing import fakes


class _Noting(wrapper.Wrapper):
    def __init__(self, environment: dm_env.Environment, note: Callable[[Any], None]):
        super().__init__(environment)
        self._note, self._check = note, actions.Check("under test", environment.action_spec())

    def step(self, action: Any) -> dm_env.TimeStep:
        self._note(np.concatenate(tree.flatten(self._check(action)), None).tolist())
        return self.environment.step(action)


class AgentTestMixin(abc.ABC):
    """Checks what mrl relies on in an agent, in a `unittest.TestCase` or a class of pytest's.

    Attributes:
        num_episodes: in each stretch of play. Make it long enough for the agent to start learning.
    """

    num_episodes = 10

    @abc.abstractmethod
    def make_agent(self, spec: acme.specs.EnvironmentSpec, seed: int) -> acme.Actor:
        """Returns a new agent, as a function under `agents.register_agent` does."""

    def make_environment(self, seed: int) -> dm_env.Environment:
        """Returns a new environment, whose episodes follow from the seed. By default a fake."""
        return fakes.DiscreteEnvironment(seed=seed)

    def test_its_actions_fit_the_spec(self) -> None:
        """Plays and learns in Acme's loop."""
        if not self._played(self._made(0), 0):
            raise AssertionError("the environment asked for no action")

    def test_a_seed_means_the_same_run(self) -> None:
        """Two agents of one seed must take the same actions."""
        if self._played(self._made(1), 0) != self._played(self._made(1), 0):
            raise AssertionError("two agents of one seed differ: some chance is not from that seed")

    def test_a_restored_agent_goes_on_as_the_saved_one(self) -> None:
        """The state goes through a checkpoint's file. An agent that is no `Saveable` passes."""
        first, second = self._made(2), self._made(2)
        if not protocols.offers(first, protocols.Saving):
            return
        self._played(first, 0)
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "state.npz")
            checkpoints.write(path, {"agent": states.packed(first.save())})
            second.restore(states.unpacked(checkpoints.read(path)["agent"], second.save()))
        if self._played(first, 1) != self._played(second, 1):
            raise AssertionError(
                "a restored agent differs from the saved one: save() leaves something out, such as "
                "a generator, a counter or an optimiser's state"
            )

    def _made(self, seed: int) -> Any:
        """TensorFlow's generator gets the seed, as it does in a run."""
        with self.make_environment(0) as environment:
            spec = acme.make_environment_spec(environment)
        return seeding.with_libraries_seeded(functools.partial(self.make_agent, spec), seed)

    def _played(self, agent: Any, seed: int) -> list[Any]:
        taken: list[Any] = []
        with self.make_environment(seed) as environment, seeding.global_generators(seed):
            noting = _Noting(environment, taken.append)
            acme.EnvironmentLoop(noting, agent, logger=loggers.NoOpLogger()).run(self.num_episodes)
        return taken
