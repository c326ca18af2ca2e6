"""Loads plugins: users' files and modules that register games, agents, networks or fighters."""

import importlib
import os
import pathlib
import pickle
import re
import sys
import traceback
import types
from typing import NamedTuple

from mrl.base import errors, inheritance, sources


class _Plugin(NamedTuple):
    path: str | None  # `None` for a module that is imported by its name.
    source: bytes
    version: str = ""


_loaded: dict[str, _Plugin] = {}  # By the name of each plugin's module.


def load(plugin: str) -> None:
    """Runs a Python file or imports a module, so that the names which it registers can be used.

    This is what `--plugin` does. Worker processes load the same plugins.

    Args:
        plugin: The path of a file, such as `my_game.py`, or the name of a module, such as
            `mrl.examples.othello`. A file may import the files beside it, and a module may be in
            the current folder.

    Raises:
        UsageError: There is no such file or module, or running it raised an exception.
    """
    if os.path.isfile(plugin):
        path = pathlib.Path(plugin).absolute()
        name = "mrl_plugin_" + re.sub(r"\W", "_", path.stem)
        while name in _loaded and _loaded[name].path != str(path):
            name += "_"
        _run(name, _Plugin(str(path), path.read_bytes(), sources.of_file(path, path.parent)))
    elif re.fullmatch(r"\w+(\.\w+)*", plugin) and not plugin.endswith(".py"):
        _run(plugin, _Plugin(None, b""))
        _loaded[plugin] = _Plugin(None, b"", sources.of_module(sys.modules[plugin]))
    else:
        raise errors.UsageError(f"there is no Python file {plugin!r}")


def names() -> list[str]:
    """Returns the files and modules that were loaded."""
    return [plugin.path or name for name, plugin in _loaded.items()]


def raised_in_plugin(error: BaseException) -> bool:
    """Whether an exception came out of a plugin's code."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_globals.get("__name__") in _loaded for frame, _ in frames)


def versions() -> dict[str, str]:
    """Returns a hash for each plugin, of its source and of the files beside it that it imports."""
    return {plugin.path or name: plugin.version for name, plugin in _loaded.items()}


def _run(name: str, plugin: _Plugin) -> None:
    folder = os.path.dirname(plugin.path) if plugin.path else os.getcwd()
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        if plugin.path is None:
            importlib.import_module(name)
        else:
            module = sys.modules[name] = types.ModuleType(name)
            module.__file__ = plugin.path
            exec(compile(plugin.source, plugin.path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise errors.UsageError(
            f"{plugin.path or name} failed ({errors.located(error)})"
        ) from error
    _loaded[name] = plugin


def pack() -> tuple[dict[str, _Plugin], bytes]:
    """Returns what a worker needs of the user's code: the plugins, and a script's own kernels.

    A game finds its kernels in their module, which for a script or a notebook is `__main__`.
    """
    scope = vars(sys.modules["__main__"])
    numba = sys.modules.get("numba")  # A script that has not imported Numba has no kernels.
    kernels = {name: x for name, x in scope.items() if numba and numba.extending.is_jitted(x)}
    return dict(_loaded), inheritance.dumps(kernels)


def receive(packed: tuple[dict[str, _Plugin], bytes]) -> None:
    """Loads, in a worker, what `pack` returned. A file's source is included: no disk is read."""
    for name, plugin in packed[0].items():
        if _loaded.get(name) != plugin:
            _run(name, plugin)
    vars(sys.modules["__main__"]).update(pickle.loads(packed[1]))
