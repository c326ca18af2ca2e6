"""Links the kernels that a submission runs into a library, so that it need not compile them.

The library is for Kaggle's servers: Linux on x86-64 with AVX2, and any Python.
"""

import importlib
import pathlib
import platform
import shutil
import subprocess
import tempfile
import warnings
from typing import Any
from unittest import mock

import numba
import numpy as np
from llvmlite import binding as llvm

from mrl.agents.export import binding, glue, playing
from mrl.base import errors
from mrl.kernels import jit

_MOVES = 40  # That are played to find the kernels.
_SECONDS = 0.02  # For each of them.


def build(recipe: dict[str, Any], game: Any) -> dict[str, Any] | None:
    """Returns the library as plain values; `None`, with a warning, if it cannot be built here."""
    calls = _calls(recipe, game)
    try:
        if (platform.system(), platform.machine()) != ("Linux", "x86_64") or not jit.COMPILED:
            raise OSError("that takes Numba on Linux for x86-64")
        if not shutil.which("cc"):
            raise OSError("that takes a C compiler, `cc`")
        return _linked(calls) | {"state": binding.spelled(game.blank)}
    except (OSError, NotImplementedError, AttributeError, subprocess.CalledProcessError) as error:
        warnings.warn(
            f"the submission has no compiled library ({errors.summary(error)}), "
            "so its first move waits for Numba",
            stacklevel=1,
        )
        return None


def _calls(recipe: dict[str, Any], game: Any) -> dict[tuple[str, Any], tuple[Any, Any]]:
    """Plays, and returns each kernel that Python called, with its types, by entry and layout."""
    dispatcher, calls = numba.core.registry.CPUDispatcher, {}
    original = dispatcher.__call__

    def noted(kernel: Any, *arguments: Any) -> Any:
        key = binding.entry(kernel.py_func, arguments), tuple(binding.contiguous(arguments))
        if key not in calls:
            calls[key] = kernel, tuple(map(_type_of, arguments))
        return original(kernel, *arguments)

    def player(observation: Any) -> playing.Player:
        configuration = game.kaggle_configuration() | {"actTimeout": _SECONDS}
        return playing.Player(recipe, importlib.import_module, configuration, observation)

    seats: dict[int, playing.Player] = {}
    states, moves = None, 0
    while moves < _MOVES:
        if states is None or states["over"][0]:
            states, seats = game.start(moves), {}
        joint = np.zeros((1, game.num_seats, *game.action_shape), np.int64)
        for seat in np.flatnonzero(game.acting(states)[0]).tolist():
            seen, moves = game.kaggle_observation(states[0], seat), moves + 1
            with mock.patch.object(dispatcher, "__call__", noted):
                seats[seat] = seats.get(seat) or player(seen)
                action = seats[seat](seen)
            joint[0, seat] = game.action_from_kaggle(states[0], seat, action)
        game.step(states, joint)
    return calls


def _type_of(value: Any) -> Any:
    """An array that is not in C's order may lie in any way."""
    if isinstance(value, tuple):
        return numba.types.BaseTuple.from_types(list(map(_type_of, value)), type(value))
    kind = numba.typeof(value)
    return kind.copy(layout="A") if getattr(kind, "layout", "") == "F" else kind


def _linked(calls: dict[tuple[str, Any], tuple[Any, Any]]) -> dict[str, Any]:
    target = llvm.Target.from_default_triple()
    machine = target.create_target_machine("x86-64-v3", opt=3, reloc="pic", codemodel="small")
    entries: dict[str, list[Any]] = {}
    source = glue.RUNTIME
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        for number, (entry, needs) in enumerate(sorted(calls, reverse=True)):  # Contiguous first.
            (kernel, arguments), name = calls[entry, needs], f"call_{number}"
            kernel.compile(arguments)
            compiled = kernel.overloads[arguments]
            source += glue.wrapper(name, arguments, compiled.signature.return_type)
            (folder / f"{name}.o").write_bytes(_object(compiled, f"{name}_kernel", machine))
            entries.setdefault(entry, []).append([name, needs])
        (folder / "glue.c").write_text(source)
        inputs = sorted(path.name for path in folder.iterdir())
        command = ["cc", "-shared", "-fPIC", "-O1", "-s", "-o", "all.so", *inputs, "-lm"]
        subprocess.run(command, cwd=folder, check=True)
        return {"code": np.fromfile(folder / "all.so", np.uint8), "entries": entries}


def _object(compiled: Any, name: str, machine: Any) -> bytes:
    """Returns one kernel's machine code, with all that it calls and nothing else."""
    if compiled.library.has_dynamic_globals:
        raise NotImplementedError("a kernel holds an address of this process")
    module = compiled.library._get_module_for_linking().clone()
    for each in (*module.functions, *module.global_variables):
        if each.name == compiled.fndesc.mangled_name:
            each.name, each.linkage = name, "external"
        elif not each.is_declaration:
            each.linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions()))
    return machine.emit_object(module)
