"""Finds the modules of this package that a submission needs."""

import ast
import pathlib
import sys
from collections.abc import Iterable, Iterator

import mrl
from mrl.agents.export import loading
from mrl.base import errors

_ROOT = pathlib.Path(mrl.__file__).parent.parent
_AVAILABLE = {*sys.stdlib_module_names, "numpy", "numba", *loading.REPLACED}


def _path(name: str) -> pathlib.Path | None:
    """Returns the file of one of mrl's modules, or `None` if there is no such module."""
    stem = _ROOT.joinpath(*name.split("."))
    # The folder is listed, since some file systems do not distinguish `Features` from `features`.
    exists = stem.parent.is_dir() and stem.name in {each.stem for each in stem.parent.iterdir()}
    paths = stem / "__init__.py", stem.with_suffix(".py")
    return next((path for path in paths if exists and path.is_file()), None)


def imports(source: str) -> Iterator[str]:
    """Yields the names of the modules that a module's source imports at its top level."""
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name.startswith("mrl.") and _path(name) else node.module


def collect(roots: Iterable[str]) -> dict[str, str]:
    """Returns the sources of the modules `roots` and of all that they import, by module name.

    A parent package whose contents nothing imports gets an empty source.

    Raises:
        UsageError: A module imports a library that a submission does not have.
    """
    found: dict[str, str] = {}
    waiting = [loading.STAND_INS, loading.BINDING, *roots]
    while waiting:
        name = waiting.pop()
        if name in found or {name, name.partition(".")[0]} & _AVAILABLE:
            continue
        path = _path(name) if name.startswith("mrl.") else None
        if path is None:
            raise errors.UsageError(f"it needs {name}, which a submission cannot hold")
        found[name] = path.read_text("utf-8")
        waiting += imports(found[name])
    packages = {name.rsplit(".", up)[0] for name in found for up in range(name.count(".") + 1)}
    return {name: found.get(name, "") for name in sorted(packages)}
