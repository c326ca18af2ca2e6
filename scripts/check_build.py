"""Checks, without Bazel, that BUILD covers every source file and has a binary for each command."""

import fnmatch
import pathlib
import sys
from typing import Any

ROOT = pathlib.Path(__file__).resolve().parent.parent
SIBLINGS = ("agents", "environments", "examples", "experiments")


def sources(root: pathlib.Path) -> list[str]:
    """Returns the package's files by their paths under `mrl/`, found without the links."""
    found = []
    for folder in ("mrl", *SIBLINGS):
        for path in (root / folder).rglob("*"):
            if path.suffix in (".py", ".html", ".css", ".js", ".xz"):
                name = path.relative_to(root).as_posix()
                found.append(name if folder == "mrl" else f"mrl/{name}")
    return sorted(set(found))


def problems(root: pathlib.Path) -> list[str]:
    """Runs BUILD with stand-ins for Bazel's rules, and returns one line for each fault in it."""
    names = sources(root)
    rules: dict[str, list[dict[str, Any]]] = {"py_library": [], "py_binary": [], "py_test": []}

    def glob(patterns: list[str], exclude: tuple[str, ...] = ()) -> list[str]:
        def matches(name: str, pattern: str) -> bool:
            same_depth = "**" in pattern or name.count("/") == pattern.count("/")
            return same_depth and fnmatch.fnmatch(name, pattern.replace("**/", ""))

        reachable = (name for name in names if (root / name).exists())
        included = (name for name in reachable if any(matches(name, p) for p in patterns))
        return [name for name in included if not any(matches(name, p) for p in exclude)]

    scope = {
        kind: lambda _found=found, **rule: _found.append(rule) for kind, found in rules.items()
    }
    exec((root / "BUILD").read_text(), {**scope, "glob": glob, "package": lambda **_: None})

    def files(kind: str) -> set[str]:
        return {name for rule in rules[kind] for name in (*rule["srcs"], *rule.get("data", ()))}

    commands = fnmatch.filter(names, "mrl/experiments/run_*.py")
    listed = set().union(*map(files, rules))
    return [
        *(f"no library holds {name}" for name in names if name not in files("py_library")),
        *(f"no binary runs {name}" for name in commands if name not in files("py_binary")),
        *(f"{name} does not exist" for name in sorted(listed) if not (root / name).exists()),
    ]


if __name__ == "__main__":
    sys.exit("\n".join(f"BUILD: {problem}" for problem in problems(ROOT)) or 0)
