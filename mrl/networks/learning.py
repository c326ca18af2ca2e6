"""Gradient descent, several steps to one compiled TensorFlow call."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sonnet as snt
import tensorflow as tf
from absl import logging

from mrl import errors
from mrl.networks import bound

#: Takes one batch. Returns the loss, and a number for each item, [B], such as its TD error.
Loss = Callable[[Any], tuple[tf.Tensor, tf.Tensor]]


class FusedLearner:
    """Calling TensorFlow costs several times a small network's update, so one call makes K."""

    def __init__(
        self,
        network: bound.BoundNetwork,
        optimizer: snt.Optimizer,
        loss: Loss,
        *,
        max_gradient_norm: float | None = None,
        after_update: Callable[[], None] = lambda: None,
        state: Sequence[tf.Variable] = (),
    ):
        """`after_update` runs in the graph after each step; `state` is saved with the optimiser."""
        self._network = network
        self._optimizer = optimizer
        self._loss = loss
        self._max_gradient_norm = max_gradient_norm
        self._after_update = after_update
        self._trainable = [variable for variable in network.variables if variable.trainable]
        if not self._trainable:
            raise errors.UsageError("the network has no trainable variables")
        # An optimiser makes its variables on first use, which is too late for a compiled loop.
        if hasattr(optimizer, "_initialize"):
            optimizer._initialize(self._trainable)
        self._state = [*tf.Module.variables.fget(optimizer), *state]
        self._compiled: Any = None

    def learn(self, batches: Any) -> tuple[float, np.ndarray]:
        """Takes a step on each of K batches, stacked as [K, B, ...], and refreshes the network.

        Returns:
            The mean loss, and the loss function's numbers, [K, B].
        """
        if self._compiled is None:
            self._compiled = self._trace(batches, jit_compile=True)
            try:
                results = self._compiled(batches)
            except (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError) as error:
                logging.info("XLA cannot compile this network: %s", errors.summary(error))
                self._compiled = self._trace(batches, jit_compile=False)
                results = self._compiled(batches)
        else:
            results = self._compiled(batches)
        loss, numbers, weights = (result.numpy() for result in results)
        if not np.isfinite(loss + weights.sum()):
            raise errors.NumericsError(
                "the network's loss or weights became NaN or infinite; check the rewards and "
                "observations, or lower the learning rate"
            )
        self._network.refresh(weights)
        return float(loss), numbers

    def save(self) -> dict[str, np.ndarray]:
        return bound.read(self._state)

    def restore(self, saved: dict[str, np.ndarray]) -> None:
        bound.assign(self._state, saved)

    def _trace(self, batches: Any, jit_compile: bool) -> Any:
        signature = tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype), batches)
        return tf.function(self._updates, jit_compile=jit_compile).get_concrete_function(signature)

    def _updates(self, batches: Any) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        count, size = tf.nest.flatten(batches)[0].shape[:2]
        numbers = tf.TensorArray(tf.float32, count, element_shape=(size,))

        def update(k: tf.Tensor, total: tf.Tensor, numbers: tf.TensorArray) -> tuple[Any, ...]:
            with tf.GradientTape() as tape:
                loss, each = self._loss(tf.nest.map_structure(lambda x: x[k], batches))
            gradients = tape.gradient(loss, self._trainable)
            if self._max_gradient_norm is not None:
                gradients, _ = tf.clip_by_global_norm(gradients, self._max_gradient_norm)
            gradients = [None if g is None else tf.convert_to_tensor(g) for g in gradients]
            self._optimizer.apply(gradients, self._trainable)
            self._after_update()
            return k + 1, total + loss, numbers.write(k, each)

        _, total, numbers = tf.while_loop(
            lambda k, *_: k < count, update, (0, 0.0, numbers), parallel_iterations=1
        )
        return total / count, numbers.stack(), self._network.flat_weights()
