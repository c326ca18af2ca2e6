"""Imports the modules that a submission holds as text. Each submission begins with this code."""

import base64
import builtins
import importlib
import importlib.util
import sys
import threading
import zlib
from typing import Any

import numpy as np

STAND_INS = "mrl.agents.export.stand_ins"
BINDING = "mrl.agents.export.binding"
USER = "mrl.user"  # The package below which a submission holds the modules that are not mrl's.
REPLACED = ("acme", "dm_env", "tree", "mrl.kernels.cache")
_SHARE_OF_OVERAGE = 0.5  # The share of the overage time that the first move may wait for Numba.


def array(dtype: str, shape: tuple[int, ...], text: str) -> np.ndarray:
    """Decodes an array that the submission holds as compressed base-85 text."""
    return np.frombuffer(zlib.decompress(base64.b85decode(text)), dtype).reshape(shape)


class Package:
    """An import hook that serves mrl's sources under a unique name, apart from any other mrl."""

    def __init__(self, sources: dict[str, str], numba: str | None, library: Any = None):
        """Installs the hook.

        Args:
            sources: The source of each module, by its name in mrl.
            numba: The module that stands in for Numba, or `None` for Numba itself.
            library: The compiled library, if any. Another library gets another copy of the modules.
        """
        self._sources = sources
        self._replaced = dict.fromkeys(REPLACED, STAND_INS) | ({"numba": numba} if numba else {})
        contents = repr((sources, numba, library and zlib.crc32(library["code"])))
        self._root = f"mrl_{zlib.crc32(contents.encode()):08x}"
        if self._root not in sys.modules:  # A later game in this process reuses the modules.
            sys.meta_path.insert(0, self)

    def load(self, name: str) -> Any:
        """Imports a module by its name in mrl, or the stand-in for that module."""
        name = self._replaced.get(name) or self._replaced.get(name.partition(".")[0], name)
        return importlib.import_module(self._root + name.removeprefix("mrl"))

    def find_spec(self, name: str, *_: Any) -> Any:
        if name.partition(".")[0] == self._root and self._original_name(name) in self._sources:
            loader: Any = self
            return importlib.util.spec_from_loader(name, loader, is_package=True)
        return None

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        name = self._original_name(module.__name__)
        module.__file__ = f"<{name}>"
        if not any(each.startswith(f"{name}.") for each in self._sources):
            is_top_level = name.rpartition(".")[0] == USER
            module.__package__ = "" if is_top_level else module.__name__.rpartition(".")[0]
            module.__spec__.submodule_search_locations = None
        module.__builtins__ = {**vars(builtins), "__import__": self._import}
        exec(compile(self._sources[name], module.__file__, "exec"), vars(module))

    def _original_name(self, name: str) -> str:
        return "mrl" + name.removeprefix(self._root)

    def _import(
        self, name: str, scope: Any = None, _: Any = None, names: Any = (), level: int = 0
    ) -> Any:
        top = name.partition(".")[0]
        if not level and f"{USER}.{top}" in self._sources:
            name, top = f"{USER}.{name}", f"{USER}.{top}"
        elif level or top not in ("mrl", *self._replaced):
            return builtins.__import__(name, scope, None, names, level)
        module = self.load(name)
        for each in names or ():
            if f"{name}.{each}" in (*self._sources, *self._replaced):
                setattr(module, each, self.load(f"{name}.{each}"))
        return module if names else self.load(top)


class Seat:
    """Plays one game: with the compiled library, or else in Python until Numba has compiled."""

    def __init__(
        self,
        sources: dict[str, str],
        recipe: Any,
        configuration: Any,
        use_numba: bool,
        library: Any,
    ):
        self._sources, self._recipe, self._configuration = sources, recipe, configuration
        self._library, self._should_compile = library, use_numba
        self._player: Any = None
        self._compiled: Any = None

    def __call__(self, observation: Any) -> Any:
        if self._player is None:
            self._player = self._from_library(observation) or self._make(observation, STAND_INS)
        if self._should_compile:
            self._should_compile = False
            thread = threading.Thread(target=self._compile, args=(observation,), daemon=True)
            thread.start()
            thread.join(_SHARE_OF_OVERAGE * observation.get("remainingOverageTime", 60))
        if self._compiled not in (None, self._player):
            self._compiled.take_over(self._player)
            self._player = self._compiled
        return self._player(observation)

    def _make(self, observation: Any, numba: str | None) -> Any:
        load = Package(self._sources, numba, self._library).load
        kind = load(self._recipe["player"]).Player
        return kind(self._recipe, load, self._configuration, observation)

    def _from_library(self, observation: Any) -> Any:
        if not self._library:
            return None
        binding = Package(self._sources, BINDING, self._library).load(BINDING)
        try:
            binding.load(self._library)
            player = self._make(observation, BINDING)
            if binding.type_name(player.game.blank) != self._library["state"]:
                raise OSError("it is for another board or number of seats")
        except OSError as error:
            print(f"playing without the library ({error})", file=sys.stderr)
            return None
        self._should_compile = False
        return player

    def _compile(self, observation: Any) -> None:
        try:
            player = self._make(observation, None)
            player.warm_up(observation)
            self._compiled = player
        except ImportError:
            pass
        except Exception as error:
            print(f"playing without Numba ({type(error).__name__})", file=sys.stderr)
