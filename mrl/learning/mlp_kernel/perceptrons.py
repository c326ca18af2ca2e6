"""The arrays in which the kernel keeps its MLPs, and how they map to Sonnet's variables."""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from mrl.inference import frozen
from mrl.kernels import jit
from mrl.learning.mlp_kernel import activations, kernels, products
from mrl.networks import encoding

_WIDEST = 512  # A wider layer's weights leave the cache, and XLA is then as fast.


def zeros(*shape: int) -> np.ndarray:
    """Returns float32 zeros that start a cache line."""
    return frozen.aligned(np.zeros(shape, np.float32))


def can_hold(inputs: encoding.Encoding, sizes: Sequence[int]) -> bool:
    """Whether the kernel can run layers of these widths on these observations."""
    has_codes = any(isinstance(form, encoding.CodesOrPixels) for form in inputs.forms)
    is_plain = isinstance(inputs, encoding.Expanded) or not has_codes
    return jit.COMPILED and max(sizes) <= _WIDEST and is_plain and not inputs.pictures()


def plain_sources(size: int) -> np.ndarray:
    """Returns `kernels.SOURCE`s that pass the first `size` columns of an input on unchanged."""
    sources = np.zeros(size, kernels.SOURCE)
    sources["place"], sources["scale"] = np.arange(size), 1
    return sources


class Perceptrons:
    """M MLPs of one shape, with ReLUs or tanh between their layers.

    Args:
        sizes: the number of inputs, followed by each layer's number of outputs.
        sources: how each column of a flat observation feeds the first layer.
        to_variables: rearranges the views of `by_layer` into one for each Sonnet variable.
        members: M.
        duels: whether the last layer gives A advantages and then a value.
        tanh: whether the activation function is tanh. Only `predict` needs the ReLU.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        sources: np.ndarray,
        to_variables: Callable[[list[np.ndarray]], list[np.ndarray]],
        members: int = 1,
        duels: bool = False,
        tanh: bool = False,
    ):
        firsts = [0, *itertools.accumulate(size + 1 for size in sizes[:-1])]
        widths = [-(-size // products.LANES) * products.LANES for size in sizes[1:]]
        span = -(-len(sources) // 64)
        marks = np.uint64(1) << (np.flatnonzero(sources["count"]) // span).astype(np.uint64)
        # Rows of an odd number of cache lines keep a column from crowding a few sets of the cache.
        self.net = kernels.Net(
            parts=zeros(members, 5, firsts[-1], max(widths) | products.LANES),
            layers=np.column_stack([firsts[:-1], sizes[:-1], widths]),
            sources=sources,
            categories=int(np.bitwise_or.reduce(marks).astype(np.int64)),
            touched=np.full(sizes[0], -(10**9)),
            actions=sizes[-1] - duels,
            duels=duels,
            activation=activations.TANH if tanh else activations.RELU,
        )
        self._sizes, self._to_variables = sizes, to_variables
        spare = np.zeros(len(sources) + 3, np.int64), zeros(len(sources) + 1), self.levels(1)
        self._predict = functools.partial(kernels.predict, *self.net[:4], duels, *spare)

    def by_layer(self, part: np.ndarray) -> list[np.ndarray]:
        """Returns views [M, inputs, outputs] and [M, outputs] for each layer."""
        views = []
        for (first, size, _), outputs in zip(self.net.layers, self._sizes[1:]):
            views += [part[:, first : first + size, :outputs], part[:, first + size, :outputs]]
        return views

    def levels(self, count: int) -> np.ndarray:
        """Returns a buffer for each layer's activations on `count` observations."""
        return zeros(len(self.net.layers), count, self.net.parts.shape[-1])

    def inputs(self, count: int, is_dense: bool = False) -> kernels.Inputs:
        """Returns a buffer for `count` observations."""
        size = len(self.net.sources)
        ends, places = np.zeros(count + 1, np.int64), np.zeros(count * size + 1, np.int64)
        return kernels.Inputs(ends, places, zeros(len(places)), zeros(count * is_dense, size))

    def spare(self) -> np.ndarray:
        """Returns the scratch buffer that `kernels.backward` needs."""
        return zeros(len(self.net.layers), *[self.net.parts.shape[-1]] * 2)

    def views(self, part: int) -> list[np.ndarray]:
        """Returns each variable's view of one of `Net.parts`, such as `kernels.WEIGHTS`."""
        return self._to_variables(self.by_layer(self.net.parts[:, part]))

    def predict(self, flat: np.ndarray, member: int = 0) -> np.ndarray:
        """Returns one member's Q-values [B, A] for flat observations, float32 [B, D]."""
        out = np.empty((len(flat), self.net.actions), np.float32)
        self._predict(member, flat, out)
        return out


def _sources(inputs: encoding.Encoding) -> tuple[np.ndarray, int]:
    """Returns how flat observations feed an MLP's first layer, and that layer's input size."""
    sources, size = plain_sources(inputs.size), 0
    sources["place"] = -1
    for (_, at), form in zip(inputs.seen_leaves, inputs.forms):
        widths = np.ones(at.stop - at.start, np.int64)
        if isinstance(form, encoding.OneHot):
            widths = sources["count"][at] = np.bincount(form.sources)
            sources["low"][at] = form.values[np.cumsum(widths) - widths]
        elif form:
            sources["scale"][at] = encoding.BYTE_SCALE
        sources["place"][at] = size + np.cumsum(widths) - widths
        size += int(widths.sum())
    return sources, size


def of_mlp(
    inputs: encoding.Encoding, hidden_sizes: Sequence[int], num_actions: int, duels: bool
) -> Perceptrons:
    """Returns the kernel's form of the torso `mlp` followed by a linear or a duelling head."""

    def to_variables(views: list[np.ndarray]) -> list[np.ndarray]:
        """Sonnet lists a layer's bias before its weights, and the advantages before the value."""
        found = [view[0] for w, b in zip(views[::2], views[1::2]) for view in (b, w)]
        streams = (slice(-1), slice(-1, None)) if duels else (slice(None),)
        return [*found[:-2], *(view[..., at] for at in streams for view in found[-2:])]

    sources, size = _sources(inputs)
    return Perceptrons(
        [size, *hidden_sizes, num_actions + duels], sources, to_variables, duels=duels
    )
