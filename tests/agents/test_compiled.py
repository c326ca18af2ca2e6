"""The kernels that learn for small perceptrons, against TensorFlow's gradients and Adam."""

import acme
import numpy as np
import pytest
import tensorflow as tf
import tree
from dm_env import specs

from mrl import agents, interfaces, testing
from mrl.agents.dqn import config as dqn_config
from mrl.learning.mlp_kernel import perceptrons, products
from mrl.networks import encoding
from tests import toys


@pytest.mark.parametrize("seed", range(10))
def test_products_of_any_shape(seed):
    rng = np.random.default_rng(seed)
    (rows, depth), width = rng.integers(1, 20, 2), 16 * int(rng.integers(1, 10))
    a, b, start = (rng.normal(size=s).astype("f") for s in [(depth, rows), (depth, 160), 160])
    out = np.zeros((rows, 160), "f")
    products.multiply(out, start, a.T, b, width, seed % 2)
    expected = (start + a.T @ b)[:, :width]
    np.testing.assert_allclose(out[:, :width], expected.clip(0 if seed % 2 else None), atol=1e-4)
    assert not out[:, width:].any()


def mixed():
    """Categories, many zeros, bytes and a mask."""
    seen = {
        "kind": interfaces.Categorical((2,), np.int32, 1, [3, 9]),
        "flags": specs.BoundedArray((70,), np.int32, -1, 1),
        "bytes": specs.BoundedArray((3,), np.uint8, 0, 255),
    }
    return testing.Environment(interfaces.observation.seat_spec(seen, specs.DiscreteArray(4), (4,)))


def dqn(**settings):
    def make(environment):
        seating = interfaces.Seating.of(environment)
        return dqn_config.DQNConfig(min_replay_size=10, **settings).build(seating, environment, 0)

    return make


def of_spec(kind, **settings):
    return lambda env: kind(acme.make_environment_spec(env), seed=0, min_replay_size=10, **settings)


@pytest.mark.parametrize(
    ("make", "environment"),
    [
        (dqn(n_step=3, max_gradient_norm=0.1), testing.DiscreteEnvironment),
        (dqn(hidden_sizes=(3,) * 11), testing.DiscreteEnvironment),
        (dqn(hidden_sizes=(70,), dueling=False, double_q=False, batch_size=13), mixed),
        (of_spec(agents.BootDQN, members=3, mask_share=0.5, batch_size=16), mixed),
        (of_spec(agents.Generalist, discounts=0.9, n_steps=3, memories=True), mixed),
    ],
)
def test_the_kernels_make_the_updates_that_tensorflow_does(make, environment, monkeypatch):
    def trained():
        with encoding.encoded_as(encoding.LINEAR):  # The kernels can only scale bytes.
            agent = make(played := environment())
        first = agent.save()
        toys.loop(played, agent).run(3)
        state = agent.save()
        for part in state.get("members", {"only": state}).values():
            was_compiled = part["training"].pop("compiled") is not None
        return was_compiled, first, state, agent.diagnostics()

    was_compiled, first, ours, our_notes = trained()
    monkeypatch.setattr(perceptrons, "can_hold", lambda *_: False)
    is_compiled, _, theirs, their_notes = trained()
    assert was_compiled and not is_compiled
    pairs = zip(first["graph"]["constants"], ours["graph"]["constants"])
    assert max(np.abs(x - y).max() for x, y in pairs) > 5e-3
    for (path, one), other in zip(tree.flatten_with_path(ours), tree.flatten(theirs), strict=True):
        if isinstance(one, np.ndarray):
            np.testing.assert_allclose(one, other, rtol=1e-2, atol=1e-4, err_msg=str(path))
    for name in "loss", "value", "td_error":
        assert our_notes[name] == pytest.approx(their_notes[name], rel=0.01, abs=5e-3)


def test_an_input_that_is_long_absent_ends_with_adam_s_weights(monkeypatch):
    """Kernels leave such weights alone. Here each input comes once in 200 updates."""

    def trained():
        make = dqn(batch_size=1, samples_per_insert=1, max_replay_size=1, priority_exponent=0)
        agent = make(environment := toys.Chain(200))
        toys.loop(environment, agent).run(3)
        return agent.save()["network"]

    ours = trained()
    monkeypatch.setattr(perceptrons, "can_hold", lambda *_: False)
    for one, other in zip(ours.values(), trained().values()):
        np.testing.assert_allclose(one, other, atol=2e-3)


@pytest.mark.parametrize(
    ("settings", "learner"),
    [
        ({}, "kernel"),
        ({"hidden_sizes": (), "dueling": False}, "kernel"),
        ({"allow_kernel": False}, "tensorflow"),
        ({"network": "squared"}, "tensorflow"),
        ({"network": "mlp:activation=tanh"}, "tensorflow"),
        ({"hidden_sizes": (600,)}, "tensorflow"),
        ({"kl_weight": 0.1}, "tensorflow"),
    ],
)
def test_the_learner_is_chosen_by_the_settings(settings, learner):
    assert dqn(**settings)(toys.Chain()).learner == learner


def test_the_public_network_has_the_kernel_s_latest_weights():
    environment = toys.Chain(1, (0.0, 1.0))
    agent = dqn(epsilon=1.0, learning_rate=0.01)(environment)
    toys.loop(environment, agent).run(400)
    q_values = agent.network(tf.constant(environment.reset().observation[None]))["q_values"]
    assert agent.learner == "kernel"
    np.testing.assert_allclose(q_values[0], [0, 1], atol=0.01)
