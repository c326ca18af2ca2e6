"""A subclass of a built-in agent gets the settings, heads and inputs that it declares."""

import acme
import gymnasium
import numpy as np
import pandas as pd
import pytest
import sonnet as snt
import tensorflow as tf
from dm_env import specs

import mrl
from mrl import agents, environments, interfaces, networks, testing
from mrl.agents import catalogue
from mrl.experiments import lib
from mrl.learning import cloning
from tests import toys

QUICK = {"eval_every": 10**6, "eval_episodes": 1, "jobs": 1}


def test_a_default_changes_without_an_annotation_and_keeps_its_bounds():
    class Config(agents.DQN.Config):
        learning_rate = 0.5
        discount: float = 0.25

    mine = type("Mine", (agents.DQN,), {"Config": Config})
    assert (mine.Config().learning_rate, mine.Config().discount) == (0.5, 0.25)
    with pytest.raises(mrl.UsageError, match="discount must be between"):
        mine.Config(discount=2)


def test_what_would_be_ignored_is_refused():
    with pytest.raises(mrl.UsageError, match="beta needs a type"):
        type("Config", (agents.DQN.Config,), {"beta": 2.0})
    with pytest.raises(mrl.UsageError, match="BootDQN never calls make_network"):
        type("Mine", (agents.BootDQN,), {"make_network": None})


def test_a_constructor_that_passes_its_settings_on_keeps_them():
    @agents.register_agent("passing")
    class Passing(agents.SAC):
        def __init__(self, spec, seed=None, **settings):
            super().__init__(spec, seed=seed, **settings)

    assert catalogue.AGENTS["passing"].names() == agents.SAC.Config.names()


def test_mcts_shows_a_loss_all_of_its_settings():
    environment = toys.Chain(2)
    config = agents.MCTS.Config(n_step=5, network="squared")
    assert config.build(interfaces.Seating.of(environment), environment, 0).config == config


@pytest.mark.long
def test_a_run_started_from_another_inherits_the_settings_of_its_head(tmp_path):
    @agents.register_agent("stretched")
    class Stretched(agents.DQN):
        class Config(agents.DQN.Config):
            stretch: float = 1.0

        def make_network(self, torso, num_actions):
            stock = super().make_network(torso, num_actions)
            return snt.Sequential([stock, lambda q: self.config.stretch * q])

        def diagnostics(self):
            return {"steps": -1}

    old, new, settings = tmp_path / "old", tmp_path / "new", {"stretch": 10}
    lib.train(old, "bsuite:catch/0", "stretched", agent_config=settings, num_steps=9, **QUICK)
    lib.train(new, init_from=str(old), num_steps=9, **QUICK)
    boards = np.ones((1, 10, 5))
    np.testing.assert_array_equal(*(agents.load(x).predict(boards).q_values for x in (old, new)))
    assert list(pd.read_csv(new / "train.csv").iloc[0][["steps", "own_steps"]]) == [9, -1]


class Heads(snt.Module):
    def __init__(self, size):
        super().__init__()
        self.means, self.logs, self.unused = snt.Linear(size), snt.Linear(size), tf.Variable(0.0)

    def __call__(self, features):
        return {"means": self.means(features), "log_deviations": self.logs(features)}


@pytest.mark.long
def test_ppo_keeps_a_policy_s_own_deviations_and_imitates_without_all_of_its_variables():
    class Varying(agents.PPO):
        def make_network(self, torso, num_actions):
            return snt.Sequential([torso, Heads(num_actions)])

    agent = Varying(environments.make("gymnasium:Pendulum-v1"), seed=0, hidden_sizes=(4,))
    rows = np.eye(3, dtype=np.float32)
    assert len(set(agent.network.predict(rows)["log_deviations"].ravel())) == 3
    column = np.ones((3, 1), np.float32)
    shown = cloning.Demonstrations(rows, column > 0, column, column, column[:, 0])
    cloner = cloning.Cloner(*agent.cloning_targets(), 1.0, 0)
    first, second = (cloner.learn(shown, 1, 0.01)["policy_loss"] for _ in range(2))
    assert second < first


def test_ppo_does_not_normalise_a_raw_torso_s_inputs():
    received = []

    def torso(tokens):
        received.append(tokens)
        return tf.cast(tokens, tf.float32)

    class Tokens(testing.ContinuousEnvironment):
        def observation_spec(self):
            return specs.BoundedArray((3,), np.int32, 0, 29)

    torso.raw_inputs = True
    networks.register("tokens")(lambda: torso)
    agent = agents.PPO(Tokens(), seed=0, network="tokens", normalise_observations=True)
    agent.network(tf.constant([[25.0, 3.0, 17.0]]))
    assert received[-1].numpy().tolist() == [[25, 3, 17]]


@pytest.mark.long
def test_sac_may_ignore_its_temperature():
    class Greedy(agents.SAC):
        def policy_loss(self, batch):
            actions, _ = self.sample(batch.observations, 0 * batch.actions)
            return tf.reduce_mean(tf.square(actions - 0.5)), {}

        def critic_loss(self, batch):
            return tf.reduce_mean(tf.square(self.q_values(batch.observations, batch.actions))), {}

    environment = testing.ContinuousEnvironment()
    spec = acme.make_environment_spec(environment)
    agent = Greedy(spec, seed=0, hidden_sizes=(4,), min_replay_size=20)
    toys.loop(environment, agent).run(num_steps=200)
    assert agent.diagnostics()["policy_loss"] < 0.2


@pytest.mark.long
def test_a_run_gives_an_environment_the_statistics_that_it_was_trained_with(tmp_path):
    def make():
        return gymnasium.wrappers.NormalizeObservation(gymnasium.make("MountainCar-v0"))

    gymnasium.register("NormalisedCar-v0", make)
    lib.train(tmp_path, "gymnasium:NormalisedCar-v0", "dqn", num_steps=200, **QUICK)
    saved = mrl.runs.RunFolder(tmp_path).read_checkpoint("best")["statistics"]
    environment = environments.make("gymnasium:NormalisedCar-v0", seed=1)
    agents.load(tmp_path).freeze_statistics(environment)
    environment.reset()
    assert saved
    np.testing.assert_equal(environment.statistics(), saved)
