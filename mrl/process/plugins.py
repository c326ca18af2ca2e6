"""Users' files and modules that register games and fighters."""

import importlib
import os
import pathlib
import pickle
import re
import sys
import traceback
import types
from typing import Any, NamedTuple

from mrl.base import errors
from mrl.process import inheritance, sources


class _Plugin(NamedTuple):
    path: str | None  # A module that is imported by its name has none.
    source: bytes
    version: str = ""


_loaded: dict[str, _Plugin] = {}  # By the name of its module.


def load(plugin: str) -> None:
    """Runs a Python file, or imports a module. Either may import its neighbours."""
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


def has_raised(error: BaseException) -> bool:
    """Whether an exception came out of a plugin's code."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_globals.get("__name__") in _loaded for frame, _ in frames)


def versions() -> dict[str, str]:
    """Returns a hash of each one's text, and of the neighbouring files that it imports."""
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
    kernels = {name: x for name, x in scope.items() if type(x).__name__ == "CPUDispatcher"}
    return dict(_loaded), inheritance.dumps(kernels)


def receive(packed: Any) -> None:
    """Takes what `pack` returned in the caller's process. Files come with it, and need no disk."""
    for name, plugin in packed[0].items():
        if _loaded.get(name) != plugin:
            _run(name, plugin)
    vars(sys.modules["__main__"]).update(pickle.loads(packed[1]))
