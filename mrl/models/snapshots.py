"""Snapshots of any environment, a hundred times cheaper than a deep copy.

A snapshot lists every mutable object that the environment can reach, with its contents. Restoring
writes them back into the same objects, so closures and shared references stay as they were.
"""

import collections
import ctypes
import random
import types
from collections.abc import Callable, Iterable
from typing import Any

import dm_env
import numpy as np
from acme.utils import loggers

from mrl.base import copying, protocols
from mrl.interfaces import fighter, table

Snapshot = list[tuple[Callable[[Any, Any], None], Any, Any]]  # (write, object, contents)

_LARGE_BYTES = 1 << 16  # From this size on, snapshots share an array that has not changed.
_SCALARS = frozenset({bool, int, float, str, type(None), np.int32, np.int64, np.float64})
_TWISTER_BYTES = 625 * 4  # MT19937's words and its position among them.


class OpaqueError(Exception):
    """Raised when an object keeps state that only its own copying methods can reach."""


class _MersenneTwisterCache:
    """Reads or writes a `RandomState` only if it has changed: either costs ten steps of Catch."""

    def __init__(self, generator: np.random.RandomState):
        self._generator = generator
        address = generator._bit_generator.ctypes.state_address
        self._words = (ctypes.c_char * _TWISTER_BYTES).from_address(address)
        self._cached: tuple[bytes, Any] = (b"", None)

    def _has_changed(self) -> bool:
        # A spare normal deviate can be used up without touching the words.
        return self._words.raw != self._cached[0] or self._cached[1]["has_gauss"]

    def read(self) -> tuple[bytes, Any]:
        if self._has_changed():
            self._cached = (self._words.raw, self._generator.get_state(legacy=False))
        return self._cached

    def write(self, saved: tuple[bytes, Any]) -> None:
        if saved is not self._cached or self._has_changed():
            self._generator.set_state(saved[1])
            self._cached = saved


def _write_mapping(target: Any, saved: Any) -> None:
    target.clear()
    target.update(saved)


def _write_sequence(target: Any, saved: Any) -> None:
    target.clear()
    target.extend(saved)


def _write_array(target: np.ndarray, saved: np.ndarray) -> None:
    target[...] = saved


def _write_cell(cell: types.CellType, saved: Any) -> None:
    cell.cell_contents = saved


def _write_bit_generator(generator: np.random.BitGenerator, saved: Any) -> None:
    generator.state = saved


class Snapshotter:
    """Takes snapshots of one environment, skipping objects of the `constant` types."""

    def __init__(self, constant: tuple[type, ...] = ()):
        self._constant = constant
        self._twister_caches: dict[int, _MersenneTwisterCache] = {}
        self._large: dict[tuple[int, ...], np.ndarray] = {}

    def __deepcopy__(self, memo: dict[int, Any]) -> "Snapshotter":
        return Snapshotter(self._constant)  # The caches refer to the original's objects.

    def take(self, *values: Any) -> Snapshot:
        """Returns a snapshot of `values`, or raises `OpaqueError`."""
        snapshot: Snapshot = []
        seen = set()
        pending = list(values)
        for value in pending:  # The loop appends to this list.
            if type(value) in _SCALARS:  # Most values are, and this test is the quickest.
                continue
            if (read := _READER_OF[type(value)]) is not None and id(value) not in seen:
                seen.add(id(value))
                pending += read(self, value, snapshot)
        return snapshot

    # Each reader records one kind of object and returns the objects inside it.

    def _object(self, value: Any, snapshot: Snapshot) -> Iterable[Any]:
        snapshot.append((_write_mapping, attributes := value.__dict__, attributes.copy()))
        return attributes.values()

    def _mapping(self, value: Any, snapshot: Snapshot) -> Iterable[Any]:
        snapshot.append((_write_mapping, value, dict(value)))
        return value.values()

    def _set(self, value: Any, snapshot: Snapshot) -> Iterable[Any]:
        snapshot.append((_write_mapping, value, tuple(value)))
        return value

    def _sequence(self, value: Any, snapshot: Snapshot) -> Iterable[Any]:
        snapshot.append((_write_sequence, value, tuple(value)))
        return value

    def _tuple(self, value: Any, snapshot: Snapshot) -> Iterable[Any]:
        return value

    def _array(self, value: np.ndarray, snapshot: Snapshot) -> Iterable[Any]:
        if not value.flags.writeable:
            return ()
        if value.dtype.hasobject:
            snapshot.append((_write_array, value, value.copy()))
            return value.flat
        if value.nbytes < _LARGE_BYTES:
            saved = value.copy()
        else:
            last = self._large.get(value.shape)
            same = last is not None and last.dtype == value.dtype and np.array_equal(last, value)
            saved = self._large[value.shape] = last if last is not None and same else value.copy()
        snapshot.append((_write_array, value, saved))
        return ()

    def _random_state(self, value: np.random.RandomState, snapshot: Snapshot) -> Iterable[Any]:
        twister = self._twister_caches.get(id(value))
        if twister is None:
            if not isinstance(value._bit_generator, np.random.MT19937):
                snapshot.append((type(value).set_state, value, value.get_state(legacy=False)))
                return ()
            if len(self._twister_caches) >= 64:  # Some environments make a generator every episode.
                self._twister_caches.clear()
            twister = self._twister_caches[id(value)] = _MersenneTwisterCache(value)
        snapshot.append((_MersenneTwisterCache.write, twister, twister.read()))
        return ()

    def _generator(self, value: np.random.Generator, snapshot: Snapshot) -> Iterable[Any]:
        snapshot.append((_write_bit_generator, value.bit_generator, value.bit_generator.state))
        return ()

    def _python_random(self, value: random.Random, snapshot: Snapshot) -> Iterable[Any]:
        snapshot.append((type(value).setstate, value, value.getstate()))
        return ()

    def _function(self, value: types.FunctionType, snapshot: Snapshot) -> Iterable[Any]:
        cells = copying.closure(value)
        snapshot += [(_write_cell, cell, cell.cell_contents) for cell in cells]
        return [cell.cell_contents for cell in cells]

    def _method(self, value: Any, snapshot: Snapshot) -> Iterable[Any]:
        return (value.__self__,)

    def _self_snapshotting(self, value: Any, snapshot: Snapshot) -> Iterable[Any]:
        snapshot.append((type(value).restore, value, value.snapshot()))
        return ()

    def _fighter(self, value: fighter.Fighter, snapshot: Snapshot) -> Iterable[Any]:
        return () if value.stateless else self._object(value, snapshot)

    def _opaque(self, value: Any, snapshot: Snapshot) -> Iterable[Any]:
        if isinstance(value, self._constant):
            return ()
        raise OpaqueError(type(value).__name__)


_READERS: dict[type, Any] = {
    dict: Snapshotter._mapping,
    collections.OrderedDict: Snapshotter._mapping,
    collections.defaultdict: Snapshotter._mapping,
    list: Snapshotter._sequence,
    collections.deque: Snapshotter._sequence,
    bytearray: Snapshotter._sequence,
    set: Snapshotter._set,
    types.SimpleNamespace: Snapshotter._object,
    np.ndarray: Snapshotter._array,
    np.random.RandomState: Snapshotter._random_state,
    np.random.Generator: Snapshotter._generator,
    random.Random: Snapshotter._python_random,
    types.FunctionType: Snapshotter._function,
    types.MethodType: Snapshotter._method,
    types.BuiltinMethodType: Snapshotter._method,
}


def _find_reader(kind: type) -> Any:
    if copying.is_constant(kind) or issubclass(kind, loggers.Logger | Snapshotter):
        return None
    if kind in _READERS:
        return _READERS[kind]
    if issubclass(kind, tuple):
        return Snapshotter._tuple
    if issubclass(kind, dm_env.Environment | table.Table) and protocols.offers_snapshots(kind):
        return Snapshotter._self_snapshotting
    if issubclass(kind, fighter.Fighter):
        return Snapshotter._fighter
    return Snapshotter._object if copying.is_plain(kind) else Snapshotter._opaque


class _Readers(dict[type, Any]):
    """A cache of each type's reader. In the inner loop a dict is faster than a cached call."""

    def __missing__(self, kind: type) -> Any:
        return self.setdefault(kind, _find_reader(kind))


_READER_OF = _Readers()


def restore(snapshot: Snapshot) -> None:
    """Writes a snapshot's contents back into the objects from which they were read."""
    for write, target, saved in snapshot:
        write(target, saved)
