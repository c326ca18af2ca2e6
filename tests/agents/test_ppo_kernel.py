"""PPO's kernel makes the same updates as its readable loss does in TensorFlow."""

import numpy as np
import pytest
import tree

import mrl
from mrl import agents, environments
from mrl.learning.mlp_kernel import activations, products
from tests import toys

LONG = pytest.mark.long


def test_tanh_is_within_a_millionth_and_keeps_a_nan():
    values = np.append(np.linspace(-30, 30, 10_001), [np.nan, np.inf]).astype("f")[:, None]
    out, ones = np.zeros((len(values), 16), "f"), np.ones((1, 16), "f")
    products.multiply(out, 0 * ones[0], values, ones, 16, activations.TANH)
    np.testing.assert_allclose(out, np.tanh(values * ones), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "config", "settings"),
    [
        ("connectx", {"opponents": "random"}, {"kl_weight": 0.5, "batch_size": 101, "clip": 0.005}),
        pytest.param(
            "openspiel:leduc_poker",
            {"opponents": "self"},
            {"entropy_anneal_steps": 1, "averaging": 1.0, "batch_size": 64, "clip": 0.005},
            marks=LONG,
        ),
        pytest.param("gymnasium:Pendulum-v1", {}, {"entropy": 0.1, "batch_size": 32}, marks=LONG),
        pytest.param(
            "pettingzoo:simple_spread_v4",
            {"team": True},
            {"critic": "team", "batch_size": 50, "max_gradient_norm": None},
            marks=LONG,
        ),
    ],
)
def test_the_kernel_and_tensorflow_learn_alike(name, config, settings):
    settings |= {"hidden_sizes": (70, 20), "steps_per_batch": 200, "epochs": 3, "batches": 1}
    both = [
        agents.PPO(
            environments.make(name, **config),
            seed=0,
            allow_kernel=x,
            learning_rate=3e-3,
            **settings,
        )
        for x in (True, False)
    ]
    assert [agent.learner for agent in both] == ["kernel", "tensorflow"]
    worker = both[0]._worker(lambda **keywords: environments.make(name, **keywords, **config))()
    first = both[0].save()["graph"]["constants"]
    clipped = 0
    for agent in both:
        agent._counts["steps"] = 2  # The schedules have begun.
    for _ in range(2):
        entries = worker(both[0]._request()).entries
        ours, theirs = (agent._learn(entries) for agent in both)
        assert list(ours) == list(theirs)
        np.testing.assert_allclose(list(ours.values()), list(theirs.values()), 0.02, 2e-3)
        clipped += ours["clip_fraction"]
    assert clipped > 0
    ours, theirs = (agent.save() for agent in both)
    for part in lambda x: x["graph"]["constants"], lambda x: x["training"]["learner"]:
        tree.map_structure(
            lambda x, y: np.testing.assert_allclose(x, y, 0.01, 1e-3), part(ours), part(theirs)
        )
    assert max(np.abs(x - y).max() for x, y in zip(first, ours["graph"]["constants"])) > 0.02


def test_an_override_always_runs():
    class Own(agents.PPO):
        def values(self, batch, outputs=None):
            return super().values(batch, outputs)

    assert Own(toys.Chain()).learner == "tensorflow"
    agent = agents.PPO(toys.Chain(), steps_per_batch=6)
    agent.loss = lambda batch: None
    with pytest.raises(mrl.UsageError, match="loss was replaced"):
        toys.loop(toys.Chain(), agent).run(3)
