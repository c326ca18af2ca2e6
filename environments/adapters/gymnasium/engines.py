"""Finding, making and seeding the environments of Gymnasium and PettingZoo."""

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


def imported(name: str) -> str:
    """Takes `Name-v0` or `module:Name-v0`, imports the module that registers it, and returns it."""
    module, _, name = name.rpartition(":")
    if module:
        if os.getcwd() not in sys.path:  # A command, unlike `python`, would not look there.
            sys.path.append(os.getcwd())
        try:
            importlib.import_module(module)
        except Exception as error:
            raise errors.UsageError(f"cannot import {module} ({errors.summary(error)})") from error
    return name


def made(name: str, make: Callable[..., T], config: dict[str, Any]) -> T:
    try:
        return make(**copying.clone(config))
    except Exception as error:  # An environment may raise anything at a setting that it lacks.
        raise errors.UsageError(f"cannot make {name} ({errors.summary(error)})") from error


@contextlib.contextmanager
def blaming(name: str, config: dict[str, Any]) -> Iterator[None]:
    """Environments seldom check their settings until they first use them."""
    try:
        yield
    except Exception as error:
        if isinstance(error, errors.Error) or not config:
            raise
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{errors.summary(error)}, at {place.filename}:{place.lineno}"
        raise errors.UsageError(f"{name} fails with {config} ({cause})") from error


def simple_spaces(values: Iterable[Any]) -> list[Any]:
    """Returns the spaces among some values, each once, with a nested one as its parts."""

    def parts(value: Any) -> Iterator[Any]:
        if isinstance(value, spaces.spaces.Dict | spaces.spaces.Tuple):
            inner = value.spaces
            for part in inner.values() if isinstance(inner, dict) else inner:
                yield from parts(part)
        elif isinstance(value, spaces.spaces.Space):
            yield value

    return list({id(part): part for value in values for part in parts(value)}.values())


def reset(environment: Any, its_spaces: Iterable[Any], seed: int) -> Any:
    """Starts the episode of a 32-bit seed. Some environments draw on their spaces' generators."""
    for number, space in enumerate(its_spaces):
        space.seed(seeding.derive(seed, number) % _INT32)
    try:
        return environment.reset(seed=seed)
    except Exception:
        if seed < _INT32:
            raise
    # Engines in C often take a signed 32-bit seed, and have no common way of saying so.
    return environment.reset(seed=seed % _INT32)
