"""Public names that load on first use, so that a package imports without TensorFlow."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any

from mrl.base import errors


def require(module: str, extra: str) -> Any:
    """Imports a library that an extra brings, or says how to install it."""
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
    """Returns a package's `__getattr__`, given the submodule that holds each name."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return load(f"{package}.{modules[name]}:{name}")

    return find
