"""The MCTS agent's settings."""

import dataclasses
from typing import Any

from mrl import interfaces
from mrl.agents import config, presets
from mrl.base import errors, settings
from mrl.fighters import searching
from mrl.inference import frozen
from mrl.search import config as search_config
from mrl.search import forest


@dataclasses.dataclass(frozen=True)
class MCTSConfig(config.NetworkConfig):
    """The settings of `mcts`. The defaults are its one configuration for all of bsuite.

    Attributes:
        num_simulations: the number of simulations that the search runs for each move.
        discount: the discount factor γ, which multiplies the environment's own discount.
        ucb_scaling: the exploration constant c of PUCT.
        leaf_batch: the most leaves that one call of the network evaluates.
        temperature: 0 plays the most visited move; 1 samples by visits, as Acme does.
        dirichlet_alpha: the concentration of the Dirichlet noise at the root.
        exploration_fraction: the share of the root's prior that is noise.
        epsilon_decay_steps: the number of steps over which the probability of a random move falls
            from 1 to 0. A search never finds a reward that its model has not seen, so `None` means
            4,000 with a learned model, and 0 with any other.
        normalise_values: whether the search scales values by their range in its tree, so that the
            size of rewards makes no difference. Acme's does not.
        scale_rewards: whether the network's values are in units of the largest reward so far (in a
            game, of the typical gain in random play), so that it learns alike at any scale.
        oracle: whether the search may read what its seat cannot know. Without it, a game of several
            seats that might hide something and cannot `redraw` is refused.
        hidden_sizes: the widths of the torso's dense layers.
        learning_rate: the learning rate of the Adam optimiser.
        n_step: the number of rewards in a value target before it bootstraps.
        batch_size: the number of transitions in an update.
        max_replay_size: the number of observations that the replay keeps.
        simulator: whether to plan in a copy of the environment (in a game, with its rules), rather
            than in a learned `MLPModel`.
        model_hidden_sizes: the widths of that `MLPModel`'s hidden layers.
    """

    name = "mcts"
    builder = "mrl.agents.mcts.agent:MCTS"
    narrows_last_layer = True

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
    hidden_sizes: tuple[int, ...] = settings.bounded((50, 50), 1, 16384)
    learning_rate: float = settings.bounded(1e-3, 0)
    n_step: int = settings.bounded(1, 1)
    batch_size: int = settings.bounded(32, 1, 65536)
    max_replay_size: int = settings.bounded(10_000, 1, 10**9)
    simulator: bool = True
    model_hidden_sizes: tuple[int, ...] = settings.bounded((128, 128), 1, 16384)

    preset = staticmethod(presets.mcts)

    @property
    def plans(self) -> bool:
        return self.simulator

    def search(self) -> search_config.PlanConfig:
        """Returns the settings of the search itself."""
        unit = None if self.normalise_values else 1.0
        own = {"fpu_reduction": None, "foresight": False, "value_unit": unit}
        return search_config.PlanConfig.pick({**self.as_dict(), **own})

    def playing(self, graph: frozen.SavedGraph, value_unit: float) -> searching.SearchFighter:
        """Returns the fighter that searches with a `graph` whose values are in `value_unit`."""
        return searching.SearchFighter(graph, self.search().as_dict(), None, value_unit=value_unit)

    def fighter(self, state: dict[str, Any]) -> interfaces.Fighter | None:
        """Returns `None` outside a game, where the agent is needed to plan in its model."""
        if state.get("policy_kind") != "game" or "graph" not in state or not self.simulator:
            return None
        return self.playing(state["graph"], float(state["value_unit"]))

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
