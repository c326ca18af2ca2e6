"""The registry that maps names to environments, agents and fighters."""

import re
from typing import Any

from mrl.base import errors, inheritance, lazy, sources


def check_name(name: object) -> None:
    """Raises `UsageError` unless `name` is a string of letters, digits, `_` and `-`."""
    if not isinstance(name, str) or not re.fullmatch(r"[\w-]+", name):
        raise errors.UsageError('use @register("name"), with letters, digits, _ and - in the name')


def summary_of(target: object, default: str) -> str:
    """Returns the first line of a function's or class's docstring, or of `default`."""
    return (target.__doc__ or default).strip().partition("\n")[0]


class Registry:
    """Maps names to built-in and user-defined entries. Built-in entries are imported on first use.

    Attributes:
        kind: What the entries are.
        summaries: A one-line description of each entry, by name.
        versions: A hash of the source code of each user-defined entry, by name.
    """

    def __init__(self, kind: str, is_inherited: bool = False):
        """Creates an empty registry.

        Args:
            kind: What the entries are, such as "agent", for error messages.
            is_inherited: Whether worker processes inherit the parent's user-defined entries.
        """
        self.kind = kind
        self._targets: dict[str, Any] = {}
        self._users: dict[str, Any] = {}
        self.summaries: dict[str, str] = {}
        self.versions: dict[str, str] = {}
        if is_inherited:
            inheritance.share(kind, self._users)

    def add(self, name: str, target: Any, summary: str) -> None:
        """Registers a built-in entry permanently: an object, or its `module:attribute` path."""
        self._check_free(name)
        self._targets[name], self.summaries[name] = target, summary

    def replace(self, name: str, target: Any, summary: str) -> None:
        """Registers a user-defined entry, replacing any user-defined entry of the same name."""
        self._check_free(name)
        self._users[name], self.summaries[name] = target, summary
        self.versions[name] = sources.of_definition(target)

    def register(self, name: str, target: Any, summary: str | None, default: str) -> None:
        """Registers an entry on behalf of the public `register` decorators.

        Args:
            name: The entry's name.
            target: The `module:attribute` path of a built-in entry, or a user's class or function.
            summary: A one-line description, or `None` to use the docstring of a user's `target`.
            default: The description of a user's `target` that has no docstring.
        """
        if isinstance(target, str):
            self.add(name, target, summary or "")
        elif callable(target):
            self.replace(name, target, summary or summary_of(target, default))
        else:
            raise errors.UsageError(f"register takes a class or a function, not {target!r}")

    def is_users(self, name: str) -> bool:
        """Returns whether a name refers to a user-defined entry."""
        return name in self and name in self._users

    def __contains__(self, name: str) -> bool:
        inheritance.claim(self.kind, name)
        return name in self._targets or name in self._users

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise errors.unknown(self.kind, name, self.summaries)
        target = self._targets[name] if name in self._targets else self._users[name]
        return lazy.load(target) if isinstance(target, str) else target

    def _check_free(self, name: str) -> None:
        if name in self._targets:
            raise errors.UsageError(f"the {self.kind} name {name!r} is taken")
