"""Fighters that play a frozen graph without searching. An exported bot carries this module."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import acme
import dm_env
import numpy as np

from mrl import interfaces
from mrl.base import copying
from mrl.inference import frozen
from mrl.interfaces import observation as observation_lib

if TYPE_CHECKING:
    from mrl.fighters import actors

#: Units sample at this temperature, since greedy units could block each other for ever.
UNIT_TEMPERATURE = 0.5


@dataclasses.dataclass(frozen=True, eq=False)
class NetworkFighter(copying.Shared, interfaces.Fighter):
    """The base of the fighters that hold a frozen `graph`."""

    name = "network"
    stateless = True

    graph: frozen.SavedGraph

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    @functools.cached_property
    def _networks(self) -> list[frozen.FrozenGraph]:
        return list(map(frozen.FrozenGraph.load, frozen.by_role(self.graph)))


@dataclasses.dataclass(frozen=True, eq=False)
class PolicyFighter(NetworkFighter):
    """Plays the legal action with the highest logit or Q-value, or the mean continuous action.

    Attributes:
        policy_kind: how observations become the graph's input. With `game` it is the parts of an
            `OLT` end to end. With `units` a game's units each get an input, and the graph of their
            role. With any other kind the next three fields say; such a policy cannot be exported.
        encoding: the scheme by which categories and bytes are encoded.
        expands: whether that happens before the graph, rather than in it.
        identities: whether each of several bodies is told its index.
        features: the feature set that units see.
    """

    policy_kind: str = "game"
    encoding: str = "raw"
    expands: bool = False
    identities: bool = False
    features: str = "default"

    @classmethod
    def of(cls, state: Mapping[str, Any]) -> "PolicyFighter":
        """Returns the fighter of an agent's saved state, which has the fields under their names."""
        return cls(**{x.name: state[x.name] for x in dataclasses.fields(cls) if x.name in state})

    def act(self, views: interfaces.Views) -> Any:
        seen = list(map(views.observation, range(len(views))))
        if self.policy_kind == "units":
            units = views.seating.units_with_features(self.features)
            return self._order(units, observation_lib.stacked(seen), views.seeds)
        if self.policy_kind == "game":
            flat = np.array([np.concatenate(each, None, dtype=np.float32) for each in seen])
            scores, *_ = self._networks[0](flat).values()
            return np.where(views.legal, scores, -np.inf).argmax(1)
        return list(map(self.follow(views.seating.spec).select_action, seen))

    def actor(self, environment: dm_env.Environment, seed: int) -> acme.Actor | None:
        is_fleet = self.policy_kind == "units"
        return None if is_fleet else self.follow(acme.make_environment_spec(environment))

    def follow(self, spec: acme.specs.EnvironmentSpec) -> "actors.NetworkActor":
        """Returns a new actor for one seat, which reads observations as a wrapper gives them."""
        from mrl.fighters import actors  # An exported bot never gets here, and lacks the module.

        if (shape := spec.rewards.shape) not in self._inputs:  # It may play any number of bodies.
            self._inputs[shape] = actors.Inputs(spec, self.identities, self.encoding, self.expands)
        return actors.NetworkActor(self._networks[0], self._inputs[shape], self.graph["state_size"])

    @functools.cached_property
    def _inputs(self) -> dict[tuple[int, ...], "actors.Inputs"]:
        return {}

    def _order(self, units: Any, observation: interfaces.OLT, seeds: np.ndarray) -> np.ndarray:
        """Returns the actions of K seats, whose units each sample an order."""
        survey = units.survey(observation)
        seen, masks, alive = survey.bodies
        noise = [np.random.default_rng(seed).gumbel(size=masks.shape[1:]) for seed in seeds]
        scores = UNIT_TEMPERATURE * np.array(noise)
        for role, network in enumerate(self._networks):
            chosen = alive & (units.roles == role)
            flat = np.column_stack([seen[chosen], masks[chosen], ~alive[chosen]])  # Their `OLT`s.
            scores[chosen] += network(flat)["logits"]
        orders = units.reconcile(survey, np.where(masks, scores, -np.inf).argmax(2))
        return units.action(survey, orders)


class RecurrentFighter(PolicyFighter):
    """A policy with a state that it carries from move to move, so each game needs its own actor."""

    stateless = False

    def enter(self) -> interfaces.Fighter:
        from mrl.fighters import players

        return players.PerGameActorFighter(self.name, lambda seating, _: self.follow(seating.spec))
