"""The settings of CFR."""

import dataclasses
from typing import Any, Literal

from mrl import interfaces
from mrl.agents import config
from mrl.agents.cfr import strategy
from mrl.base import errors, settings


@dataclasses.dataclass(frozen=True)
class CFRConfig(config.AgentConfig):
    """The settings of `cfr`. The exponents are those that Brown and Sandholm (2019) recommend.

    Attributes:
        traversal: `full` sweeps the enumerated tree in each iteration, and `sampled` is Monte Carlo
            CFR. `auto` is `full` if the game can be enumerated.
        alpha: after the full iteration t, positive regrets are multiplied by t^α / (t^α + 1).
        beta: after the full iteration t, negative regrets are multiplied by t^β / (t^β + 1).
        gamma: the full iteration t has the weight t^γ in the average strategy.
        max_branches: a sampled iteration tries all of a seat's actions for as long as that makes at
            most this many lines of play, and samples one action from there on. With 1 it is outcome
            sampling, and with a large value external sampling.
        epsilon: the probability with which that one action is drawn uniformly.
        max_information_sets: the most information sets that sampling stores. Each takes some 300
            bytes, and any further one is played uniformly.
    """

    name = "cfr"
    builder = "mrl.agents.cfr.agent:from_config"
    plays_itself = True

    traversal: Literal["auto", "full", "sampled"] = "auto"
    alpha: float = settings.bounded(1.5, -10, 10)
    beta: float = settings.bounded(0.0, -10, 10)
    gamma: float = settings.bounded(2.0, 0, 10)
    max_branches: int = settings.bounded(256, 1, 100_000)
    epsilon: float = settings.bounded(0.6, 0.01, 1)
    max_information_sets: int = settings.bounded(2_000_000, 1)

    @property
    def seeks_equilibrium(self) -> bool:
        return True

    def check(self, seating: interfaces.Seating) -> None:
        if seating.game is None or seating.game.action_shape:
            raise errors.UsageError(
                f"cfr needs a game with native rules and one integer as its action, which "
                f"{seating.name} is not; use ppo"
            )

    def fighter(self, state: dict[str, Any]) -> interfaces.Fighter:
        return strategy.StrategyFighter(state["strategy"])
