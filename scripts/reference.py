"""Writes docs/reference.md from the docstrings of the public names. Each must have one."""

import dataclasses
import importlib
import inspect
import pathlib
import re
import sys
from collections.abc import Iterator
from typing import Any

PAGE = pathlib.Path(__file__).resolve().parents[1] / "docs/reference.md"
PACKAGES = "environments interfaces kernels testing agents search models networks replay runs arena"
_INTERNAL_BASES = {"ResultFolder"}  # Their methods are for mrl's own commands.
_HEAD = "# Reference\n\n`make docs` generates this page from the docstrings.\n"


def packages() -> list[Any]:
    names = [*(f"mrl.{name}" for name in PACKAGES.split()), "mrl.experiments.lib", "mrl"]
    return list(map(importlib.import_module, names))


def _doc(target: Any) -> str:
    """A dataclass or named tuple without a docstring is given its signature as one."""
    target = vars(target).get("py_func", target) if callable(target) else target
    text = (
        inspect.cleandoc(target.__doc__ or "")
        if inspect.isclass(target)
        else inspect.getdoc(target)
    )
    is_automatic = inspect.isclass(target) and text.startswith(f"{target.__name__}(")
    return "" if is_automatic else text or ""


def _members(kind: type) -> Iterator[tuple[str, Any]]:
    """Yields a class's own public methods and properties, but for those that a base describes."""
    fields = (
        {field.name for field in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else ()
    )
    public = {getattr(package, name) for package in packages() for name in package.__all__}
    for owner in (each for each in kind.__mro__ if each.__name__ not in _INTERNAL_BASES):
        if owner is not kind and (owner in public or not owner.__module__.startswith("mrl")):
            continue
        for name, member in vars(owner).items():
            function = getattr(
                member, "fget", getattr(member, "func", getattr(member, "__func__", member))
            )
            is_inherited = any(name in dir(base) for base in owner.__bases__)
            is_shown = (
                inspect.isfunction(function) and not name.startswith("_") and name not in fields
            )
            if is_shown and (function.__doc__ or not is_inherited):
                is_call = inspect.isfunction(member) or isinstance(
                    member, classmethod | staticmethod
                )
                yield name + (_signature(function) if is_call else ""), function


def _signature(target: Any) -> str:
    parameters = inspect.signature(target).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in parameters if p.name not in ("self", "cls")]
    return re.sub(r"<function (\S+?\.)?(<?\w+>?) at \w+>", r"\2", str(inspect.Signature(plain)))


def _markdown(text: str) -> str:
    """Turns the sections `Args:` and the like into lists."""
    text = re.sub(r"^    ([\w*, ]+):( |$)", r"- `\1`: ", text, flags=re.MULTILINE)
    text = re.sub(r"^(Args|Attributes|Returns|Raises):\n", r"*\1*\n\n", text, flags=re.MULTILINE)
    return re.sub(
        r"^ {8}", "  ", re.sub(r"^ {4}(?=\S)", "", text, flags=re.MULTILINE), flags=re.MULTILINE
    )


def build() -> tuple[str, list[str]]:
    """Returns the page, and the public names that lack a docstring."""
    parts, missing = [_HEAD], []

    def add(heading: str, name: str, target: Any) -> None:
        parts.append(f"{heading}\n\n{_markdown(_doc(target))}\n")
        missing.extend([name] * (not _doc(target)))

    for package in packages():
        add(f"## {package.__name__}", package.__name__, package)
        for name in package.__all__:
            target, full = getattr(package, name), f"{package.__name__}.{name}"
            is_error = inspect.isclass(target) and issubclass(target, Exception)
            add(
                f"### {name}" + f"\n\n`{name}{'' if is_error else _signature(target)}`",
                full,
                target,
            )
            if inspect.isclass(target):
                if text := "__init__" in vars(target) and target.__init__.__doc__:
                    parts.append(_markdown(inspect.cleandoc(text)) + "\n")
                for member, function in _members(target):
                    add(f"**`{name}.{member}`**", f"{full}.{member.partition('(')[0]}", function)
    return "\n".join(parts), missing


if __name__ == "__main__":
    page, undocumented = build()
    PAGE.write_text(page, "utf-8")
    sys.exit("\n".join(f"{name} has no docstring" for name in undocumented) or 0)
