"""Fighters that play a frozen graph without searching. An exported bot carries this module."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import acme
import dm_env
import numpy as np

from mrl import interfaces
from mrl.base import copying, seeding
from mrl.fighters import context as context_lib
from mrl.inference import frozen
from mrl.interfaces import observation as observation_lib

if TYPE_CHECKING:
    from mrl.fighters import actors

#: Units, and the parts of an action, sample at this temperature. Greedy units could block each
#: other for ever, and would never give an order that is rare at each step.
UNIT_TEMPERATURE = 0.5
#: The kinds of policy that play with NumPy alone, and so can be exported.
PORTABLE_KINDS = "game", "units"


@dataclasses.dataclass(frozen=True, eq=False)
class NetworkFighter(copying.Shared, interfaces.Fighter):
    """The base of the fighters that hold a frozen `graph`."""

    name = "network"
    stateless = True

    graph: frozen.SavedGraph

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    def export_refusal(self) -> str | None:
        """Returns the reason why a submission cannot hold this fighter, or `None`."""
        lacking = frozen.foreign_operations(self.graph)
        return f"NumPy cannot run its {', '.join(lacking)}" if lacking else None

    @functools.cached_property
    def _networks(self) -> list[frozen.FrozenGraph]:
        return list(map(frozen.FrozenGraph.load, frozen.by_role(self.graph)))


@dataclasses.dataclass(frozen=True, eq=False)
class PolicyFighter(NetworkFighter):
    """Plays a network's policy: by default its best legal action, or its mean continuous action.

    Attributes:
        policy_kind: how observations become the graph's input. With `game` it is the parts of an
            `OLT` end to end. With `units` a game's units each get an input, and the graph of their
            role. With any other kind the next three fields say; such a policy cannot be exported.
        encoding: the scheme by which categories and bytes are encoded.
        expands: whether that happens before the graph, rather than in it.
        identities: whether each of several bodies is told its index.
        features: the feature set that units see.
        sample_actions: whether a plain discrete action is sampled from the softmax of the logits.
        context: the last three fields of a `Context`, if the network is told its seat or its past.
    """

    policy_kind: str = "game"
    encoding: str = "raw"
    expands: bool = False
    identities: bool = False
    features: str = "default"
    sample_actions: bool = False
    context: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, state: Mapping[str, Any]) -> "PolicyFighter":
        """Returns the fighter of an agent's saved state, which has the fields under their names."""
        return cls(**{x.name: state[x.name] for x in dataclasses.fields(cls) if x.name in state})

    def export_refusal(self) -> str | None:
        is_portable = self.policy_kind in PORTABLE_KINDS
        return super().export_refusal() if is_portable else "it needs more than NumPy"

    def act(self, views: interfaces.Views) -> Any:
        if self._acts_on_views:
            return self.act_with(views, None)[0]
        seen = map(views.observation, range(len(views)))
        return list(map(self.follow(views.seating.spec).select_action, seen))

    def probabilities_after(
        self, views: interfaces.Views, memory: np.ndarray | None, previous_actions: Any
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
        if self.policy_kind not in ("game", "bodies"):
            return None, None
        scores, memory = self._scores(views, memory, previous_actions)
        return self._probabilities(scores), memory

    def act_with(self, views: interfaces.Views, memory: Any) -> tuple[Any, Any]:
        """Returns the actions in B games, and the fighter's memory for their next turn.

        Args:
            views: what the fighter's seat sees.
            memory: what the previous turn returned, or `None` at the start of the games.
        """
        if self.policy_kind == "units":
            units = views.seating.units_with_features(self.features)
            return self._order(units, views.observations, views, memory)
        scores, kept = self._scores(views, *(memory or (None, None)))
        if scores.ndim > 2:
            chosen = (scores + _noise(views.seeds, scores.shape[1:])).argmax(-1)
        elif self.sample_actions:
            chosen = seeding.choose(self._probabilities(scores), views.seeds)
        else:
            chosen = scores.argmax(-1)
        if self.policy_kind == "game":
            return chosen, (kept, chosen)
        return list(map(views.seating.team_spec.from_indices, chosen[:, None])), (kept, chosen)

    def actor(self, environment: dm_env.Environment, seed: int) -> acme.Actor | None:
        spec = acme.make_environment_spec(environment)
        has_parts = self.policy_kind == "game" and observation_lib.part_shape(spec)
        needs_views = (
            has_parts or self.policy_kind == "units" or self.sample_actions or self.context
        )
        return None if needs_views else self.follow(spec)

    def follow(self, spec: acme.specs.EnvironmentSpec) -> "actors.NetworkActor":
        """Returns a new actor for one seat, which reads observations as a wrapper gives them."""
        from mrl.fighters import actors  # An exported bot never gets here, and lacks the module.

        if (shape := spec.rewards.shape) not in self._inputs:  # It may play any number of bodies.
            self._inputs[shape] = actors.Inputs(
                spec, self.identities, self.encoding, self.expands, self.context
            )
        return actors.NetworkActor(self._networks[0], self._inputs[shape], self.graph["state_size"])

    @property
    def _acts_on_views(self) -> bool:
        """Whether `act_with` plays this policy. Otherwise an actor follows each seat."""
        return bool(self.policy_kind in PORTABLE_KINDS or self.sample_actions or self.context)

    def _scores(
        self, views: interfaces.Views, memory: np.ndarray | None, previous_actions: Any
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Returns the logits or Q-values, with -inf for illegal actions, and the next memory.

        A memory is the network's recurrent state, followed by that of its `Context`.
        """
        if self.policy_kind == "game":
            flat, legal = flattened(views)
        else:
            inputs = self.follow(views.seating.spec).inputs
            flat = inputs.flatten(*map(views.observation, range(len(views))))
            legal = inputs.masks(flat)
        context = context_lib.Context(flat.shape[1], legal.shape[-1], **self.context)
        state, turns = self._first_state(len(flat)), None
        if memory is not None:
            before, turns = np.split(memory, [self.graph["state_size"]], 1)
            state = None if state is None else np.ascontiguousarray(before)
            turns = context.with_actions(turns, previous_actions)
        flat = context.inputs(flat, views.seats, turns)
        outputs = self._networks[0](flat, state)
        scores = np.where(legal, next(iter(outputs.values())).reshape(legal.shape), -np.inf)
        kept = [] if state is None else [outputs["state"]]
        kept += [context.memory_after(flat, scores.argmax(-1))] if context.history else []
        return scores, np.concatenate(kept, 1) if kept else None

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        if self.sample_actions:
            return np.exp(frozen.log_softmax(scores.astype(np.float64)))
        return np.float64(1) * (scores.argmax(1)[:, None] == np.arange(scores.shape[1]))

    @functools.cached_property
    def _inputs(self) -> dict[tuple[int, ...], "actors.Inputs"]:
        return {}

    def _first_state(self, *shape: int) -> np.ndarray | None:
        size = frozen.by_role(self.graph)[0]["state_size"]
        return np.zeros((*shape, size), np.float32) if size else None

    def _order(
        self, units: Any, observation: interfaces.OLT, views: interfaces.Views, memory: Any
    ) -> tuple[np.ndarray, Any]:
        """Returns the actions of B seats, whose units each sample an order, and their memory."""
        survey = units.survey(observation)
        seen, masks, alive = survey.bodies
        scores, states = _noise(views.seeds, masks.shape[1:]), self._first_state(*alive.shape)
        if memory is not None:  # A unit keeps its state, in whichever slot it is.
            before, orders, earlier = memory
            parents, _ = units.credit(before, orders, survey, *np.zeros((2, len(alive)), bool))
            inherits = (parents >= 0) & (units.roles[parents] == units.roles)
            states = np.take_along_axis(earlier, parents[..., None], 1) * inherits[..., None]
        if alive.any():
            flat = np.column_stack([seen[alive], masks[alive], ~alive[alive]])  # Their `OLT`s.
            roles, given = (
                units.roles[alive.nonzero()[1]],
                None if states is None else states[alive],
            )
            outputs = frozen.by_network(self._networks, roles, flat, given)
            scores[alive] += outputs["logits"]
            if states is not None:
                states[alive] = outputs["state"]
        orders = units.reconcile(survey, np.where(masks, scores, -np.inf).argmax(2))
        return units.action(survey, orders), None if states is None else (survey, orders, states)


def flattened(views: interfaces.Views) -> tuple[np.ndarray, np.ndarray]:
    """Returns the parts of each `OLT` end to end, [B, D], and the legal actions."""
    seen = views.observations
    flat = np.concatenate([x.reshape(len(views), -1) for x in seen], 1, dtype=np.float32)
    return flat, seen.legal_actions > 0


def _noise(seeds: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Returns Gumbel noise [B, *shape], with which an argmax samples at `UNIT_TEMPERATURE`."""
    return UNIT_TEMPERATURE * np.array([np.random.default_rng(x).gumbel(size=shape) for x in seeds])


class RecurrentFighter(PolicyFighter):
    """A policy with a state that it carries from move to move, so each game needs its own copy."""

    stateless = False

    def enter(self) -> interfaces.Fighter:
        if self._acts_on_views:
            return _InOneGame(self)
        from mrl.fighters import players  # An exported bot never gets here, and lacks the module.

        return players.PerGameActorFighter(self.name, lambda seating, _: self.follow(seating.spec))


class _InOneGame(interfaces.Fighter):
    """Holds a `RecurrentFighter`'s memory of one seat in one game."""

    def __init__(self, fighter: RecurrentFighter):
        self.name, self._fighter, self.memory = fighter.name, fighter, None

    def act(self, views: interfaces.Views) -> Any:
        actions, self.memory = self._fighter.act_with(views, self.memory)
        return actions


def policy_fighter(graph: frozen.SavedGraph, **fields: Any) -> PolicyFighter:
    """Returns a `PolicyFighter` with these fields, which is recurrent if it needs a memory."""
    remembers = frozen.by_role(graph)[0]["state_size"] or fields.get("context", {}).get("history")
    return (RecurrentFighter if remembers else PolicyFighter)(graph, **fields)
