"""Completes and validates actions as Kaggle's runner does, with each schema compiled once."""

import copy
from typing import Any

from mrl.environments.adapters.kaggle import engines
from mrl.fighters import structs

_CONTAINERS = {"array": list, "object": dict}
_UNCONSTRAINING_KEYWORDS = {"type", "default", "description"}

#: The status of a seat that failed to act or else `None`, and the action for the interpreter.
Move = tuple[str | None, Any]


class ActionSchema:
    """The schema of one game's actions."""

    def __init__(self, specification: Any):
        """Compiles the `action` schema of a game's specification."""
        self._library = library = engines.library()
        inherited = library.utils.schemas.state.properties.action
        self._schema = schema = library.utils.structify({**inherited, **specification.action})
        self._validator = engines.validator(schema)
        self._copy = structs.copier(engines.to_struct, copy.deepcopy)
        # Most games accept any list or any dict. Such an action needs no validator.
        kind, default = _CONTAINERS.get(str(schema.type)), schema.get("default")
        self._default = default if kind and isinstance(default, kind) else None
        is_free = schema.keys() <= _UNCONSTRAINING_KEYWORDS and not (kind is list and self._default)
        self._free_kind = kind if is_free else None

    def read(self, action: Any) -> Move:
        """Returns the status that an action earns, and the action that the interpreter receives.

        Args:
            action: What an agent returned, or the exception that it raised.

        Returns:
            `TIMEOUT`, `ERROR` or `INVALID` with `None`, or else `None` with a deep copy of the
            action in which the schema's defaults are filled in.
        """
        if isinstance(action, BaseException):
            is_late = isinstance(action, self._library.errors.DeadlineExceeded)
            return "TIMEOUT" if is_late else "ERROR", None
        try:
            if type(action) is self._free_kind:
                if self._default and not action.keys() >= self._default.keys():
                    action = action | {k: v for k, v in self._default.items() if k not in action}
                return None, self._copy(action)
            action = self._library.utils.default_schema(self._schema, copy.deepcopy(action))
            if self._validator.is_valid(action):
                return None, self._copy(action)
        except Exception:  # The action cannot be copied, or has a key that is not a string.
            pass
        return "INVALID", None
