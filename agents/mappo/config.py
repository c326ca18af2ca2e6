"""MAPPO's settings."""

import dataclasses
from typing import Any, ClassVar, Literal

from mrl import interfaces
from mrl.agents.teams import config, policies
from mrl.base import errors, protocols, settings

_MOST_TO_JOIN = 1024  # Numbers in a team's rows, up to which a critic is shown them all.


@dataclasses.dataclass(frozen=True)
class MAPPOConfig(config.TeamConfig):
    """Each batch of episodes is learned from for some epochs, and then dropped.

    Attributes:
        critic: what it sees beside the body's own row: the `team`'s rows, their `mean`, or `none`.
        share_rewards: whether each body learns from the mean of the team's rewards.
        trace: GAE's lambda; also spelled `gae_lambda`.
        clip: how far an action's probability may move in one batch, as a ratio.
        entropy: the weight of the bonus for it.
        rehearsals: how many past moves, of those whose returns most exceed their present values,
            are learned from again with each batch (self-imitation; Oh et al. 2018).
        head_start: steps for which only the first role learns. A shipyard that judged ships
            before they can mine would stop spawning, and they would never learn to.
        normalise_values: whether the critic's targets are scaled by their running moments.
    """

    name = "mappo"
    aliases: ClassVar[dict[str, str]] = {"gae_lambda": "trace"}

    critic: Literal["team", "mean", "none"] = "team"
    share_rewards: bool = False
    trace: float = settings.bounded(0.95, 0, 1)
    clip: float = settings.bounded(0.2, 0)
    entropy: float = settings.bounded(0.01, 0)
    epochs: int = settings.bounded(4, 1, 1000)
    rehearsals: int = settings.bounded(0, 0)
    head_start: int = settings.bounded(0, 0)
    normalise_values: bool = True

    @classmethod
    def preset(cls, seating: interfaces.Seating) -> dict[str, Any]:
        values = super().preset(seating)
        if protocols.offers(
            seating.game, protocols.HasUnits
        ):  # A unit's row already sums its fleet up.
            values |= {"critic": "none", "identities": False, "trace": 0.9, "epochs": 2}
            values |= {"learning_rate": 1e-3, "discount": 0.98}
            return values | {"steps_per_batch": 512, "batch_size": 512, "head_start": 100_000}
        cls().check(seating)
        if seating.name.startswith("football:"):  # A pass must pay the one who makes it.
            values |= {"share_rewards": True, "epochs": 6, "learning_rate": 8e-4, "clip": 0.25}
            values |= {"discount": 0.99, "trace": 0.9, "rehearsals": 1024}
        if seating.name.startswith("pettingzoo:simple"):  # An episode is some 25 steps.
            values |= {"discount": 0.9, "trace": 0.9, "epochs": 6, "learning_rate": 1e-3}
        inputs = policies.Inputs(seating.spec, identities=True)
        return values | ({"critic": "mean"} if inputs.count * inputs.size > _MOST_TO_JOIN else {})

    def check(self, seating: interfaces.Seating) -> None:
        if not protocols.offers(seating.game, protocols.HasUnits):
            super().check(seating)
        elif self.identities:
            raise errors.UsageError("units come and go, so they have no identities")
