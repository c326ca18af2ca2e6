"""DQN's settings for the commands."""

import dataclasses
from typing import Any

import tree

from mrl import interfaces
from mrl.agents import config
from mrl.base import settings
from mrl.fighters import policies
from mrl.interfaces import bodies, observation
from mrl.rules import survey


@dataclasses.dataclass(frozen=True)
class DQNConfig(config.NetworkConfig):
    """`DQN` explains most fields.

    Attributes:
        dueling: whether the head has a stream for the value and one for the advantages.
    """

    name = "dqn"
    builder = "mrl.agents.dqn.agent:build"

    hidden_sizes: tuple[int, ...] = settings.bounded((50, 50), 1, 16384)
    dueling: bool = True
    double_q: bool = True
    scale_rewards: bool = True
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

    @classmethod
    def preset(cls, seating: interfaces.Seating) -> dict[str, Any]:
        if seating.name.startswith("bsuite:"):  # One configuration, for all of its experiments.
            return {"full_rate_steps": 100_000}
        if config.has_picture(seating):
            return {
                "network": "conv",
                "hidden_sizes": (256,),
                "learning_rate": 2.5e-4,
                "n_step": 3,
                "samples_per_insert": 8.0,
                "target_update_period": 250,
                "min_replay_size": 1000,
                "max_replay_size": 100_000,
                "epsilon_decay_steps": 20_000,
            }
        if any(map(observation.is_categorical, tree.flatten(seating.team_spec.one.observations))):
            # Among named states, a move that changes nothing is only one discount worse than the
            # best. A wider gap and a steadier target keep the greedy policy out of such loops.
            return {
                "hidden_sizes": (64, 64),
                "discount": 0.95,
                "priority_exponent": 0.0,
                "batch_size": 64,
                "target_update_period": 200,
                "max_replay_size": 200_000,
                "epsilon": 0.1,
                "epsilon_decay_steps": 10_000,
            }
        if seating.game is None:
            # bsuite counts every random step as regret. Elsewhere only the final play matters.
            return {
                "hidden_sizes": (64, 64),
                # A slow drift towards failure shows only over a long horizon.
                "discount": 0.995,
                "n_step": 10,
                "batch_size": 64,
                "target_update_period": 50,
                "min_replay_size": 500,
                "max_replay_size": 200_000,
                "importance_sampling_exponent": 0.6,
                "epsilon": 0.05,
                "epsilon_decay_steps": 5000,
            }
        return {
            "hidden_sizes": (128, 128),
            # In a short board game, caring for quick wins sets good and bad moves further apart.
            "discount": 0.6 if seating.game.combinatorial else 0.95,
            "scale_rewards": survey.is_needed(seating.game),
            "learning_rate": 5e-4,
            "priority_exponent": 0.0,  # Here the largest errors are the opponent's luck.
            "batch_size": 128,
            "samples_per_insert": 16.0,
            "target_update_period": 200,
            "min_replay_size": 1000,
            "max_replay_size": 200_000,
            "epsilon": 0.05,
            "epsilon_decay_steps": 20_000,
        }

    def fighter(self, state: dict[str, Any]) -> interfaces.Fighter | None:
        return policies.fighter(state, expands=False)

    def check(self, seating: interfaces.Seating) -> None:
        config.check_spec(self.name, bodies.MultiAgentSpec(seating.spec).one)
