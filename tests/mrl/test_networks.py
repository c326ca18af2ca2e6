import json

import acme
import numpy as np
import pytest
import sonnet as snt
import tensorflow as tf
from dm_env import specs

import mrl
from mrl import agents, interfaces, models, networks
from mrl.inference import dense, frozen
from mrl.learning import bound, variables
from mrl.networks import building, encoding
from tests import toys

BOARD = encoding.Encoding(specs.Array((6, 7, 2), np.float32))


class Residual(snt.Module):
    def __init__(self):
        super().__init__()
        self.convolution = snt.Conv2D(2, 3)

    def __call__(self, x):
        return tf.nn.relu(x + self.convolution(x))


class Attention(snt.Module):
    """Two heads over the board's rows, with a learned token whose output is the result."""

    def __init__(self):
        super().__init__()
        self.token, self.project = tf.Variable(tf.ones((1, 1, 14))), snt.Linear(3 * 8)

    def __call__(self, x):
        tokens = tf.tile(self.token, [tf.shape(x)[0], 1, 1])
        x = tf.concat([tokens, tf.reshape(x, (-1, 6, 14))], 1)
        q, k, v = (tf.reshape(each, (-1, 7, 2, 4)) for each in tf.split(self.project(x), 3, -1))
        q, k = (tf.transpose(each, (0, 2, 1, 3)) for each in (q, k))
        scores = tf.matmul(q, k, transpose_b=True) / tf.sqrt(tf.cast(tf.shape(k)[-1], tf.float32))
        scores = tf.where(np.tri(7, dtype=bool)[::-1].copy(), scores, -1e9)
        return tf.einsum("bhqk,bkhd->bqhd", tf.nn.softmax(scores), v)[:, 0]


class Scans(snt.Module):
    """Reads the board's rows one by one."""

    def __init__(self, core, unroll=snt.static_unroll):
        super().__init__()
        self.core, self.unroll = core, unroll

    def __call__(self, x):
        rows = tf.transpose(tf.reshape(x, (-1, 6, 14)), (1, 0, 2))
        return self.unroll(self.core, rows, self.core.initial_state(tf.shape(x)[0]))[0][-1]


FREEZABLE = {
    "mlp": lambda: [snt.Flatten(), snt.nets.MLP([9, 8])],
    "wide": lambda: [snt.Flatten(), snt.nets.MLP([900, 4])],
    "duelling": lambda: [snt.Flatten(), networks.DuellingMLP(3, [5])],
    "activations": lambda: [
        *(snt.Flatten(), snt.Linear(5, with_bias=False), tf.nn.elu, tf.nn.leaky_relu, tf.nn.gelu),
        *(tf.nn.silu, tf.tanh, tf.sigmoid, tf.nn.log_softmax),
    ],
    "convolutions": lambda: [snt.Conv2D(3, 4, stride=2), snt.Conv2D(2, 2, padding="VALID")],
    "residual": lambda: [Residual(), snt.Flatten(), snt.LayerNorm(-1, True, True)],
    "pooled set": lambda: [
        snt.Linear(3),
        lambda x: tf.reduce_sum(x * tf.nn.softmax(x, 2), 2),
        lambda x: tf.stack([tf.reduce_max(x, 1), tf.reduce_min(x, 1)], -1),
    ],
    "attention": lambda: [Attention()],
    "constants": lambda: [
        snt.Flatten(),
        snt.Linear(4),
        lambda x: x @ (tf.eye(4) + tf.linalg.band_part(tf.ones((4, 4)), -1, 0)),
        lambda x: x * tf.linspace(-1.0, 1.0, 4) + tf.sequence_mask(tf.range(1, 3), 4, x.dtype)[1],
        lambda x: x - tf.reduce_logsumexp(x, 1, keepdims=True),
    ],
    "gru": lambda: [Scans(snt.GRU(5))],
    "lstm": lambda: [Scans(snt.LSTM(5))],
    "training flags": lambda: [
        *(snt.Conv2D(3, 2), snt.BatchNorm(True, True), snt.Flatten(), snt.Dropout(0.5)),
        *(snt.nets.MLP([4, 4], dropout_rate=0.5), snt.BatchNorm(True, True)),
    ],
}
IN_TENSORFLOW = {
    "Cumsum": lambda: [snt.Flatten(), snt.Linear(3), lambda x: tf.math.cumsum(x, 1)],
    "MaxPool": lambda: [snt.Conv2D(2, 2), lambda x: tf.nn.max_pool2d(x, 2, 1, "SAME")],
}
UNFREEZABLE = {
    "Mean": lambda: [snt.Linear(3), lambda x: x - tf.reduce_mean(x, 0)],
    "TensorListStack|While": lambda: [Scans(snt.GRU(5), snt.dynamic_unroll)],
}


def bind(layers, inputs=BOARD):
    return bound.BoundNetwork(snt.Sequential(layers), inputs, {"out": None})


@pytest.mark.parametrize("name", [*FREEZABLE, *IN_TENSORFLOW, *UNFREEZABLE])
def test_predictions_follow_the_module_as_its_weights_change(name):
    network, rng = bind((FREEZABLE | IN_TENSORFLOW | UNFREEZABLE)[name]()), np.random.default_rng(0)
    for variable in network.module.trainable_variables:
        variable.assign(rng.normal(0, 0.3, variable.shape))
    network.refresh()
    boards = rng.normal(size=(4, 6, 7, 2)).astype(np.float32)
    expected = np.reshape(
        networks.call(network.module, tf.constant(boards), is_training=False), (4, -1)
    )
    flat = BOARD.encode_batch(boards)
    np.testing.assert_allclose(network.predict(flat)["out"], expected, rtol=1e-3, atol=1e-4)
    if name in UNFREEZABLE:
        with pytest.raises(mrl.UsageError, match=f"cannot be frozen: its operation .*({name})"):
            network.graph()
        return
    graph = json.loads(json.dumps(network.graph() | {"constants": [], "unused": {}})) | {
        "constants": network.graph()["constants"]
    }
    assert frozen.foreign_operations(graph) == [name] * (name in IN_TENSORFLOW)
    np.testing.assert_allclose(frozen.FrozenGraph.load(graph)(flat)["out"], expected, 1e-3, 1e-4)


def test_only_a_gradient_step_is_training():
    network = bind([snt.Dropout(0.5)], 50)
    ones = tf.ones((1, 50))
    assert set(network(ones)["out"].numpy().ravel()) == {0, 2}
    for outputs in (
        network.copy()(ones),
        network(ones, is_training=False),
        network.predict(ones.numpy()),
    ):
        np.testing.assert_array_equal(outputs["out"], ones)


def in_a_closure():
    hidden = snt.Linear(3, name="hidden")
    return [lambda x: hidden(x)]


@pytest.mark.parametrize(
    ("layers", "name"),
    [
        (in_a_closure, "hidden/w"),
        (lambda: [tf.keras.layers.Dense(3, name="kerasy")], "kerasy/kernel"),
        (lambda: [lambda x: snt.Linear(3, name="anew")(x)], "anew/w"),
    ],
)
def test_a_variable_that_would_be_lost_is_refused_by_name(layers, name):
    with pytest.raises(mrl.UsageError, match=f"(?=.*neither trained nor saved).*{name}"):
        bind(layers(), 4)


def test_a_target_network_never_shares_a_layer_with_the_online_one():
    layer = snt.Linear(4, name="shared")
    network = bind([layer, lambda x: x + layer(x)], 4)
    with pytest.raises(mrl.UsageError, match=r"a copy of the network .*shared/"):
        network.copy()


def test_binding_a_trained_module_leaves_its_statistics_alone():
    network = bind([snt.BatchNorm(True, True)], 4)
    before = variables.read(network.variables)
    bound.BoundNetwork(network.module, 4, {"out": 4})
    np.testing.assert_equal(variables.read(network.variables), before)


def test_a_graph_carries_the_variables_that_acting_does_not_use():
    def two_heads():
        layers = [snt.BatchNorm(True, True), snt.Linear(3)]
        module = snt.Sequential([layers[0], lambda x: {"out": x, "other": layers[1](x)}])
        module.other = layers[1]
        return bound.BoundNetwork(module, 4, {"out": 4})

    first, second = two_heads(), two_heads()
    first(tf.random.normal((8, 4)))
    first.refresh()
    second.load_graph(first.graph())
    np.testing.assert_equal(variables.read(second.variables), variables.read(first.variables))


def test_a_torso_takes_only_the_settings_that_shape_a_network():
    received = []

    @networks.register("curious")
    def curious(hidden_sizes, epsilon=1e-5):
        received.append((hidden_sizes, epsilon))
        return snt.Flatten()

    settings = {"network": "curious", "hidden_sizes": (3,), "epsilon": 0.05}
    building.Builder(settings, specs.Array((2,), np.float32), 0).torso()
    assert received == [((3,), 1e-5)]


def test_a_network_of_the_wrong_size_or_input_is_refused():
    with pytest.raises(mrl.UsageError, match="must give 3 numbers as the q_values"):
        bound.BoundNetwork(snt.Sequential([snt.Flatten(), snt.Linear(2)]), BOARD, {"q_values": 3})
    with pytest.raises(mrl.UsageError, match="raw_inputs"):
        bind([snt.Embed(5, 2)], encoding.Encoding(specs.DiscreteArray(5)))


def test_a_raw_torso_gets_the_environment_s_values_back_from_an_expanded_input():
    spec = {
        "codes": specs.BoundedArray((2, 2), np.uint8, 0, 255),
        "kinds": interfaces.Categorical((2,), np.int32, [1, -2], [3, 4]),
        "picture": specs.Array((32, 32), np.uint8),
    }
    seen = {"codes": np.uint8([[0, 3], [9, 200]]), "kinds": np.int32([3, -1])}
    seen["picture"] = np.arange(1024).reshape(32, 32).astype(np.uint8)
    received = []

    def torso(inputs):
        received.append(inputs)
        return inputs["kinds"]

    torso.raw_inputs = True
    building.OnObservation(torso, spec, [])(
        tf.constant(encoding.Expanded(spec).encode_batch([seen]))
    )
    toys.assert_same({name: x[0].numpy() for name, x in received[0].items()}, seen)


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


@pytest.mark.parametrize("outputs", [1, 15, 16, 33, 50, 96, 128, 200, 256, 300])
@pytest.mark.parametrize("density", [0.5, 0.95])
def test_a_dense_layer_is_a_matrix_product_row_by_row(outputs, density):
    rng = np.random.default_rng(outputs)
    for inputs in 1, 31, 32, 64, 65, 200:
        x = (rng.normal(size=(13, inputs)) * (rng.random((13, inputs)) < density)).astype("f")
        w, b = rng.normal(size=(inputs, outputs)).astype("f"), rng.normal(size=outputs).astype("f")
        np.testing.assert_allclose(dense.dense(x, w, b, False), x @ w + b, atol=1e-4)
        np.testing.assert_allclose(dense.dense(x, w, b, True), np.maximum(x @ w + b, 0), atol=1e-4)
        np.testing.assert_array_equal(
            dense.dense(x[2:3], w, b, True), dense.dense(x, w, b, True)[2:3]
        )
        x[0, -1] = np.nan
        assert np.isnan(dense.dense(x, w, b, True)[0]).all()


def test_a_torso_that_is_a_sonnet_class_gets_settings_and_options(example):
    example("torso")
    agent = agents.PPO(toys.Chain(), network="residual:width=5,blocks=2", shared_torso=True)
    shapes = [tuple(x.shape) for x in agent.network.variables.values()]
    assert shapes.count((5, 10)) == 2
