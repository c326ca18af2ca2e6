"""A user's Sonnet module, bound to the observations that it will get."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl.base import errors
from mrl.inference import freezing, frozen
from mrl.networks import encoding as encoding_lib
from mrl.networks import presenting
from mrl.runs import migrations

#: Variables by the names under which they are saved.
Named = Mapping[str, tf.Variable]
_AROUND_DENSE_LAYERS = {
    *("dense", "add", "subtract", "mean"),
    *("columns", "reshape", "concatenate", "take", "equal", "cast", "multiply"),
}


class BoundNetwork:
    """Runs a module on encoded rows: in TensorFlow to learn, and in NumPy, where it can, to act.

    Attributes:
        named: all of the module's variables, trainable or not, by name.
        variables: the same, as a list.
        weights: the values of its real-valued variables at the last `refresh`, end to end.
        views: each of those, as a part of `weights`.
        sizes: how many numbers each output has a row.
        has_program: whether it has a frozen `program`, as one without state or chance has.
        is_frozen: whether all of that runs in NumPy, and so `predict` does.
        convolves: whether it has a convolution.
    """

    def __init__(
        self,
        module: snt.Module,
        encoding: encoding_lib.Encoding,
        output_sizes: Sequence[int] | None,
    ):
        """Creates the module's variables, and checks how many numbers each output has a row."""
        self.module = module
        self.encoding = encoding
        self._present, outputs = presenting.first_accepted(
            module, encoding, None if output_sizes is None else list(output_sizes)
        )
        shapes = [tuple(output.shape) for output in tf.nest.flatten(outputs)]
        found = presenting.sizes_of(outputs)
        if output_sizes is not None and found != list(output_sizes):
            raise errors.UsageError(
                f"the network must give {' and '.join(map(str, output_sizes))} numbers for each "
                f"observation, but a batch of 2 gave shapes {shapes}"
            )
        self.sizes = found
        self.named = named(module)
        self.variables = list(self.named.values())
        self._floats = [v for v in self.variables if v.dtype == tf.float32]
        sizes = [v.shape.num_elements() for v in self._floats]
        self.weights = np.empty(sum(sizes), np.float32)
        views = np.split(self.weights, np.cumsum(sizes)[:-1])
        self.views = [view.reshape(v.shape) for view, v in zip(views, self._floats)]
        self.refresh()
        self._frozen = freezing.freeze(self, encoding.size, self._floats, self.views)
        self.has_program = self._frozen is not None
        steps = self._frozen.steps if self._frozen else []
        views_by_name = self.split(self.weights).items()
        self._constant_names = [  # Of the variable behind each of the frozen program's constants.
            next((name for name, view in views_by_name if np.may_share_memory(view, each)), None)
            for each in (self._frozen.constants if self._frozen else ())
        ]
        self.is_frozen = self.has_program and all(x.operation != frozen.FOREIGN for x in steps)
        self.convolves = any(variable.shape.rank > 3 for variable in self.variables)
        signature = [tf.TensorSpec((None, encoding.size), tf.float32)]
        self._graph = tf.function(self.__call__, input_signature=signature)

    def __call__(self, rows: tf.Tensor) -> list[tf.Tensor]:
        """Returns each output as float32 [B, size]."""
        outputs = tf.nest.flatten(self.module(self._present(self.encoding, rows)))
        return [
            tf.reshape(tf.cast(output, tf.float32), (-1, size))
            for output, size in zip(outputs, self.sizes)
        ]

    def predict(self, rows: np.ndarray) -> list[np.ndarray]:
        """The same outputs as arrays, from the weights of the last `refresh`."""
        if self._frozen is not None and self.is_frozen:
            return self._frozen(rows)
        return [output.numpy() for output in self._graph(rows)]

    def flat_weights(self) -> tf.Tensor:
        return tf.concat([tf.zeros(0), *(tf.reshape(v, [-1]) for v in self._floats)], 0)

    def split(self, flat_weights: np.ndarray) -> dict[str, np.ndarray]:
        """Divides an array that is laid out like `weights`, by the variables' names."""
        names = [name for name, variable in self.named.items() if variable.dtype == tf.float32]
        parts = np.split(flat_weights, np.cumsum([view.size for view in self.views])[:-1])
        return {
            name: part.reshape(view.shape) for name, part, view in zip(names, parts, self.views)
        }

    def refresh(self, flat_weights: np.ndarray | None = None) -> None:
        """Brings `predict` up to date with the variables."""
        self.weights[:] = self.flat_weights() if flat_weights is None else flat_weights

    def program(self) -> dict[str, Any]:
        """Returns a copy of the NumPy form, for `FrozenGraph.load`."""
        if self._frozen is None:
            raise errors.UsageError(
                "this network cannot be frozen: it has a layer with state or chance, or one whose "
                "rows depend on each other"
            )
        return self._frozen.save() | {"names": self._constant_names}

    def dense_layers(self) -> list[tuple[int, ...]]:
        """Returns the places among `variables` of each dense layer's weights and biases.

        There are none unless all else that it does is to arrange numbers, add them or average them.
        """
        if not self._frozen or len(self._floats) < len(self.variables):
            return []
        places = {id(view): place for place, view in enumerate(self.views)}
        found = [-1, *(places.get(id(each), -1) for each in self._frozen.constants)]
        found += [-1] * len(self._frozen.steps)
        if not {step.operation for step in self._frozen.steps} <= _AROUND_DENSE_LAYERS:
            return []
        dense = (step.inputs[1:] for step in self._frozen.steps if step.operation == "dense")
        return [tuple(found[value] for value in inputs) for inputs in dense]

    def adopt(self, program: dict[str, Any]) -> None:
        """Takes the weights in the `program` of a network of the same shape."""
        names = migrations.constant_names(program, self._constant_names)
        saved, mine = (
            {name: constant for name, constant in zip(*each) if name}
            for each in (
                (names, program["constants"]),
                (self._constant_names, self._frozen.constants if self._frozen else ()),
            )
        )
        for name, value in matched(saved, mine).items():
            mine[name][...] = value
        for variable, view in zip(self._floats, self.views):
            variable.assign(view)

    def twin(self) -> "BoundNetwork":
        """Returns a copy with variables of its own, for use in TensorFlow only."""
        twin = copy.copy(self)
        twin.module = copy.deepcopy(self.module)
        twin.named = named(twin.module)
        twin.variables = list(twin.named.values())
        return twin


def named(module: tf.Module) -> dict[str, tf.Variable]:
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
    """Joins groups of variables, and puts each group's name before those of its members."""
    found: dict[str, tf.Variable] = {}
    for group, members in groups.items():
        is_many = isinstance(members, Mapping)
        found |= {f"{group}/{x}": y for x, y in members.items()} if is_many else {group: members}
    return found


def copy_values(sources: Named, targets: Named) -> None:
    for name, target in targets.items():
        target.assign(sources[name])


def read(variables: Named) -> dict[str, np.ndarray]:
    """Returns the values of variables by name, for a checkpoint."""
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
    """The reverse of `read`. Changes nothing unless everything fits."""
    for name, value in matched(saved, variables).items():
        variables[name].assign(value)
