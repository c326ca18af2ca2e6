"""K Q-networks, each with a fixed random prior of the same shape."""

import abc
import itertools
from collections.abc import Sequence

import numpy as np
import sonnet as snt
import tensorflow as tf
from scipy import linalg

from mrl.base import seeding
from mrl.inference import frozen
from mrl.learning import bound, variables
from mrl.learning.mlp_kernel import perceptrons
from mrl.networks import building, layers


def draw_weights(members: int, sizes: Sequence[int], seed: int) -> list[np.ndarray]:
    """Returns random weights and zero biases. The first layer has all members side by side."""
    rng = np.random.default_rng(seed)
    weights: list[np.ndarray] = []
    for inputs, outputs in itertools.pairwise(sizes):
        shape = (members, inputs, outputs) if weights else (inputs, members * outputs)
        bias = np.zeros((members, 1, outputs) if weights else members * outputs)
        weights += [rng.standard_normal(shape).clip(-2, 2) / np.sqrt(inputs), bias]
    return [each.astype(np.float32) for each in weights]


def values_of(weights: Sequence[np.ndarray], members: int, flat: np.ndarray) -> np.ndarray:
    """Returns the members' Q-values [K, A] for one flat observation."""
    x = frozen.OPERATIONS["dense"](flat[None], *weights[:2], False).reshape(members, 1, -1)
    for w, b in zip(weights[2::2], weights[3::2]):
        x = np.maximum(x, 0) @ w + b
    return x[:, 0]


class Ensemble(snt.Module):
    """K MLPs as one computation, from flat observations [B, D] to Q-values [B, K, A]."""

    def __init__(self, weights: Sequence[np.ndarray], members: int):
        super().__init__()
        self._weights, self._members = [tf.Variable(each) for each in weights], members

    def __call__(self, flat: tf.Tensor) -> tf.Tensor:
        first, bias, *rest = self._weights
        x = tf.reshape(flat @ first + bias, (-1, self._members, bias.shape[0] // self._members))
        x = tf.transpose(x, (1, 0, 2))
        for w, b in zip(rest[::2], rest[1::2]):
            x = tf.nn.relu(x) @ w + b
        return tf.transpose(x, (1, 0, 2))


def summed(ensembles: Sequence[Sequence[np.ndarray]], shares: Sequence[float]) -> frozen.SavedGraph:
    """Returns one frozen MLP that sums the members of some ensembles, weighted by `shares`."""
    members = len(ensembles[0][-1])
    joined = [np.concatenate(parts, -1 if i < 2 else 0) for i, parts in enumerate(zip(*ensembles))]
    scale = np.repeat(shares, members)[:, None, None]
    constants = joined[:2]
    for w, b in zip(joined[2:-2:2], joined[3:-2:2]):
        constants += [linalg.block_diag(*w), b.ravel()]
    constants += [np.concatenate(list(scale * joined[-2])), (scale * joined[-1]).sum((0, 1))]
    count = len(constants)
    steps = [
        [
            "dense",
            [layer and count + layer, 2 * layer + 1, 2 * layer + 2],
            {"relu": 2 * layer + 2 < count},
        ]
        for layer in range(count // 2)
    ]
    constants = [each.astype(np.float32) for each in constants]
    graph = {"inputs": ["observations"], "state_size": 0, "constants": constants, "steps": steps}
    return graph | {"outputs": {"q_values": count + len(steps)}}


def for_kernel(members: int, sizes: Sequence[int]) -> perceptrons.Perceptrons:
    """Returns the kernel's form of `BatchedMLPs`."""
    sources = perceptrons.plain_sources(sizes[0])
    return perceptrons.Perceptrons(
        sizes, sources, lambda views: [views[0].transpose(1, 0, 2), *views[1:]], members
    )


def _bound(module: snt.Module, size: int) -> bound.BoundNetwork:
    return bound.BoundNetwork(module, size, {"q_values": None})


class QEnsemble(abc.ABC):
    """The members and their priors. `network` gives the members' Q-values, [B, K × A]."""

    network: bound.BoundNetwork
    priors: list[np.ndarray]

    @abc.abstractmethod
    def learned(self, flat: np.ndarray) -> np.ndarray:
        """Returns the trained networks' Q-values [K, A] for one flat observation."""

    @abc.abstractmethod
    def prior(self, flat: np.ndarray) -> np.ndarray:
        """Returns the priors' Q-values [K, A] for one flat observation."""

    @abc.abstractmethod
    def graph(self, prior_scale: float) -> frozen.SavedGraph:
        """Returns a frozen graph of the members' mean Q-values, priors included."""

    def set_priors(self, priors: list[np.ndarray]) -> None:
        """Replaces the priors' weights by saved ones."""
        self.priors = priors


class BatchedMLPs(QEnsemble):
    """An ensemble of MLPs. `sizes` are the input's width, followed by each layer's."""

    def __init__(self, members: int, sizes: Sequence[int], seed: int):
        self._members, self._sizes = members, sizes
        first, self.priors = (
            draw_weights(members, sizes, seeding.derive(seed, name))
            for name in ("network", "prior")
        )
        self.network = _bound(Ensemble(first, members), sizes[0])

    def learned(self, flat: np.ndarray) -> np.ndarray:
        return values_of(list(self.network.views.values()), self._members, flat)

    def prior(self, flat: np.ndarray) -> np.ndarray:
        return values_of(self.priors, self._members, flat)

    def graph(self, prior_scale: float) -> frozen.SavedGraph:
        shares = [1 / self._members, prior_scale / self._members]
        return summed([list(self.network.views.values()), self.priors], shares)


class _SideBySide(snt.Module):
    def __init__(self, modules: Sequence[snt.Module]):
        super().__init__(name="side_by_side")
        self._modules = list(modules)

    def __call__(self, flat: tf.Tensor, is_training: bool) -> tf.Tensor:
        return tf.concat(
            [layers.call(module, flat, is_training=is_training) for module in self._modules], 1
        )


class SeparateTorsos(QEnsemble):
    """An ensemble of any torsos, each with a linear head."""

    def __init__(self, members: int, sizes: Sequence[int], builder: building.Builder):
        self._shape = members, sizes[-1]
        self.network, self._prior = (
            _bound(
                _SideBySide(
                    [
                        snt.Sequential(
                            [builder.flat_torso(), layers.head(sizes[-1], builder.w_init)]
                        )
                        for _ in range(members)
                    ]
                ),
                sizes[0],
            )
            for _ in range(2)
        )
        self.priors = list(variables.read(self._prior.variables).values())

    def learned(self, flat: np.ndarray) -> np.ndarray:
        return self.network.predict(flat[None])["q_values"].reshape(self._shape)

    def prior(self, flat: np.ndarray) -> np.ndarray:
        return self._prior.predict(flat[None])["q_values"].reshape(self._shape)

    def set_priors(self, priors: list[np.ndarray]) -> None:
        variables.assign(self._prior.variables, dict(zip(self._prior.variables, priors)))
        self._prior.refresh()
        self.priors = priors

    def graph(self, prior_scale: float) -> frozen.SavedGraph:
        members, actions = self._shape
        mean = np.kron([[1], [prior_scale]], np.tile(np.eye(actions), (members, 1))) / members
        both = _SideBySide([self.network.module, self._prior.module])
        module = snt.Sequential([both, lambda values: values @ mean.astype(np.float32)])
        return _bound(module, self.network.encoding.size).graph()
