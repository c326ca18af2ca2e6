"""Parsing of `key=literal` settings, and frozen dataclasses that validate their fields."""

import ast
import contextlib
import dataclasses
import json
import math
import numbers
import re
import sys
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeVar

import numpy as np

from mrl.base import errors

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_KINDS = {int: "a whole number", float: "a finite number", bool: "True or False", str: "text"}

T = TypeVar("T", bound="Settings")


def parse(pairs: Iterable[str]) -> dict[str, Any]:
    """Parses `key=literal` pairs into a dict, reading each value with `literal`."""
    values = {}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not key or not equals:
            raise errors.UsageError(f"expected key=value, got {pair!r}")
        values[key] = literal(text)
    return values


def literal(text: str) -> Any:
    """Parses a Python literal, or true, false, none or null. Any other text stays a string."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return _WORDS.get(text.lower(), text)


def literals(text: str) -> list[Any]:
    """Parses comma-separated literals. Commas inside brackets or quotes do not separate."""
    parts, depth = [""], 0
    for token in re.findall(r"""'[^']*'|"[^"]*"|.""", text, re.DOTALL):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    if depth or not all(map(str.strip, parts)):
        raise errors.UsageError(f"expected values with commas between them, got {text!r}")
    return [literal(part.strip()) for part in parts]


def bounded(default: Any, low: float = -math.inf, high: float = math.inf) -> Any:
    """Declares a `Settings` field whose value, or each item of whose tuple, is in [low, high]."""
    return dataclasses.field(default=default, metadata={"low": low, "high": high})


def checked(
    name: str, value: Any, kind: Any, low: float = -math.inf, high: float = math.inf
) -> Any:
    """Validates a setting and converts it to its annotated type.

    Args:
        name: The setting's name, for error messages.
        value: The value to validate.
        kind: The annotation: `int`, `float`, `bool`, `str`, a `Literal`, `tuple[X, ...]` or
            `X | None`. With any other annotation the value is returned unchecked.
        low: The smallest number allowed.
        high: The largest number allowed.

    Raises:
        UsageError: If the value has the wrong type or is out of bounds.
    """
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):  # Only `X | None` is used.
        return None if value is None else checked(name, value, arguments[0], low, high)
    if origin is Literal:
        if not isinstance(value, str) or value not in arguments:
            raise errors.unknown(f"value of {name}:", value, arguments)
        return value
    if origin is tuple:
        items = value if isinstance(value, list | tuple | np.ndarray) else [value]
        return tuple(checked(name, item, arguments[0], low, high) for item in items)
    if kind not in _KINDS:
        return value
    if kind in (bool, str):
        fits = isinstance(value, kind)
    elif isinstance(value, numbers.Integral):
        fits = not isinstance(value, bool)
    else:
        fits = isinstance(value, numbers.Real) and math.isfinite(value)
        fits = fits and (kind is float or value % 1 == 0)
    if not fits:
        raise errors.UsageError(f"{name} must be {_KINDS[kind]}, got {value!r}")
    if kind in (int, float) and not low <= value <= high:
        limits = f"at least {low}" if high == math.inf else f"between {low} and {high}"
        raise errors.UsageError(f"{name} must be {limits}, got {value!r}")
    largest = sys.maxsize if kind is int else sys.float_info.max
    if kind in (int, float) and high == math.inf and abs(value) > largest:
        raise errors.UsageError(f"{name} must be at most {largest:.3g} in size")
    return kind(value)


@dataclasses.dataclass(frozen=True)
class Settings:
    """A frozen dataclass whose fields are checked against their annotations and bounds."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = checked(field.name, getattr(self, field.name), field.type, **field.metadata)
            object.__setattr__(self, field.name, value)

    @classmethod
    def names(cls) -> list[str]:
        """Returns the names of the fields."""
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def pick(cls: type[T], values: Mapping[str, Any]) -> T:
        """Builds the settings from a mapping, ignoring keys that are not fields.

        Args:
            values: Values by name. A field that is missing takes its default.
        """
        return cls(**{key: values[key] for key in cls.names() if key in values})

    def as_dict(self) -> dict[str, Any]:
        """Returns each field's value, by name."""
        return {name: getattr(self, name) for name in self.names()}

    def plain(self) -> dict[str, Any]:
        """Returns `as_dict` after a round trip through JSON, without what JSON cannot hold."""
        values = {}
        for name, value in self.as_dict().items():
            with contextlib.suppress(TypeError, ValueError):
                values[name] = json.loads(json.dumps(value, allow_nan=False))
        return values


def refuse_unknown(owner: str, values: Iterable[str], *known: type[Settings]) -> None:
    """Raises `UsageError` for a key that is not a field of any of the `known` classes.

    Args:
        owner: What the settings configure, such as "search", for the error message.
        values: The keys to check.
        *known: The settings classes whose fields are valid keys.
    """
    names = [name for settings in known for name in settings.names()]
    for key in values:
        if key not in names:
            raise errors.unknown(f"{owner} setting", key, names)
