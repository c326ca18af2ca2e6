"""The fighter that searches with a frozen graph. An exported bot carries this module."""

import dataclasses
import functools
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import errors
from mrl.fighters import networks
from mrl.inference import frozen
from mrl.interfaces import features as features_lib
from mrl.search import forest, games, planning
from mrl.search import guide as guide_lib

_BYTES_AT_ONCE = 1 << 25  # Games are searched together until their trees outgrow the CPU's cache.


def node_bytes(game: interfaces.Game) -> int:
    """Returns roughly the bytes that one simulation adds to a tree."""
    edges = forest.usual_moves(game.num_movers * game.num_actions)
    return game.dtype.itemsize + 32 * edges + 64 * game.num_seats


def moves(
    views: interfaces.Views,
    config: planning.PlanConfig,
    guide: guide_lib.NetworkEvaluator | None = None,
) -> np.ndarray:
    """Searches each view's position, and returns its seat's move, [B]."""
    game: Any = views.seating.game
    if reason := games.refusal(game, config.oracle or not config.num_simulations):
        raise errors.UsageError(f"cannot search: {reason}")
    known = views.true_states if config.oracle else views.states
    tree_bytes = (config.num_simulations + 1) * node_bytes(game)
    size, found = max(1, _BYTES_AT_ONCE // tree_bytes), []
    for start in range(0, len(views), size):
        states, seeds = known[start : start + size], views.seeds[start : start + size]
        seats = views.seats[start : start + size]
        plans = planning.search(game, states, seeds, config, guide, views.deadline, seats)
        found.append(plans.moves)
    return np.concatenate(found)[np.arange(len(views)), views.seats]


def evaluator(
    network: Callable[[np.ndarray], frozen.Outputs], value_unit: float = 1.0
) -> guide_lib.RowNetwork:
    """Returns a search's evaluator for a network with the outputs `logits` and `values`."""

    def evaluate(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs = network(features)
        values = outputs["values"]
        return outputs["logits"], values if value_unit == 1 else values * value_unit

    return evaluate


def feature_set(game: interfaces.Game, name: str | None) -> interfaces.Features:
    """Returns a game's feature set by name, or for `None` its flattened `OLT` observations."""
    return features_lib.Observations(game) if name is None else game.feature_sets[name]


@dataclasses.dataclass(frozen=True, eq=False)
class SearchFighter(networks.NetworkFighter):
    """Searches a game's rules, with a network for the priors and the values.

    Attributes:
        search: fields of `PlanConfig`.
        features: the name of the network's input, for `feature_set`.
        cache_size: the number of the network's evaluations that are kept.
        value_unit: the return that a network's value of 1 stands for.
    """

    search: dict[str, Any]
    features: str | None = "default"
    cache_size: int = 0
    value_unit: float = 1.0

    @property
    def plans(self) -> bool:  # type: ignore[override]
        return self._config.num_simulations > 0

    @property
    def oracle(self) -> bool:  # type: ignore[override]
        return self.plans and self._config.oracle

    def refusal(self, seating: interfaces.Seating) -> str | None:
        return games.refusal(seating.game, self.oracle or not self.plans)

    @functools.cached_property
    def _config(self) -> planning.PlanConfig:
        return planning.PlanConfig(**self.search)

    @functools.cached_property
    def _guides(self) -> dict[Any, guide_lib.NetworkEvaluator]:
        return {}

    def act(self, views: interfaces.Views) -> np.ndarray:
        return moves(views, self._config, self._guide(views.seating.game))

    def analyse(self, views: interfaces.Views, examine: Collection[int]) -> interfaces.Analysis:
        from mrl.search import analysis  # An exported bot never gets here, and lacks the module.

        return analysis.in_game(views, self._config, examine, self._guide(views.seating.game))

    def with_effort(self, factor: float) -> "SearchFighter":
        return dataclasses.replace(self, search=self._config.with_effort(factor).as_dict())

    def _guide(self, game: Any) -> guide_lib.NetworkEvaluator:
        if game not in self._guides:
            network = evaluator(self._networks[0], self.value_unit)
            shown = feature_set(game, self.features)
            self._guides.clear()
            self._guides[game] = guide_lib.NetworkEvaluator(shown, network, self.cache_size)
        return self._guides[game]
