"""Sampling actions for bodies with frozen networks, one for each role."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mrl.base import errors
from mrl.fighters import policies
from mrl.inference import frozen

HALF_LOG_TAU = 0.5 * float(np.log(2 * np.pi))


def log_softmax(logits: np.ndarray, masks: np.ndarray) -> np.ndarray:
    logits = np.where(masks, logits, np.float32(-1e9))
    logits = logits - logits.max(-1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


def log_probabilities(
    inputs: policies.Inputs, rows: np.ndarray, outputs: Sequence[np.ndarray], actions: np.ndarray
) -> np.ndarray:
    """Takes a policy's outputs on some rows: logits, or means and logs of deviations."""
    if inputs.scale is None:
        return log_softmax(outputs[0], inputs.masks(rows))[np.arange(len(rows)), actions]
    means, logs = outputs
    return -(0.5 * np.square((actions - means) / np.exp(logs)) + logs + HALF_LOG_TAU).sum(1)


def programs_of(program: dict[str, Any]) -> Sequence[dict[str, Any]]:
    return program.get("roles", [program])


class Policy:
    """Samples from its outputs; or, with an `epsilon`, takes the highest but for that share."""

    def __init__(
        self, program: dict[str, Any], inputs: policies.Inputs, epsilon: float | None, seed: int
    ):
        self._networks = [frozen.FrozenGraph.load(each) for each in programs_of(program)]
        self._inputs, self._epsilon, self._rng = inputs, epsilon, np.random.default_rng(seed)

    def act(self, rows: np.ndarray, roles: np.ndarray) -> np.ndarray:
        """Returns the numbers [K] of K bodies' actions, or their real vectors, not yet bounded."""
        inputs, rng, (scores, *logs) = self._inputs, self._rng, self._outputs(rows, roles)
        if not np.isfinite(scores).all():
            raise errors.NumericsError("the network gave a NaN or an infinity")
        if inputs.scale:
            return scores + np.exp(logs[0]) * rng.standard_normal(scores.shape, np.float32)
        if self._epsilon is None:
            scores = scores + rng.gumbel(size=scores.shape)
        else:
            draws = rng.random((len(rows), 1 + inputs.num_actions))
            scores = np.where(draws[:, :1] < self._epsilon, draws[:, 1:], scores)
        if inputs.encoding.mask:
            scores = np.where(inputs.masks(rows), scores, -np.inf)
        return scores.argmax(1)

    def log_probabilities(self, rows: np.ndarray, roles: np.ndarray, actions: Any) -> np.ndarray:
        """Returns those with which it samples some actions; zeros with an `epsilon`."""
        if self._epsilon is not None:
            return np.zeros(len(rows), np.float32)
        return log_probabilities(self._inputs, rows, self._outputs(rows, roles), actions)

    def _outputs(self, rows: np.ndarray, roles: np.ndarray) -> list[np.ndarray]:
        if len(self._networks) == 1 and len(rows):
            return self._networks[0](rows)
        outputs = np.zeros((2, len(rows), self._inputs.num_actions), np.float32)
        for role, network in enumerate(self._networks):
            if (chosen := roles == role).any():
                for whole, part in zip(outputs, network(rows[chosen])):
                    whole[chosen] = part
        return list(outputs)
