"""The settings of a registered function or class, which are its keyword-only arguments."""

import inspect
import numbers
from collections.abc import Callable
from typing import Any, ClassVar

import dm_env

from mrl import interfaces
from mrl.agents import config
from mrl.agents.own import agent
from mrl.base import errors, settings
from mrl.runs import files

REQUIRED = "(required)"


class OwnConfig(config.AgentConfig):
    """Keeps its values in a dict, since a setting may have the name of one of its methods."""

    remembers = True  # It may, for all that is known.
    make: ClassVar[Callable[..., Any]]
    parameters: ClassVar[dict[str, inspect.Parameter]]
    _values: dict[str, Any]

    def __init__(self, /, **values: Any):
        settings.refuse_unknown(self.name, values, type(self))
        chosen = {key: _value(each, values) for key, each in self.parameters.items()}
        object.__setattr__(self, "_values", chosen)

    @classmethod
    def names(cls) -> list[str]:
        return list(cls.parameters)

    def as_dict(self) -> dict[str, Any]:
        return dict(self._values)

    def check(self, seating: interfaces.Seating) -> None:
        for key, value in self._values.items():
            if value is REQUIRED:
                raise errors.UsageError(
                    f"{self.name} needs a value for {key}, as in --agent_config={key}=..."
                )

    def build(
        self, seating: interfaces.Seating, environment: dm_env.Environment | None, seed: int
    ) -> interfaces.Agent:
        def make(seed: int) -> Any:
            return type(self).make(seating.spec, seed, **self._values)

        return agent.made(self.name, make, seating.spec, seed)


def _value(parameter: inspect.Parameter, values: dict[str, Any]) -> Any:
    name, default = parameter.name, parameter.default
    if name not in values:
        return REQUIRED if default is parameter.empty else default
    value = values[name]
    # A run records a function by its name, and a tuple as a list.
    if isinstance(value, str | list | dict) and value == files.recordable(default):
        return default
    if isinstance(default, tuple):
        return tuple(value) if isinstance(value, list | tuple) else (value,)
    if parameter.annotation in (int, float, bool, str):
        return value if value is default else settings.checked(name, value, parameter.annotation)
    if isinstance(default, numbers.Real) and isinstance(value, str):
        return settings.checked(name, value, bool if isinstance(default, bool) else float)
    return value


def of(name: str, make: Callable[..., Any]) -> type[config.AgentConfig]:
    """Returns the settings' class of `make(spec, seed, **settings)`."""
    signature = inspect.signature(make)
    try:
        signature.bind_partial(None, None)
    except TypeError:
        raise errors.UsageError(f"the agent {name} must take (spec, seed, *, settings)") from None
    parameters = {
        each.name: each
        for place, each in enumerate(signature.parameters.values())
        if each.kind is each.KEYWORD_ONLY or (place > 1 and each.kind is each.POSITIONAL_OR_KEYWORD)
    }
    members = {"make": staticmethod(make), "parameters": parameters}
    return OwnConfig.named(name, __doc__=make.__doc__, **members)
