"""The expander of a `BatchedModel`, which also checks what the model returns."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tree

from mrl.base import errors
from mrl.search import batched
from mrl.search.expanders import base
from mrl.search.kernels import batched as kernels

_FAULTS = {
    "logits": "a NaN, +inf, or only -inf in a state that is not final",
    "discounts": "a NaN, or a number outside 0 to 1",
    "movers": "a number that is no seat, nor CHANCE after a move of a model with num_outcomes",
}


_converts = functools.cache(functools.partial(np.can_cast, casting="same_kind"))


def _arrays(embedding: Any) -> list[np.ndarray]:
    is_plain = isinstance(embedding, np.ndarray)  # An exported bot has no `tree`.
    return [embedding] if is_plain else list(map(np.asarray, tree.flatten(embedding)))


class BatchedExpander(base.Expander):
    """Keeps an embedding for each node, and calls the model once for each round's leaves.

    Args:
        model: The model.
        observations: The argument of its root function.
        legal: The legal actions at the roots, bool [B, A].
        temperature: Divides the logits of actions.
    """

    def __init__(
        self, model: batched.BatchedModel, observations: Any, legal: np.ndarray, temperature: float
    ):
        self._model, self._observations, self._legal = model, observations, legal
        self._temperature, self._widths = (
            float(temperature),
            (model.num_actions, model.num_outcomes),
        )
        self.num_actions, self.num_seats = max(self._widths), model.num_seats

    def open(self, forest: base.Arrays, roots: np.ndarray) -> base.Leaves:
        self._name, count = "root", len(roots)
        root = self._call(batched.RootOutput, self._observations)
        logits = np.full((count, self.num_actions), -np.inf, np.float32)
        given = self._array("logits", root.logits, np.float32, self._legal.shape)
        logits[:, : given.shape[1]] = np.where(self._legal, given, -np.inf)
        self._structure, parts = root.embedding, _arrays(root.embedding)
        self._embeddings = [np.empty((len(forest.nodes), *x.shape[1:]), x.dtype) for x in parts]
        # Embeddings are stored in the order of their arrival, so that each round is one copy.
        self._places, self._count = np.empty(len(forest.nodes), np.int64), 0
        movers = np.zeros(count, np.int64) if root.movers is None else root.movers
        rest = np.zeros((count, self.num_seats)), np.ones(count), movers
        leaves = self._store(forest, roots, logits, root.values, root.embedding, *rest)
        self._name = "recurrent"
        return leaves

    def expand(self, forest: base.Arrays, nodes: np.ndarray) -> base.Leaves:
        parents, actions = np.empty((2, len(nodes)), np.int64)
        kernels.list_moves(forest.nodes, forest.edges, nodes, self._places, parents, actions)
        parts = [each.take(parents, 0) for each in self._embeddings]
        is_plain = isinstance(self._structure, np.ndarray)
        embedding = parts[0] if is_plain else tree.unflatten_as(self._structure, parts)
        return self._store(forest, nodes, *self._call(batched.RecurrentOutput, embedding, actions))

    def evaluate(self, leaves: base.Leaves) -> tuple[np.ndarray, np.ndarray]:
        """Returns the priors and values that the model gave the latest leaves."""
        return self._evaluation

    def _call(self, kind: Any, *arguments: Any) -> Any:
        if not isinstance(output := getattr(self._model, self._name)(*arguments), kind):
            raise errors.UsageError(
                f"{self._subject()} must return a search.{kind.__name__}, "
                f"not {type(output).__name__}"
            )
        return output

    def _store(self, forest: base.Arrays, nodes: np.ndarray, *output: Any) -> base.Leaves:
        """Checks and stores the fields of a `RecurrentOutput`."""
        logits, values, embedding, rewards, discounts, movers = output
        leaves, count = self._empty_leaves(nodes), len(nodes)
        if movers is None and self.num_seats == 1 and not self._model.num_outcomes:
            movers = np.zeros(count, np.int64)
        by_seat = [(count, self.num_seats), *[(count,)] * (self.num_seats == 1)]
        fields = (
            self._array("logits", logits, np.float32, leaves.masks.shape),
            self._array("values", values, np.float64, *by_seat),
            self._array("rewards", rewards, np.float64, *by_seat),
            self._array("discounts", discounts, np.float64, (count,)),
            self._array("movers", movers, np.int64, (count,)),
        )
        priors = np.zeros(leaves.masks.shape, np.float32)
        options = self._widths, self._temperature, leaves.masks, priors
        if fault := kernels.fill_leaves(forest.nodes, nodes, *fields, *options):
            name = str(kernels.CHECKED[fault])
            raise self._invalid(name, np.shape(output[batched.RecurrentOutput._fields.index(name)]))
        self._store_embedding(nodes, _arrays(embedding))
        self._evaluation = priors, fields[1]
        return leaves

    def _store_embedding(self, nodes: np.ndarray, parts: Sequence[np.ndarray]) -> None:
        if len(parts) != len(self._embeddings):
            raise errors.UsageError(
                f"{self._subject()} returned an embedding of {len(parts)} arrays, of shapes "
                f"{[list(x.shape) for x in parts]}; the root's has {len(self._embeddings)}"
            )
        for part, stored in zip(parts, self._embeddings):
            part = self._array("embedding", part, stored.dtype, (len(nodes), *stored.shape[1:]))
            if part.dtype.kind == "f" and math.isnan(part.min(initial=0)):
                raise self._invalid("embedding", part.shape)
            stored[self._count : self._count + len(nodes)] = part
        self._places[nodes] = np.arange(self._count, self._count + len(nodes))
        self._count += len(nodes)

    def _array(self, name: str, value: Any, dtype: Any, *shapes: tuple[int, ...]) -> np.ndarray:
        """Returns an output, which must have one of `shapes`, as an array of the first shape."""
        array = np.asarray(value)
        if array.shape not in shapes or not _converts(array.dtype, dtype):
            given = "no" if value is None else f"{array.dtype} {list(array.shape)} as its"
            wanted = " or ".join(str(list(shape)) for shape in shapes)
            raise errors.UsageError(
                f"{self._subject()} returned {given} {name}; for a batch of {shapes[0][0]} it "
                f"must return {np.dtype(dtype)} {wanted}"
            )
        return np.ascontiguousarray(array, dtype).reshape(shapes[0])

    def _invalid(self, name: str, shape: tuple[int, ...]) -> errors.Error:
        fault = _FAULTS.get(name, "a NaN or an infinity")
        kind = errors.UsageError if name == "movers" else errors.NumericsError
        return kind(f"{self._subject()} returned {name} of shape {list(shape)} with {fault}")

    def _subject(self) -> str:
        function = getattr(self._model, self._name)
        function = getattr(function, "func", function)  # Unwraps a `functools.partial`.
        own = getattr(function, "__qualname__", type(function).__name__)
        return f"the model's {self._name} function ({own})"
