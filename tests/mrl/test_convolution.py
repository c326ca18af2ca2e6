"""The convolution of frozen graphs, against TensorFlow's, and TensorFlow's own setup."""

import os
import subprocess
import sys

import numpy as np
import pytest
import sonnet as snt
import tensorflow as tf
from dm_env import specs

from mrl.inference import accelerated, convolution, frozen
from mrl.learning import bound
from mrl.networks import encoding


@pytest.mark.parametrize("is_compiled", [True, False])
@pytest.mark.parametrize("seed", range(20))
def test_a_convolution_is_tensorflows(seed, is_compiled, monkeypatch):
    rng = np.random.default_rng(seed)
    window, strides = rng.integers(1, 5, 2), rng.integers(1, 4, 2).tolist()
    channels, filters = rng.integers(1, 7), rng.choice([1, 8, 16, 33])
    x = rng.standard_normal((7, *(window + rng.integers(0, 7, 2)), channels), np.float32)
    w = rng.standard_normal((*window, channels, filters), np.float32)
    b, same, relu = rng.standard_normal(filters, np.float32), seed % 2 == 0, seed % 3 == 0
    monkeypatch.setattr(convolution.jit, "COMPILED", is_compiled)
    found = convolution.conv2d(x, w, b, strides=strides, same=same, relu=relu)
    expected = tf.nn.conv2d(x, w, strides, "SAME" if same else "VALID") + b
    np.testing.assert_allclose(found, tf.nn.relu(expected) if relu else expected, atol=1e-4)
    if is_compiled:  # An image alone gives the same bits.
        alone = convolution.conv2d(x[3:4], w, b, strides=strides, same=same, relu=relu)
        np.testing.assert_array_equal(alone[0], found[3])


@pytest.mark.parametrize("shape", [(1, 2, 5, 3), (1, 5, 5, 4)])
def test_images_that_do_not_fit_the_weights_are_refused(shape):
    with pytest.raises(ValueError, match="cannot take"):
        convolution.conv2d(
            np.ones(shape, "f"), np.ones((3, 3, 3, 16), "f"), strides=(1, 1), same=False
        )


def test_a_users_convolution_is_frozen_into_one_step_with_its_bias_and_relu():
    layer = snt.Conv2D(5, 3, b_init=snt.initializers.RandomNormal(seed=0))
    module = snt.Sequential([layer, tf.nn.relu, snt.Conv2D(2, 2, with_bias=False)])
    inputs = encoding.Encoding(specs.Array((6, 6, 2), np.float32))
    graph = bound.BoundNetwork(module, inputs, {"values": None}).graph()
    assert [name for name, *_ in graph["steps"] if name != "reshape"] == ["conv2d", "conv2d"]
    x = np.random.default_rng(0).random((3, 6, 6, 2), np.float32)
    for load in frozen.FrozenGraph.load, accelerated.load:
        found = load(graph)(x.reshape(3, -1))["values"]
        np.testing.assert_allclose(found, module(x).numpy().reshape(3, -1), atol=1e-5)


@pytest.mark.long
def test_tensorflow_uses_onednn_and_says_nothing_of_it():
    program = (
        "import os; from mrl.process import workers; workers.use_one_thread(); import tensorflow;"
        "from tensorflow.python.util import _pywrap_util_port as port;"
        "os.write(2, b'later'); print(port.IsMklEnabled())"
    )
    settings = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, env=settings
    )
    assert (done.stdout, done.stderr) == (f"{sys.platform == 'linux'}\n", "later")
