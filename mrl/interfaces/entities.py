"""Observations that hold sets of entities, and actions of several named parts.

An `EntityLayout` declares both, and converts between dicts of arrays, which a game's author writes,
and the fixed-size arrays that environments, kernels and networks exchange:

- An observation is one float32 vector: the `extras`, each set's count, each set's rows padded with
  zeros to its limit, and then each part's pair features.
- An action is P integers, one for each part and each entity that could choose it.
- A mask is [P, A], where A is the largest number of choices of any part. A row without a legal
  choice belongs to an entity that is absent or does not act, and its integer is ignored.
"""

import functools
import json
import math
from collections.abc import Mapping, Sized
from typing import Any, NamedTuple

import numpy as np
from dm_env import specs

from mrl.base import errors
from mrl.interfaces import observation as observation_lib

EXTRAS = "extras"
_PREFIX = "entities "  # The name of an observation spec is this, followed by its layout as JSON.


class EntitySet(NamedTuple):
    """A set of entities of one kind, such as planets, whose number may change.

    Attributes:
        limit: The most entities that the set can hold. A game that has more gets an error.
        size: The number of features of each entity.
    """

    limit: int
    size: int


class Part(NamedTuple):
    """One named part of an action.

    Choices 0 to `choices - 1` mean whatever the game says. In a part that points at a set, choice
    `choices + j` is entity j of that set.

    Attributes:
        choices: The number of plain choices.
        of: The set in which each entity makes this choice for itself. With `None` the seat makes it
            once.
        points_at: The set whose entities are further choices, if any.
        pair_size: The number of features that describe each pair of a chooser and an entity that it
            can point at, such as their distance. The observation holds them under the part's name.
    """

    choices: int = 0
    of: str | None = None
    points_at: str | None = None
    pair_size: int = 0


class Place(NamedTuple):
    """Where an array of rows lies in a flat observation.

    Attributes:
        count_at: The index of the number of rows in use, or -1 for extras and pair features.
        start: The index of the first row's first number.
        rows: The number of rows that there is room for.
        size: The length of a row.
    """

    count_at: int
    start: int
    rows: int
    size: int


class EntityLayout:
    """Declares a game's sets of entities and the parts of its action.

    Args:
        sets: The sets of entities in an observation, by name.
        parts: The parts of an action, by name. Without any, the action is an ordinary integer.
        extras: The number of features that describe the game as a whole.

    Attributes:
        places: Where each set, each part's pair features and `extras` lie in a flat observation.
        size: The length of a flat observation.
        part_rows: Each part's rows in an action and in a mask.
        mask_shape: (P, A).
    """

    def __init__(
        self,
        sets: Mapping[str, EntitySet] | None = None,
        parts: Mapping[str, Part] | None = None,
        extras: int = 0,
    ):
        self.sets, self.parts, self.extras = dict(sets or {}), dict(parts or {}), extras
        self._check()
        self.places = {EXTRAS: Place(-1, 0, 1, extras)}
        self.size = extras + len(self.sets)
        for number, (name, (limit, size)) in enumerate(self.sets.items()):
            self._reserve(name, extras + number, limit, size)
        self.part_rows, rows = {}, 0
        for name, part in self.parts.items():
            self.part_rows[name] = slice(rows, rows := rows + self.limit(part.of))
            if part.pair_size:
                pairs = self.limit(part.of) * self.limit(part.points_at)
                self._reserve(name, -1, pairs, part.pair_size)
        self.mask_shape = rows, max(map(self.num_choices, self.parts), default=0)

    @classmethod
    def of(cls, spec: Any) -> "EntityLayout | None":
        """Returns the layout whose `observation_spec` is `spec`, or `None` for any other spec."""
        name = str(getattr(spec, "name", ""))
        return _parsed(name) if name.startswith(_PREFIX) and len(spec.shape) == 1 else None

    @property
    def observation_spec(self) -> specs.Array:
        """The spec of a flat observation. Agents read the layout from it."""
        name = _PREFIX + json.dumps([self.sets, self.parts, self.extras])
        return specs.Array((self.size,), np.float32, name)

    @property
    def masked_spec(self) -> observation_lib.OLT:
        """The spec of an `OLT` with a flat observation and the masks of the parts."""
        if not self.parts:
            raise errors.RulesError("a layout without parts has no masks; use its observation_spec")
        return observation_lib.seat_spec(self.observation_spec, self.action_spec, self.mask_shape)[
            0
        ]

    @property
    def action_spec(self) -> specs.BoundedArray:
        """The spec of an action of P integers."""
        rows, choices = self.mask_shape
        return specs.BoundedArray((rows,), np.int32, 0, choices - 1, "action")

    def limit(self, name: str | None) -> int:
        """Returns the limit of the set with this `name`, or 1 for `None`, which is the seat."""
        return 1 if name is None else self.sets[name].limit

    def num_choices(self, name: str) -> int:
        """Returns the most choices that the part with this `name` can have."""
        part = self.parts[name]
        return part.choices + (self.limit(part.points_at) if part.points_at else 0)

    def pack(self, observation: Mapping[str, Any]) -> np.ndarray:
        """Returns the flat form of an observation, float32 [size].

        Args:
            observation: Under each set's name, its n entities, [n, size]. Under `extras`, those
                numbers. Under the name of a part with pair features, [n, m, pair_size] for n
                choosers and m targets; the first axis is left out if the seat chooses.

        Raises:
            RulesError: If a set is over its limit, or an array is missing or has another shape.
        """
        wanted = [name for name, place in self.places.items() if place.size]
        _check_keys("an observation", observation, wanted)
        flat = np.zeros(self.size, np.float32)
        for name in self.sets:
            if not isinstance(observation[name], Sized):
                raise errors.RulesError(f"the observation's {name} must be a list of entities")
            flat[self.places[name].count_at] = len(observation[name])
        self.check_counts(flat)
        for name, view in self.unpack(flat).items():
            view[...] = _shaped(f"the observation's {name}", observation[name], view.shape)
        return flat

    def unpack(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        """Returns views of one `flat` observation, in the form that `pack` takes."""
        counts, views = self.counts(flat), {}
        for name, (_, start, rows, size) in self.places.items():
            whole = flat[start : start + rows * size]
            if name in self.sets:
                views[name] = whole.reshape(rows, size)[: counts[name]]
            elif part := self.parts.get(name):
                pairs = whole.reshape(self.limit(part.of), -1, size)
                views[name] = pairs[_choosers(part, counts), : counts[str(part.points_at)]]
            elif size:
                views[name] = whole
        return views

    def counts(self, flat: np.ndarray) -> dict[str, int]:
        """Returns the number of entities in each set of one `flat` observation."""
        if not isinstance(flat, np.ndarray) or flat.shape != (self.size,):
            raise errors.UsageError(
                f"a flat observation is an array of the shape ({self.size},), as `pack` returns "
                "and as an OLT holds under `observation`"
            )
        return {name: int(flat[self.places[name].count_at]) for name in self.sets}

    def check_counts(self, flat: np.ndarray) -> None:
        """Raises `RulesError` if a set is over its limit in any of the `flat` observations."""
        for name, (limit, _) in self.sets.items():
            if (count := flat[..., self.places[name].count_at].max(initial=0)) > limit:
                raise errors.RulesError(
                    f"the game has {count:,.0f} {name}, and its layout's limit is {limit:,}"
                )

    def pack_masks(self, legal: Mapping[str, Any] | None, flat: np.ndarray) -> np.ndarray:
        """Returns the mask of an action, float32 [P, A].

        Args:
            legal: Flags for any of the parts: [n, choices + m] for n choosers and m entities to
                point at, without the first axis if the seat chooses. A part that is left out
                allows every choice. An entity without a flag does not act.
            flat: The flat observation, which has the numbers of entities.
        """
        legal, counts = legal or {}, self.counts(flat)
        _check_keys("a mask", legal, [], optional=self.parts)
        mask = np.zeros(self.mask_shape, np.float32)
        for name, part in self.parts.items():
            width = part.choices + counts.get(part.points_at or "", 0)
            view = mask[self.part_rows[name]][_choosers(part, counts), :width]
            given = _shaped(f"the mask of {name}", legal[name], view.shape) if name in legal else 1
            view[...] = given != 0
        return mask

    def unpack_action(self, action: np.ndarray, flat: np.ndarray) -> dict[str, Any]:
        """Returns an action's choices by part: a list with one for each entity, or the seat's one.

        Args:
            action: The P integers.
            flat: The flat observation in which they were chosen.
        """
        counts, action, shape = self.counts(flat), np.asarray(action), self.mask_shape[:1]
        if action.shape != shape:
            raise errors.UsageError(f"an action must have the shape {shape}, not {action.shape}")
        return {
            name: action[self.part_rows[name]][_choosers(part, counts)].tolist()
            for name, part in self.parts.items()
        }

    def part_name(self, row: int) -> str:
        """Returns the name of one of an action's P integers: `part`, or `part[entity]`.

        Args:
            row: The integer's index in the action.
        """
        name = self._part_at(row)
        return f"{name}[{row - self.part_rows[name].start}]" if self.parts[name].of else name

    def choice_name(self, row: int, choice: int) -> str:
        """Returns the name of a choice: its number, or `set[entity]` if it points at an entity.

        Args:
            row: The index in the action of the integer that is chosen.
            choice: The choice.
        """
        part = self.parts[self._part_at(row)]
        is_plain = choice < part.choices
        return str(choice) if is_plain else f"{part.points_at}[{choice - part.choices}]"

    def _part_at(self, row: int) -> str:
        return next(name for name, rows in self.part_rows.items() if row < rows.stop)

    def pack_action(self, choices: Mapping[str, Any], flat: np.ndarray) -> np.ndarray:
        """Returns the P integers of an action. It is the inverse of `unpack_action`.

        Args:
            choices: The choices by part.
            flat: The flat observation in which they were chosen.
        """
        _check_keys("an action", choices, list(self.parts))
        action, counts = np.zeros(self.mask_shape[0], np.int64), self.counts(flat)
        for name, part in self.parts.items():
            view = action[self.part_rows[name]][_choosers(part, counts), ...]
            view[...] = _shaped(f"the action's {name}", choices[name], view.shape)
        return action

    def _reserve(self, name: str, count: int, rows: int, size: int) -> None:
        self.places[name] = Place(count, self.size, rows, size)
        self.size += rows * size

    def _check(self) -> None:
        names = [EXTRAS, *self.sets, *self.parts]
        if len(set(names)) < len(names):
            raise errors.RulesError(f"a layout's sets and parts need distinct names, not {names}")
        if self.extras < 0 or not (self.sets or self.extras):
            raise errors.RulesError("a layout needs a set of entities, or extras above 0")
        for name, each in self.sets.items():
            if not isinstance(each, EntitySet) or min(each) < 1:
                raise errors.RulesError(f"{name} must be an EntitySet whose limit and size are ≥ 1")
        for name, part in self.parts.items():
            for other in {part.of, part.points_at} - {None, *self.sets}:
                raise errors.RulesError(f"the part {name} names {other!r}, which is not a set")
            if min(part.choices, part.pair_size) < 0 or not (part.choices or part.points_at):
                raise errors.RulesError(f"the part {name} needs choices, or a set to point at")
            if part.pair_size and not part.points_at:
                raise errors.RulesError(f"the part {name} has pair features, but points at no set")


def layout_in(spec: Any) -> EntityLayout | None:
    """Returns the layout of an observation spec, which may be that of an `OLT`, if it has one."""
    return EntityLayout.of(getattr(spec, "observation", spec))


@functools.cache
def _parsed(name: str) -> EntityLayout:
    sets, parts, extras = json.loads(name.removeprefix(_PREFIX))
    return EntityLayout(
        {key: EntitySet(*fields) for key, fields in sets.items()},
        {key: Part(*fields) for key, fields in parts.items()},
        extras,
    )


def _choosers(part: Part, counts: Mapping[str, int]) -> slice | int:
    """Returns the index of a part's rows that are in use. The seat's one row loses its axis."""
    return 0 if part.of is None else slice(counts[part.of])


def _check_keys(what: str, given: Any, required: list[str], optional: Any = ()) -> None:
    if not isinstance(given, Mapping) or not {*required} <= given.keys() <= {*required, *optional}:
        found = list(given) if isinstance(given, Mapping) else type(given).__name__
        keys = f"the keys {required}" if required else f"any of the keys {list(optional)}"
        raise errors.RulesError(f"{what} must be a dict with {keys}, not {found}")


def _shaped(what: str, values: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Returns finite numbers as an array of a shape. An empty list stands for any empty array."""
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise errors.RulesError(f"{what} must be numbers of the shape {shape}") from None
    if array.shape != shape and (array.size or math.prod(shape)):
        raise errors.RulesError(f"{what} must have the shape {shape}, not {array.shape}")
    if not np.isfinite(array).all():
        raise errors.RulesError(f"{what} holds a NaN or an infinity")
    return array.reshape(shape)
