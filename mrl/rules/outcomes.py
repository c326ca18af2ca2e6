"""Enumerates every result of a call to Python rules that draws random numbers.

The call is repeated with a stand-in for `rng`, whose draws run through all their values like the
wheels of an odometer. The stand-in has `integers`, `choice`, `permutation` and `shuffle`.

A deal often uses only a few cards of a shuffled deck. So the places of a long permutation start as
placeholders that raise when they are read, and only the places that the rules read are enumerated.
"""

import itertools
import math
from collections.abc import Callable, Iterator, MutableSequence
from typing import Any, NoReturn

import numpy as np

from mrl.rules import dice, inspection

_SHORT_PERMUTATION = 5  # All orders of up to this many items are tried without placeholders.
_OTHER_CHANCE = "it draws random numbers in a way that cannot be enumerated"


class UnlistedError(BaseException):
    """Raised when a call's outcomes cannot be listed. The rules' `except Exception` misses it."""


def too_many(limit: int) -> UnlistedError:
    return UnlistedError(f"one deal or move has more than {limit:,} random outcomes")


class _WasRead(BaseException):
    """Raised by a placeholder. Its arguments are the permutation's number and the place."""


class _Placeholder:
    """Stands for the item at one place of a permutation, and raises at any use but moving it."""

    def __init__(self, permutation: int, place: int):
        self._where = permutation, place

    def _read(self, *_: Any) -> NoReturn:
        raise _WasRead(*self._where)

    __bool__ = __eq__ = __ne__ = __hash__ = __repr__ = __format__ = __reduce_ex__ = _read
    # Without these a use would raise too, but would not tell which place it needs.
    __index__ = __int__ = __float__ = __lt__ = __gt__ = __le__ = __ge__ = _read
    __add__ = __radd__ = __sub__ = __mul__ = __mod__ = __floordiv__ = __divmod__ = _read
    __getitem__ = __getattr__ = _read


class _Odometer:
    """The stand-in for `rng`.

    Attributes:
        count: The number of outcomes, judged by the draws of the latest call.
        probability: The probability of the latest call's draws.
        places: For the n-th permutation of a call, the places that are enumerated.
        unread: The pairs (n, place) that the latest call was given and that are not enumerated.
        uses_placeholders: Whether the `unread` places get placeholders, or the remaining items.
    """

    def __init__(self, limit: int):
        self._limit = limit
        self._wheels: list[list[int]] = []  # The current value and the number of values of each.
        self.places: dict[int, list[int]] = {}
        self.rewind(uses_placeholders=False)

    def __getattr__(self, name: str) -> Any:
        raise UnlistedError(f"it draws from rng.{name}, whose results cannot be enumerated")

    def rewind(self, uses_placeholders: bool) -> None:
        """Prepares a call that makes the same draws as the previous one."""
        self._used = self._permutations = 0
        self.count, self.probability, self.uses_placeholders = 1, 1.0, uses_placeholders
        self.unread: list[tuple[int, int]] = []

    def advance(self) -> bool:
        """Moves to the next sequence of draws, and returns whether there is one."""
        while self._wheels and self._wheels[-1][0] + 1 == self._wheels[-1][1]:
            self._wheels.pop()
        if self._wheels:
            self._wheels[-1][0] += 1
        return bool(self._wheels)

    def enumerate_place(self, permutation: int, place: int) -> None:
        """Adds a place to `places`, and starts again from the first sequence of draws."""
        self.places[permutation].append(place)
        self._wheels.clear()

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:
        low, high = np.broadcast_arrays(*((0, low) if high is None else (low, high)))
        values = np.empty(low.shape if size is None else size, dtype)
        bounds = zip(*(np.broadcast_to(x, values.shape).flat for x in (low, high)))
        values.flat[:] = [int(x) + self._draw(int(y) + endpoint - int(x)) for x, y in bounds]
        return values[()]

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        if not shuffle:
            raise UnlistedError(_OTHER_CHANCE)
        count = len(a := np.moveaxis(a, axis, 0)) if np.ndim(a) else int(a)
        if count > self._limit:
            raise too_many(self._limit)
        weights = np.ones(count) if p is None else np.array(p, float).reshape(count)
        chosen = np.empty(() if size is None else size, np.int64)
        for place in range(chosen.size):
            possible = np.flatnonzero(weights)
            chosen.flat[place] = index = possible[self._draw(len(possible), weights[possible])]
            weights[index] *= replace
        if not np.ndim(a):
            return int(chosen) if size is None else chosen
        return np.moveaxis(a, 0, axis).take(chosen, axis)

    def permutation(self, x: Any, axis: int = 0) -> np.ndarray:
        items = np.moveaxis(x, axis, 0) if np.ndim(x) else np.arange(x)
        order = self._order(len(items), items.ndim == 1)
        if all(type(each) is int for each in order):
            return np.moveaxis(items[order], 0, axis)
        return np.fromiter((items[x] if type(x) is int else x for x in order), object)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if isinstance(x, np.ndarray):
            view = np.moveaxis(x, axis, 0)
            view[...] = view[self._order(len(view), False)]
        elif isinstance(x, MutableSequence):
            items = list(x)
            for place, index in enumerate(self._order(len(items), type(x) is list)):
                x[place] = items[index] if type(index) is int else index
        else:
            raise TypeError("only a mutable sequence can be shuffled")

    def _order(self, count: int, holds_placeholders: bool) -> list[Any]:
        """Returns a permutation of `range(count)`, perhaps with placeholders."""
        number, self._permutations = self._permutations, self._permutations + 1
        places = list(range(count))
        if holds_placeholders and count > _SHORT_PERMUTATION:
            places = [x for x in self.places.setdefault(number, []) if x < count]
        left = list(range(count))
        order: dict[int, Any] = {place: left.pop(self._draw(len(left))) for place in places}
        for place in itertools.filterfalse(order.__contains__, range(count)):
            self.unread.append((number, place))
            order[place] = _Placeholder(number, place) if self.uses_placeholders else left.pop()
        return [order[place] for place in range(count)]

    def _draw(self, count: int, weights: np.ndarray | None = None) -> int:
        if count < 1:
            raise ValueError("there is nothing to draw from")
        self.count *= count
        if self.count > self._limit:
            raise too_many(self._limit)
        if self._used == len(self._wheels):
            self._wheels.append([0, count])
        value, self._used = self._wheels[self._used][0], self._used + 1
        self.probability *= 1 / count if weights is None else weights[value] / math.fsum(weights)
        return value


def of(
    call: Callable[[Any], Any],
    real: dice.Dice,
    limit: int,
    check: Callable[[], None] = lambda: None,
) -> list[tuple[float, Any]]:
    """Returns the probability and the value of each distinct result of `call(rng)`.

    Args:
        call: A pure function of its generator, such as the `start` of some rules.
        real: The generator that the rules get in ordinary play.
        limit: The most sequences of draws to try.
        check: Called before each further sequence of draws. It may raise to stop the work.

    Raises:
        UnlistedError: If the draws are of another kind, or exceed the limit.
    """
    rng = _Odometer(limit)
    while True:
        try:
            found: dict[Any, tuple[float, Any]] = {}
            for count, (probability, result) in enumerate(_each(call, rng, real), 1):
                if rng.count == 1:
                    return [(1.0, result)]
                if count > limit:
                    raise too_many(limit)
                check()
                key = inspection.hashable(result, strict=True)
                earlier, result = found.get(key, (0.0, result))
                found[key] = earlier + probability, result
            return list(found.values())
        except _WasRead as read:
            rng.enumerate_place(*read.args)


def _each(
    call: Callable[[Any], Any], rng: _Odometer, real: dice.Dice
) -> Iterator[tuple[float, Any]]:
    """Yields the probability and the result of each sequence of draws."""
    while True:
        untouched = real.memory.raw
        try:
            rng.rewind(uses_placeholders=False)
            result, probability = call(rng), rng.probability
        except Exception:
            call(real.rng)  # If this raises too, the rules are at fault.
            raise UnlistedError(_OTHER_CHANCE) from None
        if real.memory.raw != untouched:  # The rules have kept an earlier `rng`.
            raise UnlistedError(_OTHER_CHANCE)
        if unread := rng.unread:  # Proves that the result does not depend on those places.
            try:
                rng.rewind(uses_placeholders=True)
                inspection.hashable(call(rng))
            except Exception:
                raise _WasRead(*unread[0]) from None
        yield probability, result
        if not rng.advance():
            return
