"""Hashes of a user's source code, which results record in order to detect a change."""

import ast
import contextlib
import hashlib
import inspect
import os
import pathlib
import sys
import sysconfig
import types
from collections.abc import Iterator
from typing import Any

#: The version that is recorded for the code of an installed library.
INSTALLED = "installed"


def _hash(texts: list[bytes]) -> str:
    return hashlib.sha256(b"\0".join(texts).replace(b"\r\n", b"\n")).hexdigest()[:16]


def of_definition(target: Any) -> str:
    """Returns a hash of a function's or a class's source, or "" if Python has not kept it."""
    with contextlib.suppress(OSError, TypeError, SyntaxError):
        return _hash([inspect.getsource(target).encode(errors="backslashreplace")])
    return ""


def of_class(kind: type) -> str:
    """Returns a hash of a class's module, or of the class alone if a script defines it."""
    module = sys.modules.get(kind.__module__)
    file = getattr(module, "__file__", None)
    if module is None or not file or kind.__module__ == "__main__":
        return of_definition(kind)
    return INSTALLED if file.startswith(sysconfig.get_path("purelib")) else of_module(module)


def of_module(module: types.ModuleType) -> str:
    """Returns a hash of a module's file, and of the files that it imports from the same root."""
    if not os.path.isfile(file := getattr(module, "__file__", None) or ""):
        return ""
    path = pathlib.Path(file).absolute()
    depth = module.__name__.count(".") + (path.stem == "__init__")
    return of_file(path, path.parents[min(depth, len(path.parents) - 1)])


def of_file(path: pathlib.Path, root: pathlib.Path) -> str:
    """Returns a hash of a Python file, and of every file below `root` that it imports."""
    texts, waiting = {}, [path]
    while waiting:
        if (file := waiting.pop()) not in texts:
            texts[file] = file.read_bytes()
            waiting += filter(pathlib.Path.is_file, _imported(texts[file], file, root))
    return _hash(list(texts.values()))


def _imported(text: bytes, file: pathlib.Path, root: pathlib.Path) -> Iterator[pathlib.Path]:
    """Yields the files that a module's imports could refer to, other than imports of `mrl`."""
    with contextlib.suppress(SyntaxError, ValueError, IndexError):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                base, names = root, [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = file.parents[node.level - 1] if node.level else root
                names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
            else:
                continue
            for parts in (name.split(".") for name in names if name.partition(".")[0] != "mrl"):
                for module in (base.joinpath(*parts[: n + 1]) for n in range(len(parts))):
                    yield from (module.with_suffix(".py"), module / "__init__.py")
