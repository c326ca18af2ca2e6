"""The exploring policy of a worker, which samples actions from frozen graphs."""

from collections.abc import Sequence

import numpy as np

from mrl.base import errors
from mrl.fighters import actors
from mrl.inference import frozen
from mrl.kernels.jit import njit

_HALF_LOG_2_PI = 0.5 * float(np.log(2 * np.pi))


@njit
def _softmax_choices(
    logits: np.ndarray,
    flat: np.ndarray,
    mask: int,
    uniforms: np.ndarray,
    actions: np.ndarray,
    out: np.ndarray,
) -> bool:
    """Fills `out` [B] with the log probabilities of `actions` [B, P], of P parts each.

    It first samples the actions, unless `uniforms` [B, P] is empty. The legal actions start at the
    column `mask` of `flat`, or all are legal if that is -1. It returns whether all was finite.
    """
    count = logits.shape[1] // actions.shape[1]
    for row in range(len(logits)):
        out[row] = 0
        for part in range(actions.shape[1]):
            own, first = logits[row, part * count :], mask + part * count
            top, total = np.float32(-np.inf), np.float32(0)
            for action in range(count):
                if not np.isfinite(own[action]):
                    return False
                if mask < 0 or flat[row, first + action] > 0:
                    top = max(top, own[action])
            if top == -np.inf:  # The part belongs to an entity that does not act.
                continue
            for action in range(count):
                if mask < 0 or flat[row, first + action] > 0:
                    total += np.exp(own[action] - top)
            left = uniforms[row, part] * total if len(uniforms) else -1.0
            for action in range(count):
                if left >= 0 and (mask < 0 or flat[row, first + action] > 0):
                    actions[row, part] = action
                    left -= np.exp(own[action] - top)
            out[row] += own[actions[row, part]] - top - np.log(total)
    return True


def log_probabilities(
    inputs: actors.Inputs,
    flat: np.ndarray,
    outputs: frozen.Outputs,
    actions: np.ndarray,
    rng: np.random.Generator | None = None,
) -> np.ndarray:
    """Returns the log probabilities [B] of actions under a policy.

    Args:
        inputs: describes the observations and the actions.
        flat: flat observations, [B, D].
        outputs: the policy's outputs for them.
        actions: the actions, [B, ...].
        rng: if given, actions are first sampled with it, into `actions`.
    """
    if inputs.scale:
        means, logs = actors.check_finite(outputs["means"]), outputs["log_deviations"]
        if rng:
            actions[:] = means + np.exp(logs) * rng.standard_normal(means.shape, np.float32)
        return -(0.5 * np.square((actions - means) / np.exp(logs)) + logs + _HALF_LOG_2_PI).sum(1)
    parts, out = actions.reshape(len(flat), inputs.num_parts), np.empty(len(flat), np.float32)
    parts = parts if rng else parts.copy()  # Those from a Ray worker are read-only.
    uniforms = rng.random(parts.shape) if rng else np.empty((0, 0))
    mask = inputs.encoding.mask.start if inputs.encoding.mask else -1
    if not _softmax_choices(outputs["logits"], flat, mask, uniforms, parts, out):
        raise errors.NumericsError("the network gave a NaN or an infinity")
    return out


class Policy:
    """Samples from policy networks, or with an `epsilon` plays Q-networks epsilon-greedily.

    Args:
        graphs: the networks, among which each body has one.
        inputs: describes the observations and the actions.
        epsilon: the probability of a random legal action, or `None` for policy networks.
        seed: for the random choices.
    """

    def __init__(
        self,
        graphs: Sequence[frozen.SavedGraph],
        inputs: actors.Inputs,
        epsilon: float | None,
        seed: int,
    ):
        self._networks = list(map(frozen.FrozenGraph.load, graphs))
        self._inputs, self._epsilon, self._rng = inputs, epsilon, np.random.default_rng(seed)
        self.state_size = graphs[0]["state_size"]

    def act(self, arrays: dict[str, np.ndarray], new: slice, networks: np.ndarray | None) -> None:
        """Fills in the actions, their log probabilities and the next states of some entries.

        Args:
            arrays: those of a `Recorder`.
            new: the range of the entries.
            networks: the index of each entry's network, or `None` if all have the first.
        """
        flat, actions = arrays["observations"][new], arrays["actions"][new]
        if not len(flat):
            return
        states = arrays["states"][new] if self.state_size else None
        outputs = self._outputs(flat, states, networks)
        if self.state_size:
            arrays["next_states"][new] = outputs["state"]
        if self._epsilon is None:
            logs = log_probabilities(self._inputs, flat, outputs, actions, self._rng)
            arrays["log_probabilities"][new] = logs
        else:
            draws = self._rng.random((len(flat), 1 + self._inputs.num_actions))
            q_values = actors.check_finite(outputs["q_values"])
            scores = np.where(draws[:, :1] < self._epsilon, draws[:, 1:], q_values)
            actions[:] = np.where(self._inputs.masks(flat), scores, -np.inf).argmax(1)

    def _outputs(
        self, flat: np.ndarray, states: np.ndarray | None, networks: np.ndarray | None
    ) -> frozen.Outputs:
        if networks is None:
            return self._networks[0](flat, states)
        return frozen.by_network(self._networks, networks, flat, states)
