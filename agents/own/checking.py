"""Holds an agent's actions against their spec."""

import reprlib
from typing import Any

import numpy as np
import tree
from dm_env import specs

from mrl.base import errors
from mrl.interfaces import actions


def _fitted(spec: specs.Array, value: Any) -> Any:
    """Returns a value in its spec's type. Raises `ValueError` if it is none of the spec's."""
    given = np.asarray(value)
    if given.shape != spec.shape or given.dtype.kind not in "biuf":
        raise ValueError
    with np.errstate(all="ignore"):
        cast = given.astype(spec.dtype)
    low, high = actions.bounds(spec)
    is_same = np.isfinite(cast) if spec.dtype.kind == "f" else cast == given
    if not (is_same & (low <= cast) & (cast <= high)).all():
        raise ValueError
    return cast[()]


def _text(spec: specs.Array) -> str:
    low, high = actions.bounds(spec)
    kind = "real" if spec.dtype.kind == "f" else "whole"
    what = f"{kind} numbers of shape {spec.shape}" if spec.shape else f"a {kind} number"
    return f"{what} from {low.min():g} to {high.max():g}"


class Check:
    """Called with an action, it returns that in the spec's types, or names it in an error."""

    def __init__(self, name: str, spec: Any):
        self._name, self._spec = name, spec
        self._count = spec.num_values if isinstance(spec, specs.DiscreteArray) else 0

    def __call__(self, action: Any) -> Any:
        if isinstance(action, int | np.integer) and 0 <= action < self._count:
            return self._spec.dtype.type(action)
        try:
            return tree.map_structure_up_to(
                self._spec, _fitted, self._spec, action, check_types=False
            )
        except (ValueError, TypeError, KeyError):
            shown = action.tolist() if isinstance(action, np.ndarray | np.generic) else action
            wanted = " and ".join(map(_text, tree.flatten(self._spec)))
            raise errors.IllegalMoveError(
                f"the agent {self._name} returned the action {reprlib.repr(shown)}, which is "
                f"outside its spec: {wanted}"
            ) from None
