"""The forms in which a user's module is offered rows, in TensorFlow."""

import copy
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import sonnet as snt
import tensorflow as tf
import tree

from mrl.base import errors
from mrl.networks import encoding as encoding_lib

Presenter = Callable[[encoding_lib.Encoding, tf.Tensor], Any]

_REFUSALS = (ValueError, TypeError, AttributeError, KeyError, tf.errors.OpError)


def _is_not_positive(values: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.equal(tf.nn.relu(values), 0.0), tf.float32)


def _codes_or_pixels(form: encoding_lib.CodesOrPixels, part: tf.Tensor) -> tf.Tensor:
    """Does what the form does to arrays, in operations that can be frozen."""
    cells = tf.reshape(part, form.by_channel)
    are_small = _is_not_positive(cells - form.LARGEST_CODE)
    almost_half = 0.5 - 0.25 / form.by_channel[1]  # Rounding must not decide an exact half.
    are_codes = are_small * _is_not_positive(
        almost_half - tf.reduce_mean(are_small, 1, keepdims=True)
    )
    scale = encoding_lib.BYTE_SCALE
    return cells * (are_codes * (form.CODE_SCALE - scale) + scale)


def _nest(encoding: encoding_lib.Encoding, rows: tf.Tensor, formed: bool, cast: bool) -> Any:
    parts = []
    for (leaf, at), form in zip(encoding.leaves, encoding.forms):
        part = rows
        if len(encoding.leaves) > 1:
            part = tf.slice(rows, [0, at.start], [-1, at.stop - at.start])
        if formed and isinstance(form, encoding_lib.OneHot):
            matches = tf.equal(tf.gather(part, form.sources, axis=1), form.values)
            parts.append(tf.reshape(tf.cast(matches, tf.float32), (-1, *form.shape)))
        elif formed and isinstance(form, encoding_lib.CodesOrPixels):
            parts.append(tf.reshape(_codes_or_pixels(form, part), (-1, *leaf.shape)))
        elif formed and form:
            parts.append(tf.reshape(part * encoding_lib.BYTE_SCALE, (-1, *leaf.shape)))
        else:
            part = tf.reshape(part, (-1, *leaf.shape))
            parts.append(tf.cast(part, leaf.dtype) if cast else part)
    return tree.unflatten_as(encoding.spec, parts)


def _seen(
    encoding: encoding_lib.Encoding, rows: tf.Tensor, formed: bool = True, cast: bool = False
) -> Any:
    nest = _nest(encoding, rows, formed, cast)
    return nest.observation if encoding.mask else nest


def _joined(nest: Any) -> tf.Tensor:
    return tf.concat([tf.reshape(x, (-1, math.prod(x.shape[1:]))) for x in tree.flatten(nest)], 1)


def _as_vector(encoding: encoding_lib.Encoding, rows: tf.Tensor, formed: bool = True) -> tf.Tensor:
    return _joined(_seen(encoding, rows, formed))


def expanded(encoding: encoding_lib.Encoding, rows: tf.Tensor) -> tf.Tensor:
    """Returns the rows that `encoding.Expanded` would have made."""
    return _joined(_nest(encoding, rows, True, False)) if any(encoding.forms) else rows


# A module keeps the first that it accepts.
_PRESENTERS: tuple[Presenter, ...] = (
    _seen,
    functools.partial(_seen, formed=False, cast=True),
    _as_vector,
    functools.partial(_nest, formed=True, cast=True),
)
# For a module that was built for the plain numbers, and can take no other shape.
_LAST_RESORTS: tuple[Presenter, ...] = (
    functools.partial(_seen, formed=False),
    functools.partial(_as_vector, formed=False),
    functools.partial(_nest, formed=False, cast=True),
)


def sizes_of(outputs: Any) -> list[int]:
    """Returns how many numbers each output has for one observation."""
    return [math.prod(output.shape[1:]) for output in tf.nest.flatten(outputs)]


def first_accepted(
    module: snt.Module, encoding: encoding_lib.Encoding, output_sizes: Sequence[int] | None
) -> tuple[Presenter, Any]:
    """Builds a module, and returns its presenter and its outputs for a batch of 2."""
    rows, failures, presenters = tf.zeros((2, encoding.size)), [], _PRESENTERS

    def suits(present: Presenter) -> bool:
        """A module may stack a tuple's equal parts, and take them for the batch."""
        trial = copy.deepcopy(module)
        try:
            outputs = {
                size: trial(present(encoding, tf.zeros((size, encoding.size)))) for size in (2, 3)
            }
        except _REFUSALS:
            return False
        are_batches = all(
            x.shape[:1] == [size] for size in outputs for x in tf.nest.flatten(outputs[size])
        )
        return are_batches and output_sizes in (None, sizes_of(outputs[2]))

    if any(encoding.forms) or tree.is_nested(_seen(encoding, rows)):
        # A module that makes its own one-hot rows or embeddings may fail only after it has made
        # variables for the wrong shape, so copies of it are tried.
        found = next(filter(suits, _PRESENTERS + _LAST_RESORTS), None)
        presenters = (found,) if found else presenters
    for present in presenters:
        try:
            return present, module(present(encoding, rows))
        except _REFUSALS as error:
            failures.append(error)
    raise errors.UsageError(
        f"the network cannot take these observations ({errors.summary(failures[0])})"
    ) from failures[0]
