"""The settings of a search."""

import dataclasses
from typing import Literal

from mrl.base import settings

MAX_LEAF_BATCH = 4096


@dataclasses.dataclass(frozen=True)
class PlanConfig(settings.Settings):
    """How a position is searched.

    Attributes:
        num_simulations: for each position; fewer once its result is proven.
        root: the rule at the root where seats take turns. Below it the rule is PUCT.
        discount: of every move. Under 1, soon wins and late losses are worth more.
        leaf_batch: the most leaves of one tree that are evaluated together.
        prior_temperature: divides the network's logits.
        ucb_scaling: PUCT's c.
        fpu_reduction: first play urgency; how far below its position PUCT values an untried move.
            `None` values it 0, or as its position where values are normalised by their range.
        max_num_considered_actions: Gumbel's m, the number of moves that it compares.
        value_scale: Gumbel's c_scale.
        prove: whether to back up the certain results of a combinatorial game.
        foresight: whether to look two plies beyond each of its leaves, and play forced moves.
        hedge_rate: how fast a simultaneous seat turns to its better moves.
        others_rate: in a search for one seat, the most that this rate grows to for the others.
            They cannot know what it will do, so they stay near their priors (Jacob et al. 2022).
            `None` treats all seats alike, which aims at an equilibrium.
        threshold: a simultaneous move under this share of the likeliest's chance is not played.
        explore: whether to play as in self-play: with noise at the root, and a sampled move.
        exploration_fraction, dirichlet_alpha: that noise's share (Gumbel has its own) and shape.
        value_unit: the difference in value that the settings above take as 1. By default that is
            half the range of the returns in the tree, so that the scale of rewards does not matter;
            in a combinatorial or ranked game it is 1.
        oracle: whether the search may read what its seat cannot know, such as the other seats'
            cards. Its results are then labelled as an oracle's. It still cannot foresee chance.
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
