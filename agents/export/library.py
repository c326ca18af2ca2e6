"""Links the kernels that a submission runs into a library, so that it need not compile them.

The library is for Kaggle's servers: Linux on x86-64 with AVX2, and any Python.
"""

import importlib
import itertools
import pathlib
import platform
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import binding as llvm

from mrl.agents.export import binding, glue, loading, playing
from mrl.base import errors
from mrl.environments.adapters.kaggle import comparing
from mrl.environments.games import bridge, kaggle_game
from mrl.kernels import jit, numba_internals

_MOVES = 40  # How many moves are played to find the kernels that a submission calls.
_SECONDS = 0.02  # The time limit for each of those moves.

#: Kernels and the types of their arguments, by entry name and by which arrays are contiguous.
_Calls = dict[tuple[str, tuple[bool, ...]], tuple[numba_internals.Kernel, tuple[Any, ...]]]


def build(recipe: dict[str, Any], game: Any) -> dict[str, Any] | None:
    """Builds the library for a submission.

    Args:
        recipe: What `submission.recipe` returns.
        game: The game that the submission plays.

    Returns:
        The shared library's bytes (`code`), its functions by entry name (`entries`), and the type
        of the game's `state`. `None`, with a warning, if the library cannot be built here.
    """
    calls = _record_calls(recipe, game)
    try:
        if (platform.system(), platform.machine()) != ("Linux", "x86_64") or not jit.COMPILED:
            raise OSError("that takes Numba on Linux for x86-64")
        if not shutil.which("cc"):
            raise OSError("that takes a C compiler, `cc`")
        return _link(calls) | {"state": binding.type_name(game.blank)}
    except (OSError, NotImplementedError, AttributeError, subprocess.CalledProcessError) as error:
        warnings.warn(
            f"the submission has no compiled library ({errors.summary(error)}), "
            "so its first move waits for Numba",
            stacklevel=1,
        )
        return None


def _record_calls(recipe: dict[str, Any], game: Any) -> _Calls:
    """Plays some moves, and returns each kernel that the submission called from Python."""
    calls: _Calls = {}

    def record(kernel: numba_internals.Kernel, arguments: tuple[Any, ...]) -> None:
        key = binding.entry_name(kernel.py_func, arguments), tuple(binding.contiguity(arguments))
        if key not in calls:
            calls[key] = kernel, tuple(map(numba_internals.type_of, arguments))

    def load(name: str) -> Any:
        return importlib.import_module(name.removeprefix(f"{loading.USER}."))

    configuration = bridge.Bridge(game).configuration() | {"actTimeout": _SECONDS}
    players: dict[tuple[int, int], playing.Player] = {}
    for key, observation in itertools.islice(_turns(game), _MOVES):
        with numba_internals.watch_calls(record):
            if key not in players:
                players[key] = playing.Player(recipe, load, configuration, observation)
            players[key](observation)
    return calls


def _turns(game: Any) -> Iterator[tuple[tuple[int, int], dict[str, Any]]]:
    """Yields (game's number, seat) and Kaggle's observation for each turn of random games."""
    rules, rng = bridge.Bridge(game), np.random.default_rng(0)
    for number in range(_MOVES):
        if not rules.has("kaggle_observation"):
            for step in comparing.play(game, number):
                yield from (
                    ((number, x), rules.seen_in(step, x)) for x in kaggle_game.active_seats(step)
                )
            continue
        states = game.start(number)
        while seats := np.flatnonzero(game.acting(states)[0]).tolist():
            yield from (((number, seat), rules.observation(states[0], seat)) for seat in seats)
            game.step(states, game.random_moves(states, rng))


def _link(calls: _Calls) -> dict[str, Any]:
    target = llvm.Target.from_default_triple()
    machine = target.create_target_machine("x86-64-v3", opt=3, reloc="pic", codemodel="small")
    entries: dict[str, list[Any]] = {}
    source = glue.RUNTIME
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        for number, (entry, needs) in enumerate(sorted(calls, reverse=True)):  # Contiguous first.
            (kernel, arguments), name = calls[entry, needs], f"call_{number}"
            module, symbol, result = numba_internals.llvm_module(kernel, arguments)
            plain = numba_internals.in_numpy_terms
            source += glue.wrapper(name, tuple(map(plain, arguments)), plain(result))
            (folder / f"{name}.o").write_bytes(
                _object_file(module, symbol, f"{name}_kernel", machine)
            )
            entries.setdefault(entry, []).append([name, needs])
        (folder / "glue.c").write_text(source)
        inputs = sorted(path.name for path in folder.iterdir())
        command = ["cc", "-shared", "-fPIC", "-O1", "-s", "-o", "all.so", *inputs, "-lm"]
        subprocess.run(command, cwd=folder, check=True)
        return {"code": np.fromfile(folder / "all.so", np.uint8), "entries": entries}


def _object_file(
    module: llvm.ModuleRef, symbol: str, name: str, machine: llvm.TargetMachine
) -> bytes:
    """Returns an object file that exports the function `symbol` as `name`, with all it calls."""
    for each in (*module.functions, *module.global_variables):
        if each.name == symbol:
            each.name, each.linkage = name, "external"
        elif not each.is_declaration:
            each.linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions()))
    return machine.emit_object(module)
