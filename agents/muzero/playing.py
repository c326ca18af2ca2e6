"""The fighter that plans in MuZero's model. An exported bot carries this module."""

import dataclasses
import functools
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import acme
import dm_env
import numpy as np

from mrl import interfaces
from mrl.agents.muzero import model as model_lib
from mrl.base import seeding
from mrl.fighters import context, networks, players
from mrl.inference import frozen
from mrl.search import batched, forest, planning

if TYPE_CHECKING:
    from mrl.fighters import actors

_BYTES_AT_ONCE = 1 << 23  # Roots are searched together until their trees outgrow the CPU's cache.
_MIN_ROOTS = 32  # Fewer would spend their time in calls, however large the trees are.


@dataclasses.dataclass(frozen=True, eq=False)
class MuZeroFighter(networks.NetworkFighter):
    """Searches a model from its seat's observation, and never reads a game's state.

    Attributes:
        search: fields of `PlanConfig`.
        model: the name of a registered model, or `learned`.
    """

    search: dict[str, Any]
    model: str = "learned"

    def export_refusal(self) -> str | None:
        if self.model != "learned":
            return f"it plans in the model {self.model}; give it the option model=learned"
        return (
            super().export_refusal()
            if self._learned.layout.is_plain
            else "it needs more than NumPy"
        )

    def plan(
        self,
        spec: acme.specs.EnvironmentSpec,
        flat: np.ndarray,
        legal: np.ndarray,
        seeds: np.ndarray,
        deadline: float | None = None,
    ) -> forest.Plans:
        """Searches from flat observations [B, D]. In the results each root's mover is seat 0."""
        layout, config, model = self._learned.layout, self._config, self._model(spec)
        node_bytes = 4 * layout.latent_size + 32 * forest.usual_moves(layout.num_choices) + 128
        size = max(_BYTES_AT_ONCE // ((config.num_simulations + 1) * node_bytes), _MIN_ROOTS)
        most = forest.max_simulations(layout.num_choices) // (config.num_simulations + 1)
        size = max(min(size, most), 1)
        parts = (slice(start, start + size) for start in range(0, len(flat), size))
        plans = [
            planning.search_model(model, flat[x], legal[x], seeds[x], config, deadline)
            for x in parts
        ]
        return forest.Plans(*map(np.concatenate, zip(*plans)))

    def act(self, views: interfaces.Views) -> Any:
        spec, (flat, legal) = views.seating.spec, self._roots(views)
        moves = self.plan(spec, flat, legal, views.seeds, views.deadline).moves[:, :1]
        if self._learned.layout.is_plain:
            return moves[:, 0]
        return list(map(self.inputs(spec).team_spec.from_indices, moves))

    def analyse(self, views: interfaces.Views, examine: Collection[int]) -> interfaces.Analysis:
        from mrl.search import analysis  # An exported bot never gets here, and lacks the module.

        model, (flat, legal) = self._model(views.seating.spec), self._roots(views)

        def grow(config: planning.PlanConfig, first_moves: np.ndarray | None) -> forest.Forest:
            copies = np.zeros(1 if first_moves is None else len(first_moves), np.int64)
            roots = flat[copies], legal[copies], views.seeds[copies]
            return planning.grow_in_model(model, *roots, config, None, first_moves)

        priors = frozen.masked_softmax(self._learned.root(flat).logits, legal)[0]
        return analysis.of_search(grow, self._config, legal[0], examine, priors)

    def with_effort(self, factor: float) -> "MuZeroFighter":
        return dataclasses.replace(self, search=self._config.with_effort(factor).as_dict())

    def _roots(self, views: interfaces.Views) -> tuple[np.ndarray, np.ndarray]:
        """Returns the graph's input [B, D] and the legal actions [B, A]."""
        layout = self._learned.layout
        if not layout.is_plain:
            seen = list(map(views.observation, range(len(views))))
            return self._flattened(views.seating.spec, seen, views.seats)
        flat, legal = networks.flattened(views)
        told = context.Context(flat.shape[1], layout.num_actions, layout.observed_seats)
        return told.inputs(flat, views.seats, None), legal

    def _flattened(self, spec: Any, seen: list[Any], seats: Any) -> tuple[np.ndarray, np.ndarray]:
        inputs = self.inputs(spec)
        flat = inputs.context.inputs(inputs.flatten(*seen), seats, None)
        return flat, inputs.masks(flat)

    def choose(
        self,
        spec: acme.specs.EnvironmentSpec,
        seen: list[Any],
        seats: np.ndarray,
        seeds: np.ndarray,
    ) -> list[Any]:
        """Returns the environment's actions for a list of its observations."""
        moves = self.plan(spec, *self._flattened(spec, seen, seats), seeds).moves[:, :1]
        return list(map(self.inputs(spec).team_spec.from_indices, moves))

    def actor(self, environment: dm_env.Environment, seed: int) -> acme.Actor:
        return _Actor(self, environment, seed)

    def inputs(self, spec: acme.specs.EnvironmentSpec) -> "actors.Inputs":
        """Returns what turns the observations of a `spec` into the graph's input."""
        from mrl.fighters import actors  # An exported bot never gets here, and lacks the module.

        if "inputs" not in self._cache:
            told = {"num_seats": self._learned.layout.observed_seats}
            self._cache["inputs"] = actors.Inputs(spec, expands=False, context=told)
        return self._cache["inputs"]

    def follow(self, spec: acme.specs.EnvironmentSpec) -> "actors.NetworkActor":
        """Returns an actor that plays the policy without a search."""
        from mrl.fighters import actors

        def network(flat: np.ndarray, state: None) -> dict[str, np.ndarray]:
            root = self._learned.root(flat)
            return {"logits": root.logits, "values": root.values[:, :1]}

        return actors.NetworkActor(network, self.inputs(spec))

    def _model(self, spec: acme.specs.EnvironmentSpec) -> batched.BatchedModel:
        if "model" not in self._cache:
            model = self._learned.for_search()
            if self.model != "learned":
                from mrl.search import catalogue  # An exported bot lacks the module.

                model = catalogue.make(self.model, spec, model)
            self._cache["model"] = model
        return self._cache["model"]

    @functools.cached_property
    def _cache(self) -> dict[str, Any]:
        return {}

    @functools.cached_property
    def _learned(self) -> model_lib.LearnedModel:
        return model_lib.LearnedModel(self.graph)

    @functools.cached_property
    def _config(self) -> planning.PlanConfig:
        return planning.PlanConfig(**self.search)


class _Actor(players.PassiveActor):
    """Plays the observations that it is given, which a wrapper may have changed."""

    def __init__(self, fighter: MuZeroFighter, environment: dm_env.Environment, seed: int):
        self._fighter, self._environment, self._seed = fighter, environment, seed
        self._spec = acme.make_environment_spec(environment)

    def select_action(self, observation: Any) -> Any:
        self._seed = seeding.derive(self._seed, 0)
        seats = np.array([getattr(self._environment, "seat", 0)])
        seeds = np.array([self._seed], np.uint64)
        return self._fighter.choose(self._spec, [observation], seats, seeds)[0]
