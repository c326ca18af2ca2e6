"""Makes and seeds Kaggle's engines."""

import contextlib
import functools
import importlib.util
import io
import json
import random
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any
from unittest import mock

from mrl.base import errors, lazy, seeding

SEED_KEYS = "seed", "randomSeed"


@functools.cache
def library() -> types.ModuleType:
    """Imports `kaggle_environments`, or raises `UsageError` with the command to install it."""
    with contextlib.redirect_stderr(io.StringIO()):  # Football imports Gym, which prints a notice.
        return lazy.require("kaggle_environments", "kaggle")


def names() -> list[str]:
    """Returns the names of the games in the installed `kaggle_environments`."""
    return sorted({*library().environments, *getattr(library().core, "_lazy_environments", ())})


def has(name: str) -> bool:
    """Returns whether `kaggle_environments` is installed and has the game `name`."""
    return importlib.util.find_spec("kaggle_environments") is not None and name in names()


def _validate(data: Any, schema: Any) -> None:
    """Replaces `jsonschema.validate` with a validator that is cached for each schema.

    The original checks the schema itself on every move, which takes most of a small game's time.
    """
    _validator(json.dumps(schema)).validate(data)


@functools.lru_cache(256)
def _validator(schema: str) -> Any:
    import jsonschema

    return jsonschema.validators.validator_for(loaded := json.loads(schema))(loaded)


def cached_schemas() -> contextlib.AbstractContextManager[Any]:
    """Returns a context in which Kaggle's code reuses one validator for each schema."""
    stand_in = types.SimpleNamespace(validate=_validate)
    return mock.patch.object(library().utils, "jsonschema", stand_in)


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds every random generator that Kaggle's code uses, within the block.

    The bandit game uses `SystemRandom`, which cannot be seeded, so it gets the `random` module.
    """
    library()
    not_loaded = types.SimpleNamespace(random=None)
    bandits = sys.modules.get("kaggle_environments.envs.mab.mab", not_loaded)
    seeded_bandits = mock.patch.object(bandits, "random", random)
    with seeded_bandits, cached_schemas(), seeding.global_generators(seed):
        yield


def make(name: str, configuration: dict[str, Any], seed: int = 0) -> Any:
    """Returns a new engine of a game, made under `seed`. Any failure raises `UsageError`."""
    if name not in names():
        raise errors.unknown("Kaggle game", name, names())
    try:
        with seeded(seed):
            return library().make(name, configuration)
    except Exception as error:  # A game may need a library or a program that is not there.
        cause = str(error).partition("\n")[0] or errors.summary(error)
        raise errors.UsageError(f"Kaggle cannot make {name} ({cause[:300]})") from error


@functools.cache
def sample(name: str) -> Any:
    """Returns a cached engine for reading a game's specification and agents, never for playing.

    Some engines take seconds to make.
    """
    return make(name, {})


def shown_configuration(name: str, configuration: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the configuration that agents may see, without a seed that Kaggle would hide.

    Kaggle's runner gives its games no seed. Some engines, such as Halite's, then draw a seed and
    publish it, so bots may see that seed. In all other games bots see the key's default, or no such
    key.
    """
    shown = dict(configuration)
    for key in SEED_KEYS:
        if shown.get(key) is not None and key in sample(name).specification.configuration:
            unseeded = sample(name).configuration
            if key not in unseeded:
                del shown[key]
            elif unseeded[key] == sample(name).specification.configuration[key].get("default"):
                shown[key] = unseeded[key]
    return shown
