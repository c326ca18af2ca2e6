"""A user's arrays for any of Kaggle's games, through which agents can learn it."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.base import errors
from mrl.fighters import structs
from mrl.interfaces import bodies, moves
from mrl.interfaces import observation as observation_lib

UNKNOWN = -1


class KaggleEncoding(abc.ABC):
    """Turns a game's JSON observations into arrays, and choices into its JSON actions.

    `environments.register` takes a subclass. Its keywords and the game's own keys are the
    `--env_config` keys. Each method gets what Kaggle gives an agent, and must remember nothing.

    With `max_units`, each of a changing number of units makes a choice of its own, by one network.
    Observations, masks and choices then have a leading axis with an entry for each unit.
    """

    #: Kaggle's name of the game.
    game: str
    #: How many choices there are.
    num_actions: int
    #: The most units that choose at a step; any further ones take choice 0.
    max_units: int | None = None

    @abc.abstractmethod
    def observe(self, observation: Any, configuration: Any) -> Any:
        """Returns numbers of one fixed shape, for the seat or for each unit."""

    @abc.abstractmethod
    def decode(self, choice: Any, observation: Any, configuration: Any) -> Any:
        """Returns Kaggle's action for a choice, or for a list of the units' choices."""

    def legal(self, observation: Any, configuration: Any) -> Any:
        """Returns which choices are allowed, as flags; `None` for all. With none, 0 is taken."""
        return None

    def encode(self, action: Any, observation: Any, configuration: Any) -> Any:
        """Returns the choice nearest to a Kaggle action, or -1. Only imitation needs it.

        Without units the default finds the first choice that decodes to the action.
        """
        if self.max_units:
            raise errors.UsageError(f"to imitate, {type(self).__name__} needs a method `encode`")
        allowed = self.legal(observation, configuration)
        choices = range(self.num_actions) if allowed is None else np.flatnonzero(allowed).tolist()
        same = (x for x in choices if self.decode(x, observation, configuration) == action)
        return next(same, UNKNOWN)

    def progress(self, observation: Any, configuration: Any) -> float:
        """Returns how well the seat stands. Training pays its changes, beside the game's reward."""
        return 0.0


class Survey(NamedTuple):
    bodies: bodies.Bodies


@dataclasses.dataclass(frozen=True)
class Units:
    """The `units` of an encoding. They have one role, and share the seat's rewards and value.

    The first slot is never empty, so its line runs through the whole game.
    """

    count: int
    size: int
    num_actions: int
    are_pooled = True

    @property
    def roles(self) -> np.ndarray:
        return np.zeros(self.count, np.int64)

    def survey(self, observation: Any) -> Survey:
        masks = np.array(observation.legal_actions)
        masks[0, 0] += not masks[0].any()
        rows = observation.observation.reshape(self.count, -1)
        return Survey(bodies.Bodies(rows, masks, masks.any(1)))

    def reconcile(self, survey: Survey, orders: Any) -> np.ndarray:
        return np.where(survey.bodies.alive, orders, 0)

    def action(self, survey: Survey, orders: np.ndarray) -> np.ndarray:
        return orders

    def orders(self, survey: Survey, action: np.ndarray) -> np.ndarray:
        return action

    def credit(self, *_: Any, reward: float) -> tuple[np.ndarray, np.ndarray]:
        return np.where(np.arange(self.count), -1, 0), np.full(self.count, reward, np.float32)


class Encoder:
    """Calls an encoding, checks what it returns, and pads units to their fixed number."""

    def __init__(
        self,
        name: str,
        encoding: KaggleEncoding,
        keywords: dict[str, Any],
        shape: tuple[int, ...] | None = None,
    ):
        """`keywords` made it. `shape` is that of one body's observation; by default the first's."""
        self.name, self.encoding, self.keywords, self.shape = name, encoding, keywords, shape
        self.game, self._most = encoding.game, encoding.max_units

    def seating(self) -> interfaces.Seating:
        if self.shape is None:
            raise errors.RulesError(f"{self.name} showed no unit at the start of a game")
        count, leading = self.encoding.num_actions, (self._most,) if self._most else ()
        actions, units = specs.DiscreteArray(count, np.int32, "choice"), None
        if self._most:
            actions = specs.BoundedArray(leading, np.int32, 0, count - 1, "choices")
            units = Units(self._most, int(np.prod(self.shape)), count)
        seen = specs.Array((*leading, *self.shape), np.float32, "observation")
        spec = observation_lib.seat_spec(seen, actions, (*leading, count))
        return interfaces.Seating(self.name, spec, kaggle=True, encoder=self, own_units=units)

    def observe(self, shown: Any, acts: bool = True, is_over: bool = False) -> interfaces.OLT:
        """`shown` is Kaggle's observation and configuration."""
        rows, allowed = self._rows(shown), self._call(self.encoding.legal, shown)
        masks = np.zeros((len(rows), self.encoding.num_actions), np.float32)
        if allowed is not None and np.size(allowed) != masks.size:
            raise errors.RulesError(
                f"{self.name}'s legal must give {masks.shape[not self._most :]} flags, "
                f"not {np.shape(allowed)}"
            )
        masks[:] = 1 if allowed is None else np.reshape(allowed, masks.shape) != 0
        masks[:, 0] += ~masks.any(1)
        parts = [_padded(part, self._most) if self._most else part[0] for part in (rows, masks)]
        return interfaces.OLT(parts[0], acts * parts[1], np.array([is_over], np.float32))

    def decode(self, action: Any, shown: Any) -> Any:
        choice = np.asarray(action)
        if self._most:
            choice = _padded(choice, len(self._rows(shown)))
        return self._call(self.encoding.decode, shown, choice.tolist())

    def encode(self, action: Any, shown: Any) -> np.ndarray:
        choice = np.asarray(self._call(self.encoding.encode, shown, action), np.int64)
        return _padded(choice, self._most) if self._most else choice

    def progress(self, shown: Any) -> float:
        return float(self._call(self.encoding.progress, shown))

    def _rows(self, shown: Any) -> np.ndarray:
        """Returns [N, ...], where N is 1 without units."""
        rows = np.asarray(self._call(self.encoding.observe, shown), np.float32)
        rows = rows if self._most else rows[None]
        if not len(rows):
            return np.zeros((0, *(self.shape or ())), np.float32)
        self.shape = rows.shape[1:] if self.shape is None else self.shape
        if rows.shape[1:] != self.shape or not np.isfinite(rows).all():
            raise errors.RulesError(
                f"{self.name} must observe finite numbers of the shape {self.shape}; "
                f"it gave {rows.shape[1:]}, from {rows.min()} to {rows.max()}"
            )
        return rows

    def _call(self, method: Callable[..., Any], shown: Any, *first: Any) -> Any:
        try:
            return method(*first, *map(structs.Struct, shown))
        except errors.Error:
            raise
        except Exception as error:
            cause = errors.located(error)
            raise errors.RulesError(f"{self.name}'s {method.__name__} failed ({cause})") from error


def _padded(array: np.ndarray, count: int) -> np.ndarray:
    out = np.zeros((count, *array.shape[1:]), array.dtype)
    out[: len(array)] = array[:count]
    return out


class EncodedView(interfaces.Views):
    """One view, in Kaggle's form and as arrays."""

    def __init__(self, seating: interfaces.Seating, seat: int, seed: int, shown: Any):
        super().__init__(seating, np.array([seat]), np.array([seed], np.uint64))
        self._shown = shown

    def observation(self, index: int) -> interfaces.OLT:
        return self.seating.encoder.observe(self._shown)

    def kaggle(self, index: int) -> tuple[dict[str, Any], dict[str, Any]]:
        return self._shown

    def from_kaggle(self, index: int, action: Any) -> moves.Sent:
        return moves.Sent(action)
