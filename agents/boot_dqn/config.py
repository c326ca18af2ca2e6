"""The settings of bootstrapped DQN."""

import dataclasses
from typing import Any

from mrl import interfaces
from mrl.agents import config
from mrl.base import errors, settings
from mrl.fighters import policies


@dataclasses.dataclass(frozen=True)
class BootDQNConfig(config.NetworkConfig):
    """The defaults are the one configuration for all of bsuite.

    Attributes:
        members: Q-networks, of which one is drawn for each episode and followed greedily.
        prior_scale: the weight of the fixed random network that is added to each. It keeps them in
            disagreement wherever there are no data, which is what explores.
        mask_share: the share of the transitions that each member learns from.
        samples_per_insert: transitions learned from for each step taken.
        target_update_period: updates between renewals of the target networks.
    """

    name = "boot_dqn"
    builder = "mrl.agents.boot_dqn.agent:build"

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

    def fighter(self, state: dict[str, Any]) -> interfaces.Fighter | None:
        return policies.fighter(state)

    def check(self, seating: interfaces.Seating) -> None:
        super().check(seating)
        if not self.hidden_sizes:
            raise errors.UsageError("boot_dqn needs one or more hidden_sizes")
