"""The one way in which names become environments, agents and fighters."""

from typing import Any

from mrl import errors, lazy


class Registry:
    """Names with a summary each. An entry is imported only when it is asked for."""

    def __init__(self, kind: str):
        self._kind = kind
        self._targets: dict[str, Any] = {}
        self.summaries: dict[str, str] = {}

    def add(self, name: str, target: Any, summary: str) -> None:
        """Registers an object, or the `module:attribute` path of one."""
        if name in self._targets:
            raise errors.UsageError(f"the {self._kind} name {name!r} is taken")
        self._targets[name] = target
        self.summaries[name] = summary

    def __contains__(self, name: str) -> bool:
        return name in self._targets

    def __getitem__(self, name: str) -> Any:
        if name not in self._targets:
            raise errors.unknown(self._kind, name, self._targets)
        target = self._targets[name]
        return lazy.load(target) if isinstance(target, str) else target
