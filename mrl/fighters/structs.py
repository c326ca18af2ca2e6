"""JSON values in the form that Kaggle passes to an agent."""

import copy
import itertools
from collections.abc import Callable
from typing import Any

_ATOMS = frozenset({int, float, str, bool, type(None)})
_LISTS = frozenset({list})


class Struct(dict[str, Any]):
    """A dict whose keys are attributes too, as Kaggle's observations are."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def copier(
    make_struct: Callable[[dict[str, Any]], Any], copy_other: Callable[[Any], Any]
) -> Callable[[Any], Any]:
    """Returns a function that makes deep copies of JSON values.

    Args:
        make_struct: Returns a new mapping with the entries of a dict.
        copy_other: Copies a value that is not JSON, such as a tuple or an array.
    """
    # Boards and tables of numbers are checked and copied without a loop in Python.
    are_atoms, are_lists = _ATOMS.issuperset, _LISTS.issuperset
    flatten = itertools.chain.from_iterable

    def copy_value(value: Any) -> Any:
        if isinstance(value, list):
            if are_atoms(map(type, value)):
                return list(value)
            if are_lists(map(type, value)) and are_atoms(map(type, flatten(value))):
                return list(map(list.copy, value))
            return [x if type(x) in _ATOMS else copy_value(x) for x in value]
        if isinstance(value, dict):
            if are_atoms(map(type, dict.values(value))):
                return make_struct(value)
            entries = dict.items(value)
            return make_struct({k: x if type(x) in _ATOMS else copy_value(x) for k, x in entries})
        return value if type(value) in _ATOMS else copy_other(value)

    return copy_value


#: Returns a deep copy of JSON values in which every dict is a `Struct`.
structify = copier(Struct, copy.deepcopy)
