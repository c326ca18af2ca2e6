"""DQN's settings."""

import dataclasses

from mrl import interfaces
from mrl.agents import config, presets
from mrl.base import settings


@dataclasses.dataclass(frozen=True)
class DQNConfig(config.NetworkConfig):
    """The settings of `dqn`. The defaults are its one configuration for all of bsuite.

    Attributes:
        hidden_sizes: the widths of the torso's dense layers.
        dueling: whether the head has one stream for the value and one for the advantages.
        double_q: whether the online network chooses the action that the target network values.
        scale_rewards: whether values are learned in units of the typical reward, so that the size
            of rewards makes no difference.
        clip_rewards: whether each reward is clipped to the range from -1 to 1 for learning, as is
            usual on Atari. Logs and tests keep the environment's own rewards.
        learning_rate: the learning rate of the Adam optimiser.
        discount: the discount factor γ, which multiplies the environment's own discount.
        n_step: the number of rewards in a target before it bootstraps.
        batch_size: the number of transitions in an update.
        samples_per_insert: the number of transitions learned from, for each step taken.
        target_update_period: the number of updates between renewals of the target network.
        min_replay_size: the number of transitions before the first update.
        max_replay_size: the number of observations that the replay keeps.
        priority_exponent: the exponent α of prioritised replay; 0 samples uniformly.
        importance_sampling_exponent: the exponent β that corrects the bias of prioritised replay.
        epsilon: the final probability of a random legal action.
        epsilon_decay_steps: the number of steps over which that probability falls from 1.
        max_gradient_norm: the limit of the gradients' global norm; `None` does not clip.
        full_rate_steps: the step from which updates come an eighth as often; `None` is never.
        kl_weight: the weight of a KL penalty towards the initial policy, which `--init_from` gives.
            The policy is the softmax of ten times the Q-values.
        allow_kernel: whether the stock loss on the network `mlp` may run as a Numba kernel, which
            is several times faster than TensorFlow. A subclass's own methods always turn it off.
    """

    name = "dqn"
    builder = "mrl.agents.dqn.agent:DQN"
    narrows_last_layer = True

    hidden_sizes: tuple[int, ...] = settings.bounded((50, 50), 1, 16384)
    dueling: bool = True
    double_q: bool = True
    scale_rewards: bool = True
    clip_rewards: bool = False
    learning_rate: float = settings.bounded(1e-3, 0)
    discount: float = settings.bounded(0.99, 0, 1)
    n_step: int = settings.bounded(1, 1)
    batch_size: int = settings.bounded(32, 1, 65536)
    samples_per_insert: float = settings.bounded(32.0, 1e-3)
    target_update_period: int = settings.bounded(4, 1)
    min_replay_size: int = settings.bounded(100, 1)
    max_replay_size: int = settings.bounded(50_000, 1, 10**9)
    priority_exponent: float = settings.bounded(0.6, 0, 1)
    importance_sampling_exponent: float = settings.bounded(1.0, 0, 1)
    epsilon: float = settings.bounded(0.01, 0, 1)
    epsilon_decay_steps: int = settings.bounded(500, 0)
    max_gradient_norm: float | None = settings.bounded(None, 0)
    full_rate_steps: int | None = settings.bounded(None, 0)
    kl_weight: float = settings.bounded(0.0, 0)
    allow_kernel: bool = True

    preset = staticmethod(presets.dqn)

    def check(self, seating: interfaces.Seating) -> None:
        config.check_spec(self.name, seating.team_spec.body_spec)
