"""The settings of DDPG and TD3."""

import dataclasses
from typing import Literal

from mrl.agents.actor_critic import config
from mrl.base import settings


@dataclasses.dataclass(frozen=True)
class DDPGConfig(config.ActorCriticConfig):
    """The settings of `ddpg`. Noise is in units of half the range between an action's bounds.

    Attributes:
        noise: the exploration noise. `gaussian` adds an independent draw to each action, and `ou`
            adds an Ornstein-Uhlenbeck process.
        sigma: the standard deviation of each draw of the exploration noise.
        theta: the share of the Ornstein-Uhlenbeck noise that fades in each step.
        target_noise: the standard deviation σ of the noise that smooths a target's action.
        target_noise_clip: the limit c of that noise.
        action_penalty: the weight of a penalty on the square of the policy's output before tanh,
            which keeps the policy from sticking at a bound.
    """

    name = "ddpg"
    builder = "mrl.agents.ddpg.agent:DDPG"

    noise: Literal["ou", "gaussian"] = "ou"
    sigma: float = settings.bounded(0.1, 0)
    theta: float = settings.bounded(0.15, 0, 1)
    target_noise: float = settings.bounded(0.0, 0)
    target_noise_clip: float = settings.bounded(0.5, 0)
    action_penalty: float = settings.bounded(1e-3, 0)


@dataclasses.dataclass(frozen=True)
class TD3Config(DDPGConfig):
    """The settings of `td3`, which are DDPG's with other defaults."""

    name = "td3"

    noise: Literal["ou", "gaussian"] = "gaussian"
    sigma: float = settings.bounded(0.2, 0)
    critics: int = settings.bounded(2, 1, 16)
    policy_delay: int = settings.bounded(2, 1)
    target_noise: float = settings.bounded(0.2, 0)
