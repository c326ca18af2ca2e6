"""A user's Sonnet module, bound to the observations that it will get."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl.base import errors
from mrl.networks import encoding as encoding_lib
from mrl.networks import freezing, frozen, presenting

_AROUND_DENSE_LAYERS = {
    *("dense", "add", "subtract", "mean"),
    *("columns", "reshape", "concatenate", "take", "equal", "cast", "multiply"),
}


class BoundNetwork:
    """Runs a module on encoded rows: in TensorFlow to learn, and in NumPy, where it can, to act.

    Attributes:
        variables: all of the module's, trainable or not.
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
        self.variables = list(tf.Module.variables.fget(module))  # Sonnet's raises if it has none.
        self._floats = [v for v in self.variables if v.dtype == tf.float32]
        sizes = [v.shape.num_elements() for v in self._floats]
        self.weights = np.empty(sum(sizes), np.float32)
        views = np.split(self.weights, np.cumsum(sizes)[:-1])
        self.views = [view.reshape(v.shape) for view, v in zip(views, self._floats)]
        self.refresh()
        self._frozen = freezing.freeze(self, encoding.size, self._floats, self.views)
        self.has_program = self._frozen is not None
        steps = self._frozen.steps if self._frozen else []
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

    def refresh(self, flat_weights: np.ndarray | None = None) -> None:
        """Brings `predict` up to date with the variables."""
        self.weights[:] = self.flat_weights() if flat_weights is None else flat_weights

    def program(self) -> dict[str, Any]:
        """Returns a copy of the NumPy form, for `Frozen.load`."""
        if self._frozen is None:
            raise errors.UsageError(
                "this network cannot be frozen: it has a layer with state or chance, or one whose "
                "rows depend on each other"
            )
        return self._frozen.save()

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
        """The reverse: takes the weights of a network of the same shape."""
        mine = self._frozen.constants if self._frozen else []
        if [each.shape for each in mine] != [each.shape for each in program["constants"]]:
            raise errors.UsageError("the saved weights are those of a network of another shape")
        for view, saved in zip(mine, program["constants"]):
            if np.shares_memory(view, self.weights):
                view[...] = saved
        for variable, view in zip(self._floats, self.views):
            variable.assign(view)

    def twin(self) -> "BoundNetwork":
        """Returns a copy with variables of its own, for use in TensorFlow only."""
        twin = copy.copy(self)
        twin.module = copy.deepcopy(self.module)
        twin.variables = list(tf.Module.variables.fget(twin.module))
        return twin


def read(variables: Sequence[tf.Variable]) -> dict[str, np.ndarray]:
    """Returns the values of variables, for a checkpoint."""
    return {str(index): np.array(variable.numpy()) for index, variable in enumerate(variables)}


def assign(variables: Sequence[tf.Variable], saved: dict[str, np.ndarray]) -> None:
    """The reverse of `read`. Changes nothing unless everything fits."""
    shapes = {str(index): tuple(variable.shape) for index, variable in enumerate(variables)}
    if shapes != {key: value.shape for key, value in saved.items()}:
        raise errors.UsageError("the saved weights are those of a network of another shape")
    for index, variable in enumerate(variables):
        variable.assign(saved[str(index)])
