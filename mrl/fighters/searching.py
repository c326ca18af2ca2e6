"""Fighters that need only NumPy: a frozen network, alone or guiding a search."""

import dataclasses
import functools
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.base import copying, errors
from mrl.inference import frozen
from mrl.interfaces.features import Observations
from mrl.search import forest, games, planning
from mrl.search import guide as guide_lib

_BYTES_AT_ONCE = 1 << 25  # Games are searched together until their trees outgrow the CPU's cache.


def node_bytes(game: interfaces.Game) -> int:
    """Returns roughly what one simulation adds to a tree."""
    edges = forest.usual_moves(game.num_movers * game.num_actions)
    return game.dtype.itemsize + 32 * edges + 64 * game.num_seats


def moves(
    views: interfaces.Views, config: planning.PlanConfig, guide: guide_lib.Guide | None = None
) -> np.ndarray:
    """Returns each view's move by search."""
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


@dataclasses.dataclass(frozen=True, eq=False)
class NetworkFighter(copying.Shared, interfaces.Fighter):
    """`program` is what `FrozenGraph.save` returns."""

    name = "network"
    stateless = True

    program: dict[str, Any]

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    @functools.cached_property
    def _network(self) -> frozen.FrozenGraph:
        return frozen.FrozenGraph.load(self.program)


@dataclasses.dataclass(frozen=True, eq=False)
class GreedyFighter(NetworkFighter):
    """Plays the legal move for which the network's first output is highest."""

    def act(self, views: interfaces.Views) -> np.ndarray:
        seen = map(views.observation, range(len(views)))
        rows = np.array([np.concatenate(each, None, dtype=np.float32) for each in seen])
        return np.where(views.legal, self._network(rows)[0], -np.inf).argmax(1)


@dataclasses.dataclass(frozen=True, eq=False)
class GuidedFighter(NetworkFighter):
    """Searches with a policy and value network.

    Attributes:
        search: fields of `PlanConfig`.
        inputs: what the network is shown of a position.
        cache_size: how many of the network's answers are kept.
        value_factor: turns the network's values into returns.
    """

    search: dict[str, Any]
    features: str | None = "default"
    cache_size: int = 0
    value_factor: float = 1.0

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
    def _guides(self) -> dict[Any, guide_lib.Guide]:
        return {}

    def act(self, views: interfaces.Views) -> np.ndarray:
        game: Any = views.seating.game
        if game not in self._guides:
            shown = (
                Observations(game) if self.features is None else game.feature_sets[self.features]
            )
            self._guides.clear()
            network = self._network if self.value_factor == 1 else self._scaled
            self._guides[game] = guide_lib.Guide(shown, network, self.cache_size)
        return moves(views, self._config, self._guides[game])

    def _scaled(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logits, values = self._network(rows)
        return logits, values * self.value_factor


@dataclasses.dataclass(frozen=True, eq=False)
class UnitsFighter(NetworkFighter):
    """Has one program for each kind of a game's `units`, under `roles`.

    It samples, if warily: units that always took their best action could block each other for good.
    """

    temperature: float = 0.5
    features: str = "default"

    @functools.cached_property
    def _networks(self) -> list[frozen.FrozenGraph]:
        return [frozen.FrozenGraph.load(program) for program in self.program["roles"]]

    def act(self, views: interfaces.Views) -> np.ndarray:
        units, actions = views.seating.units_seeing(self.features), []
        for index, seed in enumerate(views.seeds):
            survey = units.survey(views.observation(index))
            seen, masks, alive = survey.bodies
            rows = np.column_stack([seen, masks, ~alive])  # An encoded `OLT`.
            scores = self.temperature * np.random.default_rng(seed).gumbel(size=masks.shape)
            for role, network in enumerate(self._networks):
                chosen = alive & (units.roles == role)
                scores[chosen] += network(rows[chosen])[0]
            orders = units.reconcile(survey, np.where(masks, scores, -np.inf).argmax(1))
            actions.append(units.action(survey, orders))
        return np.array(actions)
