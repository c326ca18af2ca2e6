"""Lazy imports, which let a package be imported without TensorFlow or an optional library."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any

from mrl.base import errors

#: The functions that a lower layer needs from a higher one. `mrl/__init__.py` sets them.
PROVIDERS: dict[str, Callable[..., Any]] = {}


def require(module: str, extra: str) -> Any:
    """Imports an optional module, or raises a `UsageError` that names the `extra` to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise errors.UsageError(
            f"{error.name} is not installed; in a clone of mrl, run: pip install '.[{extra}]'"
        ) from None


def load(path: str) -> Any:
    """Imports `package.module` or `package.module:attribute`."""
    module, _, attribute = path.partition(":")
    loaded = importlib.import_module(module)
    return getattr(loaded, attribute) if attribute else loaded


def attributes(package: str, modules: Mapping[str, str]) -> Callable[[str], Any]:
    """Returns a module-level `__getattr__` that imports each public name on first use.

    Args:
        package: The package's `__name__`.
        modules: A mapping from each lazy name to the submodule that defines it.
    """

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return load(f"{package}.{modules[name]}:{name}")

    return find
