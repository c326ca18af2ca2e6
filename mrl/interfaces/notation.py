"""Moves as text: their names, and the reading of a move that a person has typed."""

import abc
import collections
import difflib
import functools
import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from mrl.base import errors
from mrl.interfaces import moves
from mrl.interfaces import seating as seating_lib
from mrl.interfaces import views as views_lib

NO_ORDERS = "no orders"
_NAMES_LISTED = 12  # An error lists every legal move up to this many, and otherwise the nearest.
_MAX_COMPARED = 100  # The characters of a typed move that are compared with the names.


def _folded(text: str) -> str:
    return "".join(text.split()).casefold()


def _refusal(typed: str, names: Iterable[str], what: str = "move") -> errors.IllegalMoveError:
    """Returns the error for a text that is none of the legal `names`, with the nearest of them."""
    names = list(names)
    by_form = {_folded(name): name for name in names}
    is_few, form = len(names) <= _NAMES_LISTED, _folded(typed[:_MAX_COMPARED])
    nearest = difflib.get_close_matches(form, by_form, 3 if is_few else 5, 0.5 * is_few)
    sentences = [f"{typed[:_MAX_COMPARED]!r} is not a legal {what}."]
    sentences += [f"Did you mean {' or '.join(by_form[x] for x in nearest)}?"] * bool(nearest)
    sentences += [f"The legal ones are {', '.join(names) or 'none'}."] * is_few
    return errors.IllegalMoveError(" ".join(sentences))


def _lookup(typed: str, names: dict[int, str]) -> int | None:
    """Returns the key of the one name that is `typed`: exactly, or but for case and spaces."""
    for form in str.strip, _folded:
        found = [key for key, name in names.items() if form(name) == form(typed)]
        if len(found) == 1:
            return found[0]
    return None


def _distinct(names: dict[int, str]) -> dict[int, str]:
    """Puts each name on one line, and appends its number if it is empty or shared."""
    names = {key: " ".join(name.split()) for key, name in names.items()}
    counts = collections.Counter(names.values())
    return {
        key: name if name and counts[name] == 1 else f"{name} #{key}".strip()
        for key, name in names.items()
    }


def _choose(typed: str, names: dict[int, str], what: str = "move") -> int:
    """Returns the choice that a text stands for: its name, its number, or a word's first letter.

    A bare number is refused if some names are themselves numbers, which a typing error could turn
    into a wrong move. `#3` always means the number 3.
    """
    if (found := _lookup(typed, names)) is not None:
        return found
    if number := re.fullmatch(r"\s*(#?)(-?[0-9]{1,18})\s*", typed):
        is_clear = all(x == str(key) or not x.lstrip("-").isdigit() for key, x in names.items())
        if (number[1] or is_clear) and int(number[2]) in names:
            return int(number[2])
    is_words = all(name.isalpha() and len(name) > 2 for name in names.values())
    if is_words and (found := _lookup(typed, {k: x[0] for k, x in names.items()})) is not None:
        return found
    raise _refusal(typed, names.values(), what)


class Notation(abc.ABC):
    """Writes and reads the moves of one seat at one turn. It is valid as long as its views are."""

    def __init__(self, views: views_lib.Views):
        self._views, self._moves = views, moves.of(views.seating)

    def name(self, action: Any) -> str:
        """Returns the name of any action that a fighter sent, legal or not."""
        move = self._moves.read(action)
        if isinstance(move, moves.EngineAction):
            return move.fault or json.dumps(move.action, default=_as_plain, skipkeys=True)
        if self.is_legal(move):
            return self._name(move)
        return f"{action} (illegal)" if isinstance(action, int | np.integer) else "(illegal)"

    def is_legal(self, action: Any) -> bool:
        """Returns whether an action is legal, as far as can be known without playing it."""
        return self._moves.is_legal(self._moves.read(action), self._mask)

    @abc.abstractmethod
    def parse(self, typed: str) -> Any:
        """Returns the legal action that a text stands for.

        Raises:
            IllegalMoveError: If there is none. The message names the nearest legal moves.
        """

    @abc.abstractmethod
    def summary(self) -> str:
        """Returns a few words on what can be typed, for a prompt."""

    def listing(self) -> list[str]:
        """Returns lines that list all that can be typed."""
        return [self.summary()]

    @abc.abstractmethod
    def _name(self, move: Any) -> str: ...

    @property
    def _mask(self) -> np.ndarray:
        return self._views.legal[0]


def _as_plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


class Listed(Notation):
    """The notation of an action that is one integer."""

    @functools.cached_property
    def first(self) -> int:
        """The action that the first entry of a mask stands for."""
        return int(self._views.seating.spec.actions.minimum)

    @functools.cached_property
    def names(self) -> dict[int, str]:
        """A distinct name for each legal action."""
        legal = (np.flatnonzero(self._views.legal[0]) + self.first).tolist()
        return _distinct({action: self._name(action) for action in legal})

    def parse(self, typed: str) -> int:
        return _choose(typed, self.names)

    def find(self, typed: str) -> int | None:
        """Returns the legal action whose whole name a text is, or `None`."""
        return _lookup(typed, self.names)

    def summary(self) -> str:
        names = list(self.names.values())
        text = ", ".join(names)
        return text if len(text) <= 80 else f"{len(names):,} moves, such as {names[0]}"

    def listing(self) -> list[str]:
        return [", ".join(self.names.values())]

    def _name(self, move: Any) -> str:
        return " ".join(self._views.action_name(0, int(move)).split()) or f"#{move}"


class Chooser(NamedTuple):
    """A part of an action that has several legal choices, such as the order to one ship."""

    name: str
    choices: dict[int, str]  # The first is the default.


class InParts(Notation):
    """The notation of an action that is an array of choices: `PART CHOICE; PART CHOICE; ...`.

    A part that is left out takes its first legal choice.
    """

    @functools.cached_property
    def choosers(self) -> dict[int, Chooser]:
        """The parts that have a choice, by their index in the flattened action."""
        views, parts = self._views, np.flatnonzero(self._masks.sum(1) > 1).tolist()
        names = _distinct({part: views.part_name(0, part) for part in parts})

        def choices(part: int) -> dict[int, str]:
            legal = np.flatnonzero(self._masks[part]).tolist()
            return _distinct({choice: views.choice_name(0, part, choice) for choice in legal})

        return {part: Chooser(names[part], choices(part)) for part in parts}

    def parse(self, typed: str) -> np.ndarray:
        action, spec = self._masks.argmax(1), self._views.seating.spec.actions
        names = {part: chooser.name for part, chooser in self.choosers.items()}
        orders = [] if _folded(typed) == _folded(NO_ORDERS) else re.split("[;,]", typed)
        for order in filter(str.strip, orders):
            name, _, choice = " ".join(order.split()).rpartition(" ")
            if (part := _lookup(name, names)) is None:
                raise _refusal(name or choice, names.values(), "part of a move")
            action[part] = _choose(choice, self.choosers[part].choices, f"choice for {name}")
        return action.reshape(spec.shape) + spec.minimum

    def summary(self) -> str:
        orders = [f"{x.name} {list(x.choices.values())[1]}" for x in self.choosers.values()]
        return f"orders such as {'; '.join(orders[:2])}, or {NO_ORDERS}" if orders else NO_ORDERS

    def listing(self) -> list[str]:
        return [f"{x.name}: {', '.join(x.choices.values())}" for x in self.choosers.values()]

    @functools.cached_property
    def _masks(self) -> np.ndarray:
        return self._views.legal[0].reshape(-1, self._views.legal.shape[-1])

    def _name(self, move: Any) -> str:
        views = self._views
        chosen = np.ravel(move - views.seating.spec.actions.minimum)
        is_order = self._masks[np.arange(len(chosen)), chosen] & (chosen != self._masks.argmax(1))
        orders = (
            f"{views.part_name(0, part)} {views.choice_name(0, part, int(chosen[part]))}"
            for part in np.flatnonzero(is_order).tolist()
        )
        return "; ".join(orders) or NO_ORDERS


class AsJson(Notation):
    """The notation of any other action, such as real numbers or one in Kaggle's own form."""

    def parse(self, typed: str) -> Any:
        try:
            move = self._moves.read(json.loads(typed))
        except (ValueError, RecursionError):
            move = self._moves.read(None)
        if not self.is_legal(move):
            shown = typed[:_MAX_COMPARED]
            raise errors.IllegalMoveError(f"{shown!r} is not a legal move. Write {self.summary()}.")
        return move

    def summary(self) -> str:
        if isinstance(self._moves, moves.SentMoves):
            return "the action as JSON"
        return f"as JSON, one of the {self._moves.describe(self._mask)[:200]}"

    @property
    def _mask(self) -> np.ndarray:
        spec = self._views.seating.spec
        has_mask = _mask_shape(spec) and spec.actions.dtype != object
        return self._views.legal[0] if has_mask else np.zeros(0, bool)

    def _name(self, move: Any) -> str:
        return json.dumps(np.round(move, 3).tolist())


def _mask_shape(spec: Any) -> tuple[int, ...]:
    return getattr(getattr(spec.observations, "legal_actions", None), "shape", ())


def refusal(seating: seating_lib.Seating) -> str | None:
    """Returns the reason why a game's moves cannot be typed, or `None` if they can."""
    actions = seating.spec.actions
    is_array = hasattr(actions, "minimum") or getattr(actions, "dtype", None) == np.dtype(object)
    return None if is_array else "its action is not one array with bounds"


def of(views: views_lib.Views) -> Notation:
    """Returns the notation of the moves in the first of some views."""
    spec = views.seating.spec
    if spec.actions.dtype.kind in "iu":
        if spec.actions.shape == ():
            return Listed(views)
        if _mask_shape(spec)[:-1] == spec.actions.shape:
            return InParts(views)
    return AsJson(views)
