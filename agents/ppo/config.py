"""The settings of PPO and MAPPO."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

from mrl import interfaces
from mrl.agents import presets
from mrl.agents.rollouts import config
from mrl.base import errors, settings
from mrl.fighters import networks
from mrl.interfaces import observation


@dataclasses.dataclass(frozen=True)
class PPOConfig(config.RolloutConfig):
    """The settings of `ppo`, with the details that Andrychowicz et al. (2021) found to matter.

    Attributes:
        critic: what the critic sees beside the body's own observation: those of the whole `team`,
            their `mean`, or `none`.
        share_rewards: whether each body learns from the mean of its team's rewards.
        clip_rewards: whether each reward is clipped to the range from -1 to 1 for learning, as is
            usual on Atari. Logs and tests keep the environment's own rewards.
        gae_lambda: the λ of generalised advantage estimation.
        clip: the clipping range ε of the probability ratio.
        entropy: the weight of the entropy bonus in the policy's loss. Advantages are normalised, so
            it is in units of their standard deviation, whatever the scale of the rewards.
        entropy_anneal_steps: that weight falls as 1 / (1 + steps / entropy_anneal_steps); `None`
            keeps it.
        averaging: tests and checkpoints play the mean weights of about this share of the batches
            so far. With 0 they play the latest weights.
        average_kl_weight: the weight of a KL penalty towards the policy with those mean weights. It
            damps the cycles of self-play, as the magnet of Sokota et al. (2023) does.
        uniform_share: the share of the uniform policy in the reference of a KL penalty. It keeps
            every legal action in play, so that the replies to bad moves are still learned.
        sample_actions: whether tests and checkpoints sample a discrete action from the policy, in
            place of taking the most probable one.
        observe_seat: whether the networks are told their seat, one-hot.
        history: the number of the seat's earlier observations that follow the present one in the
            networks' input.
        history_actions: whether each of those is followed by the action that the seat took.
        epochs: the number of passes over each batch.
        self_imitation_size: the number of past moves that are learned from again with each batch.
            They are those whose returns most exceed their present values (Oh et al. 2018).
        head_start: the number of steps in which only the first role's policy learns. In Halite, a
            shipyard that judged ships before they can mine would stop spawning them.
        normalise_values: whether the critic's targets are standardised by their running moments.
        normalise_observations: whether each quantity in an observation is standardised by its
            running moments. Categories, flags and pictures never are.
        activation: the activation function of the network `mlp`.
        initial_deviation: the first standard deviation of continuous actions, in units of half the
            range between their bounds.
        anneal_steps: the learning rate falls as 1 / (1 + steps / anneal_steps); `None` keeps it.
        kl_weight: the weight of a KL penalty towards the initial policy, which `--init_from` gives.
        memory: `gru` puts a gated recurrent unit behind the torso, for tasks in which one
            observation is not enough. The critic then shares the torso.
        memory_size: the width of the recurrent state.
        sequence_length: with `memory`, the number of consecutive moves through which a gradient
            flows. A minibatch is rounded up to whole sequences.
        shared_torso: whether the critic reads the policy's features, in place of having a torso of
            its own. This nearly halves the cost of a large torso.
        allow_kernel: whether the stock loss on the network `mlp` may run as a Numba kernel, which
            is several times faster than TensorFlow. A subclass's own methods always turn it off.
    """

    name = "ppo"
    builder = "mrl.agents.ppo.agent:PPO"

    hidden_sizes: tuple[int, ...] = settings.bounded((64, 64), 1, 16384)
    learning_rate: float = settings.bounded(1e-3, 0)
    max_gradient_norm: float | None = settings.bounded(0.5, 0)
    batches: int = settings.bounded(1, 1, 1024)
    steps_per_batch: int = settings.bounded(2048, 1)
    environments: int = settings.bounded(32, 1, 4096)
    critic: Literal["team", "mean", "none"] = "none"
    share_rewards: bool = False
    clip_rewards: bool = False
    gae_lambda: float = settings.bounded(0.95, 0, 1)
    clip: float = settings.bounded(0.2, 0)
    entropy: float = settings.bounded(0.0, 0)
    entropy_anneal_steps: int | None = settings.bounded(None, 1)
    averaging: float = settings.bounded(0.0, 0, 1)
    average_kl_weight: float = settings.bounded(0.0, 0)
    uniform_share: float = settings.bounded(0.0, 0, 0.99)
    sample_actions: bool = False
    observe_seat: bool = False
    history: int = settings.bounded(0, 0, 256)
    history_actions: bool = False
    epochs: int = settings.bounded(10, 1, 1000)
    self_imitation_size: int = settings.bounded(0, 0)
    head_start: int = settings.bounded(0, 0)
    normalise_values: bool = True
    normalise_observations: bool = True
    activation: Literal["relu", "tanh", "elu"] = "tanh"
    initial_deviation: float = settings.bounded(0.6, 1e-4, 100)
    anneal_steps: int | None = settings.bounded(100_000, 1)
    kl_weight: float = settings.bounded(0.0, 0)
    memory: Literal["none", "gru"] = "none"
    memory_size: int = settings.bounded(64, 1, 4096)
    sequence_length: int = settings.bounded(32, 1, 4096)
    shared_torso: bool = False
    allow_kernel: bool = True

    preset = staticmethod(presets.ppo)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.average_kl_weight and (self.kl_weight or not self.averaging):
            raise errors.UsageError("average_kl_weight needs averaging above 0, and no kl_weight")

    @property
    def any_kl_weight(self) -> float:
        """The weight of the KL penalty, whichever its reference is."""
        return self.kl_weight or self.average_kl_weight

    @property
    def seeks_equilibrium(self) -> bool:
        return self.sample_actions and self.average_kl_weight > 0

    @property
    def remembers(self) -> bool:  # type: ignore[override]
        return self.memory != "none"

    @classmethod
    def preset_under(cls, seating: interfaces.Seating, given: Mapping[str, Any]) -> dict[str, Any]:
        if seating.units and not seating.units.are_pooled and "features" in given:
            return presets.for_fleet(given["features"])
        if seating.needs_mixed_play and not seating.fixed_opponents:
            values = cls.preset(seating) | presets.equilibrium(seating, given.get("memory"))
            has_no_magnet = given.get("kl_weight") or given.get("averaging") == 0
            return values | (
                {"average_kl_weight": 0.0, "uniform_share": 0.0} if has_no_magnet else {}
            )
        remembers = given.get("memory", cls.memory) == "gru"
        return cls.preset(seating) | (presets.with_memory(seating) if remembers else {})

    @classmethod
    def default_opponent(cls, seating: interfaces.Seating) -> str:
        return "self" if seating.needs_mixed_play else super().default_opponent(seating)

    def context(self, num_seats: int) -> dict[str, Any]:
        history = {"history": self.history, "history_actions": self.history_actions}
        return {"num_seats": num_seats * (self.observe_seat and num_seats > 1), **history}

    def fighter(self, state: dict[str, Any]) -> interfaces.Fighter | None:
        kind = (
            networks.RecurrentFighter if self.remembers or self.history else networks.PolicyFighter
        )
        return kind.of(state | {"sample_actions": self.sample_actions})

    def check(self, seating: interfaces.Seating) -> None:
        seating.units_with_features(self.features)
        team_spec = seating.team_spec
        is_plain = not (seating.units or team_spec.is_plural or team_spec.layout.is_real)
        for name in "sample_actions", "observe_seat", "history":
            if getattr(self, name) and (not is_plain or observation.part_shape(seating.spec)):
                raise errors.UsageError(f"{name} needs one body with one discrete action")
        if seating.units:
            if self.identities:
                raise errors.UsageError("units come and go, so they have no identities")
            if self.remembers and seating.units.are_pooled:
                raise errors.UsageError(
                    "an encoding's units are not followed from step to step, so they can have no "
                    "memory; describe them as entities with an EntityLayout instead"
                )
        elif observation.part_shape(seating.team_spec.body_spec):
            return
        elif not seating.team_spec.layout.is_real:
            super().check(seating)
        elif getattr(seating.team_spec.body_spec.rewards, "shape", None) != ():
            raise errors.UsageError(f"{self.name} needs one reward a step for each body")


@dataclasses.dataclass(frozen=True)
class MAPPOConfig(PPOConfig):
    """The settings of `mappo`, which are PPO's with the defaults that suit a team."""

    name = "mappo"

    hidden_sizes: tuple[int, ...] = settings.bounded((128, 128), 1, 16384)
    learning_rate: float = settings.bounded(5e-4, 0)
    batch_size: int = settings.bounded(256, 1, 65536)
    max_gradient_norm: float | None = settings.bounded(10.0, 0)
    batches: int = settings.bounded(2, 1, 1024)
    steps_per_batch: int = settings.bounded(1024, 1)
    environments: int = settings.bounded(8, 1, 4096)
    critic: Literal["team", "mean", "none"] = "team"
    entropy: float = settings.bounded(0.01, 0)
    epochs: int = settings.bounded(4, 1, 1000)
    normalise_observations: bool = False
    activation: Literal["relu", "tanh", "elu"] = "relu"
    anneal_steps: int | None = settings.bounded(None, 1)

    preset = staticmethod(presets.mappo)
