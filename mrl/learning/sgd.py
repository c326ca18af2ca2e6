"""Gradient descent, several steps to one compiled TensorFlow call."""

import contextvars
from collections.abc import Callable
from typing import Any

import numpy as np
import sonnet as snt
import tensorflow as tf
from absl import logging

from mrl.base import errors
from mrl.learning import bound
from mrl.process import compiling

#: Takes one batch, a named tuple of arrays. Returns the loss, and a number for each item, [B].
Loss = Callable[[Any], tuple[tf.Tensor, tf.Tensor]]
_MOST_NOTES = 10
_notes: contextvars.ContextVar[dict[str, tf.Tensor] | None] = contextvars.ContextVar(
    "notes", default=None
)


def note(**values: tf.Tensor) -> None:
    """Called by a loss: puts the mean of each of some tensors into the log."""
    notes = _notes.get()
    if notes is not None:
        notes.update({name: tf.reduce_mean(value) for name, value in values.items()})


def diverged() -> errors.NumericsError:
    return errors.NumericsError(
        "the network's loss or weights became NaN or infinite; check the rewards and "
        "observations, or lower the learning rate"
    )


class SGDStep:
    """One step of an optimiser on a loss, which it returns.

    Attributes:
        state: the optimiser's variables, each named after the variable that it belongs to.
    """

    def __init__(
        self,
        optimizer: snt.Optimizer,
        variables: bound.Named,
        loss: Loss,
        max_gradient_norm: float | None = None,
        column: str | None = "gradient_norm",
    ):
        """The log gets the gradients' norm, before any clipping, under `column`."""
        self._optimizer, self._column = optimizer, column
        self._loss = loss
        self._max_gradient_norm = max_gradient_norm
        names = [name for name, variable in variables.items() if variable.trainable]
        self._trainable = [variables[name] for name in names]
        if not self._trainable:
            raise errors.UsageError("the network has no trainable variables")
        # An optimiser makes its variables on first use, which is too late for a compiled loop.
        if hasattr(optimizer, "_initialize"):
            optimizer._initialize(self._trainable)
        self.state = {}
        for path, variable in bound.named(optimizer).items():
            slot, _, place = path.rpartition("/")  # Such as `m/3`, for the fourth variable.
            is_slot = place.isdecimal() and len(getattr(optimizer, slot, ())) == len(names)
            self.state[f"{slot}/{names[int(place)]}" if is_slot else path] = variable

    def __call__(self, batch: Any) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(self._trainable)
            loss, each = self._loss(batch)
        gradients = tape.gradient(loss, self._trainable)
        norm = tf.linalg.global_norm(gradients)
        if self._column:
            note(**{self._column: norm})
        if self._max_gradient_norm is not None:
            gradients, _ = tf.clip_by_global_norm(gradients, self._max_gradient_norm, norm)
        gradients = [None if g is None else tf.convert_to_tensor(g) for g in gradients]
        self._optimizer.apply(gradients, self._trainable)
        return loss, each


class Fused:
    """Calling TensorFlow costs several times a small network's update, so one call makes K.

    Attributes:
        notes: the means, over the latest call's updates, of the loss and of what it gave `note`.
    """

    def __init__(self, network: bound.BoundNetwork, step: Loss, state: bound.Named):
        """`step` makes one update. `state` is what that changes beside the network."""
        self._network = network
        self._step = step
        self._state = dict(state)
        self._compiled: Any = None
        self._names = ["loss"]
        self.notes: dict[str, float] = {}

    def learn(self, batches: Any) -> tuple[float, np.ndarray]:
        """Takes a step on each of K batches, stacked as [K, B, ...], and refreshes the network.

        Returns:
            The mean loss, and the loss function's numbers, [K, B].
        """
        # One tensor in and one out: TensorFlow spends some 50 microseconds on each.
        packed = tf.constant(np.concatenate(batches, None, dtype=np.float32))
        results = (
            self._compiled(packed) if self._compiled else self._compile(batches, packed)
        ).numpy()
        shape = batches[0].shape[:2]
        notes, numbers, weights = np.split(results, _MOST_NOTES + np.array([0, np.prod(shape)]))
        if not (np.isfinite(notes[0]) and np.isfinite(results[_MOST_NOTES:]).all()):
            raise diverged()
        self._network.refresh(weights)
        self.notes = dict(zip(self._names, notes.tolist()))
        return self.notes["loss"], numbers.reshape(shape)

    def save(self) -> dict[str, np.ndarray]:
        return bound.read(self._state)

    def restore(self, saved: dict[str, np.ndarray]) -> None:
        bound.assign(self._state, saved)

    @compiling.timed()
    def _compile(self, batches: Any, packed: tf.Tensor) -> tf.Tensor:
        """Compiles the updates for batches of this shape, and makes the first call."""
        layout = [tf.TensorSpec(field.shape, field.dtype) for field in batches]

        def updates(packed: tf.Tensor) -> tf.Tensor:
            parts = tf.split(packed, [spec.shape.num_elements() for spec in layout])
            fields = (
                tf.cast(tf.reshape(x, spec.shape), spec.dtype) for x, spec in zip(parts, layout)
            )
            return self._updates(type(batches)(*fields))

        try:
            # On a CPU, XLA's convolutions are some ten times slower than the plain graph's.
            function = tf.function(updates, jit_compile=not self._network.convolves)
            self._compiled = function.get_concrete_function(packed)
            return self._compiled(packed)
        except (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError) as error:
            logging.info("XLA cannot compile this network: %s", errors.summary(error))
            self._compiled = tf.function(updates).get_concrete_function(packed)
            return self._compiled(packed)

    def _updates(self, batches: Any) -> tf.Tensor:
        count, size = batches[0].shape[:2]
        numbers = tf.TensorArray(tf.float32, count, element_shape=(size,))

        def update(k: tf.Tensor, total: tf.Tensor, numbers: tf.TensorArray) -> tuple[Any, ...]:
            notes: dict[str, tf.Tensor] = {}
            token = _notes.set(notes)
            try:
                loss, each = self._step(tf.nest.map_structure(lambda x: x[k], batches))
            finally:
                _notes.reset(token)
            self._names = ["loss", *notes]
            padded = [loss, *notes.values()] + [0.0] * (_MOST_NOTES - len(self._names))
            return k + 1, total + tf.stack(padded), numbers.write(k, each)

        _, total, numbers = tf.while_loop(
            lambda k, *_: k < count,
            update,
            (0, tf.zeros(_MOST_NOTES), numbers),
            parallel_iterations=1,
        )
        return tf.concat(
            [total / count, tf.reshape(numbers.stack(), [-1]), self._network.flat_weights()], 0
        )


class FusedLearner(Fused):
    """The usual case: one network, one optimiser and one loss."""

    def __init__(
        self,
        network: bound.BoundNetwork,
        optimizer: snt.Optimizer,
        loss: Loss,
        *,
        variables: bound.Named | None = None,
        max_gradient_norm: float | None = None,
        after_update: Callable[[], None] = lambda: None,
        state: bound.Named | None = None,
    ):
        """`after_update` runs in the graph after each step; `state` is saved with the optimiser.

        It trains the network's variables, unless it is given others.
        """
        descend = SGDStep(optimizer, variables or network.named, loss, max_gradient_norm)

        def step(batch: Any) -> tuple[tf.Tensor, tf.Tensor]:
            result = descend(batch)
            after_update()
            return result

        super().__init__(network, step, {**bound.grouped(optimizer=descend.state), **(state or {})})
