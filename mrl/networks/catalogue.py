"""Networks by name. Each is a torso, to which an agent adds its own heads."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

from mrl.base import errors, registry, settings

T = TypeVar("T")
NETWORKS = registry.Registry("network", is_inherited=True)


def register(name: str, *, summary: str | None = None) -> Callable[[T], T]:
    """A decorator that names a function which returns a new Sonnet module, or a class of them.

    `--agent_config=network=NAME` then gives it to an agent. The module turns observations into
    features, and is seeded by the run. An argument that is named like one of the agent's settings,
    such as `hidden_sizes`, is given that; others are set by `network=NAME:key=value`. Registering
    a name of yours again replaces it.

    Two more arguments are filled in. `w_init` is a seeded initialiser. A function that takes
    `board` is given a shape [H, W, C], and its module gets flat rows that begin with one.

    Args:
        name: letters, digits, `_` and `-`.
        summary: for `mrl describe`; by default the first line of the docstring.
    """
    registry.check_name(name)

    def add(target: T) -> T:
        NETWORKS.register(name, target, summary, "a network of yours")
        return target

    return add


for _name, _summary in (
    ("mlp", "dense layers of hidden_sizes"),
    ("squared", "the same, with the first one's outputs squared"),
    ("conv", "convolutions, and then those layers"),
    ("tower", "residual blocks of convolutions, and then those layers"),
):
    register(_name, summary=_summary)(f"mrl.networks.torsos:{_name}")


def split(description: str) -> tuple[str, dict[str, Any]]:
    """Reads `name` or `name:key=value,key=value`."""
    name, _, options = description.partition(":")
    return name, settings.parse(re.split(r",(?=\s*\w+\s*=)", options) if options else ())


def check(description: str) -> None:
    """Refuses an unknown name or option."""
    name, options = split(description)
    if name not in NETWORKS:
        raise errors.unknown("network", name, NETWORKS.summaries)
    if options:
        known = inspect.signature(NETWORKS[name]).parameters
        for key in options.keys() - known.keys():
            raise errors.unknown(f"{name} setting", key, known)
