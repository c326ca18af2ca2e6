"""Loads a user's own files inside a submission, where nothing can be registered."""

from collections.abc import Callable, Mapping
from typing import Any

from mrl.environments import encodings

#: The packages that a plugin may import only to register things. A submission stubs them.
REGISTRIES = "mrl.environments", "mrl.agents"


def classes(recipe: Mapping[str, Any], load: Callable[[str], Any]) -> list[Any]:
    """Returns the classes of a recipe: that of the game or the encoding, and the fighter's."""
    for package in map(load, REGISTRIES):
        if not hasattr(package, "register"):  # The exporting process has the real packages.
            package.register = package.register_agent = lambda *_, **__: lambda target: target
            package.KaggleEncoding = encodings.KaggleEncoding
    return [getattr(load(module), name) for module, name in recipe["classes"]]
