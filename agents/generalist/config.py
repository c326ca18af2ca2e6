"""The generalist's settings."""

import dataclasses
from typing import Any

from mrl import interfaces
from mrl.agents import config
from mrl.agents.generalist import playing
from mrl.base import errors, settings
from mrl.networks import encoding


@dataclasses.dataclass(frozen=True)
class GeneralistConfig(config.NetworkConfig):
    """One configuration for every environment: there are no presets.

    Attributes:
        discounts, n_steps, memories: one of each for each member: its discount, the rewards in its
            targets, and whether it sees the memory of the episode.
        explore_unpaid, explore_paid: the share of episodes that seek what is new while everything
            is: before any member's return is clearly above 0, and after.
        explore_cost: the most that exploring may cost in an average episode, in typical rewards.
        epsilon: the chance of a random action in the other episodes.
        updates_per_step: of all members together.
        full_rate_steps: steps after which updates come an eighth as often.
        anneal_steps: the learning rate falls as 1 / √(1 + steps / anneal_steps), to a fifth.
        target_update_period: a member's updates between renewals of its target network.
        priority_exponent, importance_sampling_exponent: of prioritised replay.
    """

    name = "generalist"
    builder = "mrl.agents.generalist.agent:build"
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

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < len(self.discounts) == len(self.n_steps) == len(self.memories):
            raise errors.UsageError(
                "discounts, n_steps and memories need one entry for each member"
            )

    def fighter(self, state: dict[str, Any]) -> interfaces.Fighter | None:
        if "program" not in state:
            return None
        own = {key: state[key] for key in ("gauges", "columns")}
        return playing.GeneralistFighter(state["program"], scheme=state[encoding.KEY], **own)
