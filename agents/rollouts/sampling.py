"""The exploring policy of a worker, which samples actions from frozen graphs."""

import numpy as np

from mrl.fighters import actors
from mrl.inference import frozen

_HALF_LOG_2_PI = 0.5 * float(np.log(2 * np.pi))


def log_probabilities(
    inputs: actors.Inputs, flat: np.ndarray, outputs: frozen.Outputs, actions: np.ndarray
) -> np.ndarray:
    """Returns the log probabilities [B] of actions, given a policy's outputs for `flat` [B, D]."""
    if inputs.scale is None:
        logits = np.where(inputs.masks(flat), outputs["logits"], np.float32(-1e9))
        return frozen.log_softmax(logits)[np.arange(len(flat)), actions]
    means, logs = outputs.values()
    return -(0.5 * np.square((actions - means) / np.exp(logs)) + logs + _HALF_LOG_2_PI).sum(1)


class Policy:
    """Samples from a policy network, or with an `epsilon` plays a Q-network epsilon-greedily."""

    def __init__(
        self, graph: frozen.SavedGraph, inputs: actors.Inputs, epsilon: float | None, seed: int
    ):
        graphs = frozen.by_role(graph)
        self._networks, self._names = (
            list(map(frozen.FrozenGraph.load, graphs)),
            graphs[0]["outputs"],
        )
        self._inputs, self._epsilon, self._rng = inputs, epsilon, np.random.default_rng(seed)

    def act(self, flat: np.ndarray, roles: np.ndarray) -> np.ndarray:
        """Returns B bodies' action indices, or their continuous actions before any clipping."""
        inputs, rng, (scores, *logs) = self._inputs, self._rng, self._outputs(flat, roles).values()
        actors.check_finite(scores)
        if inputs.scale:
            return scores + np.exp(logs[0]) * rng.standard_normal(scores.shape, np.float32)
        if self._epsilon is None:
            scores = scores + rng.gumbel(size=scores.shape)
        else:
            draws = rng.random((len(flat), 1 + inputs.num_actions))
            scores = np.where(draws[:, :1] < self._epsilon, draws[:, 1:], scores)
        if inputs.encoding.mask:
            scores = np.where(inputs.masks(flat), scores, -np.inf)
        return scores.argmax(1)

    def log_probabilities(
        self, flat: np.ndarray, roles: np.ndarray, actions: np.ndarray
    ) -> np.ndarray:
        """Returns the log probabilities [B] of sampled actions; zeros with an `epsilon`."""
        if self._epsilon is not None:
            return np.zeros(len(flat), np.float32)
        return log_probabilities(self._inputs, flat, self._outputs(flat, roles), actions)

    def _outputs(self, flat: np.ndarray, roles: np.ndarray) -> frozen.Outputs:
        if len(self._networks) == 1 and len(flat):
            return self._networks[0](flat)
        outputs = {
            x: np.zeros((len(flat), self._inputs.num_actions), np.float32) for x in self._names
        }
        for role, network in enumerate(self._networks):
            if (chosen := roles == role).any():
                for name, part in network(flat[chosen]).items():
                    outputs[name][chosen] = part
        return outputs
