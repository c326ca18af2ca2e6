"""A penalty that keeps a policy close to a reference, such as the one that it imitated."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from mrl.learning import bound, losses, sgd, variables


class KLPenalty:
    """The term `weight` × KL(reference ‖ policy). With a weight of 0 it costs nothing.

    Args:
        network: the policy. The reference starts as a copy of it.
        weight: the term's weight in the loss.
        temperature: a discrete policy is the softmax of the first output divided by this.
        uniform_share: the share of the uniform policy that is mixed into a discrete reference.

    Attributes:
        variables: the reference's variables, which are saved with the optimiser's.
    """

    def __init__(
        self,
        network: bound.BoundNetwork,
        weight: float,
        temperature: float = 1.0,
        uniform_share: float = 0.0,
    ):
        self._uniform_share = uniform_share
        self._network, self._weight, self._temperature = network, weight, temperature
        self._reference = network.copy() if weight else None
        self.variables = self._reference.variables if self._reference else {}

    def set_reference(self, weights: Mapping[str, np.ndarray] | None = None) -> None:
        """Copies the policy's present weights to the reference, or else some `weights` by name."""
        if weights is None:
            variables.copy_values(self._network.variables, self.variables)
        for name, value in (weights or {}).items():
            self.variables[name].assign(value.copy())

    def reference_log_policy(
        self, observations: np.ndarray, legal: np.ndarray
    ) -> np.ndarray | None:
        """Returns the reference's log probabilities [B, A], or `None` if the weight is 0."""
        if self._reference is None:
            return None
        logits = self._reference(tf.constant(observations))["logits"]
        return self._mixed(losses.log_softmax(logits / self._temperature, legal), legal).numpy()

    def __call__(
        self, observations: tf.Tensor, outputs: dict[str, tf.Tensor], legal: tf.Tensor | None
    ) -> tuple[tf.Tensor | float, sgd.Metrics]:
        """Returns the weighted mean divergence, and the divergence as a metric.

        Args:
            observations: the policy's inputs, [B, D].
            outputs: the policy's outputs for them: logits or Q-values, or a Gaussian's parameters.
            legal: the legal discrete actions, bool [B, A] or [B, P, A], or `None` if all are.
        """
        if self._reference is None:
            return 0.0, {}
        pair = self._reference(observations), outputs
        if "log_deviations" in outputs:
            (mean_p, log_p), (mean_q, log_q) = ((x["means"], x["log_deviations"]) for x in pair)
            squares = tf.exp(2 * log_p) + tf.square(mean_p - mean_q)
            divergences = tf.reduce_sum(log_q - log_p + squares * tf.exp(-2 * log_q) / 2 - 0.5, 1)
        else:
            name = next(iter(self._network.sizes))
            first, own = (losses.log_policy(x[name] / self._temperature, legal) for x in pair)
            divergences = losses.kl_divergence(self._mixed(first, legal), own)
            divergences = losses.over_parts(divergences, legal)
        return self._weight * tf.reduce_mean(divergences), {"kl_from_first": divergences}

    def _mixed(self, log_policy: tf.Tensor, legal: Any) -> tf.Tensor:
        if not (share := self._uniform_share):
            return log_policy
        uniform = losses.log_softmax(tf.zeros_like(log_policy), legal)
        terms = log_policy + math.log1p(-share), uniform + math.log(share)
        return tf.reduce_logsumexp(tf.stack(terms), 0)
