"""Import paths of earlier releases, which lead to the same modules as today's."""

import importlib
import importlib.machinery
import sys
import types
from typing import Any

PATHS = {
    "mrl.cluster": "mrl.process.cluster",
    "mrl.copying": "mrl.rewinding.copying",
    "mrl.errors": "mrl.base.errors",
    "mrl.lazy": "mrl.base.lazy",
    "mrl.players": "mrl.fighters.players",
    "mrl.registry": "mrl.base.registry",
    "mrl.runs.interrupts": "mrl.process.interrupts",
    "mrl.runs.live": "mrl.training.live",
    "mrl.runs.trainer": "mrl.training.trainer",
    "mrl.search.models": "mrl.search.expanders.model",
    "mrl.seeding": "mrl.base.seeding",
    "mrl.settings": "mrl.base.settings",
    "mrl.snapshots": "mrl.rewinding.snapshots",
    "mrl.workers": "mrl.process.workers",
}


class _Finder:
    def find_spec(self, name: str, *_: Any) -> importlib.machinery.ModuleSpec | None:
        loader: Any = self
        return importlib.machinery.ModuleSpec(name, loader) if name in PATHS else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(PATHS[module.__name__])


def install() -> None:
    sys.meta_path.append(_Finder())


def attribute(name: str) -> types.ModuleType:
    """The `__getattr__` of `mrl`, for a module that importing it once brought along."""
    if f"mrl.{name}" not in PATHS:
        raise AttributeError(f"module 'mrl' has no attribute {name!r}")
    return importlib.import_module(f"mrl.{name}")
