"""User-defined array encodings of Kaggle's games, through which agents can learn those games."""

import abc
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.base import errors
from mrl.fighters import structs
from mrl.interfaces import bodies, entities, moves
from mrl.interfaces import observation as observation_lib

UNKNOWN = -1  # The choice that stands for a Kaggle action which an encoding cannot express.

#: An observation and a configuration, as Kaggle passes them to an agent.
Inputs = tuple[Mapping[str, Any], Mapping[str, Any]]


class KaggleEncoding(abc.ABC):
    """Converts a Kaggle game's JSON observations to arrays, and discrete choices to JSON actions.

    Register a subclass with `environments.register`. The keywords of its constructor and the game's
    settings are the `--env_config` keys. Each method receives what Kaggle passes to an agent, and
    must keep no state between calls.

    If `max_units` is set, the seat controls a varying number N of units, and one shared network
    makes a choice for each. Observations, masks and choices then have a leading axis of length N.

    If `layout` is set, `observe` returns the dict that `EntityLayout.pack` takes. If it has
    parts, then `legal` returns a dict of their masks, and a choice is a dict too.

    Attributes:
        game: Kaggle's name for the game.
        num_actions: The number of discrete choices, A. A layout with parts makes it unnecessary.
        max_units: The largest number of units that choose at one step, or `None` for a game without
            units. A step with more is an error.
        layout: The observation's sets of entities and the action's parts, in place of `max_units`.
    """

    game: str
    num_actions: int
    max_units: int | None = None
    layout: entities.EntityLayout | None = None

    @abc.abstractmethod
    def observe(self, observation: Any, configuration: Any) -> Any:
        """Returns the network's input for the seat, or for each of its units.

        Args:
            observation: Kaggle's observation for the seat.
            configuration: Kaggle's configuration of the game.

        Returns:
            Finite numbers of one fixed shape. With units, N such arrays on a leading axis.
        """

    @abc.abstractmethod
    def decode(self, choice: Any, observation: Any, configuration: Any) -> Any:
        """Returns the Kaggle action that a choice stands for.

        Args:
            choice: An integer from 0 to A - 1 or, with units, a list of N such integers.
            observation: Kaggle's observation for the seat.
            configuration: Kaggle's configuration of the game.
        """

    def legal(self, observation: Any, configuration: Any) -> Any:
        """Returns the mask of the legal choices. By default all choices are legal.

        Args:
            observation: Kaggle's observation for the seat.
            configuration: Kaggle's configuration of the game.

        Returns:
            Flags of shape [A], or [N, A] with units, or `None` to allow every choice. Where no flag
            is set, choice 0 is taken.
        """
        return None

    def encode(self, action: Any, observation: Any, configuration: Any) -> Any:
        """Returns the choice that is closest to a Kaggle action. Only imitation learning calls it.

        The default returns the first legal choice that decodes to the action. An encoding with
        units must override this method to be imitated.

        Args:
            action: The action, in Kaggle's form.
            observation: Kaggle's observation for the seat, before the action.
            configuration: Kaggle's configuration of the game.

        Returns:
            The choice, or -1 if no choice fits. With units, N such choices.
        """
        if self.max_units or (self.layout and self.layout.parts):
            raise errors.UsageError(f"to imitate, {type(self).__name__} needs a method `encode`")
        allowed = self.legal(observation, configuration)
        choices = range(self.num_actions) if allowed is None else np.flatnonzero(allowed).tolist()
        matches = (x for x in choices if self.decode(x, observation, configuration) == action)
        return next(matches, UNKNOWN)

    def progress(self, observation: Any, configuration: Any) -> float:
        """Returns a measure of how well the seat is doing, for reward shaping. The default is 0.

        In training, the change in this measure at each step is added to the game's reward.

        Args:
            observation: Kaggle's observation for the seat.
            configuration: Kaggle's configuration of the game.
        """
        return 0.0


class Survey(NamedTuple):
    """The observations and masks of an encoding's units in K seats, at one step."""

    bodies: bodies.Bodies


@dataclasses.dataclass(frozen=True)
class Units:
    """Presents an encoding's units as bodies, with the same methods as Halite's `Fleet`.

    All units have one role, and share the seat's rewards and value. The first slot is never empty,
    so its trajectory spans the whole game.

    Attributes:
        count: The number of slots for units.
        size: The length of one unit's flattened observation.
        num_actions: The number of choices of one unit.
    """

    count: int
    size: int
    num_actions: int
    are_pooled = True

    @property
    def roles(self) -> np.ndarray:
        return np.zeros(self.count, np.int64)

    def survey(self, observation: interfaces.OLT) -> Survey:
        """Splits K seats' observations into bodies. A slot is alive if it has a legal choice."""
        masks = np.array(observation.legal_actions)
        masks[:, 0, 0] += ~masks[:, 0].any(1)
        rows = observation.observation.reshape(len(masks), self.count, self.size)
        return Survey(bodies.Bodies(rows, masks, masks.any(2)))

    def reconcile(self, survey: Survey, orders: np.ndarray) -> np.ndarray:
        """Returns the units' choices, with 0 in the empty slots."""
        return np.where(survey.bodies.alive, orders, 0)

    def action(self, survey: Survey, orders: np.ndarray) -> np.ndarray:
        return orders

    def orders(self, survey: Survey, action: np.ndarray) -> np.ndarray:
        return action

    def credit(
        self, before: Survey, orders: np.ndarray, after: Survey, is_last: Any, reward: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns each slot's parent and reward, [K, N]. Only slot 0 has a parent: itself."""
        parents = np.tile(np.where(np.arange(self.count), -1, 0), (len(reward), 1))
        return parents, np.repeat(np.asarray(reward, np.float32)[:, None], self.count, 1)


class Encoder:
    """Calls an encoding, validates its results, and pads the units to `max_units`."""

    def __init__(
        self,
        name: str,
        encoding: KaggleEncoding,
        keywords: dict[str, Any],
        shape: tuple[int, ...] | None = None,
    ):
        """Wraps an encoding.

        Args:
            name: The name under which the encoding is registered.
            encoding: The user's encoding.
            keywords: The keyword arguments with which the encoding was constructed.
            shape: The shape of one body's observation. By default the first observation sets it.
        """
        self.name, self.encoding, self.keywords, self.shape = name, encoding, keywords, shape
        self.game, self._max_units, self._layout = (
            encoding.game,
            encoding.max_units,
            encoding.layout,
        )
        if self._layout and self._max_units:
            raise errors.RulesError(f"{name} has a layout, so it takes no max_units")

    def seating(self) -> interfaces.Seating:
        """Returns the description of one seat. The observation's shape must be known by then."""
        if self.shape is None:
            raise errors.RulesError(f"{self.name} showed no unit at the start of a game")
        count, leading = self.encoding.num_actions, (self._max_units,) if self._max_units else ()
        actions, units = specs.DiscreteArray(count, np.int32, "choice"), None
        if self._max_units:
            actions = specs.BoundedArray(leading, np.int32, 0, count - 1, "choices")
            units = Units(self._max_units, int(np.prod(self.shape)), count)
        observation_spec = specs.Array((*leading, *self.shape), np.float32, "observation")
        observation_spec = self._layout.observation_spec if self._layout else observation_spec
        spec = observation_lib.seat_spec(observation_spec, actions, (*leading, count))
        return interfaces.Seating(self.name, spec, kaggle=True, encoder=self, own_units=units)

    def observe(self, inputs: Inputs, acts: bool = True, is_over: bool = False) -> interfaces.OLT:
        """Returns a seat's observation and mask as arrays.

        Args:
            inputs: Kaggle's observation and configuration.
            acts: Whether the seat is to act. If not, no action is legal.
            is_over: Whether the game has ended.
        """
        rows, allowed = self._body_observations(inputs), self._call(self.encoding.legal, inputs)
        masks = np.zeros((len(rows), self.encoding.num_actions), np.float32)
        if allowed is not None and np.size(allowed) != masks.size:
            raise errors.RulesError(
                f"{self.name}'s legal must give {masks.shape[not self._max_units :]} flags, "
                f"not {np.shape(allowed)}"
            )
        masks[:] = 1 if allowed is None else np.reshape(allowed, masks.shape) != 0
        masks[:, 0] += ~masks.any(1)
        parts = [_padded(x, self._max_units) if self._max_units else x[0] for x in (rows, masks)]
        return interfaces.OLT(parts[0], acts * parts[1], np.array([is_over], np.float32))

    def decode(self, action: Any, inputs: Inputs) -> Any:
        """Returns the Kaggle action for an action of the environment's spec."""
        choice = np.asarray(action)
        if self._max_units:
            choice = choice[: len(self._body_observations(inputs))]
        return self._call(self.encoding.decode, inputs, choice.tolist())

    def encode(self, action: Any, inputs: Inputs) -> np.ndarray:
        """Returns the choice, or the units' padded choices, for a Kaggle action."""
        choice = np.asarray(self._call(self.encoding.encode, inputs, action), np.int64)
        return _padded(choice, self._max_units) if self._max_units else choice

    def progress(self, inputs: Inputs) -> float:
        return float(self._call(self.encoding.progress, inputs))

    def _body_observations(self, inputs: Inputs) -> np.ndarray:
        """Returns the bodies' observations, [N, ...]. N is 1 for an encoding without units."""
        seen = self._call(self.encoding.observe, inputs)
        rows = np.asarray(self._layout.pack(seen) if self._layout else seen, np.float32)
        rows = rows if self._max_units else rows[None]
        if len(rows) > (self._max_units or 1):
            raise errors.RulesError(
                f"{self.name} observes {len(rows)} units, and its max_units is {self._max_units}"
            )
        if not len(rows):
            return np.zeros((0, *(self.shape or ())), np.float32)
        self.shape = rows.shape[1:] if self.shape is None else self.shape
        if rows.shape[1:] != self.shape or not np.isfinite(rows).all():
            raise errors.RulesError(
                f"{self.name} must observe finite numbers of the shape {self.shape}; "
                f"it gave {rows.shape[1:]}, from {rows.min()} to {rows.max()}"
            )
        return rows

    def _call(self, method: Callable[..., Any], inputs: Inputs, *arguments: Any) -> Any:
        """Calls a method of the encoding, and reports any exception in it as a `RulesError`."""
        try:
            return method(*arguments, *map(structs.Struct, inputs))
        except errors.Error:
            raise
        except Exception as error:
            cause = errors.located(error)
            raise errors.RulesError(f"{self.name}'s {method.__name__} failed ({cause})") from error


class PartsEncoder(Encoder):
    """The `Encoder` of an encoding whose layout divides an action into parts."""

    _layout: entities.EntityLayout

    def seating(self) -> interfaces.Seating:
        layout = self._layout
        specs_of_seat = layout.observation_spec, layout.action_spec, layout.mask_shape
        spec = observation_lib.seat_spec(*specs_of_seat)
        return interfaces.Seating(self.name, spec, kaggle=True, encoder=self)

    def observe(self, inputs: Inputs, acts: bool = True, is_over: bool = False) -> interfaces.OLT:
        flat = self._body_observations(inputs)[0]
        masks = self._layout.pack_masks(self._call(self.encoding.legal, inputs), flat)
        return interfaces.OLT(flat, acts * masks, np.array([is_over], np.float32))

    def decode(self, action: Any, inputs: Inputs) -> Any:
        choices = self._layout.unpack_action(action, self._body_observations(inputs)[0])
        return self._call(self.encoding.decode, inputs, choices)

    def encode(self, action: Any, inputs: Inputs) -> np.ndarray:
        choices = self._call(self.encoding.encode, inputs, action)
        return self._layout.pack_action(choices, self._body_observations(inputs)[0])


def encoder_of(name: str, encoding: KaggleEncoding, *arguments: Any) -> Encoder:
    """Returns the kind of `Encoder` that suits an encoding, with the constructor's `arguments`."""
    has_parts = encoding.layout and encoding.layout.parts
    return (PartsEncoder if has_parts else Encoder)(name, encoding, *arguments)


def _padded(array: np.ndarray, count: int) -> np.ndarray:
    """Returns an array padded with zeros to `count` rows."""
    out = np.zeros((count, *array.shape[1:]), array.dtype)
    out[: len(array)] = array
    return out


class EncodedView(interfaces.Views):
    """One seat's view of one game, both in Kaggle's form and as an encoding's arrays."""

    def __init__(self, seating: interfaces.Seating, seat: int, seed: int, inputs: Inputs):
        super().__init__(seating, np.array([seat]), np.array([seed], np.uint64))
        self._inputs: Any = inputs

    def observation(self, index: int) -> interfaces.OLT:
        return self.seating.encoder.observe(self._inputs)

    def text(self, index: int) -> str:
        seen = {k: v for k, v in self._inputs[0].items() if k != "remainingOverageTime"}
        return "\n".join(f"{key}: {value}" for key, value in seen.items())

    def kaggle(self, index: int) -> tuple[dict[str, Any], dict[str, Any]]:
        return self._inputs

    def from_kaggle(self, index: int, action: Any) -> moves.EngineAction:
        return moves.EngineAction(action)
