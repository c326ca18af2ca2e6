import acme
import numpy as np
import pytest
import sonnet as snt
import tensorflow as tf
from dm_env import specs

import mrl
from mrl import models, networks
from mrl.inference import dense
from mrl.learning import bound
from mrl.networks import encoding
from tests import toys

BOARD = encoding.Encoding(specs.Array((6, 7, 2), np.float32))


class Residual(snt.Module):
    def __init__(self):
        super().__init__()
        self.convolution = snt.Conv2D(2, 3)

    def __call__(self, x):
        return tf.nn.relu(x + self.convolution(x))


FREEZABLE = {
    "mlp": lambda: [snt.Flatten(), snt.nets.MLP([9, 8]), networks.PolicyValueHead(3)],
    "wide": lambda: [snt.Flatten(), snt.nets.MLP([900, 4])],
    "duelling": lambda: [snt.Flatten(), networks.DuellingMLP(3, [5])],
    "activations": lambda: [
        snt.Flatten(),
        snt.Linear(5, with_bias=False),
        tf.nn.elu,
        tf.nn.leaky_relu,
        tf.tanh,
        tf.sigmoid,
    ],
    "convolutions": lambda: [
        snt.Conv2D(3, 4, stride=2),
        snt.Conv2D(2, 2, padding="VALID"),
        snt.Flatten(),
    ],
    "residual": lambda: [Residual(), snt.Flatten(), snt.LayerNorm(-1, True, True)],
}
OTHERS = {
    "unknown operation": lambda: [snt.Flatten(), snt.Linear(3), tf.math.cumsum],
    "unknown option": lambda: [snt.Conv2D(2, 2, rate=2), snt.Flatten()],
}


@pytest.mark.parametrize("name", [*FREEZABLE, *OTHERS])
def test_predictions_follow_the_module_as_its_weights_change(name):
    module = snt.Sequential({**FREEZABLE, **OTHERS}[name]())
    network, rng = bound.BoundNetwork(module, BOARD, None), np.random.default_rng(0)
    assert network.is_frozen == (name in FREEZABLE)
    for variable in module.trainable_variables:
        variable.assign(rng.normal(0, 0.3, variable.shape))
    network.refresh()
    boards = rng.normal(size=(4, 6, 7, 2)).astype(np.float32)
    expected = tf.nest.flatten(module(tf.constant(boards)))
    for ours, theirs in zip(network.predict(BOARD.encode_batch(boards)), expected, strict=True):
        np.testing.assert_allclose(ours, np.reshape(theirs, (4, -1)), rtol=1e-3, atol=1e-4)


def test_a_network_of_the_wrong_size_is_refused():
    with pytest.raises(mrl.UsageError, match="must give 3 numbers"):
        bound.BoundNetwork(snt.Sequential([snt.Flatten(), snt.Linear(2)]), BOARD, [3])


def test_a_nest_survives_its_encoding():
    nest = {"b": (np.int32([[1, 2]]), np.float32(0.5)), "a": np.array([True, False])}
    coder = encoding.Encoding(toys.Cue(lambda _: nest).observation_spec())
    toys.assert_same(coder.decode(coder.encode(nest)), nest)


def test_the_learned_model_predicts_transitions_rewards_and_ends():
    environment, rng = toys.Chain(3, (-0.5, 1.0, 0.0), legal=(1, 1, 0)), np.random.default_rng(0)
    model = models.MLPModel(acme.make_environment_spec(environment), 1000, 16, (32,), 1e-2, seed=0)
    for _ in range(200):
        timestep = environment.reset()
        while not timestep.last():
            action, before = rng.integers(2), timestep
            timestep = environment.step(action)
            model.update(before, action, timestep)
    assert model.needs_reset
    model.reset(environment.reset().observation)
    model.save_checkpoint()
    for actions in ([0, 1, 0], [1, 0, 1]):
        model.load_checkpoint()
        environment.reset()
        for action in actions:
            predicted, real = model.step(action), environment.step(action)
            toys.assert_same(predicted.observation, real.observation)
            assert predicted.step_type == real.step_type
            assert predicted.reward == pytest.approx(real.reward, abs=0.1)


@pytest.mark.parametrize("outputs", [1, 15, 16, 33, 50, 128, 200, 256, 300])
def test_a_dense_layer_is_a_matrix_product_row_by_row(outputs):
    rng = np.random.default_rng(outputs)
    for inputs in 1, 31, 32, 64, 65, 200:
        x = (rng.normal(size=(5, inputs)) * (rng.random((5, inputs)) < 0.5)).astype("f")
        w, b = rng.normal(size=(inputs, outputs)).astype("f"), rng.normal(size=outputs).astype("f")
        np.testing.assert_allclose(dense.dense(x, w, b, False), x @ w + b, atol=1e-4)
        np.testing.assert_allclose(dense.dense(x, w, b, True), np.maximum(x @ w + b, 0), atol=1e-4)
        np.testing.assert_array_equal(
            dense.dense(x[2:3], w, b, True), dense.dense(x, w, b, True)[2:3]
        )
        x[0, -1] = np.nan
        assert np.isnan(dense.dense(x, w, b, True)[0]).all()
