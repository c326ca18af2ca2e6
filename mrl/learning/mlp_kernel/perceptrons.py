"""The arrays of compiled perceptrons, and how they are recognised in a Sonnet module."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from mrl.inference import frozen
from mrl.kernels import jit
from mrl.learning import bound
from mrl.learning.mlp_kernel import kernels, products
from mrl.networks import encoding

_WIDEST = 512  # Of a layer. Beyond it the weights leave the cache, and XLA is as fast.
#: Takes one kind of `Net.parts` for all members, [M, R, W]. Returns a view for each variable.
Places = Callable[[np.ndarray], list[np.ndarray]]


def zeros(*shape: int) -> np.ndarray:
    """Returns float32 zeros that start a cache line."""
    return frozen.aligned(np.zeros(shape, np.float32))


def can_hold(sizes: Sequence[int]) -> bool:
    """Whether layers with these numbers of outputs can be compiled."""
    return jit.COMPILED and max(sizes) <= _WIDEST


def plain_sources(size: int) -> np.ndarray:
    """Returns `kernels.SOURCE`s that pass the first columns of a row on as they are."""
    sources = np.zeros(size, kernels.SOURCE)
    sources["place"], sources["scale"] = np.arange(size), 1
    return sources


class Perceptrons:
    """M perceptrons with ReLUs between their layers, which hold the values of some variables."""

    def __init__(
        self,
        sizes: Sequence[int],
        sources: np.ndarray,
        members: int = 1,
        duels: bool = False,
    ):
        """`sizes` are the inputs and then each layer's outputs."""
        firsts = [0, *itertools.accumulate(size + 1 for size in sizes[:-1])]
        widths = [-(-size // products.LANES) * products.LANES for size in sizes[1:]]
        span = -(-len(sources) // 64)
        marks = np.uint64(1) << (np.flatnonzero(sources["count"]) // span).astype(np.uint64)
        self.net = kernels.Net(
            parts=zeros(members, 5, firsts[-1], max(widths)),
            layers=np.column_stack([firsts[:-1], sizes[:-1], widths]),
            sources=sources,
            categories=int(np.bitwise_or.reduce(marks).astype(np.int64)),
            touched=np.full(sizes[0], -(10**9)),
            actions=sizes[-1] - duels,
            duels=duels,
        )
        self._sizes = sizes
        self._spare = (
            np.zeros(len(sources) + 3, np.int64),
            zeros(len(sources) + 1),
            self.levels(1),
        )
        #: Where the variables lie. By default each layer has weights and then biases.
        self.places: Places = self.by_layer

    def by_layer(self, part: np.ndarray) -> list[np.ndarray]:
        """Returns views [M, inputs, outputs] and [M, outputs] for each layer."""
        views = []
        for (first, size, _), outputs in zip(self.net.layers, self._sizes[1:]):
            views += [part[:, first : first + size, :outputs], part[:, first + size, :outputs]]
        return views

    def levels(self, count: int) -> np.ndarray:
        """Returns room for each layer's outputs on some rows."""
        return zeros(len(self.net.layers), count, self.net.parts.shape[-1])

    def inputs(self, count: int) -> kernels.Inputs:
        """Returns room for some rows."""
        entries = count * len(self.net.sources) + 1
        return kernels.Inputs(
            np.zeros(count + 1, np.int64), np.zeros(entries, np.int64), zeros(entries)
        )

    def spare(self) -> np.ndarray:
        """Returns the room that `kernels.backward` needs."""
        return zeros(self.net.parts.shape[-1] + 1, self.net.parts.shape[-1])

    def views(self, part: int) -> list[np.ndarray]:
        """Returns where each variable's weights, moments, gradients or targets are."""
        return self.places(self.net.parts[:, part])

    def predict(self, rows: np.ndarray, member: int = 0) -> np.ndarray:
        """Returns one member's results [B, A] for float32 rows [B, D]."""
        net = self.net
        out = np.empty((len(rows), net.actions), np.float32)
        kernels.predict(*net[:4], net.duels, member, rows, *self._spare, out)
        return out

    def gradients(self, rows: np.ndarray, slopes: np.ndarray) -> list[np.ndarray]:
        """Returns the first member's for each variable, given a loss's slopes [B, A]."""
        net, inputs = self.net, self.inputs(len(rows))
        levels, room = self.levels(len(rows)), self.levels(len(rows))
        for index, row in enumerate(rows):
            kernels.read_row(net, row, -1, inputs, index)
        kernels.forward(net, net.parts[0, kernels.WEIGHTS], inputs, levels)
        room[-1, :, : net.actions] = slopes
        kernels.backward(net, 0, inputs, levels, room, self.spare())
        found = [view.copy() for view in self.views(kernels.GRADIENTS)]
        net.parts[0, kernels.GRADIENTS] = 0
        return found


def _sources(rows: encoding.Encoding) -> tuple[np.ndarray, int]:
    """Returns how rows feed a network that flattens its observation, and how many inputs it has."""
    sources, size = plain_sources(rows.size), 0
    sources["place"] = -1
    for (_, at), form in zip(rows.seen_leaves, rows.forms):
        widths = np.ones(at.stop - at.start, np.int64)
        if isinstance(form, encoding.OneHot):
            widths = sources["count"][at] = np.bincount(form.sources)
            sources["low"][at] = form.values[np.cumsum(widths) - widths]
        elif form:
            sources["scale"][at] = encoding.BYTE_SCALE
        sources["place"][at] = size + np.cumsum(widths) - widths
        size += int(widths.sum())
    return sources, size


def _guessed(network: bound.BoundNetwork) -> Perceptrons | None:
    """Takes the dense layers for a chain, whose last two may be the heads of a duel."""
    pairs, (sources, size) = network.dense_layers(), _sources(network.encoding)
    if not pairs or sorted(itertools.chain(*pairs)) != list(range(len(network.variables))):
        return None
    shapes = [tuple(network.variables[weights].shape) for weights, _ in pairs]
    (actions,) = network.sizes
    duels = len(pairs) > 1 and {shapes[-2], shapes[-1]} == {
        (shapes[-1][0], n) for n in (actions, 1)
    }
    if duels and shapes[-2][1] == 1:
        pairs[-2:], shapes[-2:] = pairs[:-3:-1], shapes[:-3:-1]
    sizes = [size, *(outputs for _, outputs in shapes[: len(shapes) - duels])]
    if list(itertools.pairwise(sizes)) != shapes[: len(shapes) - duels] or sizes[-1] != actions:
        return None
    sizes[-1] += duels
    if not can_hold(sizes[1:]):
        return None
    made = Perceptrons(sizes, sources, duels=duels)

    def places(part: np.ndarray) -> list[np.ndarray]:
        views = [view[0] for view in made.by_layer(part)]
        if duels:
            views[-2:] = [
                view[..., at] for at in (slice(-1), slice(-1, None)) for view in views[-2:]
            ]
        return [views[index] for index in np.argsort(list(itertools.chain(*pairs)))]

    made.places = places
    return made


def _agrees(made: Perceptrons, network: bound.BoundNetwork) -> bool:
    """Compares results and gradients on rows of every sign and size."""
    rng, sources = np.random.default_rng(0), made.net.sources
    rows = rng.normal(size=(16, len(sources))) * np.logspace(-1, 3, 16)[:, None]
    drawn = sources["low"] + np.floor(rng.random(rows.shape) * sources["count"])
    rows = np.where(sources["count"] > 0, drawn, rows).astype(np.float32)
    slopes = rng.normal(size=(16, made.net.actions)) / np.abs(rows).max(1, keepdims=True).clip(1)
    for view, variable in zip(made.views(kernels.WEIGHTS), network.variables):
        view[...] = variable.numpy()
    with tf.GradientTape() as tape:
        (results,) = network(tf.constant(rows))
        loss = tf.reduce_sum(results * slopes.astype(np.float32))
    theirs: list[Any] = [*results.numpy(), *tape.gradient(loss, network.variables)]
    ours = [*made.predict(rows), *made.gradients(rows, slopes)]
    return all(
        other is not None and np.abs(one - other).max() <= 1e-3 * np.abs(one).max() + 1e-5
        for one, other in zip(ours, theirs)
    )


def of(network: bound.BoundNetwork) -> Perceptrons | None:
    """Returns the compiled form of a network with one output, or `None` if it has other layers."""
    made = _guessed(network)
    return made if made and _agrees(made, network) else None
