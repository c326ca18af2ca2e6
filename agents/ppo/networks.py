"""What PPO puts before and after a torso."""

from collections.abc import Mapping

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl.fighters import actors


def quantities(inputs: actors.Inputs) -> np.ndarray:
    """Marks the columns to standardise, [D]: all but categories, pictures, flags and masks."""
    encoding = inputs.encoding
    flags = [
        np.full(np.prod((form or leaf).shape, dtype=int), form is None and leaf.dtype != bool)
        for (leaf, _), form in zip(encoding.seen_leaves, encoding.forms)
    ]
    return np.pad(seen := np.concatenate(flags), (0, inputs.size - len(seen)))


class Gaussian(snt.Module):
    """Adds `log_deviations` to a policy's `means` [B, K], unless the policy gives its own.

    Those that it adds do not depend on the state.
    """

    def __init__(self, size: int, deviation: float):
        super().__init__()
        self._first = np.full(size, np.log(deviation, dtype=np.float32))

    def __call__(self, means: tf.Tensor | Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        outputs = dict(means) if isinstance(means, Mapping) else {"means": means}
        if "log_deviations" in outputs:
            return outputs
        self._initialize()
        return outputs | {"log_deviations": 0 * tf.stop_gradient(outputs["means"]) + self._logs}

    @snt.once
    def _initialize(self) -> None:
        self._logs = tf.Variable(self._first)
