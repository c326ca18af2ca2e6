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

from mrl.base import errors, lazy, seeding
from mrl.fighters import structs

SEED_KEYS = "seed", "randomSeed"
_NOT_LOADED = types.SimpleNamespace(random=None)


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


def to_struct(entries: dict[str, Any]) -> Any:
    """Returns a dict's entries in Kaggle's own `Struct`, which is what interpreters expect."""
    return library().utils.Struct(**entries)


#: Returns a copy of JSON values in Kaggle's `Struct`s, as Kaggle's slower `structify` does.
structify = structs.copier(to_struct, lambda value: value)


def validator(schema: Any) -> Any:
    """Returns the `jsonschema` validator of a schema, which is made once for each schema.

    `jsonschema.validate` checks the schema itself on every call, which takes most of a small game's
    time.
    """
    return _validator(json.dumps(schema))


@functools.lru_cache(256)
def _validator(schema: str) -> Any:
    import jsonschema

    return jsonschema.validators.validator_for(loaded := json.loads(schema))(loaded)


_CACHED_JSONSCHEMA = types.SimpleNamespace(
    validate=lambda data, schema: validator(schema).validate(data)
)


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds every random generator that Kaggle's code uses, and caches its validators, in a block.

    The bandit game uses `SystemRandom`, which cannot be seeded, so it gets the `random` module.
    """
    utils = library().utils
    bandits: Any = sys.modules.get("kaggle_environments.envs.mab.mab", _NOT_LOADED)
    originals = bandits.random, utils.jsonschema
    bandits.random, utils.jsonschema = random, _CACHED_JSONSCHEMA
    try:
        with seeding.global_generators(seed):
            yield
    finally:
        bandits.random, utils.jsonschema = originals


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
