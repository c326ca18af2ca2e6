"""Turns flat observations back into the input that a module is called with, in TensorFlow."""

from typing import Any

import numpy as np
import sonnet as snt
import tensorflow as tf
import tree

from mrl.networks import encoding as encoding_lib
from mrl.networks import layers


def _is_not_positive(values: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.equal(tf.nn.relu(values), 0.0), tf.float32)


def _codes_or_pixels(form: encoding_lib.CodesOrPixels, part: tf.Tensor) -> tf.Tensor:
    """Applies `CodesOrPixels` to tensors, in operations that can be frozen."""
    cells = tf.reshape(part, form.by_channel)
    are_small = _is_not_positive(cells - form.LARGEST_CODE)
    almost_half = 0.5 - 0.25 / form.by_channel[1]  # Rounding must not decide an exact half.
    are_codes = are_small * _is_not_positive(
        almost_half - tf.reduce_mean(are_small, 1, keepdims=True)
    )
    scale = encoding_lib.BYTE_SCALE
    return cells * (are_codes * (form.CODE_SCALE - scale) + scale)


def _parts(flat: tf.Tensor, columns: list[slice]) -> list[tf.Tensor]:
    return [flat] if len(columns) == 1 else [flat[:, at] for at in columns]


def _encoded(encoding: encoding_lib.Encoding, flat: tf.Tensor) -> Any:
    """Returns the observations' structure in float32, with one-hot categories and scaled bytes."""
    leaves, columns = zip(*encoding.leaves)
    found = []
    for leaf, form, part in zip(leaves, encoding.forms, _parts(flat, list(columns))):
        if isinstance(form, encoding_lib.OneHot):
            part = tf.cast(tf.equal(tf.gather(part, form.sources, axis=1), form.values), tf.float32)
        elif isinstance(form, encoding_lib.CodesOrPixels):
            part = _codes_or_pixels(form, part)
        elif form:
            part *= encoding_lib.BYTE_SCALE
        found.append(tf.reshape(part, (-1, *(form or leaf).shape)))
    return tree.unflatten_as(encoding.spec, found)


def takes_raw_inputs(module: snt.Module) -> bool:
    """Whether a module, or the first layer of a `snt.Sequential`, declares `raw_inputs = True`."""
    first = layers.layers_of(module)[:1]
    return getattr(module, "raw_inputs", False) or any(map(takes_raw_inputs, first))


def inputs_for(module: snt.Module, encoding: encoding_lib.Encoding, flat: tf.Tensor) -> Any:
    """Returns what a module is called with, as `networks.register` describes it.

    Args:
        module: the network or torso.
        encoding: the layout of a flat observation.
        flat: flat observations, float32 [B, encoding.size].
    """
    if not takes_raw_inputs(module):
        nest = _encoded(encoding, flat)
        return nest.observation if encoding.mask else nest
    leaves, columns = zip(*encoding.leaves)
    pairs = zip(leaves, _parts(flat, list(columns)))
    parts = [tf.cast(tf.reshape(part, (-1, *leaf.shape)), leaf.dtype) for leaf, part in pairs]
    return tree.unflatten_as(encoding.spec, parts)


def expanded(encoding: encoding_lib.Encoding, flat: tf.Tensor) -> tf.Tensor:
    """Converts the flat observations of an `Encoding` to those of the same spec's `Expanded`."""
    return layers.flatten(_encoded(encoding, flat)) if any(encoding.forms) else flat


def collapsed(encoding: encoding_lib.Expanded, flat: tf.Tensor) -> tf.Tensor:
    """Undoes `expanded`: one-hot parts become categories again, and scaled parts bytes."""
    found = []
    for form, part in zip(encoding.forms, _parts(flat, encoding.expanded_columns)):
        if isinstance(form, encoding_lib.OneHot):
            owners = np.eye(form.sources[-1] + 1, dtype=np.float32)[form.sources]
            part = part @ (owners * form.values[:, None])
        elif form:
            scales = tf.where(
                part < 0, encoding_lib.CodesOrPixels.CODE_SCALE, encoding_lib.BYTE_SCALE
            )
            part = tf.round(part / scales)
        found.append(part)
    return tf.concat(found, 1)
