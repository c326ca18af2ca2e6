"""The settings of MAPPO and PPO."""

import dataclasses
from typing import Any, Literal

from mrl import interfaces
from mrl.agents import config as agent_config
from mrl.agents.rollouts import config
from mrl.base import errors, settings
from mrl.fighters import policies

_MOST_TO_JOIN = 1024  # Numbers in a team's rows, up to which a critic is shown them all.


@dataclasses.dataclass(frozen=True)
class MAPPOConfig(config.TeamConfig):
    """Each batch of episodes is learned from for some epochs, and then dropped.

    Attributes:
        critic: what it sees beside the body's own row: the `team`'s rows, their `mean`, or `none`.
        share_rewards: whether each body learns from the mean of the team's rewards.
        gae_lambda: the λ of generalised advantage estimation.
        clip: how far an action's probability may move in one batch, as a ratio.
        entropy: the weight of the bonus for it.
        self_imitation_size: how many past moves, of those whose returns most exceed their present values,
            are learned from again with each batch (self-imitation; Oh et al. 2018).
        head_start: steps for which only the first role learns. A shipyard that judged ships
            before they can mine would stop spawning, and they would never learn to.
        normalise_values: whether the critic's targets are scaled by their running moments.
        normalise_observations: whether each quantity in an observation is shifted and scaled by its
            own. Categories, flags and pictures never are.
        activation: of the network `mlp`.
        initial_deviation: of real actions, in half the range between their bounds.
        anneal_steps: the learning rate falls as 1 / (1 + steps / anneal_steps); `None` keeps it.
        epochs: passes over each batch.
        kl_weight: of a penalty for straying from the first policy, which `--init_from` gives.
    """

    name = "mappo"
    builder = "mrl.agents.ppo.agent:build"

    critic: Literal["team", "mean", "none"] = "team"
    share_rewards: bool = False
    gae_lambda: float = settings.bounded(0.95, 0, 1)
    clip: float = settings.bounded(0.2, 0)
    entropy: float = settings.bounded(0.01, 0)
    epochs: int = settings.bounded(4, 1, 1000)
    self_imitation_size: int = settings.bounded(0, 0)
    head_start: int = settings.bounded(0, 0)
    normalise_values: bool = True
    normalise_observations: bool = False
    activation: Literal["relu", "tanh", "elu"] = "relu"
    initial_deviation: float = settings.bounded(0.6, 1e-4, 100)
    anneal_steps: int | None = settings.bounded(None, 1)
    kl_weight: float = settings.bounded(0.0, 0)

    @classmethod
    def preset(cls, seating: interfaces.Seating) -> dict[str, Any]:
        values = super().preset(seating)
        if seating.units and seating.units.are_pooled:
            values |= {"critic": "mean", "identities": False, "gae_lambda": 0.9, "epochs": 3}
            return values | {"steps_per_batch": 2048, "batch_size": 1024, "environments": 4}
        if seating.units:  # A unit's row already sums its fleet up.
            values |= {"critic": "none", "identities": False, "gae_lambda": 0.9, "epochs": 2}
            values |= {"learning_rate": 1e-3, "discount": 0.98, "features": "bearings"}
            return values | {"steps_per_batch": 512, "batch_size": 512, "head_start": 100_000}
        cls().check(seating)
        if seating.name.startswith("football:"):  # A pass must pay the one who makes it.
            values |= {"share_rewards": True, "epochs": 6, "learning_rate": 8e-4, "clip": 0.25}
            values |= {"discount": 0.99, "gae_lambda": 0.9, "self_imitation_size": 1024}
        if seating.name.startswith("pettingzoo:simple"):  # An episode is some 25 steps.
            values |= {"discount": 0.9, "gae_lambda": 0.9, "epochs": 6, "learning_rate": 1e-3}
        inputs = policies.Inputs(seating.spec, identities=True)
        return values | ({"critic": "mean"} if inputs.count * inputs.size > _MOST_TO_JOIN else {})

    def check(self, seating: interfaces.Seating) -> None:
        seating.units_seeing(self.features)
        if seating.units:
            if self.identities:
                raise errors.UsageError("units come and go, so they have no identities")
        elif not seating.team_spec.layout.is_real:
            super().check(seating)
        elif getattr(seating.team_spec.one.rewards, "shape", None) != ():
            raise errors.UsageError(f"{self.name} needs one reward a step for each body")


@dataclasses.dataclass(frozen=True)
class PPOConfig(MAPPOConfig):
    """Schulman et al. (2017), with the details that Andrychowicz et al. (2021) found to matter."""

    name = "ppo"

    hidden_sizes: tuple[int, ...] = settings.bounded((64, 64), 1, 16384)
    learning_rate: float = settings.bounded(1e-3, 0)
    batch_size: int = settings.bounded(128, 1, 65536)
    max_gradient_norm: float | None = settings.bounded(0.5, 0)
    batches: int = settings.bounded(1, 1, 1024)
    steps_per_batch: int = settings.bounded(2048, 1)
    environments: int = dataclasses.field(
        default=8, kw_only=True, metadata={"low": 1, "high": 4096}
    )
    critic: Literal["team", "mean", "none"] = "none"
    entropy: float = settings.bounded(0.0, 0)
    epochs: int = settings.bounded(10, 1, 1000)
    normalise_observations: bool = True
    activation: Literal["relu", "tanh", "elu"] = "tanh"
    anneal_steps: int | None = settings.bounded(100_000, 1)

    @classmethod
    def preset(cls, seating: interfaces.Seating) -> dict[str, Any]:
        if seating.units:
            return MAPPOConfig.preset(seating) | {"normalise_observations": False}
        if agent_config.has_picture(seating):
            values = {"network": "conv", "hidden_sizes": (256,), "learning_rate": 2.5e-4}
            return values | {"epochs": 4, "entropy": 0.01, "anneal_steps": None}
        if (
            seating.team_spec.layout.is_real
        ):  # With a shorter horizon a fast fall beats a steady gait.
            return {"discount": 0.996, "anneal_steps": 200_000}
        if seating.is_known:  # A board is flags, of which the rare ones must not be blown up.
            values = {
                "hidden_sizes": (128, 128),
                "activation": "relu",
                "epochs": 4,
                "entropy": 0.02,
            }
            return values | {"normalise_observations": False, "anneal_steps": 1_000_000}
        return {"entropy": 0.01}
