"""The MCTS agent's settings for the commands."""

import dataclasses
from typing import Any

from mrl import interfaces
from mrl.agents import config
from mrl.base import errors, settings
from mrl.fighters import searching
from mrl.search import config as search_config
from mrl.search import forest


@dataclasses.dataclass(frozen=True)
class SearchConfig(settings.Settings):
    """How a move is chosen. `MCTS` explains the fields."""

    num_simulations: int = settings.bounded(50, 1)
    discount: float = settings.bounded(0.99, 0, 1)
    ucb_scaling: float = settings.bounded(1.0, 0)
    leaf_batch: int = settings.bounded(8, 1, forest.MAX_LEAF_BATCH)
    temperature: float = settings.bounded(0.0, 0)
    dirichlet_alpha: float = settings.bounded(1.0, 1e-6)
    exploration_fraction: float = settings.bounded(0.25, 0, 1)
    epsilon_decay_steps: int | None = settings.bounded(None, 0)
    normalise_values: bool = True
    scale_rewards: bool = True
    oracle: bool = False

    def search(self) -> search_config.PlanConfig:
        """Returns the same as settings of the search itself."""
        unit = None if self.normalise_values else 1.0
        own = {"fpu_reduction": None, "foresight": False, "value_unit": unit}
        return search_config.PlanConfig.pick({**self.as_dict(), **own})

    def playing(self, program: dict[str, Any], value_unit: float) -> searching.GuidedFighter:
        """Returns the fighter that searches a game with a frozen network of that unit of value."""
        search = self.search().as_dict()
        return searching.GuidedFighter(program, search, None, value_factor=value_unit)


@dataclasses.dataclass(frozen=True)
class MCTSConfig(SearchConfig, config.NetworkConfig):
    """The defaults are the one configuration for all of bsuite.

    Attributes:
        simulator: whether to plan in a copy of the environment (in a game, with its rules) or in
            an `MLPModel`.
        model_hidden_sizes: the sizes of the hidden layers of that `MLPModel`.
    """

    name = "mcts"
    builder = "mrl.agents.mcts.agent:build"

    hidden_sizes: tuple[int, ...] = settings.bounded((50, 50), 1, 16384)
    learning_rate: float = settings.bounded(1e-3, 0)
    n_step: int = settings.bounded(1, 1)
    batch_size: int = settings.bounded(32, 1, 65536)
    max_replay_size: int = settings.bounded(10_000, 1, 10**9)
    simulator: bool = True
    model_hidden_sizes: tuple[int, ...] = settings.bounded((128, 128), 1, 16384)

    @property
    def plans(self) -> bool:
        return self.simulator

    @classmethod
    def preset(cls, seating: interfaces.Seating) -> dict[str, Any]:
        if seating.game is None:
            return {}
        return {"hidden_sizes": (128, 128), "num_simulations": 100, "max_replay_size": 50_000}

    def fighter(self, state: dict[str, Any]) -> interfaces.Fighter | None:
        """Outside a game it plans in a model, which takes the agent."""
        if state.get("form") != "game" or not self.simulator:
            return None
        return self.playing(state["program"], float(state["value_unit"]))

    def check(self, seating: interfaces.Seating) -> None:
        forest.check_size(self.num_simulations, config.check_spec(self.name, seating.spec))
        if not self.simulator or seating.game is None:
            return
        if seating.spec.observations.observation.shape != seating.game.observation_spec.shape:
            raise errors.UsageError("mcts plans with the game's own observations: drop frame_stack")
        if not seating.game.takes_turns:
            raise errors.UsageError(
                f"mcts needs seats that take turns; in {seating.name} they don't"
            )
        if not self.oracle and (leak := seating.game.leak()):
            raise errors.UsageError(f"mcts cannot learn {seating.name}: {leak}")
