"""Fighters that play a checkpoint's frozen program in any environment, without searching."""

import dataclasses
import functools
from typing import Any

import acme
import dm_env
import numpy as np

from mrl import interfaces
from mrl.base import errors
from mrl.fighters import players, searching
from mrl.inference import frozen
from mrl.interfaces import bodies
from mrl.interfaces import observation as observation_lib
from mrl.networks import encoding

#: A larger bound of an action stands for none: an action's square would near float32's end.
LARGEST_BOUND = 1e15


class Scale:
    """Between an agent's real actions, [N, K] from -1 to 1, and those of the spec.

    A number without both bounds is left as it is.
    """

    def __init__(self, team_spec: bodies.MultiAgentSpec):
        self._team_spec, self._low, self._high = (
            team_spec,
            team_spec.layout.low,
            team_spec.layout.high,
        )
        is_bounded = np.maximum(np.abs(self._low), np.abs(self._high)) < LARGEST_BOUND
        low, high = np.where(is_bounded, self._low, -1), np.where(is_bounded, self._high, 1)
        self._middle, self._half = (high + low) / 2, (high - low) / 2
        self.size = len(self._low)

    def bounded(self, actions: np.ndarray) -> np.ndarray:
        """Returns vectors [..., K] in the spec's units, and within its bounds."""
        return np.minimum(np.maximum(self._middle + self._half * actions, self._low), self._high)

    def outward(self, actions: np.ndarray) -> Any:
        return self._team_spec.action(self.bounded(actions))

    def inward(self, action: Any) -> np.ndarray:
        offsets = self._team_spec.layout.pack(action, (self._team_spec.count,)) - self._middle
        return offsets / np.where(self._half > 0, self._half, 1)


class Inputs:
    """Turns an observation into a row and a mask for each body.

    Attributes:
        size: D, the length of a row.
        num_actions: A; or, where actions are real, K.
    """

    def __init__(
        self,
        spec: acme.specs.EnvironmentSpec,
        identities: bool = False,
        scheme: str | None = None,
        expands: bool = True,
    ):
        """Unless it `expands` categories and scales pictures, the network must do that."""
        self.team_spec = team_spec = bodies.MultiAgentSpec(spec)
        self.count = team_spec.count
        self.scale = Scale(team_spec) if team_spec.layout.is_real else None
        self.num_actions = self.scale.size if self.scale else team_spec.choices.count
        kind = encoding.Expanded if expands else encoding.Encoding
        self.encoding: Any = kind(team_spec.one.observations, scheme)
        shown = self.count if identities and self.count > 1 else 0
        self._numbers = np.eye(self.count, shown, dtype=np.float32)
        self.size = self.encoding.size + shown

    def rows(self, *observations: Any) -> np.ndarray:
        """Returns [N, D] for each observation, one after another."""
        if self.team_spec.is_plural:
            each = map(self.encoding.encode_batch, map(self.team_spec.each, observations))
            rows = np.concatenate(list(each))
        else:
            rows = self.encoding.encode_batch(list(observations))
        rows = self.encoding.ongoing(rows)
        if self._numbers.size:
            return np.concatenate([rows, np.tile(self._numbers, (len(observations), 1))], 1)
        return rows

    def masks(self, rows: Any) -> Any:
        """Returns which actions rows [..., D] allow. It takes arrays or tensors."""
        if self.encoding.mask:
            return rows[..., self.encoding.mask] > 0
        return np.ones((*rows.shape[:-1], self.num_actions), bool)

    def is_exportable(self) -> bool:
        """Whether a row is just the parts of an `OLT` end to end, and an action is its number."""
        spec, rows = self.team_spec.one, self.encoding
        is_unformed = not any(rows.forms) or not isinstance(rows, encoding.Expanded)
        return (
            is_unformed
            and not self.team_spec.is_plural
            and observation_lib.is_masked(spec.observations)
            and isinstance(spec.observations.observation, dm_env.specs.Array)
            and isinstance(spec.actions, dm_env.specs.DiscreteArray)
        )


@dataclasses.dataclass(frozen=True, eq=False)
class ProgramFighter(searching.NetworkFighter):
    """Plays each body's best action, or the mean of its real ones.

    Attributes:
        identities, scheme, expands: as in `Inputs`.
        squashes: whether real actions go through tanh.
    """

    identities: bool = False
    scheme: str = encoding.RAW
    expands: bool = True
    squashes: bool = False

    @functools.cached_property
    def _inputs(self) -> dict[tuple[int, ...], Inputs]:
        return {}

    def inputs(self, spec: acme.specs.EnvironmentSpec) -> Inputs:
        if (shape := spec.rewards.shape) not in self._inputs:  # It may play for any bodies.
            self._inputs[shape] = Inputs(spec, self.identities, self.scheme, self.expands)
        return self._inputs[shape]

    def follow(self, inputs: Inputs) -> acme.Actor:
        """Returns an actor for one seat. It reads observations as given, through any wrapper."""
        return _Actor(self._network, inputs, self.squashes)

    def act(self, views: interfaces.Views) -> list[Any]:
        actor = self.follow(self.inputs(views.seating.spec))
        return [actor.select_action(views.observation(index)) for index in range(len(views))]

    def actor(self, environment: dm_env.Environment, seed: int) -> acme.Actor:
        return self.follow(self.inputs(acme.make_environment_spec(environment)))


class RememberingFighter(ProgramFighter):
    """One whose actors have a memory, so that each game needs its own."""

    stateless = False

    def enter(self) -> interfaces.Fighter:
        return players.Following(
            self.name, lambda seating, _: self.follow(self.inputs(seating.spec))
        )


class _Actor(players.PassiveActor):
    def __init__(self, network: frozen.FrozenGraph, inputs: Inputs, squashes: bool):
        self._network, self._inputs, self._squashes = network, inputs, squashes

    def select_action(self, observation: Any) -> Any:
        inputs, rows = self._inputs, self._inputs.rows(observation)
        outputs = self._network(rows)[0]
        if not np.isfinite(outputs).all():
            raise errors.NumericsError("the network gave a NaN or an infinity")
        if inputs.scale:
            return inputs.scale.outward(np.tanh(outputs) if self._squashes else outputs)
        if inputs.encoding.mask:
            outputs = np.where(inputs.masks(rows), outputs, -np.inf)
        return inputs.team_spec.chosen(outputs.argmax(1))


def playing(program: dict[str, Any], inputs: Inputs) -> dict[str, Any]:
    """Returns what a checkpoint holds for `fighter`."""
    return {"program": program, "form": "game" if inputs.is_exportable() else "bodies"}


def actor(played: interfaces.Fighter, environment: dm_env.Environment, seed: int) -> Any:
    """Returns `Fighter.actor`. A `GreedyFighter` has none, so that a submission needs less."""
    if isinstance(played, searching.GreedyFighter):
        played = ProgramFighter(played.program, expands=False)
    return played.actor(environment, seed)


def fighter(state: dict[str, Any], **options: bool) -> interfaces.Fighter | None:
    """Returns the fighter of a checkpoint, if that has a program. `options` are its fields."""
    if "program" not in state:
        return None
    if state["form"] == "units":
        return searching.UnitsFighter(state["program"], features=state["features"])
    if state["form"] == "game":
        return searching.GreedyFighter(state["program"])
    return ProgramFighter(state["program"], scheme=state[encoding.KEY], **options)
