"""The registry of torsos, which the setting `network=NAME` chooses from."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

from mrl.base import errors, registry, settings

T = TypeVar("T")
NETWORKS = registry.Registry("network", is_inherited=True)


def register(name: str, *, summary: str | None = None) -> Callable[[T], T]:
    """A decorator that registers a torso: a Sonnet module class, or a function that returns one.

    `--agent_config=network=NAME` gives the torso to any built-in agent, which adds its own heads.
    The module is called with a batch of observations, and returns features [B, F]:

    - The observations have the structure of the environment's spec (of an `OLT`, its `observation`
      part), in float32, with categories one-hot and bytes scaled. `networks.flatten` joins a dict
      or a tuple into one tensor. A module with the attribute `raw_inputs = True` instead gets them
      exactly as the spec has them.
    - `is_training` is passed if `__call__` has an argument of that name.
    - Every variable must be reachable through the module's attributes.

    The constructor's arguments `hidden_sizes`, `filters`, `blocks` and `activation` get the agent's
    settings of those names. Others are set by `network=NAME:key=value`. An argument `w_init` gets a
    seeded initialiser. An argument `board` gets a shape [H, W, C], and the module is then called
    with flat observations [B, D] that start with such a board. An argument `layout` gets the
    observations' `EntityLayout`.

    Args:
        name: letters, digits, `_` and `-`. Registering a name of yours again replaces it.
        summary: the line that `mrl describe` prints; by default the docstring's first line.
    """
    registry.check_name(name)

    def add(target: T) -> T:
        NETWORKS.register(name, target, summary, "a network of yours")
        return target

    return add


for _name, _summary in (
    ("mlp", "dense layers of hidden_sizes"),
    ("squared", "dense layers, with the first layer's outputs squared"),
    ("conv", "convolutions, followed by dense layers"),
    ("tower", "residual blocks of convolutions, followed by dense layers"),
):
    register(_name, summary=_summary)(f"mrl.networks.torsos:{_name}")
register("attention", summary="a small transformer over sets of entities")(
    "mrl.networks.attention:Attention"
)


def split(description: str) -> tuple[str, dict[str, Any]]:
    """Splits `name` or `name:key=value,key=value` into the name and its options."""
    name, _, options = description.partition(":")
    return name, settings.parse(re.split(r",(?=\s*\w+\s*=)", options) if options else ())


def parameters(make: Callable[..., Any]) -> list[str]:
    """Returns the names of the arguments of a registered function or class."""
    if inspect.isclass(make):  # Sonnet's metaclass hides the constructor's signature.
        return list(inspect.signature(make.__init__).parameters)[1:]
    return list(inspect.signature(make).parameters)


def check(description: str, known: registry.Registry = NETWORKS) -> None:
    """Refuses a name that is not `known`, or an option that its constructor lacks."""
    name, options = split(description)
    if name not in known:
        raise errors.unknown(known.kind, name, known.summaries)
    if options:
        taken = parameters(known[name])
        for key in options.keys() - set(taken):
            raise errors.unknown(f"{name} setting", key, taken)
