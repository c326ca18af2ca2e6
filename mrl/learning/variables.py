"""Variables by name, which is how checkpoints store them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from mrl.base import errors
from mrl.runs import migrations

#: Variables by the names under which they are saved.
Named = Mapping[str, tf.Variable]


def of(module: tf.Module) -> dict[str, tf.Variable]:
    """Returns a module's variables by the attributes that lead to them, such as `_layers/0/w`."""
    found: dict[int, tuple[str, tf.Variable]] = {}
    for path, variable in module._flatten(
        predicate=lambda value: isinstance(value, tf.Variable),
        with_path=True,
        expand_composites=True,
    ):
        found.setdefault(id(variable), ("/".join(map(str, path)), variable))
    return dict(found.values())


def grouped(**groups: Named | tf.Variable) -> dict[str, tf.Variable]:
    """Joins groups of variables, and puts each group's name before the names of its members."""
    found: dict[str, tf.Variable] = {}
    for group, members in groups.items():
        is_many = isinstance(members, Mapping)
        found |= {f"{group}/{x}": y for x, y in members.items()} if is_many else {group: members}
    return found


def refuse_untracked(
    used: Iterable[tf.Variable], tracked: Iterable[tf.Variable], user: str
) -> None:
    """Raises if `user`, a network or a loss, has used a variable that is not among the tracked."""
    known = set(map(id, tracked))
    if names := [each.name.removesuffix(":0") for each in used if id(each) not in known]:
        raise errors.UsageError(
            f"{user} uses variables that would be neither trained nor saved: "
            f"{', '.join(names[:4])}. Hold them in Sonnet modules that are attributes of the "
            "network, and call those in its __call__, not through a Keras layer, a lambda or a "
            "global"
        )


def copy_values(sources: Named, targets: Named) -> None:
    """Assigns to each target the value of the source with the same name."""
    for name, target in targets.items():
        target.assign(sources[name])


def read(variables: Named) -> dict[str, np.ndarray]:
    """Returns copies of the variables' values, for a checkpoint."""
    return {name: np.array(variable.numpy()) for name, variable in variables.items()}


def matched(saved: Any, like: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Returns saved weights in the order of `like`, whose names and shapes they must have."""
    saved = migrations.weights_by_name(saved, {name: tuple(x.shape) for name, x in like.items()})
    for name in {**like, **saved}:
        shapes = [tuple(each[name].shape) if name in each else "absent" for each in (saved, like)]
        if shapes[0] != shapes[1]:
            raise errors.UsageError(
                f"the saved weights are those of a network of another shape: {name} is "
                f"{shapes[0]} there, and {shapes[1]} here"
            )
    return {name: saved[name] for name in like}


def assign(variables: Named, saved: Any) -> None:
    """Assigns what `read` returned. Changes nothing unless every name and shape fits."""
    for name, value in matched(saved, variables).items():
        variables[name].assign(value)
