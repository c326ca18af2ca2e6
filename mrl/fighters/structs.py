"""JSON values in the form that Kaggle passes to an agent."""

import copy
import itertools
from collections.abc import Callable
from typing import Any

_ATOMS = frozenset({int, float, str, bool, type(None)})
_LISTS = frozenset({list})
_LONG_LIST = 12  # Beyond this many rows, a table of numbers is worth copying without a Python loop.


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
    flatten = itertools.chain.from_iterable

    def copy_value(value: Any) -> Any:
        if isinstance(value, dict):
            for key, item in (entries := {**value}).items():
                if type(item) not in _ATOMS:
                    entries[key] = copy_value(item)
            return make_struct(entries)
        if not isinstance(value, list):
            return value if type(value) in _ATOMS else copy_other(value)
        is_table = len(value) > _LONG_LIST and _LISTS.issuperset(map(type, value))
        if is_table and _ATOMS.issuperset(map(type, flatten(value))):
            return list(map(list.copy, value))
        items = []
        for item in value:
            items.append(item if item is None or type(item) in _ATOMS else copy_value(item))
        return items

    return copy_value


#: Returns a deep copy of JSON values in which every dict is a `Struct`.
structify = copier(Struct, copy.deepcopy)
