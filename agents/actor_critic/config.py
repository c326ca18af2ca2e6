"""The settings that DDPG, TD3 and SAC share."""

import dataclasses

import numpy as np

from mrl import interfaces
from mrl.agents import config, presets
from mrl.base import errors, settings
from mrl.fighters import actors


@dataclasses.dataclass(frozen=True)
class ActorCriticConfig(config.NetworkConfig):
    """The settings of an off-policy actor-critic.

    Attributes:
        hidden_sizes: the widths of the dense layers of the policy, and of each critic.
        policy_learning_rate: the learning rate of the policy's Adam optimiser.
        critic_learning_rate: the learning rate of the critics' Adam optimiser.
        discount: the discount factor γ, which multiplies the environment's own discount.
        n_step: the number of rewards in a target before it bootstraps.
        tau: the step τ of the Polyak averaging of the target networks.
        batch_size: the number of transitions in an update.
        learn_every: the number of the environment's steps between calls of updates, whatever the
            number of bodies.
        iterations_per_learn: the number of updates in each of those calls.
        min_replay_size: the number of transitions before the first update. Until then, actions are
            uniformly random.
        max_replay_size: the number of observations that the replay keeps.
        critics: the number of critics. A target takes the lowest of their values.
        policy_delay: the number of updates of the critics for each of the policy and the targets.
        max_gradient_norm: the limit of the policy's and of the critics' gradient norm; `None` does
            not clip.
    """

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
    critics: int = settings.bounded(1, 1, 16)
    policy_delay: int = settings.bounded(1, 1)
    max_gradient_norm: float | None = settings.bounded(None, 0)

    preset = staticmethod(presets.actor_critic)

    def check(self, seating: interfaces.Seating) -> None:
        one, layout = seating.team_spec.body_spec, seating.team_spec.layout
        if not layout.is_real:
            raise errors.UsageError(f"{self.name} needs continuous actions; {seating.name} has not")
        if not (largest := np.abs([layout.low, layout.high]).max()) < actors.LARGEST_BOUND:
            raise errors.UsageError(
                f"{self.name} needs actions with finite bounds, below {actors.LARGEST_BOUND:g}, "
                f"to scale its own to; those of {seating.name} reach {largest:g}"
            )
        if getattr(one.rewards, "shape", None) != ():
            raise errors.UsageError(f"{self.name} needs one reward a step for each body")
