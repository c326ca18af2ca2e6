"""A small transformer over sets of entities, and a head that points at them.

Shapes: B observations, N tokens (one for the extras, and one for each entity up to the sets'
limits), and W numbers in a token. The outputs do not depend on the order of a set's entities.
"""

from collections.abc import Sequence

import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl.base import errors
from mrl.interfaces import entities
from mrl.networks import layers

_ABSENT = np.float32(-1e4)  # Is added to the scores of absent entities.
_PAIR_WIDTH = 8  # The hidden layer that scores a pair's features.


def _rows(flat: tf.Tensor, place: entities.Place) -> tf.Tensor:
    """Returns an array of a flat observation as one matrix, [B × rows, size]."""
    return tf.reshape(
        flat[:, place.start : place.start + place.rows * place.size], (-1, place.size)
    )


class Block(snt.Module):
    """Self-attention and a dense layer, both residual. It starts as the identity."""

    def __init__(self, width: int, heads: int, w_init: layers.Initializer):
        super().__init__()
        self._width, self._heads, zeros = width, heads, snt.initializers.Zeros()
        self._projections = [snt.Linear(width, w_init=w_init) for _ in range(3)]
        self._attended, self._mixed = (snt.Linear(width, w_init=zeros) for _ in range(2))
        self._hidden = snt.Linear(width, w_init=w_init)

    def __call__(self, tokens: tf.Tensor, penalties: tf.Tensor) -> tf.Tensor:
        """Takes tokens [B × N, W], and `penalties` [B, N] that hide the absent ones."""
        count, size = penalties.shape[1], self._width // self._heads
        queries, keys, values = (
            tf.transpose(tf.reshape(layer(tokens), (-1, count, self._heads, size)), (0, 2, 1, 3))
            for layer in self._projections
        )
        scores = tf.matmul(queries * size**-0.5, keys, transpose_b=True)
        weights = tf.nn.softmax(scores + tf.reshape(penalties, (-1, 1, 1, count)))
        attended = tf.transpose(tf.matmul(weights, values), (0, 2, 1, 3))
        tokens += self._attended(tf.reshape(attended, (-1, self._width)))
        return tokens + self._mixed(tf.nn.relu(self._hidden(tokens)))


class Attention(snt.Module):
    """The torso `attention`, from the flat observations of an `EntityLayout` to features [B, F].

    Each entity becomes a token, and so do the extras with the sets' counts. After `blocks` of
    self-attention, dense layers read that token and the mean and the maximum of each set.

    Args:
        layout: the observations' layout.
        hidden_sizes: the widths of the final dense layers.
        w_init: the initialiser of the weights.
        width: W.
        heads: the number of attention heads, which must divide W.
        blocks: the number of blocks.

    Attributes:
        outbox: if a `PointerHead` has made this a list, each call appends its inputs and tokens.
    """

    def __init__(
        self,
        layout: entities.EntityLayout,
        hidden_sizes: Sequence[int],
        w_init: layers.Initializer,
        width: int = 32,
        heads: int = 2,
        blocks: int = 1,
    ):
        super().__init__()
        if min(width, heads) < 1 or width % heads:
            raise errors.UsageError(f"attention's {heads} heads must divide its width of {width}")
        self.layout, self.width = layout, width
        self._embeddings = [
            snt.nets.MLP([width, width], w_init=w_init) for _ in range(1 + len(layout.sets))
        ]
        self._blocks = [Block(width, heads, w_init) for _ in range(blocks * bool(layout.sets))]
        self._dense = snt.Sequential(layers.dense_layers(hidden_sizes, w_init))
        self.outbox: list[tuple[tf.Tensor, dict[str, tf.Tensor]]] | None = None

    def __call__(self, flat: tf.Tensor) -> tf.Tensor:
        layout, width = self.layout, self.width
        places = [layout.places[name] for name in layout.sets]
        limits = [1, *(place.rows for place in places)]
        scales = 1 / np.array([1] * layout.extras + limits[1:], np.float32)
        overall = flat[:, : len(scales)] * scales
        inputs = [overall, *(_rows(flat, place) for place in places)]
        tokens = [
            tf.reshape(embed(rows), (-1, limit, width))
            for embed, rows, limit in zip(self._embeddings, inputs, limits)
        ]
        present = [
            tf.cast(flat[:, place.count_at, None] > np.arange(place.rows, dtype="f"), tf.float32)
            for place in places
        ]
        if self._blocks:
            penalties = (1 - tf.concat([tf.ones_like(flat[:, :1]), *present], 1)) * _ABSENT
            joined = tf.reshape(tf.concat(tokens, 1), (-1, width))
            for block in self._blocks:
                joined = block(joined, penalties)
            tokens = tf.split(tf.reshape(joined, (-1, sum(limits), width)), limits, 1)
        summaries = [overall, tokens[0][:, 0]]
        for own, flags in zip(tokens[1:], present):
            active = tf.nn.relu(own) * flags[:, :, None]
            count = tf.maximum(tf.reduce_sum(flags, 1, keepdims=True), 1.0)
            summaries += [tf.reduce_sum(active, 1) / count, tf.reduce_max(active, 1)]
        if self.outbox is not None:
            self.outbox.append((flat, dict(zip(layout.sets, tokens[1:]))))
        return self._dense(tf.concat(summaries, 1))


class _PartHead(snt.Module):
    """Gives the logits of one part, [B, choosers, choices]."""

    def __init__(self, torso: Attention, name: str, w_init: layers.Initializer):
        super().__init__()
        self._layout, self._width, self._part_name = torso.layout, torso.width, name
        part = torso.layout.parts[name]
        self._context = snt.Linear(torso.width, w_init=w_init)
        self._own = snt.Linear(torso.width, w_init=w_init) if part.of else None
        self._plain = layers.head(part.choices, w_init, 0.01) if part.choices else None
        self._query = layers.head(torso.width, w_init, 0.01) if part.points_at else None
        if part.pair_size:
            self._pair_terms = [snt.Linear(_PAIR_WIDTH, w_init=w_init) for _ in range(3)]
            self._pair_score = layers.head(1, w_init, 0.1)

    def __call__(
        self, features: tf.Tensor, flat: tf.Tensor, tokens: dict[str, tf.Tensor]
    ) -> tf.Tensor:
        part, width = self._layout.parts[self._part_name], self._width
        count, choosers = self._layout.limit(part.of), self._context(features)[:, None]
        if part.of and self._own:
            own = self._own(tf.reshape(tokens[part.of], (-1, width)))
            choosers += tf.reshape(own, (-1, count, width))
        choosers, found = tf.reshape(tf.nn.relu(choosers), (-1, width)), []
        if self._plain:
            found.append(tf.reshape(self._plain(choosers), (-1, count, part.choices)))
        if part.points_at and self._query:
            targets = tokens[part.points_at]
            queries = tf.reshape(self._query(choosers), (-1, count, width))
            scores = tf.matmul(queries, targets, transpose_b=True)
            if part.pair_size:
                scores += self._pair_scores(flat, choosers, targets, count)
            found.append(scores)
        return tf.concat(found, 2)

    def _pair_scores(
        self, flat: tf.Tensor, choosers: tf.Tensor, targets: tf.Tensor, count: int
    ) -> tf.Tensor:
        """Returns w · relu(U pair + V chooser + W target), [B, choosers, targets]."""
        others = targets.shape[1]
        pairs = _rows(flat, self._layout.places[self._part_name])
        inputs = pairs, choosers, tf.reshape(targets, (-1, self._width))
        shapes = (count, others), (count, 1), (1, others)
        terms = [
            tf.reshape(layer(rows), (-1, *shape, _PAIR_WIDTH))
            for layer, rows, shape in zip(self._pair_terms, inputs, shapes)
        ]
        hidden = tf.reshape(tf.nn.relu(terms[0] + terms[1] + terms[2]), (-1, _PAIR_WIDTH))
        return tf.reshape(self._pair_score(hidden), (-1, count, others))


class PointerHead(snt.Module):
    """Turns the features [B, F] of an `Attention`'s latest call into logits [B, P × A].

    Each chooser's token and the features make a query. A plain choice's logit is linear in that
    query, and an entity's is its product with the entity's token (Vinyals et al. 2015).
    """

    def __init__(self, torso: Attention, w_init: layers.Initializer):
        super().__init__()
        self._torso, torso.outbox = torso, []
        self._parts = [_PartHead(torso, name, w_init) for name in torso.layout.parts]

    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        outbox, (rows, choices) = self._torso.outbox or [], self._torso.layout.mask_shape
        seen, outbox[:], padded = outbox[-1], [], []
        for head in self._parts:
            logits = head(features, *seen)
            spare = [logits[:, :, :1] * np.zeros(choices - logits.shape[2], np.float32)]
            padded.append(tf.concat([logits, *spare * (logits.shape[2] < choices)], 2))
        return tf.reshape(tf.concat(padded, 1), (-1, rows * choices))
