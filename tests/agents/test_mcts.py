import acme
import numpy as np
import pytest
import sonnet as snt
import tensorflow as tf
from bsuite.environments import catch

import mrl
from mrl import agents, environments, models, networks, runs
from tests import toys


def mcts(environment, model=None, layers=None, **options):
    tf.random.set_seed(0)
    spec = acme.make_environment_spec(environment)
    layers = [snt.Flatten(), snt.nets.MLP([50, 50])] if layers is None else layers
    network = snt.Sequential([*layers, networks.PolicyValueHead(spec.actions.num_values)])
    options = {"n_step": 1, "discount": 0.99, "num_simulations": 20, "seed": 0, **options}
    agent = agents.MCTS(
        environment_spec=spec,
        network=network,
        model=model or models.Simulator(environment),
        optimizer=snt.optimizers.Adam(options.pop("learning_rate", 3e-3)),
        replay_capacity=5000,
        batch_size=16,
        **options,
    )
    return agent, network


def test_it_learns_the_true_values_and_the_searchs_policy():
    environment = toys.Chain(3, (0.0, 1.0, 9.0), legal=(1, 1, 0))
    agent, network = mcts(environment, layers=[], n_step=2, discount=0.5, learning_rate=0.02)
    toys.loop(environment, agent).run(200)
    logits, values = network(tf.eye(4)[:3])
    np.testing.assert_allclose(values, [1.75, 1.5, 1], atol=0.1)
    assert (logits[:, 1] > logits[:, 0] + 1).numpy().all()


@pytest.mark.parametrize("simulator", [True, False])
def test_the_scale_of_rewards_changes_nothing_that_it_learns(simulator):
    def learned(scale):
        environment = toys.Chain(4, (0.0, scale, -scale))
        spec = acme.make_environment_spec(environment)
        chosen = agents.catalogue.AGENTS["mcts"](
            num_simulations=8,
            hidden_sizes=(8,),
            model_hidden_sizes=(8,),
            simulator=simulator,
            epsilon_decay_steps=40,
        )
        agent = chosen.build(mrl.interfaces.Seating("chain", spec), environment, seed=0)
        toys.loop(environment, agent).run(20)
        state = agent.save()
        assert state.pop("value_unit") == scale
        return state["graph"]

    np.testing.assert_equal(learned(2.0**-12), learned(2.0**12))  # Powers of two round alike.


def test_learning_lets_a_short_search_play_catch():
    def score():
        test = catch.Catch(seed=1)
        return runs.evaluate(test, agent.evaluator(test, 0), 30).mean_return

    environment = catch.Catch(seed=0)
    agent, _ = mcts(environment, epsilon_decay_steps=1500, num_simulations=10)
    assert score() < 0.7
    toys.loop(environment, agent).run(400)
    assert score() == 1


@pytest.mark.parametrize("show", [float, lambda bit: {"a": np.eye(2)[bit], "b": (np.int64(3),)}])
@pytest.mark.long
def test_it_plans_in_a_learned_model_on_any_observation(show):
    environment = toys.Cue(show)
    model = models.MLPModel(acme.make_environment_spec(environment), 500, 16, (32,), 1e-2, seed=0)
    agent, _ = mcts(environment, model, epsilon_decay_steps=300)
    toys.loop(environment, agent).run(60)
    early = agent.diagnostics()
    toys.loop(environment, agent).run(340)
    for name in "model_observation_error", "model_reward_error", "model_end_loss":
        assert 0 < agent.diagnostics()[name] < 0.5 * early[name]
    assert runs.evaluate(environment, agent.evaluator(environment, 0), 20).mean_return == 1


def test_in_a_game_it_plans_with_the_rules_and_never_asks_the_opponent():
    asked = []

    class Counting(type(agents.fighter("negamax"))):
        def act(self, views):
            asked.append(1)
            return super().act(views)

    environment = environments.make(
        "tictactoe", seed=0, opponents=Counting(depth=9), illegal="raise"
    )
    agent, _ = mcts(environment, num_simulations=3000)
    assert runs.evaluate(environment, agent, 3).mean_return == 0
    assert len(asked) == 3 * 4 and not agent.oracle


def test_it_starts_afresh_after_an_abandoned_episode():
    environment = toys.Chain(4)
    agent, _ = mcts(environment)
    agent.observe_first(environment.reset())
    agent.observe(1, environment.step(1))
    assert toys.loop(environment, agent).run_episode()["episode_return"] == 4


def test_a_nan_is_reported():
    environment = toys.Chain()
    agent, _ = mcts(environment, layers=[lambda x: x * np.nan])
    with pytest.raises(mrl.NumericsError):
        toys.loop(environment, agent).run(1)
