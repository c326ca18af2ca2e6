"""The settings of a search."""

import dataclasses
from typing import Literal

from mrl.base import settings

MAX_LEAF_BATCH = 4096


@dataclasses.dataclass(frozen=True)
class PlanConfig(settings.Settings):
    """The settings of a tree search.

    Attributes:
        num_simulations: The number of simulations for each position. A search stops early once the
            result of its position is proven.
        root: The action selection at the root of a turn-based game: PUCT, or Gumbel's sequential
            halving. Interior nodes always use PUCT.
        discount: The discount applied at every move. Below 1, early wins and late losses are worth
            more.
        leaf_batch: The maximum number of leaves of one tree that are evaluated together.
        prior_temperature: The temperature that divides the network's logits before the softmax.
        ucb_scaling: The exploration constant c in the PUCT score, Q + c P sqrt(N) / (1 + n).
        fpu_reduction: The first play urgency reduction: PUCT values an unvisited action this far
            below the mean value of its node. With `None` an unvisited action is worth 0, or the
            node's mean value if values are normalised by their range.
        max_num_considered_actions: The number of actions m that the Gumbel root samples and
            compares.
        value_scale: The factor c_scale on the Q-values at the Gumbel root.
        prove: Whether to back up proven wins, draws and losses in a combinatorial game
            (MCTS-Solver).
        foresight: Whether to look two plies beyond each leaf of a combinatorial game, and to play
            forced moves at once. It requires `prove`.
        hedge_rate: The learning rate of Hedge, which selects the actions in a simultaneous-move
            game. A higher rate shifts a seat to its better actions sooner.
        others_rate: The cap on the other seats' Hedge rate in a search for one seat. The other
            seats cannot know what that seat will do, so the cap keeps them near their priors (Jacob
            et al. 2022). `None` treats all seats alike, which aims at an equilibrium.
        threshold: In a simultaneous-move game, an action is never played if its probability is
            below this fraction of the largest probability.
        explore: Whether to play as in self-play, with noise at the root and a sampled action.
        exploration_fraction: The weight of the Dirichlet noise in the root's prior. The Gumbel root
            uses Gumbel noise instead.
        dirichlet_alpha: The concentration parameter of the Dirichlet noise.
        value_unit: The difference in value that the other settings treat as 1. The default is half
            the range of the returns in the tree, so that the scale of rewards does not matter, or 1
            in a combinatorial or ranked game.
        oracle: Whether the search may read hidden information, such as the other seats' cards. Its
            results are then labelled as an oracle's. The search still cannot foresee chance.
    """

    num_simulations: int = settings.bounded(200, 0)
    root: Literal["puct", "gumbel"] = "puct"
    discount: float = settings.bounded(1.0, 0, 1)
    leaf_batch: int = settings.bounded(1, 1, MAX_LEAF_BATCH)
    prior_temperature: float = settings.bounded(1.0, 1e-3)
    ucb_scaling: float = settings.bounded(1.0, 0)
    fpu_reduction: float | None = 0.1
    max_num_considered_actions: int = settings.bounded(16, 1, 10**9)
    value_scale: float = settings.bounded(0.2, 0)
    prove: bool = True
    foresight: bool = True
    hedge_rate: float = settings.bounded(0.3, 0)
    threshold: float = settings.bounded(0.1, 0, 1)
    explore: bool = False
    exploration_fraction: float = settings.bounded(0.25, 0, 1)
    dirichlet_alpha: float = settings.bounded(1.0, 1e-6)
    value_unit: float | None = settings.bounded(None, 1e-300)
    others_rate: float | None = settings.bounded(None, 0)
    oracle: bool = False

    def with_effort(self, factor: float) -> "PlanConfig":
        """Returns these settings with `factor` times the simulations.

        Args:
            factor: A positive number.
        """
        return dataclasses.replace(self, num_simulations=round(factor * self.num_simulations))
