"""The generalist's settings."""

import dataclasses
from typing import Any

from mrl import interfaces
from mrl.agents import config, sizes
from mrl.agents.generalist import acting
from mrl.base import errors, settings


@dataclasses.dataclass(frozen=True)
class GeneralistConfig(config.NetworkConfig):
    """The settings of `generalist`. It has no presets: the defaults serve every environment.

    Attributes:
        hidden_sizes: the widths of each member's dense layers.
        discounts: each member's discount factor.
        n_steps: for each member, the number of rewards in a target before it bootstraps.
        memories: for each member, whether it sees the episode's history features.
        explore_unpaid: the largest share of episodes that seek novelty, until some member's return
            is clearly above 0.
        explore_paid: the largest share of episodes that seek novelty from then on.
        explore_cost: the most that exploring may cost in an average episode, in typical rewards.
        epsilon: the probability of a random action in the other episodes.
        learning_rate: the initial learning rate of the Adam optimiser.
        anneal_steps: the learning rate falls as 1 / √(1 + steps / anneal_steps), down to a fifth.
        batch_size: the number of transitions in an update.
        updates_per_step: the number of updates, of all members together, for each step taken.
        full_rate_steps: the step from which updates come an eighth as often; `None` is never.
        target_update_period: the number of a member's updates between renewals of its target.
        min_replay_size: the number of transitions before the first update.
        max_replay_size: the number of observations that the replay keeps.
        priority_exponent: the exponent α of prioritised replay; 0 samples uniformly.
        importance_sampling_exponent: the exponent β that corrects the bias of prioritised replay.
        allow_kernel: whether the stock loss on the network `mlp` may run as a Numba kernel, which
            is several times faster than TensorFlow. A subclass's own methods always turn it off.
    """

    name = "generalist"
    builder = "mrl.agents.generalist.agent:Generalist"
    remembers = True

    hidden_sizes: tuple[int, ...] = settings.bounded((64, 48), 1, 16384)
    discounts: tuple[float, ...] = settings.bounded((0.99, 0.99, 0.9995), 0, 1)
    n_steps: tuple[int, ...] = settings.bounded((3, 4, 128), 1)
    memories: tuple[bool, ...] = (False, True, False)
    explore_unpaid: float = settings.bounded(0.8, 0, 1)
    explore_paid: float = settings.bounded(0.06, 0, 1)
    explore_cost: float = settings.bounded(30.0, 0)
    epsilon: float = settings.bounded(0.01, 0, 1)
    learning_rate: float = settings.bounded(1.5e-3, 0)
    anneal_steps: int = settings.bounded(5000, 1)
    batch_size: int = settings.bounded(32, 1, 65536)
    updates_per_step: float = settings.bounded(1.2, 1e-3)
    full_rate_steps: int | None = settings.bounded(30_000, 0)
    target_update_period: int = settings.bounded(8, 1)
    min_replay_size: int = settings.bounded(32, 1)
    max_replay_size: int = settings.bounded(100_000, 1, 10**9)
    priority_exponent: float = settings.bounded(0.6, 0, 1)
    importance_sampling_exponent: float = settings.bounded(0.7, 0, 1)
    allow_kernel: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < len(self.discounts) == len(self.n_steps) == len(self.memories):
            raise errors.UsageError(
                "discounts, n_steps and memories need one entry for each member"
            )

    def check_size(self, seating: interfaces.Seating) -> None:
        weights = len(self.memories) * sum(self.hidden_sizes[-1:])
        sizes.check(self.name, seating, weights, stored=self.max_replay_size)

    def fighter(self, state: dict[str, Any]) -> interfaces.Fighter | None:
        return acting.HistoryFighter.of(state) if "graph" in state else None
