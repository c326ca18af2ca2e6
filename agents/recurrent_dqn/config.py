"""The settings of recurrent DQN."""

import dataclasses
from typing import Any

from mrl import interfaces
from mrl.agents import config
from mrl.agents.recurrent_dqn import playing
from mrl.base import settings
from mrl.networks import encoding


@dataclasses.dataclass(frozen=True)
class RecurrentDQNConfig(config.NetworkConfig):
    """The defaults are the one configuration for all of bsuite.

    Attributes:
        hidden_size: of the layers before, in and after the GRU.
        sequence_length: the steps through which a gradient flows. A stretch that does not begin its
            episode starts from the memory that the agent had when it played there.
        batch_size: stretches in an update.
        updates_per_step: for each step of the environment.
        td_lambda: of Peng's Q(lambda).
        epsilon, epsilon_decay_steps: the chance of a random action falls from 1 to it over them.
    """

    name = "recurrent_dqn"
    builder = "mrl.agents.recurrent_dqn.agent:build"
    remembers = True

    hidden_size: int = settings.bounded(32, 1, 16384)
    sequence_length: int = settings.bounded(16, 1, 256)
    batch_size: int = settings.bounded(16, 1, 65536)
    updates_per_step: float = settings.bounded(0.25, 1e-3)
    learning_rate: float = settings.bounded(2e-3, 0)
    discount: float = settings.bounded(0.99, 0, 1)
    td_lambda: float = settings.bounded(0.5, 0, 1)
    target_update_period: int = settings.bounded(25, 1)
    epsilon: float = settings.bounded(0.02, 0, 1)
    epsilon_decay_steps: int = settings.bounded(2000, 0)
    min_replay_size: int = settings.bounded(100, 1)
    max_replay_size: int = settings.bounded(20_000, 1, 10**9)
    max_gradient_norm: float | None = settings.bounded(10.0, 0)

    def fighter(self, state: dict[str, Any]) -> interfaces.Fighter | None:
        if "program" not in state:
            return None
        return playing.RecurrentFighter(
            state["program"], scheme=state[encoding.KEY], hidden_size=self.hidden_size
        )
