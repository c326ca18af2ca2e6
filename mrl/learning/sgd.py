"""Stochastic gradient descent: one step on a loss, and many steps in one compiled call."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
import sonnet as snt
import tensorflow as tf
from absl import logging

from mrl.base import errors
from mrl.inference import tracing
from mrl.learning import bound, variables
from mrl.process import compiling

T = TypeVar("T")
#: Tensors by name. The log gets the mean of each.
Metrics = dict[str, tf.Tensor]
#: Takes one batch, a named tuple of tensors. Returns the scalar to minimise, and metrics.
Loss = Callable[[Any], tuple[tf.Tensor, Metrics]]
#: Makes one update on a batch, and returns its metrics, among them the `loss`.
Step = Callable[[Any], Metrics]
#: The entry of a step's metrics that is not logged: errors [B], for prioritised replay.
PRIORITIES = "_priorities"
_LARGE = 1 << 18  # The numbers in a field that is cheaper to pass alone than to pack and unpack.


def diverged() -> errors.NumericsError:
    """Returns the error for a loss or a weight that is not finite."""
    return errors.NumericsError(
        "the network's loss or weights became NaN or infinite; check the rewards and "
        "observations, or lower the learning rate"
    )


def evaluate(loss: Loss, batch: Any) -> tuple[tf.Tensor, Metrics]:
    """Calls a loss, which may be a user's, and checks what it returns."""
    try:
        result = tracing.call_user_code(loss, batch)
    except Exception as error:
        if isinstance(error, errors.Error) or tracing.needs_autograph(error):
            raise
        raise errors.UsageError(f"the loss failed ({errors.located(error)})") from error
    match result:
        case value, Mapping() as metrics if tf.is_tensor(value) and not value.shape.rank:
            return value, dict(metrics)
    raise errors.UsageError(
        f"loss(batch) must return a scalar tensor and a dict of metrics, not {result!r:.160}"
    )


def joined(ours: dict[str, T], theirs: Mapping[str, T]) -> dict[str, T]:
    """Adds a loss's metrics to mrl's. One whose name is taken gets the prefix `own_`."""
    added = {x: y for x, y in theirs.items() if ours.get(x) is not y}
    return ours | {f"own_{x}" if x in ours else x: y for x, y in added.items()}


class Optimizer:
    """A Sonnet optimiser, with the variables that it trains.

    Args:
        optimizer: such as Adam.
        trained: the variables by name. Those that are not trainable are left alone.
        max_gradient_norm: the limit of their gradients' global norm, if any.
        column: the metric under which that norm is logged before any clipping, or `None`.
        allows_unused: whether the loss may leave some or all of the variables untrained.

    Attributes:
        state: the optimiser's own variables, each named after the variable that it belongs to.
    """

    def __init__(
        self,
        optimizer: snt.Optimizer,
        trained: variables.Named,
        max_gradient_norm: float | None = None,
        column: str | None = "gradient_norm",
        allows_unused: bool = False,
    ):
        self.allows_unused = allows_unused
        self._optimizer, self._max_norm, self._column = optimizer, max_gradient_norm, column
        names = [name for name, variable in trained.items() if variable.trainable]
        self.trainable = [trained[name] for name in names]
        if not names:
            raise errors.UsageError("the network has no trainable variables")
        # An optimiser makes its variables on first use, which is too late for a compiled loop.
        if hasattr(optimizer, "_initialize"):
            optimizer._initialize(self.trainable)
        self.state = {}
        for path, variable in variables.of(optimizer).items():
            slot, _, place = path.rpartition("/")  # Such as `m/3`, for the fourth variable.
            is_slot = place.isdecimal() and len(getattr(optimizer, slot, ())) == len(names)
            self.state[f"{slot}/{names[int(place)]}" if is_slot else path] = variable

    def apply(self, gradients: list[tf.Tensor | None]) -> Metrics:
        """Clips the gradients and applies them. Returns their norm as a metric."""
        norm = tf.linalg.global_norm(gradients)
        if self._max_norm is not None:
            gradients, _ = tf.clip_by_global_norm(gradients, self._max_norm, norm)
        dense = [None if each is None else tf.convert_to_tensor(each) for each in gradients]
        self._optimizer.apply(dense, self.trainable)
        return {self._column: norm} if self._column else {}


class SGDStep:
    """A `Step` that differentiates one loss, and has each optimiser update its own variables.

    Args:
        loss: the function to minimise.
        *optimizers: one for each group of variables that has its own learning rate or clipping.
        after_update: runs in the graph after each step, for example to move a target network.
    """

    def __init__(
        self, loss: Loss, *optimizers: Optimizer, after_update: Callable[[], None] = lambda: None
    ):
        self._loss, self._optimizers, self._after_update = loss, optimizers, after_update

    def __call__(self, batch: Any) -> Metrics:
        with tf.GradientTape() as tape:
            loss, metrics = evaluate(self._loss, batch)
        read, ours = set(map(id, tape.watched_variables())), {"loss": loss}
        gradients = tape.gradient(loss, [each.trainable for each in self._optimizers])
        for optimizer, own in zip(self._optimizers, gradients):
            # Behind `tf.stop_gradient` a variable is read, and is meant to have no gradient.
            has_none = all(each is None for each in own)
            unused = [x.name for x in optimizer.trainable if has_none or id(x) not in read]
            if unused and not optimizer.allows_unused:
                raise errors.UsageError(
                    f"the loss does not depend on {', '.join(unused[:4])}; it would stay untrained"
                )
            ours |= {} if has_none else optimizer.apply(own)
        self._after_update()
        return joined(ours, metrics)


def weight_decay(named: variables.Named, rate: float) -> Callable[[], None]:
    """Returns an `after_update` that multiplies each trainable matrix by 1 - `rate` (AdamW)."""

    def decay() -> None:
        for variable in named.values():
            if variable.trainable and variable.shape.rank > 1:
                variable.assign(variable * (1 - rate))

    return decay


def means(metrics: Metrics) -> Metrics:
    """Returns the mean of each metric, as a float32 scalar."""
    return {name: tf.reduce_mean(tf.cast(x, tf.float32)) for name, x in metrics.items()}


class FusedSteps:
    """Takes K steps in one compiled call, since a call costs several times a small network's step.

    Args:
        network: the network that acts. Each call refreshes its frozen weights.
        step: makes one update.
        state: every other variable that a step changes or a checkpoint must hold.
        seed: for random operations in the step, such as dropout.

    Attributes:
        metrics: the mean of each of the step's metrics over the latest call.
    """

    def __init__(self, network: bound.BoundNetwork, step: Step, state: variables.Named, seed: int):
        self._network, self._step, self.state, self._seed = network, step, state, seed
        self._compiled: Callable[..., tf.Tensor] | None = None
        self.metrics: dict[str, float] = {}

    def learn(self, batches: Any) -> np.ndarray:
        """Takes a step on each of K batches, stacked as [K, B, ...].

        Returns:
            The steps' `PRIORITIES`, [K, B]; or [K, 0] if they give none.
        """
        # The small fields go in as one tensor, as TensorFlow spends 50 microseconds on each.
        small = [field for field in batches if field.size < _LARGE]
        packed = np.concatenate(small or [()], None, dtype=np.float32)
        inputs = [tf.constant(x) for x in (packed, *(x for x in batches if x.size >= _LARGE))]
        results = (
            self._compiled(*inputs) if self._compiled else self._compile(batches, inputs)
        ).numpy()
        count, end = len(self.metrics), len(results) - len(self._network.weights)
        self.metrics = dict(zip(self.metrics, results[:count].tolist()))
        if not (np.isfinite(self.metrics["loss"]) and np.isfinite(results[count:]).all()):
            raise diverged()
        self._network.refresh(results[end:])
        return results[count:end].reshape(len(batches[0]), -1)

    @compiling.timed()
    def _compile(self, batches: Any, inputs: list[tf.Tensor]) -> tf.Tensor:
        """Compiles the steps for batches of this shape, and makes the first call."""
        layout = [tf.TensorSpec(field.shape, field.dtype) for field in batches]
        count = len(batches[0])

        def one_step(*fields: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            tf.compat.v1.get_default_graph().seed = self._seed % 2**31
            metrics = self._step(type(batches)(*fields))
            priorities = metrics.pop(PRIORITIES, tf.zeros(0))
            self.metrics = dict.fromkeys(metrics, np.nan)
            return tf.stack(list(means(metrics).values())), priorities

        step = tracing.trace(one_step, *(tf.TensorSpec(x.shape[1:], x.dtype) for x in layout))
        tracked = [*self._network.variables.values(), *self.state.values()]
        variables.refuse_untracked(_changed_by(step), tracked, "the loss")

        def all_steps(packed: tf.Tensor, *large: tf.Tensor) -> tf.Tensor:
            sizes, alone = [spec.shape.num_elements() for spec in layout], iter(large)
            parts = tf.split(packed, [size * (size < _LARGE) for size in sizes])
            fields = [
                tf.cast(tf.reshape(part, spec.shape), spec.dtype) if size < _LARGE else next(alone)
                for part, spec, size in zip(parts, layout, sizes)
            ]

            def body(k: tf.Tensor, total: tf.Tensor, found: tf.TensorArray) -> tuple[Any, ...]:
                metrics, priorities = step(*(field[k] for field in fields))
                return k + 1, total + metrics, found.write(k, priorities)

            empty = tf.TensorArray(tf.float32, count, element_shape=step.outputs[1].shape)
            first = 0, tf.zeros(len(self.metrics)), empty
            _, total, found = tf.while_loop(
                lambda k, *_: k < count, body, first, parallel_iterations=1
            )
            priorities = tf.reshape(found.stack(), [-1])
            return tf.concat([total / count, priorities, self._network.flat_weights()], 0)

        def run(jit_compile: bool) -> tf.Tensor:
            function = tf.function(all_steps, autograph=False, jit_compile=jit_compile)
            self._compiled = compiled = function.get_concrete_function(*inputs)
            return compiled(*inputs)

        try:
            return run(jit_compile=_suits_xla(step.graph))
        except (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError) as error:
            logging.info("XLA cannot compile this network: %s", errors.summary(error))
            return run(jit_compile=False)


def _changed_by(step: tf.types.experimental.ConcreteFunction) -> list[tf.Variable]:
    """Returns the variables that a step assigns, or that it reads and that are trainable."""
    assigned = {
        id(outer)
        for outer, inner in step.graph.captures
        if any(op.type.startswith("Assign") for op in inner.consumers())
    }
    return [each for each in step.variables if each.trainable or id(each.handle) in assigned]


def _suits_xla(graph: tf.Graph) -> bool:
    """On a CPU, oneDNN's convolutions beat XLA's, and XLA's random numbers ignore the seed."""
    definition = graph.as_graph_def()
    nodes = [*definition.node, *(x for each in definition.library.function for x in each.node_def)]
    return not any("seed2" in node.attr or "Conv" in node.op for node in nodes)
