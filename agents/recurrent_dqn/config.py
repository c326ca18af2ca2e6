"""The settings of recurrent DQN."""

import dataclasses

from mrl import interfaces
from mrl.agents import config, sizes
from mrl.base import settings


@dataclasses.dataclass(frozen=True)
class RecurrentDQNConfig(config.NetworkConfig):
    """The settings of `recurrent_dqn`. The defaults are its one configuration for all of bsuite.

    Attributes:
        hidden_size: the width of the GRU's state, and of the layers before and after it.
        sequence_length: the number of steps through which a gradient flows.
        batch_size: the number of sequences in an update.
        updates_per_step: the number of updates for each step of the environment.
        learning_rate: the learning rate of the Adam optimiser.
        discount: the discount factor γ, which multiplies the environment's own discount.
        td_lambda: the λ of Peng's Q(λ) returns.
        target_update_period: the number of updates between renewals of the target network.
        epsilon: the final probability of a random legal action.
        epsilon_decay_steps: the number of steps over which that probability falls from 1.
        min_replay_size: the number of steps before the first update.
        max_replay_size: the number of observations that the replay keeps.
        max_gradient_norm: the limit of the gradients' global norm; `None` does not clip.
    """

    name = "recurrent_dqn"
    builder = "mrl.agents.recurrent_dqn.agent:RecurrentDQN"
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

    def check_size(self, seating: interfaces.Seating) -> None:
        sizes.check(self.name, seating, weights=self.hidden_size)
