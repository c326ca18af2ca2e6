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


class _ActionRecorder(wrapper.Wrapper):
    def __init__(self, environment: dm_env.Environment, record: Callable[[Any], None]):
        super().__init__(environment)
        self._record, self._check = record, actions.Check("under test", environment.action_spec())

    def step(self, action: Any) -> dm_env.TimeStep:
        self._record(np.concatenate(tree.flatten(self._check(action)), None).tolist())
        return self.environment.step(action)


class AgentTestMixin(abc.ABC):
    """Checks what mrl relies on in an agent. Mix it into a `unittest.TestCase` or a pytest class.

    Attributes:
        num_episodes: The number of episodes in each stretch of play. Make it large enough for the
            agent to start learning.
    """

    num_episodes = 10

    @abc.abstractmethod
    def make_agent(self, spec: acme.specs.EnvironmentSpec, seed: int) -> acme.Actor:
        """Returns a new agent, like a function decorated with `agents.register_agent`.

        Args:
            spec: The specs of the environment from `make_environment`.
            seed: The seed for all of the agent's randomness.
        """

    def make_environment(self, seed: int) -> dm_env.Environment:
        """Returns a new environment, by default a `DiscreteEnvironment`.

        Args:
            seed: The seed that determines the environment's episodes.
        """
        return fakes.DiscreteEnvironment(seed=seed)

    def test_its_actions_fit_the_spec(self) -> None:
        """Trains the agent in Acme's loop, and checks every action against the action spec."""
        if not self._play(self._new_agent(0), 0):
            raise AssertionError("the environment asked for no action")

    def test_a_seed_means_the_same_run(self) -> None:
        """Checks that two agents with the same seed take the same actions."""
        if self._play(self._new_agent(1), 0) != self._play(self._new_agent(1), 0):
            raise AssertionError("two agents of one seed differ: some chance is not from that seed")

    def test_a_restored_agent_goes_on_as_the_saved_one(self) -> None:
        """Checks that an agent restored from a checkpoint file acts like the agent that was saved.

        An agent without `save` and `restore` passes.
        """
        first, second = self._new_agent(2), self._new_agent(2)
        if not protocols.offers(first, acme.Saveable):
            return
        self._play(first, 0)
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "state.npz")
            checkpoints.write(path, {"agent": states.packed(first.save())})
            second.restore(states.unpacked(checkpoints.read(path)["agent"], second.save()))
        if self._play(first, 1) != self._play(second, 1):
            raise AssertionError(
                "a restored agent differs from the saved one: save() leaves something out, such as "
                "a generator, a counter or an optimiser's state"
            )

    def _new_agent(self, seed: int) -> Any:
        """Makes an agent after seeding the global generators, as a training run does."""
        with self.make_environment(0) as environment:
            spec = acme.make_environment_spec(environment)
        return seeding.with_libraries_seeded(functools.partial(self.make_agent, spec), seed)

    def _play(self, agent: acme.Actor, seed: int) -> list[Any]:
        """Trains the agent for `num_episodes` episodes, and returns the actions that it took."""
        taken: list[Any] = []
        with self.make_environment(seed) as environment, seeding.global_generators(seed):
            recorder = _ActionRecorder(environment, taken.append)
            loop = acme.EnvironmentLoop(recorder, agent, logger=loggers.NoOpLogger())
            loop.run(self.num_episodes)
        return taken
