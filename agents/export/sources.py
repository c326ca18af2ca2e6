"""Finds the modules of this package, and the files of a user, that a submission needs."""

import ast
import contextlib
import importlib.util
import pathlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator

import mrl
from mrl.agents.export import loading, plugins
from mrl.base import errors

_ROOT = pathlib.Path(mrl.__file__).parent.parent
_AVAILABLE = {*sys.stdlib_module_names, "numpy", "numba", *loading.REPLACED}
_AVAILABLE_TO_USERS = {"mrl", *plugins.REGISTRIES}
_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def _path(name: str) -> pathlib.Path | None:
    """Returns the file of one of mrl's modules, or `None` if there is no such module."""
    stem = _ROOT.joinpath(*name.split("."))
    # The folder is listed, since some file systems do not distinguish `Features` from `features`.
    exists = stem.parent.is_dir() and stem.name in {each.stem for each in stem.parent.iterdir()}
    paths = stem / "__init__.py", stem.with_suffix(".py")
    return next((path for path in paths if exists and path.is_file()), None)


def _users_file(name: str) -> pathlib.Path | None:
    """Returns the file of a loaded module that is a user's or an example, and otherwise `None`."""
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    is_ours = name.partition(".")[0] == "mrl"
    is_users = (
        name.startswith("mrl.examples.") if is_ours else not file.startswith(_LIBRARY_FOLDERS)
    )
    return pathlib.Path(file) if is_users and file.endswith(".py") else None


def held_name(name: str) -> str:
    """Returns the name under which a submission holds a module."""
    return name if name.partition(".")[0] == "mrl" else f"{loading.USER}.{name}"


def _imports(nodes: Iterable[ast.AST], package: str | None = None) -> Iterator[str]:
    """Yields the names of the modules that some statements of a module in `package` import."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with contextlib.suppress(ImportError):  # A relative import in a branch that never runs.
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                for name in (f"{base}.{alias.name}" for alias in node.names):
                    is_ours = name.startswith("mrl.") and _path(name)
                    yield name if is_ours or _users_file(name) else base


def _users_imports(name: str, source: str) -> Iterator[str]:
    """Yields what a user's module imports at its top level, and the user's files that it uses."""
    tree, package = ast.parse(source), sys.modules[name].__package__
    yield from filter(_users_file, [*_imports(ast.walk(tree), package), package or ""])
    for each in _imports(tree.body, package):
        if each not in _AVAILABLE_TO_USERS and each.partition(".")[0] != "kaggle_environments":
            yield each


def collect(roots: Iterable[str]) -> dict[str, str]:
    """Returns the sources of the modules `roots` and of all that they import, by `held_name`.

    A parent package whose contents nothing imports gets an empty source.

    Raises:
        UsageError: A module imports a library that a submission does not have.
    """
    found: dict[str, str] = {}
    waiting = [loading.STAND_INS, loading.BINDING, *roots]
    while waiting:
        name = waiting.pop()
        if held_name(name) in found or {name, name.partition(".")[0]} & _AVAILABLE:
            continue
        if path := _users_file(name):
            found[held_name(name)] = source = importlib.util.decode_source(path.read_bytes())
            waiting += _users_imports(name, source)
        elif name.startswith("mrl.") and (path := _path(name)):
            found[name] = path.read_text("utf-8")
            waiting += _imports(ast.parse(found[name]).body)
        else:
            raise errors.UsageError(f"it needs {name}, which a submission cannot hold")
    packages = {name.rsplit(".", up)[0] for name in found for up in range(name.count(".") + 1)}
    return {name: found.get(name, "") for name in sorted(packages)}
