import acme
import numpy as np
import pytest
import sonnet as snt
import tensorflow as tf
from dm_env import specs

import mrl
from mrl import agents, interfaces, replay, runs
from tests import toys

QUICK = {
    "batch_size": 16,
    "samples_per_insert": 16,
    "min_replay_size": 20,
    "target_update_period": 4,
}


def dqn(environment, network=None, **options):
    spec = acme.make_environment_spec(environment)
    network = network or snt.Linear(spec.actions.num_values, False, snt.initializers.Zeros())
    options = {**QUICK, "epsilon": 1.0, "learning_rate": 0.02, "n_step": 1, "seed": 0, **options}
    return agents.DQN(spec, network, **options), network


@pytest.mark.parametrize(
    "options", [{}, {"double_q": False, "priority_exponent": 0, "max_gradient_norm": 1}]
)
def test_it_learns_the_true_q_values_and_ignores_illegal_ones(options):
    # The illegal Q stays 0, the best.
    environment = toys.Chain(3, (-2.0, -1.0, 50.0), legal=(1, 1, 0))
    agent, network = dqn(environment, discount=0.5, **options)
    toys.loop(environment, agent).run(400)
    np.testing.assert_allclose(
        network.w[:3, :2], [[-2.75, -1.75], [-2.5, -1.5], [-2, -1]], atol=0.05
    )
    assert runs.evaluate(environment, agent.evaluator(environment, 0), 3).mean_return == -3


@pytest.mark.parametrize(
    ("truncates", "expected"), [(False, [1.5, 1]), (True, [1.5 + 8 / 4, 1 + 8 / 2])]
)
def test_n_step_targets_bootstrap_after_a_truncation_only(truncates, expected):
    environment = toys.Chain(2, (1.0,), truncates=truncates)
    network = snt.Linear(1, False, lambda shape, dtype: tf.constant([[0.0], [0.0], [8.0]]))
    toys.loop(environment, dqn(environment, network, discount=0.5, n_step=3)[0]).run(600)
    np.testing.assert_allclose(network.w[:2, 0], expected, atol=0.05)


@pytest.mark.parametrize(("double_q", "expected"), [(True, 1 + 0.5 * 3), (False, 1 + 0.5 * 7)])
def test_double_q_chooses_online_and_values_by_the_target(double_q, expected):
    module = snt.Linear(2, False, lambda shape, dtype: tf.constant([[3.0, 7.0]]))
    agent = agents.DQN(acme.make_environment_spec(toys.Cue(float)), module, double_q=double_q)
    module.w.assign([[9.0, 0.0]])
    batch = replay.Transitions(None, [0], [1.0], tf.constant([0.5]), tf.ones((1, 1)), None, None)
    assert agent.td_errors(batch, tf.zeros((1, 2))) == expected
    agent.restore({key: value for key, value in agent.save().items() if key != "training"})
    assert agent.td_errors(batch, tf.zeros((1, 2))) == 1 + 0.5 * 9


@pytest.mark.parametrize("size", [1e-6, 1e6])
def test_scaled_rewards_are_learned_in_units_of_their_root_mean_square(size):
    """Rewards of 0 do not count, and the other two, equally common, have a mean square of 25."""
    environment = toys.Chain(1, (0.0, -1.0 * size, 7.0 * size))
    agent, network = dqn(environment, scale_rewards=True, priority_exponent=0)
    toys.loop(environment, agent).run(1500)
    np.testing.assert_allclose(network.w[0], [0, -0.2, 1.4], atol=0.08)


class PicksKey(snt.Module):
    raw_inputs = True

    def __init__(self):
        super().__init__()
        self.table = snt.Embed(2, 2)

    def __call__(self, observation):
        return self.table(observation["bit"])


class Unmasks(snt.Module):
    raw_inputs = True

    def __call__(self, olt):
        return olt.observation


def nest(bit):
    return {"bit": np.int32(bit), "other": (np.zeros((2, 2)), np.float32(1))}


def in_python(x):
    return x + tf.stop_gradient(
        tf.ensure_shape(tf.numpy_function(np.zeros_like, [x], x.dtype), x.shape)
    )


@pytest.mark.parametrize(
    ("show", "network"),
    [
        (float, lambda: snt.nets.MLP([16, 2])),
        (nest, lambda: snt.Sequential([snt.Flatten(), snt.Linear(2)])),
        (nest, PicksKey),
        (float, lambda: snt.Sequential([snt.Linear(2), in_python])),
        (
            lambda bit: interfaces.OLT(np.float32([bit]), np.ones(2, bool), np.zeros(1)),
            lambda: snt.Sequential([Unmasks(), snt.Linear(2)]),
        ),
    ],
    ids=["scalar", "nest as a vector", "nest as it is", "no XLA", "whole OLT"],
)
def test_any_observation_and_any_network(show, network):
    tf.random.set_seed(0)
    environment = toys.Cue(show)
    agent, _ = dqn(environment, network())
    toys.loop(environment, agent).run(400)
    assert runs.evaluate(environment, agent.evaluator(environment, 0), 20).mean_return == 1


def test_it_makes_the_updates_asked_for_and_never_lags_by_16_steps():
    environment, logger = toys.Chain(1), acme.utils.loggers.InMemoryLogger()
    loop = toys.loop(
        environment, dqn(environment, min_replay_size=1, samples_per_insert=8, logger=logger)[0]
    )
    loop.run(15)
    assert not logger.data
    loop.run(17)
    assert [row["learner_steps"] for row in logger.data] == [8, 16]


def test_acmes_epsilon_variable_and_policy_network():
    environment, epsilon = toys.Chain(1), tf.Variable(1.0)
    observation = environment.reset().observation
    network = snt.Linear(2, b_init=snt.initializers.Constant(0), w_init=lambda *_: tf.eye(2))
    agent, _ = dqn(environment, network, epsilon=epsilon)
    assert {agent.select_action(observation) for _ in range(50)} == {0, 1}
    epsilon.assign(0)
    assert {agent.select_action(observation) for _ in range(50)} == {0}
    agent, _ = dqn(
        environment, network, policy_network=snt.Sequential([network, lambda q: tf.argmin(q, 1)])
    )
    assert {agent.select_action(observation) for _ in range(20)} == {1}


def test_a_nan_is_reported_in_acting_and_in_learning():
    environment = toys.Chain()
    with pytest.raises(mrl.NumericsError, match="Q-network"):
        broken = snt.Linear(2, b_init=snt.initializers.Constant(np.nan))
        toys.loop(environment, dqn(environment, broken)[0]).run(1)
    environment = toys.Chain(rewards=(np.inf, 0))
    with pytest.raises(mrl.NumericsError, match="loss"):
        toys.loop(environment, dqn(environment)[0]).run(50)


def test_continuous_actions_are_refused():
    spec = acme.make_environment_spec(toys.Chain())._replace(
        actions=specs.BoundedArray((2,), float, -1, 1)
    )
    with pytest.raises(mrl.UsageError, match="dqn needs one discrete action"):
        agents.DQN(spec, snt.Linear(2))
