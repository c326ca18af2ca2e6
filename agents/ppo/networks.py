"""What PPO puts before and after a torso."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl.agents.ppo import config as config_lib
from mrl.base import errors
from mrl.fighters import actors
from mrl.learning import bound, normalisers
from mrl.networks import layers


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


class SharedTorso(snt.Module):
    """A torso, perhaps followed by a GRU, whose features the critic reads too.

    A user's `make_network` may put it anywhere in the policy, which takes and returns one tensor.
    So `WithFeatures` passes it the state, and collects its results, through two lists.

    Args:
        torso: from flat observations to features.
        memory: the GRU, or `None`.
        mixing: the layers that combine the torso's features with the GRU's next state.
    """

    def __init__(self, torso: snt.Module, memory: snt.Module | None, mixing: list[snt.Module]):
        super().__init__()
        self._torso, self._memory, self._mixing = torso, memory, snt.Sequential(mixing)
        self.inbox: list[tf.Tensor] = []
        self.outbox: list[dict[str, tf.Tensor]] = []

    def __call__(self, inputs: tf.Tensor, is_training: bool = False) -> tf.Tensor:
        features, outputs = layers.call(self._torso, inputs, is_training=is_training), {}
        if self._memory:
            outputs["state"] = self._memory(features, self.inbox[-1])
            features = self._mixing(tf.concat([features, outputs["state"]], 1))
        self.outbox.append({"features": features, **outputs})
        return features


class WithFeatures(snt.Module):
    """Adds the `features` of the `SharedTorso` inside a policy, and any `state`, to its outputs."""

    def __init__(self, policy: snt.Module, torso: SharedTorso, first_output: str):
        super().__init__()
        self._policy, self._torso, self._first_output = policy, torso, first_output

    def __call__(
        self, inputs: tf.Tensor, *state: tf.Tensor, is_training: bool = False
    ) -> dict[str, tf.Tensor]:
        inbox, outbox = self._torso.inbox, self._torso.outbox
        inbox[:], outbox[:] = state, []
        outputs = layers.call(self._policy, inputs, is_training=is_training)
        if not outbox:
            raise errors.UsageError("with memory or shared_torso, the policy must call its torso")
        added, inbox[:], outbox[:] = outbox[-1], [], []
        return added | dict(
            outputs if isinstance(outputs, Mapping) else {self._first_output: outputs}
        )


class PolicyNetwork(bound.BoundNetwork):
    """A `BoundNetwork` that finds its recurrent state, if it has one, behind the observations."""

    def __call__(
        self, observations: tf.Tensor, *state: tf.Tensor, is_training: bool | None = None
    ) -> dict[str, tf.Tensor]:
        if self.state_size and not state:
            size = self.encoding.size
            observations, state = observations[:, :size], (observations[:, size:],)
        return super().__call__(observations, *state, is_training=is_training)


class Modules(NamedTuple):
    """The modules of one role, as `make_network` and `make_critic` returned them."""

    policy: snt.Module
    critic: snt.Module
    shared: SharedTorso | None  # The torso inside the policy, if the critic reads its features.


def bind(
    modules: Modules, inputs: actors.Inputs, team_size: int, config: config_lib.PPOConfig
) -> tuple[PolicyNetwork, bound.BoundNetwork, list[normalisers.ObservationNormaliser]]:
    """Returns the policy and the critic with their normalisers in front, and those normalisers.

    Args:
        modules: the policy and the critic.
        inputs: describes the observations and the actions.
        team_size: the number of inputs that only the critic has.
        config: the agent's settings.
    """
    sizes = (inputs.size, inputs.size + team_size)[: 1 if modules.shared else 2]
    standardised = [
        normalisers.ObservationNormaliser(np.resize(quantities(inputs), size))
        for size in sizes * config.normalise_observations
    ]
    count, state_size = inputs.num_actions, config.memory_size * config.remembers
    gaussian = [Gaussian(count, config.initial_deviation)] if inputs.scale else []
    outputs: dict[str, int | None]
    outputs = dict.fromkeys(("means", "log_deviations") if gaussian else ("logits",), count)
    module = snt.Sequential([*standardised[:1], modules.policy, *gaussian])
    if modules.shared:
        module = WithFeatures(module, modules.shared, next(iter(outputs)))
        outputs |= {"features": None} | ({"state": state_size} if state_size else {})
    policy = PolicyNetwork(module, inputs.size, outputs, state_size)
    policy.graph()  # Workers play the frozen graph, so a network without one is refused.
    module = snt.Sequential([*standardised[1:], modules.critic])
    size = policy.sizes.get("features", inputs.size) + team_size
    return policy, bound.BoundNetwork(module, size, {"values": 1}), standardised
