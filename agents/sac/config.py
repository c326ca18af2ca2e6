"""SAC's settings."""

import dataclasses

from mrl.agents import presets
from mrl.agents.actor_critic import config
from mrl.base import settings


@dataclasses.dataclass(frozen=True)
class SACConfig(config.ActorCriticConfig):
    """The settings of `sac`.

    Attributes:
        initial_temperature: the first value of α, the weight of the policy's entropy.
        temperature_learning_rate: the learning rate of log α; 0 keeps α fixed.
        target_entropy: the entropy towards which α steers the policy, for each number of an action.
    """

    name = "sac"
    builder = "mrl.agents.sac.agent:SAC"

    critics: int = settings.bounded(2, 1, 16)
    n_step: int = settings.bounded(1, 1)
    initial_temperature: float = settings.bounded(0.2, 1e-8)
    temperature_learning_rate: float = settings.bounded(1e-3, 0)
    target_entropy: float = -1.0

    preset = staticmethod(presets.sac)
