"""Making and seeding Kaggle's engines."""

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

from mrl.base import errors, lazy, seeding

SEED_KEYS = "seed", "randomSeed"


@functools.cache
def library() -> Any:
    with contextlib.redirect_stderr(io.StringIO()):  # With football comes Gym, and its notice.
        return lazy.require("kaggle_environments", "kaggle")


def names() -> list[str]:
    """Returns the installed games."""
    return sorted({*library().environments, *getattr(library().core, "_lazy_environments", ())})


def has(name: str) -> bool:
    """Whether kaggle-environments is installed and has a game."""
    return importlib.util.find_spec("kaggle_environments") is not None and name in names()


def _validate(data: Any, schema: Any) -> None:
    """Kaggle's checks the schema itself at every move, which is most of a small game's time."""
    _validator(json.dumps(schema)).validate(data)


@functools.lru_cache(256)
def _validator(schema: str) -> Any:
    import jsonschema

    return jsonschema.validators.validator_for(loaded := json.loads(schema))(loaded)


@contextlib.contextmanager
def cached_schemas() -> Iterator[None]:
    """Makes Kaggle's code check each schema once, and not again with every value."""
    utils = library().utils
    checker, utils.jsonschema = utils.jsonschema, types.SimpleNamespace(validate=_validate)
    try:
        yield
    finally:
        utils.jsonschema = checker


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds all that Kaggle's code draws on. The bandits have the system's generator."""
    library()
    bandits: Any = sys.modules.get(
        "kaggle_environments.envs.mab.mab", types.SimpleNamespace(random=None)
    )
    system, bandits.random = bandits.random, random
    try:
        with cached_schemas(), seeding.global_generators(seed):
            yield
    finally:
        bandits.random = system


def make(name: str, configuration: dict[str, Any], seed: int = 0) -> Any:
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
    """Returns an engine to look at, and not to play in. Some take seconds to make."""
    return make(name, {})


def shown_configuration(name: str, configuration: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a configuration without the seed that Kaggle's runner would not have shown.

    Kaggle gives its games no seed. Some engines then draw one and publish it, as Halite's does, and
    bots may see that. In all other games they see the key's default, or no such key.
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
