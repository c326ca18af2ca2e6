"""Helpers that import, construct and seed Gymnasium and PettingZoo environments."""

import contextlib
import importlib
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from mrl.base import copying, errors, seeding
from mrl.environments.adapters.gymnasium import spaces

T = TypeVar("T")

_INT32 = 1 << 31


def import_prefix(name: str) -> str:
    """Imports the module of `module:Name-v0`, if there is one, and returns `Name-v0`."""
    module, _, name = name.rpartition(":")
    if module:
        if os.getcwd() not in sys.path:  # Unlike `python -m`, the `mrl` script omits this folder.
            sys.path.append(os.getcwd())
        try:
            importlib.import_module(module)
        except Exception as error:
            raise errors.UsageError(f"cannot import {module} ({errors.summary(error)})") from error
    return name


def construct(name: str, make: Callable[..., T], config: dict[str, Any]) -> T:
    """Returns `make(**config)` on a copy of `config`, and reports any failure as `UsageError`."""
    try:
        return make(**copying.clone(config))
    except Exception as error:  # An unknown setting may raise any type of exception.
        raise errors.UsageError(f"cannot make {name} ({errors.summary(error)})") from error


@contextlib.contextmanager
def blame_settings(name: str, config: dict[str, Any]) -> Iterator[None]:
    """Reports an exception in the block as a `UsageError` that names the user's settings.

    Environments seldom check their settings before first using them, so an early failure is
    probably caused by `config`. If `config` is empty, the exception passes unchanged.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, errors.Error) or not config:
            raise
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{errors.summary(error)}, at {frame.filename}:{frame.lineno}"
        raise errors.UsageError(f"{name} fails with {config} ({cause})") from error


def leaf_spaces(values: Iterable[Any]) -> list[Any]:
    """Returns the distinct spaces among `values`, with each `Dict` or `Tuple` split into leaves."""

    def leaves(value: Any) -> Iterator[Any]:
        if isinstance(value, spaces.spaces.Dict | spaces.spaces.Tuple):
            inner = value.spaces
            for part in inner.values() if isinstance(inner, dict) else inner:
                yield from leaves(part)
        elif isinstance(value, spaces.spaces.Space):
            yield value

    return list({id(part): part for value in values for part in leaves(value)}.values())


def reset(environment: Any, own_spaces: Iterable[Any], seed: int) -> Any:
    """Resets an environment with a seed, and returns the result of its `reset`.

    Args:
        environment: A Gymnasium or PettingZoo environment.
        own_spaces: The spaces to seed too, since some environments sample from their spaces.
        seed: An unsigned 32-bit seed.
    """
    for number, space in enumerate(own_spaces):
        space.seed(seeding.derive(seed, number) % _INT32)
    try:
        return environment.reset(seed=seed)
    except Exception:
        if seed < _INT32:
            raise
    # Engines in C often need a signed 32-bit seed, and raise no consistent error for a larger one.
    return environment.reset(seed=seed % _INT32)
