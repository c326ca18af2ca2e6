"""Finds an environment's random generators, detects draws from them, and reseeds them.

Any part of an environment may have either of two optional methods:

- `reseed_chance(seed)`: the part has *opaque chance*, which comes from something other than a
  generator, such as a seed.
- `record_reseeding(reseeding)`: the part *replays* its episode to restore a position, so it must
  record each `Reseeding`.
"""

import ctypes
import functools
import gc
import operator
import random
import sys
import types
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from mrl.base import copying, seeding
from mrl.models import snapshots

_GENERATORS = random.Random, np.random.RandomState, np.random.BitGenerator
_BYTES_OF, _SPARE_DEVIATE_OF = operator.attrgetter("raw"), operator.attrgetter("gauss_next")


class Reseeding(copying.Shared):
    """A record of one reseeding of an object that replays, which can be applied again."""

    def __init__(self, seed: int, shared: Container[int]):
        self._seed, self._shared = seed, shared

    def repeat(self, root: object) -> None:
        PrivateGenerators(root, self._shared).reseed(self._seed)


class _TypeInfo(NamedTuple):
    """The facts about a class that the search for generators needs."""

    is_constant: bool
    is_generator: bool
    has_opaque_chance: bool
    replays: bool
    #: Returns the objects that an instance refers to, except the modules and classes of its code.
    parts: Callable[[Any], Iterable[Any]]


def _function_parts(function: types.FunctionType) -> Iterable[Any]:
    return *(function.__closure__ or ()), function.__defaults__, function.__kwdefaults__


def _array_parts(array: np.ndarray) -> Iterable[Any]:
    return array.flat if array.dtype.hasobject else ()


def _classify(kind: type) -> _TypeInfo:
    parts: Callable[[Any], Iterable[Any]] = gc.get_referents
    if kind is types.FunctionType:
        parts = _function_parts
    elif issubclass(kind, np.ndarray):
        parts = _array_parts
    elif issubclass(kind, (*_GENERATORS, snapshots.Snapshotter, types.FrameType)):
        parts = lambda value: ()  # noqa: E731
    offered = hasattr(kind, "reseed_chance"), hasattr(kind, "record_reseeding")
    return _TypeInfo(copying.is_constant(kind), issubclass(kind, _GENERATORS), *offered, parts)


_type_info: Callable[[type], _TypeInfo] = functools.lru_cache(4096)(_classify)


def walk(
    root: Any, skipped: Container[int] = (), into_replaying: bool = True
) -> dict[int, tuple[Any, Any]]:
    """Finds every mutable object that is reachable from `root`.

    Args:
        root: The object from which to start.
        skipped: The ids of objects to leave out, along with whatever is reachable only through
            them.
        into_replaying: Whether to look inside objects that replay, other than `root`.

    Returns:
        A dict from each object's id to the object and its holder. The root's holder is `None`.
    """
    found: dict[int, tuple[Any, Any]] = {id(root): (root, None)}
    pending = [root]
    for holder in pending:  # The loop appends to this list.
        for part in _type_info(type(holder)).parts(holder):
            kind = _type_info(type(part))
            if not kind.is_constant and id(part) not in found and id(part) not in skipped:
                found[id(part)] = part, holder
                if into_replaying or not kind.replays:
                    pending.append(part)
    return found


def _state_memory(generator: Any) -> Iterator[Any]:
    """Yields ctypes views of the memory that holds a generator's state, for reading only.

    Asking a Mersenne Twister for its state costs more than a step of most small environments. Three
    of its 624 words and the position are enough to detect a draw, because a draw either advances
    the position or regenerates all the words.
    """
    start = id(generator) + object.__basicsize__
    size = type(generator).__basicsize__ - object.__basicsize__
    if isinstance(generator, random.Random):  # The position comes before the words.
        size = 4 * 4
    elif isinstance(generator, np.random.MT19937):  # The position comes after the words.
        start, size = generator.ctypes.state_address + 621 * 4, 4 * 4
    yield (ctypes.c_char * size).from_address(start)
    if isinstance(generator, np.random.RandomState):  # Its own state is just a spare normal draw.
        yield from _state_memory(generator._bit_generator)


def _seed(generator: Any, seed: int) -> None:
    if isinstance(generator, random.Random):
        generator.seed(seed)
    elif isinstance(generator, np.random.BitGenerator):
        generator.state = type(generator)(seed).state
    elif isinstance(generator._bit_generator, np.random.MT19937):
        generator.seed(seed >> 32)
    else:
        generator.set_state(type(generator._bit_generator)(seed).state)


class _WatchedGenerators:
    """A list of generators whose `fingerprint` changes whenever one of them is drawn from."""

    def __init__(self, generators: list[Any]):
        self.generators = generators
        self._buffers = [buffer for each in generators for buffer in _state_memory(each)]
        self._stdlib: list[Any] = [each for each in generators if isinstance(each, random.Random)]

    def fingerprint(self) -> list[Any]:
        return [*map(_BYTES_OF, self._buffers), *map(_SPARE_DEVIATE_OF, self._stdlib)]


def watch(first: _WatchedGenerators, second: _WatchedGenerators) -> Callable[[], bool]:
    """Returns a function that tests whether both groups have been unused since this call."""
    views = [memoryview(buffer) for buffer in first._buffers + second._buffers]
    contents = b"".join(views)
    deviates = [(each, each.gauss_next) for each in first._stdlib + second._stdlib]

    def is_unused() -> bool:  # A search calls it after every step, and a plain loop is quickest.
        for generator, deviate in deviates:
            if generator.gauss_next != deviate:
                return False
        return b"".join(views) == contents

    return is_unused


def _seed_each(generators: list[Any], seed: int) -> None:
    for number, generator in enumerate(generators):
        _seed(generator, seeding.derive(seed, number))


def _getter(holder: Any, part: Any) -> Callable[[], Any]:
    """Returns a quick function that returns `part` only while `holder` still refers to it."""
    if type(holder) is dict:
        for key, value in holder.items():
            if value is part:
                return functools.partial(holder.get, key)
    elif type(part) is dict and getattr(holder, "__dict__", None) is part:
        return functools.partial(getattr, holder, "__dict__")
    parts = _type_info(type(holder)).parts
    return lambda: id(part) in map(id, parts(holder)) and part


class PrivateGenerators(_WatchedGenerators):
    """The generators that only one object can reach, through wrappers, spaces and closures.

    Attributes:
        is_opaque: Whether some part has opaque chance, whose draws no fingerprint detects.
    """

    def __init__(self, root: Any, shared: Container[int]):
        """Finds the generators under `root`, leaving out the objects whose ids are in `shared`."""
        found = walk(root, shared, into_replaying=False)
        kinds = [(value, _type_info(type(value))) for value, _ in found.values()]
        self._root, self._shared = root, shared
        self._direct = [value for value, kind in kinds if kind.is_generator]
        self._opaque = [value for value, kind in kinds if kind.has_opaque_chance]
        self._inner = [PrivateGenerators(x, shared) for x, kind in kinds[1:] if kind.replays]
        self.is_opaque: bool = bool(self._opaque) or any(each.is_opaque for each in self._inner)
        # For each reference on the way from the root to any of these: the part that it leads to,
        # and a function that returns that part for as long as the reference exists.
        self._links: list[tuple[Any, Callable[[], Any]]] = []
        for part in *self._direct, *self._opaque, *(each._root for each in self._inner):
            while part is not root and id(part) in found:
                _, holder = found.pop(id(part))
                self._links.append((part, _getter(holder, part)))
                part = holder
        self._links += [link for each in self._inner for link in each._links]
        super().__init__(self._direct + [x for each in self._inner for x in each.generators])

    def is_current(self, root: Any) -> bool:
        """Returns whether `root` still holds these generators, which a reset may have replaced."""
        for part, get in self._links:
            if get() is not part:
                return False
        return root is self._root

    def reseed(self, seed: int) -> None:
        _seed_each(self._direct, seed)
        for number, opaque_part in enumerate(self._opaque):
            opaque_part.reseed_chance(seeding.derive(seed, "keeper", number))
        for number, inner in enumerate(self._inner):
            inner.reseed(seeding.derive(seed, "inner", number))
        if _type_info(type(self._root)).replays:
            self._root.record_reseeding(Reseeding(seed, self._shared))


class SharedGenerators(_WatchedGenerators):
    """The generators that a copy of an environment shares with the original.

    These are Python's and NumPy's global generators, any generator on the classes or in the modules
    of the environment's parts, and any generator in a part that copying did not duplicate.

    Attributes:
        objects: The parts that copying did not duplicate, by id.
    """

    def __init__(self, copy: Any, original: Any):
        parts, originals = [value for value, _ in walk(copy).values()], walk(original)
        self.objects = {id(part): part for part in parts if id(part) in originals}
        kinds = dict.fromkeys(base for part in parts for base in type(part).__mro__)
        modules = dict.fromkeys(sys.modules.get(kind.__module__, random) for kind in kinds)
        values = [vars(random)["_inst"], vars(np.random.mtrand)["_rand"], *self.objects.values()]
        values += [value for owner in (*kinds, *modules) for value in vars(owner).values()]
        values = [x.bit_generator if type(x) is np.random.Generator else x for x in values]
        found = {id(x): x for x in values if issubclass(type(x), _GENERATORS)}
        super().__init__(list(found.values()))
        self._saved: tuple[Any, list[Any]] = None, []

    def reseed(self, seed: int) -> None:
        _seed_each(self.generators, seed)

    def save(self) -> tuple[Any, list[Any]]:
        """Returns the generators' fingerprint and states, which are cached until they change."""
        if (fingerprint := self.fingerprint()) != self._saved[0]:
            self._saved = fingerprint, list(map(get_state, self.generators))
        return self._saved

    def load(self, saved: tuple[Any, list[Any]]) -> None:
        """Restores the generators from a result of `save`."""
        for generator, state in zip(self.generators, saved[1]):
            set_state(generator, state)


def get_state(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return None if isinstance(generator, random.SystemRandom) else generator.getstate()
    is_legacy = isinstance(generator, np.random.RandomState)
    return generator.get_state(legacy=False) if is_legacy else generator.state


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    elif isinstance(generator, np.random.BitGenerator):
        generator.state = state
    elif state is not None:
        generator.setstate(state)
