"""The settings of DDPG and TD3."""

import dataclasses
from typing import Any, Literal

import numpy as np

from mrl import interfaces
from mrl.agents import config
from mrl.base import errors, settings
from mrl.fighters import policies
from mrl.interfaces import bodies


@dataclasses.dataclass(frozen=True)
class DDPGConfig(config.NetworkConfig):
    """Lillicrap et al. (2016). Noise is in units of half the range between an action's bounds.

    Attributes:
        hidden_sizes: of the policy and of each critic.
        tau: how far the target networks move towards the learning ones in an update.
        learn_every, iterations_per_learn: after that many steps of the environment, whatever its
            bodies, come that many updates, in one compiled call.
        min_replay_size: transitions before the first update. Until then actions are uniform.
        max_replay_size: observations kept.
        noise, sigma, theta: `gaussian` adds a new draw of deviation sigma to each action. `ou` adds
            their sum, of which the share theta fades a step (Ornstein-Uhlenbeck).
        critics: how many; a target takes the lowest.
        policy_delay: updates of the critics for each of the policy and the targets.
        target_noise, target_noise_clip: smooth the action in a target.
        action_penalty: on the square of the policy's output before tanh, so that it cannot stick
            at a bound.
    """

    name = "ddpg"
    builder = "mrl.agents.ddpg.agent:build"

    hidden_sizes: tuple[int, ...] = settings.bounded((128, 128), 1, 16384)
    policy_learning_rate: float = settings.bounded(1e-3, 0)
    critic_learning_rate: float = settings.bounded(1e-3, 0)
    discount: float = settings.bounded(0.98, 0, 1)
    n_step: int = settings.bounded(3, 1)
    tau: float = settings.bounded(0.01, 0, 1)
    batch_size: int = settings.bounded(128, 1, 65536)
    learn_every: int = settings.bounded(20, 1)
    iterations_per_learn: int = settings.bounded(20, 1, 4096)
    min_replay_size: int = settings.bounded(1000, 1)
    max_replay_size: int = settings.bounded(500_000, 1, 10**9)
    noise: Literal["ou", "gaussian"] = "ou"
    sigma: float = settings.bounded(0.1, 0)
    theta: float = settings.bounded(0.15, 0, 1)
    critics: int = settings.bounded(1, 1, 16)
    policy_delay: int = settings.bounded(1, 1)
    target_noise: float = settings.bounded(0.0, 0)
    target_noise_clip: float = settings.bounded(0.5, 0)
    action_penalty: float = settings.bounded(1e-3, 0)
    max_gradient_norm: float | None = settings.bounded(None, 0)

    @classmethod
    def preset(cls, seating: interfaces.Seating) -> dict[str, Any]:
        count = bodies.MultiAgentSpec(seating.spec).count
        many = {"batch_size": 256, "iterations_per_learn": 10, "min_replay_size": 500 * count}
        return many if count > 4 else {}

    def fighter(self, state: dict[str, Any]) -> interfaces.Fighter | None:
        return policies.fighter(state, expands=False, squashes=True)

    def check(self, seating: interfaces.Seating) -> None:
        one, layout = seating.team_spec.one, seating.team_spec.layout
        if not layout.is_real:
            raise errors.UsageError(f"{self.name} needs continuous actions; {seating.name} has not")
        if not (largest := np.abs([layout.low, layout.high]).max()) < policies.LARGEST_BOUND:
            raise errors.UsageError(
                f"{self.name} needs actions with finite bounds, below {policies.LARGEST_BOUND:g}, "
                f"to scale its own to; those of {seating.name} reach {largest:g}"
            )
        if getattr(one.rewards, "shape", None) != ():
            raise errors.UsageError(f"{self.name} needs one reward a step for each body")


@dataclasses.dataclass(frozen=True)
class TD3Config(DDPGConfig):
    """Fujimoto et al. (2018): twin critics, a delayed policy and smoothed targets."""

    name = "td3"

    noise: Literal["ou", "gaussian"] = "gaussian"
    sigma: float = settings.bounded(0.2, 0)
    critics: int = settings.bounded(2, 1, 16)
    policy_delay: int = settings.bounded(2, 1)
    target_noise: float = settings.bounded(0.2, 0)
