"""Entries of registries, ours and other libraries', that a new worker process would lack."""

import contextlib
import functools
import io
import pickle
from collections.abc import MutableMapping
from typing import Any

from mrl.base import errors

#: For each registry, its pickled entries. Text in place of one says why it could not be pickled.
Packed = dict[str, dict[str, bytes | str]]

_registries: dict[str, MutableMapping[str, Any]] = {}
_inherited: Packed = {}


def share(name: str, registry: MutableMapping[str, Any]) -> None:
    """Passes a registry on to workers, which `claim` an entry when they need it."""
    _registries[name] = registry


def join(name: str, registry: MutableMapping[str, Any]) -> None:
    """Passes a registry on to workers. In a worker, first adds the entries that it lacks."""
    share(name, registry)
    for key in unclaimed(name):
        if key not in registry:
            with contextlib.suppress(errors.UsageError):  # It matters only if it is asked for.
                claim(name, key)


def unclaimed(name: str) -> list[str]:
    """In a worker, returns the keys of the caller's entries that it has not taken over."""
    return list(_inherited.get(name, ()))


def claim(name: str, key: str) -> None:
    """In a worker, makes one entry that of the caller, who may have replaced a library's own."""
    packed = _inherited.get(name, {}).get(key)
    if packed is None:
        return
    if isinstance(packed, bytes):
        try:
            _registries[name][key] = pickle.loads(packed)
            del _inherited[name][key]
            return
        except Exception as error:  # Unpickling imports the user's modules.
            packed = errors.summary(error)
    raise errors.UsageError(f"{key} cannot be sent to a worker process ({packed}); use --jobs=1")


def dumps(value: Any) -> bytes:
    """Pickles a value for a worker. What a script or a notebook defines goes with its code."""
    import cloudpickle  # Not at the top: a submission holds this module, and has only NumPy.

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            if isinstance(obj, functools._lru_cache_wrapper) and obj.__module__ == "__main__":
                return _cached, (obj.__wrapped__, obj.cache_parameters())
            return super().reducer_override(obj)

    Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def pack() -> Packed:
    """Returns all entries, each by itself, so that one which cannot travel stops no other."""

    def packed(entry: Any) -> bytes | str:
        try:
            return dumps(entry)
        except Exception as error:
            return errors.summary(error)

    return {
        name: {key: packed(entry) for key, entry in registry.items()}
        for name, registry in _registries.items()
    }


def receive(packed: Packed) -> None:
    """Takes what `pack` returned in the caller's process."""
    _inherited.update(packed)
