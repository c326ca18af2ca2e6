"""The settings of bootstrapped DQN."""

import dataclasses

from mrl import interfaces
from mrl.agents import config, sizes
from mrl.base import errors, settings


@dataclasses.dataclass(frozen=True)
class BootDQNConfig(config.NetworkConfig):
    """The settings of `boot_dqn`. The defaults are its one configuration for all of bsuite.

    Attributes:
        members: the number of Q-networks. One is drawn for each episode, and followed greedily.
        hidden_sizes: the widths of each member's dense layers.
        prior_scale: the weight β of the fixed random network that is added to each member. The
            priors keep the members in disagreement where there are no data, which drives
            exploration.
        mask_share: the share of the transitions that each member learns from.
        learning_rate: the learning rate of the Adam optimiser.
        discount: the discount factor γ, which multiplies the environment's own discount.
        batch_size: the number of transitions in an update.
        samples_per_insert: the number of transitions learned from, for each step taken.
        target_update_period: the number of updates between renewals of the target networks.
        min_replay_size: the number of transitions before the first update.
        max_replay_size: the number of observations that the replay keeps.
        allow_kernel: whether the stock loss on the network `mlp` may run as a Numba kernel, which
            is several times faster than TensorFlow. A subclass's own methods always turn it off.
    """

    name = "boot_dqn"
    builder = "mrl.agents.boot_dqn.agent:BootDQN"

    members: int = settings.bounded(16, 1, 1024)
    hidden_sizes: tuple[int, ...] = settings.bounded((32, 32), 1, 16384)
    prior_scale: float = settings.bounded(5.0, 0)
    mask_share: float = settings.bounded(1.0, 0.01, 1)
    learning_rate: float = settings.bounded(2e-3, 0)
    discount: float = settings.bounded(0.99, 0, 1)
    batch_size: int = settings.bounded(128, 1, 65536)
    samples_per_insert: float = settings.bounded(32.0, 1e-3)
    target_update_period: int = settings.bounded(2, 1)
    min_replay_size: int = settings.bounded(128, 1)
    max_replay_size: int = settings.bounded(20_000, 1, 10**9)
    allow_kernel: bool = True

    def check_size(self, seating: interfaces.Seating) -> None:
        stored = self.max_replay_size * (self.members + 1)  # Each member's prior, and the mask.
        sizes.check(self.name, seating, self.members * sum(self.hidden_sizes[-1:]), stored)

    def check(self, seating: interfaces.Seating) -> None:
        super().check(seating)
        if not self.hidden_sizes:
            raise errors.UsageError("boot_dqn needs one or more hidden_sizes")
