"""The one way in which names become environments, agents and fighters."""

import re
from typing import Any

from mrl.base import errors, lazy
from mrl.process import inheritance, sources


def check_name(name: Any) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[\w-]+", name):
        raise errors.UsageError('use @register("name"), with letters, digits, _ and - in the name')


def summary_of(target: Any, default: str) -> str:
    """Returns the first line of a function's or class's own docstring."""
    return (target.__doc__ or default).strip().partition("\n")[0]


class Registry:
    """Names with a summary each. An entry is imported only when it is asked for."""

    def __init__(self, kind: str, is_inherited: bool = False):
        """With `is_inherited`, a worker process also finds what its caller's user registered."""
        self._kind = kind
        self._targets: dict[str, Any] = {}
        self._users: dict[str, Any] = {}
        self.summaries: dict[str, str] = {}
        #: For each of a user's entries, a hash of the text that defines it.
        self.versions: dict[str, str] = {}
        if is_inherited:
            inheritance.share(kind, self._users)

    def add(self, name: str, target: Any, summary: str) -> None:
        """Registers an object for good, or the `module:attribute` path of one."""
        self._check_free(name)
        self._targets[name], self.summaries[name] = target, summary

    def replace(self, name: str, target: Any, summary: str) -> None:
        """Registers a user's object, in place of any earlier one of theirs."""
        self._check_free(name)
        self._users[name], self.summaries[name] = target, summary
        self.versions[name] = sources.of_definition(target)

    def register(self, name: str, target: Any, summary: str | None, default: str) -> None:
        """What the public decorators do: they take the path of a built-in, or a user's object."""
        if isinstance(target, str):
            self.add(name, target, summary or "")
        elif callable(target):
            self.replace(name, target, summary or summary_of(target, default))
        else:
            raise errors.UsageError(f"register takes a class or a function, not {target!r}")

    def is_users(self, name: str) -> bool:
        return name in self and name in self._users

    def __contains__(self, name: str) -> bool:
        inheritance.claim(self._kind, name)
        return name in self._targets or name in self._users

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise errors.unknown(self._kind, name, self.summaries)
        target = self._targets[name] if name in self._targets else self._users[name]
        return lazy.load(target) if isinstance(target, str) else target

    def _check_free(self, name: str) -> None:
        if name in self._targets:
            raise errors.UsageError(f"the {self._kind} name {name!r} is taken")
