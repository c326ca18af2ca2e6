"""QMIX's settings."""

import dataclasses
from typing import Literal

from mrl.agents import presets
from mrl.agents.rollouts import config
from mrl.base import settings


@dataclasses.dataclass(frozen=True)
class QMIXConfig(config.RolloutConfig):
    """The settings of `qmix`. The team learns from the mean of its bodies' rewards.

    Attributes:
        mixer: how the bodies' values make the team's: by a monotonic network of the state (`qmix`),
            as their sum (`vdn`), or not at all (`none`), so that each learns the team's return.
        mixer_size: the width of the mixing network's hidden layer.
        n_step: the number of rewards in a target before it bootstraps.
        samples_per_insert: the number of steps learned from, for each step played.
        tau: the step τ of the Polyak averaging of the target networks.
        epsilon: the final probability of a random legal action.
        epsilon_decay_steps: the number of steps over which that probability falls from 1.
        min_replay_size: the number of steps before the first update.
        max_replay_size: the number of steps that the replay keeps.
    """

    name = "qmix"
    builder = "mrl.agents.qmix.agent:QMIX"

    mixer: Literal["qmix", "vdn", "none"] = "qmix"
    mixer_size: int = settings.bounded(32, 1, 4096)
    discount: float = settings.bounded(0.95, 0, 1)
    n_step: int = settings.bounded(3, 1)
    steps_per_batch: int = settings.bounded(512, 1)
    samples_per_insert: float = settings.bounded(16.0, 1e-3)
    tau: float = settings.bounded(0.01, 0, 1)
    epsilon: float = settings.bounded(0.05, 0, 1)
    epsilon_decay_steps: int = settings.bounded(50_000, 0)
    min_replay_size: int = settings.bounded(1000, 1)
    max_replay_size: int = settings.bounded(200_000, 1, 10**9)

    preset = staticmethod(presets.qmix)
