"""Checks that imports point one way, in no circle, and keep outside libraries in their adapters."""

import ast
import graphlib
import pathlib
import re
import sys
from collections.abc import Iterator

ROOT = pathlib.Path(__file__).resolve().parent.parent
LAYERS = ("mrl", "environments", "agents", "experiments")  # Each may import those before it.
ADAPTERS = {
    "bsuite": "environments/adapters/bsuite",
    "gfootball": "environments/adapters/football",
    "gymnasium": "environments/adapters/gymnasium",
    "kaggle_environments": "environments/adapters/kaggle",
    "mlagents_envs": "environments/adapters/unity",
    "open_spiel": "environments/adapters/openspiel",
    "pyspiel": "environments/adapters/openspiel",
    "ray": "mrl/process/cluster.py",
    "unityagents": "environments/adapters/unity",
    "pettingzoo": "environments/adapters/pettingzoo",
}


def imported(path: pathlib.Path) -> Iterator[str]:
    """Yields what a file imports, and the `module:attribute` paths that it loads lazily."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "lazy.require":
            yield ast.literal_eval(node.args[0])
        elif isinstance(node, ast.Constant) and re.fullmatch(r"mrl\.[\w.]+:\w+", str(node.value)):
            yield str(node.value)


def circles(root: pathlib.Path) -> Iterator[str]:
    """Yields a circle of import statements, wherever in their files they stand, if there is one."""
    trees = {}
    for layer in LAYERS:
        for path in (root / layer).rglob("*.py"):
            parts = path.relative_to(root).with_suffix("").parts
            name = ".".join(("mrl", *parts[layer == "mrl" :])).removesuffix(".__init__")
            trees[name] = ast.parse(path.read_text("utf-8"))
    graph = {
        name: {
            whole if (whole := f"{node.module}.{alias.name}") in trees else node.module
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        }
        for name, tree in trees.items()
    }
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield f"an import circle: {' <- '.join(error.args[1])}"


def problems(root: pathlib.Path) -> Iterator[str]:
    for height, layer in enumerate(LAYERS):
        for path in sorted((root / layer).rglob("*.py")):
            name = path.relative_to(root).as_posix()
            if path.resolve() != root.resolve() / name:  # Reached through a link.
                continue
            for module in imported(path):
                top, second, *_ = [*re.split("[.:]", module), ""]
                if top in ("", *LAYERS[1:]):
                    yield f"{name} must import {module} by its mrl. name"
                elif top == "mrl" and second in LAYERS[height + 1 :]:
                    yield f"{name} imports {module}, which is above it"
                elif top in ADAPTERS and not name.startswith(ADAPTERS[top]):
                    yield f"{name} imports {top} outside its adapter"


if __name__ == "__main__":
    sys.exit("\n".join([*problems(ROOT), *circles(ROOT)]) or 0)
