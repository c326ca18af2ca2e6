"""K Q-networks, each with a fixed random prior of the same shape."""

import abc
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import sonnet as snt
import tensorflow as tf
from dm_env import specs
from scipy import linalg

from mrl.base import seeding
from mrl.inference import frozen
from mrl.learning import bound
from mrl.learning.mlp_kernel import perceptrons
from mrl.networks import building, encoding


def draw_weights(members: int, sizes: Sequence[int], seed: int) -> list[np.ndarray]:
    """Returns a weight and a bias for each layer. The first has all members side by side."""
    rng = np.random.default_rng(seed)
    weights: list[np.ndarray] = []
    for inputs, outputs in itertools.pairwise(sizes):
        shape = (members, inputs, outputs) if weights else (inputs, members * outputs)
        bias = np.zeros((members, 1, outputs) if weights else members * outputs)
        weights += [rng.standard_normal(shape).clip(-2, 2) / np.sqrt(inputs), bias]
    return [each.astype(np.float32) for each in weights]


def values_of(weights: Sequence[np.ndarray], members: int, row: np.ndarray) -> np.ndarray:
    """Returns [K, A] for one row."""
    x = frozen.OPERATIONS["dense"](row[None], *weights[:2], False).reshape(members, 1, -1)
    for w, b in zip(weights[2::2], weights[3::2]):
        x = np.maximum(x, 0) @ w + b
    return x[:, 0]


class Ensemble(snt.Module):
    """Turns rows [B, D] into [B, K, A]."""

    def __init__(self, weights: Sequence[np.ndarray], members: int):
        super().__init__()
        self._weights, self._members = [tf.Variable(each) for each in weights], members

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        first, bias, *rest = self._weights
        x = tf.reshape(rows @ first + bias, (-1, self._members, bias.shape[0] // self._members))
        x = tf.transpose(x, (1, 0, 2))
        for w, b in zip(rest[::2], rest[1::2]):
            x = tf.nn.relu(x) @ w + b
        return tf.transpose(x, (1, 0, 2))


def summed(ensembles: Sequence[Sequence[np.ndarray]], shares: Sequence[float]) -> dict[str, Any]:
    """Returns one frozen MLP that adds up all members of some ensembles, each with its share."""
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
    return {"constants": constants, "steps": steps, "outputs": [count + len(steps)]}


def _on_rows(module: snt.Module, size: int) -> bound.BoundNetwork:
    return bound.BoundNetwork(module, encoding.Encoding(specs.Array((size,), np.float32)), None)


class QEnsemble(abc.ABC):
    """The members and their priors. `network` turns rows into the members' values, [B, K × A]."""

    network: bound.BoundNetwork
    priors: list[np.ndarray]

    @abc.abstractmethod
    def learned(self, row: np.ndarray) -> np.ndarray:
        """Returns the members' values, [K, A]."""

    @abc.abstractmethod
    def prior(self, row: np.ndarray) -> np.ndarray:
        """Returns their priors', [K, A]."""

    @abc.abstractmethod
    def program(self, prior_scale: float) -> dict[str, Any]:
        """Returns the mean of both, frozen."""

    def set_priors(self, priors: list[np.ndarray]) -> None:
        self.priors = priors

    def compiled(self) -> perceptrons.Perceptrons | None:
        """Returns room for the members in kernels, if their layers allow it."""
        return None


class Batched(QEnsemble):
    """MLPs of some `sizes`, from the input's on, as one computation."""

    def __init__(self, members: int, sizes: Sequence[int], seed: int):
        self._members, self._sizes = members, sizes
        first, self.priors = (
            draw_weights(members, sizes, seeding.derive(seed, name))
            for name in ("network", "prior")
        )
        self.network = _on_rows(Ensemble(first, members), sizes[0])

    def learned(self, row: np.ndarray) -> np.ndarray:
        return values_of(self.network.views, self._members, row)

    def prior(self, row: np.ndarray) -> np.ndarray:
        return values_of(self.priors, self._members, row)

    def program(self, prior_scale: float) -> dict[str, Any]:
        shares = [1 / self._members, prior_scale / self._members]
        return summed([self.network.views, self.priors], shares)

    def compiled(self) -> perceptrons.Perceptrons | None:
        if not perceptrons.can_hold(self._sizes[1:]):
            return None
        sources = perceptrons.plain_sources(self._sizes[0])
        made = perceptrons.Perceptrons(self._sizes, sources, self._members)

        def places(part: np.ndarray) -> list[np.ndarray]:
            first, *others = made.by_layer(part)
            return [first.transpose(1, 0, 2), *others]

        made.places = places
        return made


class _SideBySide(snt.Module):
    def __init__(self, modules: Sequence[snt.Module]):
        super().__init__(name="side_by_side")
        self._modules = list(modules)

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.concat([module(rows) for module in self._modules], 1)


class Separate(QEnsemble):
    """Any torsos, each with a linear head."""

    def __init__(self, members: int, sizes: Sequence[int], builder: building.Builder):
        self._shape = members, sizes[-1]
        self.network, self._prior = (
            _on_rows(
                _SideBySide(
                    [
                        snt.Sequential([builder.on_rows(), builder.head(sizes[-1])])
                        for _ in range(members)
                    ]
                ),
                sizes[0],
            )
            for _ in range(2)
        )
        self.priors = list(bound.read(self._prior.named).values())

    def learned(self, row: np.ndarray) -> np.ndarray:
        return self.network.predict(row[None])[0].reshape(self._shape)

    def prior(self, row: np.ndarray) -> np.ndarray:
        return self._prior.predict(row[None])[0].reshape(self._shape)

    def set_priors(self, priors: list[np.ndarray]) -> None:
        bound.assign(self._prior.named, dict(zip(self._prior.named, priors)))
        self._prior.refresh()
        self.priors = priors

    def program(self, prior_scale: float) -> dict[str, Any]:
        members, actions = self._shape
        mean = np.kron([[1], [prior_scale]], np.tile(np.eye(actions), (members, 1))) / members
        both = _SideBySide([self.network.module, self._prior.module])
        module = snt.Sequential([both, lambda values: values @ mean.astype(np.float32)])
        return _on_rows(module, self.network.encoding.size).program()
