"""Runs the steps of a frozen graph that NumPy lacks, such as pooling, in TensorFlow.

A graph may come from a stranger's checkpoint. So a step is one stateless operation from numbers to
numbers, which can touch neither a file nor Python.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from mrl.base import errors

_WORDS = ("padding", "data_format", "equation", "mode", "align")  # The only text options.


def _is_pure(name: str) -> bool:
    definition = op_def_registry.get(name)
    return (
        definition is not None
        and not definition.is_stateful
        and bool(definition.input_arg)
        and all(
            option.name in _WORDS
            for option in definition.attr
            if any(kind in option.type for kind in ("string", "func"))
        )
    )


def describe(op: tf.Operation, output: int) -> dict[str, Any] | None:
    """Returns the arguments of `run` as JSON values, or `None` if the operation is not pure."""
    if not _is_pure(op.type) or any(each.dtype == tf.variant for each in op.inputs):
        return None
    counts = [
        op.get_attr(each.number_attr) if each.number_attr else 0 for each in op.op_def.input_arg
    ]
    inferred = {name for each in op.op_def.input_arg for name in (each.type_attr, each.number_attr)}
    options = {}
    for name in {option.name for option in op.op_def.attr} - inferred:
        value = op.get_attr(name)
        value = value.name if isinstance(value, tf.DType) else value
        options[name] = value.decode() if isinstance(value, bytes) else value
    return {"name": op.type, "counts": counts, "options": options, "output": output}


def run(
    inputs: Sequence[np.ndarray], name: str, counts: list[int], options: dict[str, Any], output: int
) -> np.ndarray:
    """Runs one operation, and returns one of its outputs.

    Args:
        inputs: the operation's input arrays, with those of list arguments in line.
        name: the operation's name in `tf.raw_ops`.
        counts: for each argument, its length if it is a list, and otherwise 0.
        options: the operation's attributes.
        output: the index of the output to return.
    """
    if not _is_pure(name) or any(np.asarray(each).dtype.kind not in "biuf" for each in inputs):
        raise errors.UsageError(f"a network cannot have the operation {name!r}")
    left = iter(inputs)
    arguments = {
        each.name: [next(left) for _ in range(count)] if count else next(left)
        for each, count in zip(op_def_registry.get(name).input_arg, counts)
    }
    return tf.nest.flatten(getattr(tf.raw_ops, name)(**arguments, **options))[output].numpy()
