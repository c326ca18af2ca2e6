"""QMIX's settings."""

import dataclasses
from typing import Any, Literal

from mrl import interfaces
from mrl.agents.rollouts import config
from mrl.base import settings


@dataclasses.dataclass(frozen=True)
class QMIXConfig(config.TeamConfig):
    """The team learns from the mean of its bodies' rewards. The bodies' networks have no memory.

    Attributes:
        mixer: how the bodies' values make the team's: by a monotonic network of the state (`qmix`),
            as their sum (`vdn`), or not at all (`none`), so that each learns the team's return.
        mixer_size: the hidden units of that network.
        samples_per_insert: steps learned from, for each that is played.
        tau: how far the target networks move towards the learning ones in an update.
        epsilon, epsilon_decay_steps: the chance of a random action falls from 1 to it over them.
        max_replay_size: steps kept.
    """

    name = "qmix"
    builder = "mrl.agents.qmix.agent:build"

    mixer: Literal["qmix", "vdn", "none"] = "qmix"
    mixer_size: int = settings.bounded(32, 1, 4096)
    discount: float = settings.bounded(0.95, 0, 1)
    n_step: int = settings.bounded(3, 1)
    steps_per_batch: int = settings.bounded(512, 1)
    batch_size: int = settings.bounded(128, 1, 65536)
    samples_per_insert: float = settings.bounded(16.0, 1e-3)
    tau: float = settings.bounded(0.01, 0, 1)
    epsilon: float = settings.bounded(0.05, 0, 1)
    epsilon_decay_steps: int = settings.bounded(50_000, 0)
    min_replay_size: int = settings.bounded(1000, 1)
    max_replay_size: int = settings.bounded(200_000, 1, 10**9)

    @classmethod
    def preset(cls, seating: interfaces.Seating) -> dict[str, Any]:
        values = super().preset(seating)
        if seating.name.startswith("football:"):  # A goal comes long after its pass.
            values |= {"discount": 0.99, "n_step": 8}
        if seating.name.startswith("pettingzoo:simple"):  # An episode is some 25 steps.
            values |= {"discount": 0.9}
        return values
