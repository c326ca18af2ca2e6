"""A Sonnet module, bound to the observations that it gets and the outputs that it must give."""

import copy
import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import sonnet as snt
import tensorflow as tf
import tree
from dm_env import specs

from mrl.base import errors
from mrl.inference import freezing, frozen, tracing
from mrl.learning import variables as variables_lib
from mrl.networks import encoding as encoding_lib
from mrl.networks import layers, presenting
from mrl.runs import migrations

_FIRST_BATCH = 31  # Random observations, which also give batch normalisation its first statistics.


class BoundNetwork:
    """Runs a module on flat observations: in TensorFlow to learn, and as a frozen graph to act.

    The module returns a tensor, a tuple in the order of `outputs`, or a dict with those names. A
    dict may have further entries, which a loss can use and acting ignores.

    Args:
        module: the network. Its variables are created here, if they do not exist yet.
        inputs: the layout of a flat observation, or its length if it is a plain vector.
        outputs: for each required output, the number of values for one observation, or `None`
            for any number.
        state_size: the width of a recurrent module's state, which is its second argument.

    Attributes:
        module: the Sonnet module.
        variables: all of the module's variables, trainable or not, by name.
        weights: the values of its float32 variables at the last `refresh`, end to end.
        sizes: the number of values of each required output, for one observation.
        freezing_error: why the network has no frozen graph, or `None` if it has one.
    """

    def __init__(
        self,
        module: snt.Module,
        inputs: encoding_lib.Encoding | int,
        outputs: Mapping[str, int | None],
        state_size: int = 0,
    ):
        if isinstance(inputs, int):
            inputs = encoding_lib.Encoding(specs.Array((inputs,), np.float32))
        self.module, self.encoding, self.state_size = module, inputs, state_size
        self._is_training = True
        self._widths = [inputs.size, *[state_size] * bool(state_size)]
        self.sizes = self._build(outputs)
        self.variables = variables_lib.of(module)
        self._floats = {name: x for name, x in self.variables.items() if x.dtype == tf.float32}
        self.weights = np.empty(sum(math.prod(x.shape) for x in self._floats.values()), np.float32)
        self.views = self.split(self.weights)
        self.refresh()
        self.freezing_error: freezing.FreezingError | None = None
        try:
            self._graph = self._freeze()
        except freezing.FreezingError as error:
            self.freezing_error = error
        is_numpy = not self.freezing_error and not frozen.foreign_operations(self._graph)
        self._frozen = frozen.FrozenGraph(self._graph) if is_numpy else None

    def __call__(
        self, observations: tf.Tensor, *state: tf.Tensor, is_training: bool | None = None
    ) -> dict[str, tf.Tensor]:
        """Returns the outputs by name. Each required one is float32 [B, size].

        Args:
            observations: flat observations [B, D], as a loss's batch has them.
            *state: a recurrent network's state, [B, state_size].
            is_training: passed to the module. By default it is true, except in a target network.
        """
        flag = self._is_training if is_training is None else is_training
        outputs = self._named(self._call(observations, *state, is_training=flag), self.sizes)
        return outputs | {
            name: tf.reshape(tf.cast(outputs[name], tf.float32), (-1, size))
            for name, size in self.sizes.items()
        }

    def predict(self, observations: np.ndarray, state: np.ndarray | None = None) -> frozen.Outputs:
        """Returns the required outputs as arrays, from the weights of the last `refresh`.

        Args:
            observations: flat observations, float32 [B, D].
            state: a recurrent network's state, float32 [B, state_size].
        """
        if self._frozen:
            return self._frozen(observations, state)
        outputs = self._function(*map(tf.constant, (observations, state)[: len(self._widths)]))
        return {name: outputs[name].numpy() for name in self.sizes}

    def predict_one(
        self, output: str, observations: np.ndarray, state: np.ndarray | None = None
    ) -> np.ndarray:
        """Returns one output of `predict`, without computing the others where that is possible.

        Args:
            output: the output's name.
            observations: flat observations, float32 [B, D].
            state: a recurrent network's state, float32 [B, state_size].
        """
        if not self._frozen:
            return self.predict(observations, state)[output]
        return frozen.FrozenGraph(frozen.pruned(self._graph, output))(observations, state)[output]

    def flat_weights(self) -> tf.Tensor:
        """Returns the present values of the float32 variables, laid out like `weights`."""
        return tf.concat([tf.zeros(0), *(tf.reshape(x, [-1]) for x in self._floats.values())], 0)

    def split(self, flat_weights: np.ndarray) -> dict[str, np.ndarray]:
        """Returns each variable's view of an array that is laid out like `weights`."""
        shapes = {name: tuple(x.shape) for name, x in self._floats.items()}
        parts = np.split(flat_weights, np.cumsum(list(map(math.prod, shapes.values())))[:-1])
        return {name: part.reshape(shape) for (name, shape), part in zip(shapes.items(), parts)}

    def refresh(self, flat_weights: np.ndarray | None = None) -> None:
        """Gives `predict` and `graph` the variables' values, or the `flat_weights` if given."""
        self.weights[:] = self.flat_weights() if flat_weights is None else flat_weights

    def refresh_statistics(self) -> None:
        """Gives `predict` and `graph` the values of only the variables that are not trainable."""
        for name, variable in self._floats.items():
            if not variable.trainable:
                self.views[name][...] = variable.numpy()

    def graph(self) -> frozen.SavedGraph:
        """Returns a copy of the frozen graph, or raises the `freezing_error`."""
        if self.freezing_error:
            raise self.freezing_error
        graph = self._graph | {"constants": list(map(np.array, self._graph["constants"]))}
        unused = {name: x for name, x in self.variables.items() if name not in graph["names"]}
        return graph | ({"unused": variables_lib.read(unused)} if unused else {})

    def load_graph(self, graph: frozen.SavedGraph) -> None:
        """Assigns the weights in the frozen graph of a network with the same layers."""
        names = migrations.constant_names(graph, self._graph["names"])
        saved = {name: value for name, value in zip(names, graph["constants"]) if name}
        variables_lib.assign({x: self.variables[x] for x in self._graph["names"] if x}, saved)
        unused = {x: y for x, y in graph.get("unused", {}).items() if x in self.variables}
        variables_lib.assign({x: self.variables[x] for x in unused}, unused)
        self.refresh()

    def copy(self) -> "BoundNetwork":
        """Returns a target network: a copy with its own variables, for use in TensorFlow only."""
        other = copy.copy(self)
        other.module, other._is_training = copy.deepcopy(self.module), False
        other.variables = variables_lib.of(other.module)
        with tf.GradientTape() as tape:
            other(*map(tf.constant, freezing.random_inputs(1, self._widths)))
        variables_lib.refuse_untracked(
            tape.watched_variables(), other.variables.values(), "a copy of the network"
        )
        return other

    def _call(self, observations: tf.Tensor, *state: tf.Tensor, is_training: bool) -> Any:
        inputs = presenting.inputs_for(self.module, self.encoding, observations)
        return layers.call(self.module, inputs, *state, is_training=is_training)

    @staticmethod
    def _named(outputs: Any, names: Mapping[str, Any]) -> dict[str, tf.Tensor]:
        if isinstance(outputs, Mapping):
            return dict(outputs)
        parts = tf.nest.flatten(outputs)
        return dict(zip([*names, *map(str, range(len(names), len(parts)))], parts))

    def _build(self, required: Mapping[str, int | None]) -> dict[str, int]:
        """Calls the module for the first time, and returns the sizes of the required outputs."""
        flat, *state = map(tf.constant, freezing.random_inputs(_FIRST_BATCH, self._widths))
        statistics = {x: y for x, y in variables_lib.of(self.module).items() if not y.trainable}
        before = variables_lib.read(statistics)
        try:
            outputs = self._named(self._call(flat, *state, is_training=True), required)
        except (ValueError, TypeError, AttributeError, KeyError, tf.errors.OpError) as error:
            inputs = presenting.inputs_for(self.module, self.encoding, flat)
            shapes = tree.map_structure(lambda x: str(x.shape), inputs)
            raise errors.UsageError(
                f"the network cannot take float32 observations of shape {shapes} "
                f"({errors.located(error)}); networks.flatten joins them into one vector, and "
                "raw_inputs = True asks for the spec's own types"
            ) from error
        variables_lib.assign(statistics, before)  # Random data must not change trained statistics.
        shapes = {name: tuple(getattr(x, "shape", ())) for name, x in outputs.items()}
        sizes = {name: math.prod(shapes.get(name, ())[1:]) for name in required}
        for name, size in required.items():
            if shapes.get(name, ())[:1] != (_FIRST_BATCH,) or size not in (None, sizes[name]):
                raise errors.UsageError(
                    f"the network must give {size or 'some'} numbers as the {name} of each "
                    f"observation, but a batch of {_FIRST_BATCH} gave {shapes}"
                )
        return sizes

    def _trace(self, batch_size: int | None) -> tf.types.experimental.ConcreteFunction:
        signature = (tf.TensorSpec((batch_size, width)) for width in self._widths)
        return tracing.trace(functools.partial(self, is_training=False), *signature)

    @functools.cached_property
    def _function(self) -> tf.types.experimental.ConcreteFunction:
        return self._trace(None)

    def _freeze(self) -> frozen.SavedGraph:
        traced = self._trace(freezing.BATCH)
        variables_lib.refuse_untracked(traced.variables, self.variables.values(), "the network")
        weights = {id(self.variables[name].handle): (name, x) for name, x in self.views.items()}
        graph = freezing.freeze(traced, list(self.sizes), weights)
        freezing.verify(graph, functools.partial(self, is_training=False), self._widths)
        return graph
