"""Copies the entries of registries, both mrl's and other libraries', to new worker processes."""

import contextlib
import functools
import io
import pickle
from collections.abc import Callable, MutableMapping
from typing import Any

from mrl.base import errors

#: The pickled entries of each registry. An entry that could not be pickled has the reason, as text.
Packed = dict[str, dict[str, bytes | str]]

_registries: dict[str, MutableMapping[str, Any]] = {}
_inherited: Packed = {}


def share(name: str, registry: MutableMapping[str, Any]) -> None:
    """Marks a registry to be sent to workers. A worker calls `claim` when it needs an entry."""
    _registries[name] = registry


def join(name: str, registry: MutableMapping[str, Any]) -> None:
    """Calls `share`, and in a worker also adds the parent's entries that the registry lacks."""
    share(name, registry)
    for key in unclaimed(name):
        if key not in registry:
            with contextlib.suppress(errors.UsageError):  # A later `claim` reports the failure.
                claim(name, key)


def unclaimed(name: str) -> list[str]:
    """In a worker, returns the keys of the parent's entries that have not been unpickled yet."""
    return list(_inherited.get(name, ()))


def claim(name: str, key: str) -> None:
    """In a worker, unpickles the parent's entry `key`, if any, into the registry `name`.

    The parent's entry replaces an existing one, since the parent may have overridden a library's.

    Raises:
        UsageError: If the entry could not be pickled or unpickled.
    """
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
    """Pickles a value for a worker, with the code of anything defined in a script or notebook."""
    import cloudpickle  # Imported late: exported bots include this module, and have only NumPy.

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            if isinstance(obj, functools._lru_cache_wrapper) and obj.__module__ == "__main__":
                return _with_lru_cache, (obj.__wrapped__, obj.cache_parameters())
            return super().reducer_override(obj)

    Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def _with_lru_cache(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def pack() -> Packed:
    """Pickles every entry of the shared registries separately, so one failure affects no other."""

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
    """In a worker, stores the entries that `pack` returned in the parent process."""
    _inherited.update(packed)
