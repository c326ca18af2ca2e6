"""Deep copies of environments.

`copy.deepcopy` recurses forever on wrappers that forward attributes, and leaves closures pointing
at the original object. `clone` handles both cases, and drops loggers from the copy.
"""

import copy
import enum
import functools
import types
from typing import Any, Self, TypeVar

import dm_env
import numpy as np
from acme.utils import loggers
from dm_env import specs

T = TypeVar("T")

# Wrappers that only write logs, by qualified name, with the attribute that holds what they wrap.
_LOGGING_WRAPPERS = {"bsuite.utils.wrappers.Logging": "_env"}
_COPY_HOOKS = ("__reduce_ex__", "__reduce__", "__getstate__", "__setstate__", "__deepcopy__")


class Shared:
    """Marks an object that never changes, so that copies and snapshots refer to the original."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


_CONSTANT_TYPES = (
    *(type(None), int, float, complex, str, bytes, range, frozenset, type, types.ModuleType),
    *(enum.Enum, np.number, np.bool_, np.dtype, np.ufunc, specs.Array, Shared),
)


def is_constant(kind: type) -> bool:
    """Returns whether instances of a type are treated as immutable, and so need no copying."""
    return issubclass(kind, _CONSTANT_TYPES)


def is_plain(kind: type) -> bool:
    """Returns whether all the state of a type's instances is in their `__dict__`."""
    return (
        not is_constant(kind)
        and kind.__new__ is object.__new__
        and kind.__dictoffset__ != 0
        and not any(vars(base).get("__slots__") for base in kind.__mro__)
        and all(getattr(kind, hook, None) is getattr(object, hook, None) for hook in _COPY_HOOKS)
    )


def is_frozen(array: np.ndarray) -> bool:
    """Returns whether an array and the buffer under it are both read-only."""
    base = array.base
    return not array.flags.writeable and (
        base is None
        or isinstance(base, bytes)
        or (isinstance(base, np.ndarray) and is_frozen(base))
    )


def without_logging(environment: Any) -> Any:
    """Strips logging wrappers from an environment, and returns any other object unchanged."""
    for base in type(environment).__mro__:
        attribute = _LOGGING_WRAPPERS.get(f"{base.__module__}.{base.__qualname__}")
        if attribute:
            return without_logging(vars(environment)[attribute])
    return environment


def closure(function: types.FunctionType) -> list[types.CellType]:
    """Returns the non-empty cells of a function's closure."""
    return [cell for cell in function.__closure__ or () if cell != types.CellType()]


class _Cloner:
    """Puts empty copies of the objects that `deepcopy` mishandles in its memo, then fills them."""

    def __init__(self) -> None:
        self.memo: dict[int, Any] = {}
        self._seen: set[int] = set()
        self._objects: list[Any] = []
        self._cells: list[types.CellType] = []

    def prepare(self, value: Any) -> None:
        if is_constant(type(value)) or id(value) in self._seen:
            return
        self._seen.add(id(value))
        for part in self._parts(value):
            self.prepare(part)

    def _parts(self, value: Any) -> Any:
        """Adds `value` to the memo if it needs special handling, and returns the objects in it."""
        if isinstance(value, dm_env.Environment) and without_logging(value) is not value:
            self.prepare(without_logging(value))
            self.memo[id(value)] = copy.deepcopy(without_logging(value), self.memo)
        elif isinstance(value, loggers.Logger):
            self.memo[id(value)] = loggers.NoOpLogger()
        elif isinstance(value, np.ndarray):
            if is_frozen(value):
                self.memo[id(value)] = value
        elif isinstance(value, dict):
            return value.values()
        elif isinstance(value, list | tuple | set):
            return value
        elif isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        elif isinstance(value, types.MethodType):
            return [value.__self__]
        elif isinstance(value, types.BuiltinMethodType):
            if not is_constant(type(value.__self__)):  # Such as `random.Random().random`.
                self.prepare(value.__self__)
                owner = copy.deepcopy(value.__self__, self.memo)
                self.memo[id(value)] = getattr(owner, value.__name__)
        elif isinstance(value, types.FunctionType):
            return self._prepare_function(value)
        elif is_plain(type(value)):
            self.memo[id(value)] = object.__new__(type(value))
            self._objects.append(value)
            return vars(value).values()
        return ()

    def _prepare_function(self, function: types.FunctionType) -> list[Any]:
        if not function.__closure__:
            return []
        cells = [self.memo.setdefault(id(cell), types.CellType()) for cell in function.__closure__]
        function_copy = types.FunctionType(
            function.__code__, function.__globals__, None, function.__defaults__, tuple(cells)
        )
        function_copy.__kwdefaults__ = function.__kwdefaults__
        self.memo[id(function)] = function_copy
        self._cells += closure(function)
        return [cell.cell_contents for cell in closure(function)]

    def fill(self) -> None:
        for value in self._objects:
            vars(self.memo[id(value)]).update(copy.deepcopy(vars(value), self.memo))
        for cell in self._cells:
            self.memo[id(cell)].cell_contents = copy.deepcopy(cell.cell_contents, self.memo)


def clone(value: T) -> T:
    """Returns a copy that shares nothing mutable with `value` and writes to none of its logs."""
    cloner = _Cloner()
    cloner.prepare(value)
    cloner.fill()
    return copy.deepcopy(value, cloner.memo)
