"""Finding an environment's random generators, seeing whether they were used, and seeding them."""

import ctypes
import functools
import gc
import operator
import random
import sys
import types
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from mrl.base import copying, protocols, seeding
from mrl.models import snapshots

_GENERATORS = random.Random, np.random.RandomState, np.random.BitGenerator
_BYTES_OF, _SPARE_DEVIATE_OF = operator.attrgetter("raw"), operator.attrgetter("gauss_next")


class KeepsChance(Protocol):
    """Has chance in something other than a generator, such as a plain seed."""

    def reseed_chance(self, seed: int) -> None: ...


class Retracing(Protocol):
    """Returns to a position by playing its episode again, so it must record every new seed."""

    def note_reseeding(self, reseeding: "Reseeding") -> None: ...


class Reseeding(copying.Shared):
    """One seeding of the generators of something that is `Retracing`."""

    def __init__(self, seed: int, shared: Container[int]):
        self._seed, self._shared = seed, shared

    def repeat(self, root: Retracing) -> None:
        Own(root, self._shared).reseed(self._seed)


class _Kind(NamedTuple):
    """What a class of objects has to do with chance."""

    is_constant: bool
    is_generator: bool
    keeps_chance: bool
    retraces: bool
    #: Returns the objects that one refers to, but not the modules and classes of its code.
    parts: Callable[[Any], Iterable[Any]]


def _function_parts(function: types.FunctionType) -> Iterable[Any]:
    return *(function.__closure__ or ()), function.__defaults__, function.__kwdefaults__


def _array_parts(array: np.ndarray) -> Iterable[Any]:
    return array.flat if array.dtype.hasobject else ()


def _classify(kind: type) -> _Kind:
    parts: Callable[[Any], Iterable[Any]] = gc.get_referents
    if kind is types.FunctionType:
        parts = _function_parts
    elif issubclass(kind, np.ndarray):
        parts = _array_parts
    elif issubclass(kind, (*_GENERATORS, snapshots.Snapshotter, types.FrameType)):
        parts = lambda value: ()  # noqa: E731
    offered = protocols.offers(kind, KeepsChance), protocols.offers(kind, Retracing)
    return _Kind(copying.is_constant(kind), issubclass(kind, _GENERATORS), *offered, parts)


_kind_of: Callable[[type], _Kind] = functools.lru_cache(4096)(_classify)


def walk(
    root: Any, skipped: Container[int] = (), into_retracing: bool = True
) -> dict[int, tuple[Any, Any]]:
    """Returns each mutable object that `root` can reach, with the one that holds it, by `id`.

    Args:
        root: where to start.
        skipped: the ids of objects to leave out, with all that only they lead to.
        into_retracing: whether to look inside other objects that are `Retracing`.
    """
    found: dict[int, tuple[Any, Any]] = {id(root): (root, None)}
    pending = [root]
    for holder in pending:  # It grows as it is read.
        for part in _kind_of(type(holder)).parts(holder):
            kind = _kind_of(type(part))
            if not kind.is_constant and id(part) not in found and id(part) not in skipped:
                found[id(part)] = part, holder
                if into_retracing or not kind.retraces:
                    pending.append(part)
    return found


def _memory(generator: Any) -> Iterator[Any]:
    """Yields windows on the memory in which a generator keeps its state. They are only read.

    Asking a Mersenne Twister for its state costs more than a step of most small environments. Of
    its 624 words three are enough, with the position among them: a draw moves that, or renews all.
    """
    start = id(generator) + object.__basicsize__
    size = type(generator).__basicsize__ - object.__basicsize__
    if isinstance(generator, random.Random):  # The position comes before the words.
        size = 4 * 4
    elif isinstance(generator, np.random.MT19937):  # It comes after them.
        start, size = generator.ctypes.state_address + 621 * 4, 4 * 4
    yield (ctypes.c_char * size).from_address(start)
    if isinstance(generator, np.random.RandomState):  # It holds only a spare normal deviate itself.
        yield from _memory(generator._bit_generator)


def _seed(generator: Any, seed: int) -> None:
    if isinstance(generator, random.Random):
        generator.seed(seed)
    elif isinstance(generator, np.random.BitGenerator):
        generator.state = type(generator)(seed).state
    elif isinstance(generator._bit_generator, np.random.MT19937):
        generator.seed(seed >> 32)
    else:
        generator.set_state(type(generator._bit_generator)(seed).state)


class _Watched:
    """Some generators, whose `fingerprint` changes with any draw from them."""

    def __init__(self, generators: list[Any]):
        self.generators = generators
        self._windows = [window for each in generators for window in _memory(each)]
        self._pythons: list[Any] = [each for each in generators if isinstance(each, random.Random)]

    def fingerprint(self) -> list[Any]:
        return [*map(_BYTES_OF, self._windows), *map(_SPARE_DEVIATE_OF, self._pythons)]


def watch(first: _Watched, second: _Watched) -> Callable[[], bool]:
    """Returns a function that says whether both fingerprints are still what they are now."""
    windows = [(window, window.raw) for window in first._windows + second._windows]
    deviates = [(each, each.gauss_next) for each in first._pythons + second._pythons]

    def is_unused() -> bool:  # A search calls it after every step, and plain loops are quickest.
        for window, raw in windows:
            if window.raw != raw:
                return False
        for generator, deviate in deviates:  # noqa: SIM110
            if generator.gauss_next != deviate:
                return False
        return True

    return is_unused


def _seed_each(generators: list[Any], seed: int) -> None:
    for number, generator in enumerate(generators):
        _seed(generator, seeding.derive(seed, number))


class Own(_Watched):
    """The generators that an object can reach, through wrappers, spaces and closures.

    Attributes:
        is_opaque: whether some part `KeepsChance`, whose use no fingerprint shows.
    """

    def __init__(self, root: Any, shared: Container[int]):
        """`shared` has the ids of the objects that are not the root's alone, which are left out."""
        found = walk(root, shared, into_retracing=False)
        kinds = [(value, _kind_of(type(value))) for value, _ in found.values()]
        self._root, self._shared = root, shared
        self._direct = [value for value, kind in kinds if kind.is_generator]
        self._keepers = [value for value, kind in kinds if kind.keeps_chance]
        self._inner = [Own(value, shared) for value, kind in kinds[1:] if kind.retraces]
        self.is_opaque: bool = bool(self._keepers) or any(each.is_opaque for each in self._inner)
        # Each reference on the way from the root to any of these: the holder's way of listing its
        # parts, the holder, the part's id, and the part, which keeps that id from being reused.
        self._links: list[tuple[Any, Any, int, Any]] = []
        for part in *self._direct, *self._keepers, *(each._root for each in self._inner):
            while part is not root and id(part) in found:
                _, holder = found.pop(id(part))
                self._links.append((_kind_of(type(holder)).parts, holder, id(part), part))
                part = holder
        self._links += [link for each in self._inner for link in each._links]
        super().__init__(self._direct + [x for each in self._inner for x in each.generators])

    def is_current(self, root: Any) -> bool:
        """Whether `root` still holds these generators. A reset or a restore may replace them."""
        for parts, holder, wanted, _ in self._links:
            if wanted not in map(id, parts(holder)):
                return False
        return root is self._root

    def reseed(self, seed: int) -> None:
        _seed_each(self._direct, seed)
        for number, keeper in enumerate(self._keepers):
            keeper.reseed_chance(seeding.derive(seed, "keeper", number))
        for number, inner in enumerate(self._inner):
            inner.reseed(seeding.derive(seed, "inner", number))
        if _kind_of(type(self._root)).retraces:
            self._root.note_reseeding(Reseeding(seed, self._shared))


class Common(_Watched):
    """The generators that a copy of an environment has in common with the original.

    Those are Python's and NumPy's global ones, any on the classes of its parts or in their modules,
    and any in the parts that copying did not duplicate.

    Attributes:
        shared: those parts, by `id`.
    """

    def __init__(self, copy: Any, original: Any):
        parts, originals = [value for value, _ in walk(copy).values()], walk(original)
        self.shared = {id(part): part for part in parts if id(part) in originals}
        kinds = dict.fromkeys(base for part in parts for base in type(part).__mro__)
        modules = dict.fromkeys(sys.modules.get(kind.__module__, random) for kind in kinds)
        values = [vars(random)["_inst"], vars(np.random.mtrand)["_rand"], *self.shared.values()]
        values += [value for owner in (*kinds, *modules) for value in vars(owner).values()]
        values = [x.bit_generator if type(x) is np.random.Generator else x for x in values]
        found = {id(x): x for x in values if issubclass(type(x), _GENERATORS)}
        super().__init__(list(found.values()))
        self._saved: tuple[Any, list[Any]] = None, []

    def reseed(self, seed: int) -> None:
        _seed_each(self.generators, seed)

    def save(self) -> tuple[Any, list[Any]]:
        """Returns their fingerprint and their states. The states are read only if they changed."""
        if (fingerprint := self.fingerprint()) != self._saved[0]:
            self._saved = fingerprint, list(map(get_state, self.generators))
        return self._saved

    def load(self, saved: tuple[Any, list[Any]]) -> None:
        """Puts them back as `save` found them."""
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
