"""The settings that PPO, MAPPO and QMIX share."""

import dataclasses
from typing import Any

from mrl import interfaces
from mrl.agents import config
from mrl.base import settings
from mrl.fighters import policies
from mrl.interfaces import bodies


@dataclasses.dataclass(frozen=True)
class TeamConfig(config.NetworkConfig):
    """How episodes are collected.

    Attributes:
        batches: how many batches are in play at once, which bounds the processes in use.
        steps_per_batch: a batch is whole episodes, until it has that many steps.
        environments: the most copies of the environment in which a worker plays at once.
        identities: whether each of several bodies is told its number.
    """

    hidden_sizes: tuple[int, ...] = settings.bounded((128, 128), 1, 16384)
    learning_rate: float = settings.bounded(5e-4, 0)
    discount: float = settings.bounded(0.99, 0, 1)
    batch_size: int = settings.bounded(256, 1, 65536)
    max_gradient_norm: float | None = settings.bounded(10.0, 0)
    batches: int = settings.bounded(2, 1, 1024)
    steps_per_batch: int = settings.bounded(1024, 1)
    identities: bool = True
    environments: int = dataclasses.field(
        default=1, kw_only=True, metadata={"low": 1, "high": 4096}
    )
    features: str = dataclasses.field(default="default", kw_only=True)

    def check(self, seating: interfaces.Seating) -> None:
        seating.units_seeing(self.features)
        config.check_spec(self.name, bodies.MultiAgentSpec(seating.spec).one)

    def fighter(self, state: dict[str, Any]) -> interfaces.Fighter | None:
        return policies.fighter(state, identities=self.identities)
