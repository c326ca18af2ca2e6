"""Finds the modules of this package that a submission needs."""

import ast
import pathlib
import sys
from collections.abc import Iterable, Iterator

import mrl
from mrl.agents.export import loading
from mrl.base import errors

_ROOT = pathlib.Path(mrl.__file__).parent.parent
_AT_HAND = {*sys.stdlib_module_names, "numpy", "numba", *loading.REPLACED}


def _path(name: str) -> pathlib.Path | None:
    stem = _ROOT.joinpath(*name.split("."))
    # A folder's own listing tells `Features` from `features` on any file system.
    exists = stem.parent.is_dir() and stem.name in {each.stem for each in stem.parent.iterdir()}
    paths = stem / "__init__.py", stem.with_suffix(".py")
    return next((path for path in paths if exists and path.is_file()), None)


def imports(source: str) -> Iterator[str]:
    """Yields the modules whose contents a module uses as it loads."""
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name.startswith("mrl.") and _path(name) else node.module


def collect(roots: Iterable[str]) -> dict[str, str]:
    """Returns the source of each module, and of all that they import. Other packages are empty."""
    found: dict[str, str] = {}
    waiting = [loading.STAND_INS, loading.BINDING, *roots]
    while waiting:
        name = waiting.pop()
        if name in found or {name, name.partition(".")[0]} & _AT_HAND:
            continue
        path = _path(name) if name.startswith("mrl.") else None
        if path is None:
            raise errors.UsageError(f"it needs {name}, which a submission cannot hold")
        found[name] = path.read_text("utf-8")
        waiting += imports(found[name])
    packages = {name.rsplit(".", up)[0] for name in found for up in range(name.count(".") + 1)}
    return {name: found.get(name, "") for name in sorted(packages)}
