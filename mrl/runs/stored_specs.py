"""An environment's specs as JSON values and arrays, so that a checkpoint can hold them."""

from collections.abc import Mapping
from typing import Any

import acme
import numpy as np
from dm_env import specs

from mrl import interfaces
from mrl.interfaces import observation as observation_lib


def pack(spec: Any) -> dict[str, Any]:
    """Returns a spec, or any nest of specs, in a checkpoint's terms."""
    if isinstance(spec, specs.Array):
        fields = {"shape": spec.shape, "dtype": spec.dtype.name, "name": spec.name}
        if not isinstance(spec, specs.BoundedArray):
            return fields
        is_categorical = observation_lib.is_categorical(spec)
        return fields | {"bounds": [spec.minimum, spec.maximum], "categorical": is_categorical}
    if isinstance(spec, Mapping):
        return {"keys": list(spec), "parts": list(map(pack, spec.values()))}
    return {"fields": getattr(spec, "_fields", ()), "parts": list(map(pack, spec))}


def unpack(packed: dict[str, Any]) -> Any:
    """Rebuilds what `pack` was given. A named tuple of a user's own becomes a plain one."""
    if "shape" in packed:
        kind = interfaces.Categorical if packed.get("categorical") else specs.BoundedArray
        fields = (
            packed["shape"],
            np.dtype(packed["dtype"]),
            *packed.get("bounds", ()),
            packed["name"],
        )
        return (kind if "bounds" in packed else specs.Array)(*fields)
    parts = list(map(unpack, packed["parts"]))
    if "keys" in packed:
        return dict(zip(packed["keys"], parts))
    known = interfaces.OLT, interfaces.Bodies, acme.specs.EnvironmentSpec
    return next((x(*parts) for x in known if x._fields == tuple(packed["fields"])), tuple(parts))
