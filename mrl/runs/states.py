"""Converts any agent's state to and from a checkpoint's arrays and JSON values, without pickle.

Every container becomes `{"kind": ..., "value": ...}`, so that tuples, sets and non-string keys
survive the round trip.
"""

import collections
import functools
import random
from collections.abc import Mapping
from typing import Any

import numpy as np

from mrl.base import errors

_SEQUENCES = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_BIT_GENERATORS = "MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"
# Arrays up to this size are stored in the JSON index, since a tabular agent may have very many.
_MAX_INLINE_SIZE = 64


def packed(value: Any, path: str = "state") -> Any:
    """Returns a copy of a state as arrays and JSON values. Tensors and variables become arrays.

    Args:
        value: The state, or a part of it.
        path: The name of `value` in error messages, such as `state['table']`.
    """

    def tagged(kind: str, content: Any, **more: Any) -> dict[str, Any]:
        return {"kind": kind, "value": content, **more}

    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        if value.size > _MAX_INLINE_SIZE:
            return value.copy()
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return tagged(kind, value.tolist(), dtype=value.dtype.str, shape=list(value.shape))
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.copy()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, bytes):
        return tagged("bytes", np.frombuffer(value, np.uint8))
    if isinstance(value, Mapping):
        pairs = [[packed(key, path), packed(x, f"{path}[{key!r}]")] for key, x in value.items()]
        return tagged("dict", pairs)
    if isinstance(value, list | tuple | set | frozenset | collections.deque):
        items = [packed(item, f"{path}[{index}]") for index, item in enumerate(value)]
        if isinstance(value, collections.deque):
            return tagged("deque", items, maxlen=value.maxlen)
        if fields := getattr(value, "_fields", None):
            return tagged("namedtuple", items, fields=list(fields))
        return tagged(next(k for k, kind in _SEQUENCES.items() if isinstance(value, kind)), items)
    if isinstance(value, np.random.Generator):
        return tagged("Generator", packed(value.bit_generator.state))
    if isinstance(value, np.random.RandomState):
        return tagged("RandomState", packed(value.get_state()))
    if isinstance(value, random.Random):
        return tagged("Random", packed(value.getstate()))
    if hasattr(value, "numpy"):
        return packed(np.array(value.numpy()), path)
    raise errors.UsageError(
        f"a checkpoint cannot hold {path}, a {type(value).__name__}: save() must return arrays, "
        "numbers, text and generators, in dicts, lists, tuples and sets"
    )


def unpacked(value: Any, like: Any = None) -> Any:
    """Rebuilds a state from the result of `packed`.

    Args:
        value: The packed state.
        like: A state of the same structure. Its named tuples and special dicts, such as a
            `defaultdict`, supply the classes that a checkpoint does not record.
    """
    if not isinstance(value, dict):
        return value.copy() if isinstance(value, np.ndarray) else value
    kind, content = value["kind"], value["value"]
    if kind in ("array", "scalar"):
        array = np.array(content, value["dtype"]).reshape(value["shape"])
        return array if kind == "array" else array[()]
    if kind == "bytes":
        return content.tobytes()
    if kind == "dict":
        made, others = {}, like if isinstance(like, Mapping) else {}
        if type(like) in (collections.defaultdict, collections.Counter, collections.OrderedDict):
            (made := like.copy()).clear()
        for key, item in ((unpacked(key), item) for key, item in content):
            made[key] = unpacked(item, others.get(key))
        return made
    if kind in ("Generator", "RandomState", "Random"):
        return _restore_generator(kind, unpacked(content))
    templates = like if isinstance(like, list | tuple) and len(like) == len(content) else ()
    items = list(map(unpacked, content, templates or [None] * len(content)))
    if kind == "deque":
        return collections.deque(items, value["maxlen"])
    if kind == "namedtuple":
        is_same = list(getattr(like, "_fields", ())) == value["fields"]
        return (type(like) if is_same else _namedtuple_class(tuple(value["fields"])))(*items)
    return _SEQUENCES[kind](items)


@functools.cache
def _namedtuple_class(fields: tuple[str, ...]) -> Any:
    return collections.namedtuple("Record", fields, rename=True)


def _restore_generator(kind: str, state: Any) -> Any:
    if kind == "Random":
        (python := random.Random()).setstate(state)
        return python
    if kind == "RandomState":
        (legacy := np.random.RandomState()).set_state(state)
        return legacy
    bits = getattr(np.random, _BIT_GENERATORS[_BIT_GENERATORS.index(state["bit_generator"])])()
    bits.state = state
    return np.random.Generator(bits)
