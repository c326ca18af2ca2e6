"""The base classes of the built-in agents."""

import dataclasses
from typing import Any, Self

import acme
import dm_env
import numpy as np

from mrl import interfaces
from mrl.agents import config as config_lib
from mrl.base import errors
from mrl.fighters import actors, networks
from mrl.inference import frozen
from mrl.learning import bound, online


class BuiltInAgent(interfaces.Agent):
    """The base of mrl's own agents, whose subclasses `register_agent` takes as they are.

    Attributes:
        Config: the class of the agent's settings.
        config: the settings.
    """

    Config: type[config_lib.NetworkConfig]
    config: Any
    learner: str | None = "tensorflow"
    _inputs: actors.Inputs

    def __init_subclass__(cls, **options: Any):
        """Makes a new `Config` a dataclass, and refuses a method that would be ignored."""
        super().__init_subclass__(**options)
        if "Config" in vars(cls) and "__dataclass_fields__" not in vars(cls.Config):
            dataclasses.dataclass(frozen=True)(cls.Config)
        is_users = not cls.__module__.startswith("mrl.agents.")
        for hook in {"make_network", "make_critic"} & vars(cls).keys():
            if is_users and not any(hasattr(base, hook) for base in cls.__bases__):
                name = cls.__bases__[0].__name__
                raise errors.UsageError(f"{name} never calls {hook}; give it a torso with network=")

    @classmethod
    def from_config(
        cls,
        config: config_lib.NetworkConfig,
        seating: interfaces.Seating,
        environment: dm_env.Environment | None,
        seed: int,
    ) -> Self:
        """Builds the agent, as the commands do. `AgentConfig.build` explains the arguments."""
        make: Any = cls
        return make(seating.spec, seed=seed, **config.as_dict())

    def legal_actions(self, observations: Any) -> Any:
        """Returns the legal actions, bool [..., A]. Without a mask, all actions are legal.

        Args:
            observations: flat observations [..., D], as a loss's batch has them.
        """
        return self._inputs.masks(observations)


class ReplayAgent(BuiltInAgent):
    """An agent with one acting network, whose state is that of its `ReplayLearner`."""

    _learner: online.ReplayLearner
    _rng: np.random.Generator  # For exploration.

    @property
    def network(self) -> bound.BoundNetwork:
        """The network that acts, with its latest weights."""
        self._learner.updater.sync_to_sonnet()
        return self._learner.updater.network

    def outputs(self, observations: np.ndarray, state: np.ndarray | None = None) -> frozen.Outputs:
        """Returns the outputs from which the agent chooses actions, as its frozen graph would.

        Args:
            observations: flat observations, float32 [B, D].
            state: a recurrent network's state, [B, state_size].
        """
        return self.network.predict(observations, state)

    def network_actor(self) -> actors.NetworkActor:
        """Returns an actor that plays the best actions of `outputs`, without any search."""
        return actors.NetworkActor(
            self.outputs, self._inputs, self._learner.updater.network.state_size
        )

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        return self.network_actor()

    def fighter(self) -> interfaces.Fighter:
        return networks.PolicyFighter(self._graph(), **self._inputs.record())

    def update(self, wait: bool = False) -> None:
        self._learner.update()

    def diagnostics(self) -> dict[str, float]:
        return self._learner.updater.metrics

    def save(self) -> dict[str, Any]:
        state = self._learner.save() | self._inputs.record()
        state["training"]["actor"] = self._rng.bit_generator.state
        return state | (
            {} if self._learner.updater.network.freezing_error else {"graph": self._graph()}
        )

    def restore(self, state: dict[str, Any]) -> None:
        self._inputs.encoding.check(state)
        self._learner.restore(state)
        if training := state.get("training"):
            self._rng.bit_generator.state = training["actor"]

    def _graph(self) -> frozen.SavedGraph:
        return self.network.graph()
