"""Making and seeding Kaggle's engines."""

import contextlib
import functools
import io
import json
import random
import sys
import types
from collections.abc import Iterator
from typing import Any

from mrl.base import errors, lazy, seeding


@functools.cache
def library() -> Any:
    with contextlib.redirect_stderr(io.StringIO()):  # With football comes Gym, and its notice.
        return lazy.require("kaggle_environments", "kaggle")


def names() -> list[str]:
    """Returns the installed games."""
    return sorted({*library().environments, *getattr(library().core, "_lazy_environments", ())})


def _validate(data: Any, schema: Any) -> None:
    """Kaggle's checks the schema itself at every move, which is most of a small game's time."""
    _validator(json.dumps(schema)).validate(data)


@functools.lru_cache(256)
def _validator(schema: str) -> Any:
    import jsonschema

    return jsonschema.validators.validator_for(loaded := json.loads(schema))(loaded)


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds all that Kaggle's code draws on. The bandits have the system's generator."""
    utils = library().utils
    bandits: Any = sys.modules.get(
        "kaggle_environments.envs.mab.mab", types.SimpleNamespace(random=None)
    )
    system, bandits.random = bandits.random, random
    checker, utils.jsonschema = utils.jsonschema, types.SimpleNamespace(validate=_validate)
    try:
        with seeding.global_generators(seed):
            yield
    finally:
        bandits.random, utils.jsonschema = system, checker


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
