"""A subclass's loss is the one that runs, and the shared terms of losses are right."""

import json
import pathlib
import re

import acme
import numpy as np
import pandas as pd
import pytest
import sonnet as snt
import tensorflow as tf
from scipy import special, stats

import mrl
from mrl import agents, environments, interfaces, learning, networks, testing
from mrl.agents import catalogue
from mrl.experiments import lib
from mrl.learning import losses
from tests import toys

QUICK = {"eval_every": 10**6, "eval_episodes": 2, "jobs": 1}
CATCH, PENDULUM = "bsuite:catch/0", "gymnasium:Pendulum-v1"
REPLAY, EPISODES = {"min_replay_size": 20}, {"steps_per_batch": 50, "batches": 1}
#: For each agent: its class, an environment, and settings under which it soon makes updates.
AGENTS = {
    "dqn": ("DQN", CATCH, REPLAY),
    "boot_dqn": ("BootDQN", CATCH, REPLAY | {"members": 2}),
    "recurrent_dqn": ("RecurrentDQN", CATCH, REPLAY | {"sequence_length": 2}),
    "generalist": ("Generalist", CATCH, {"discounts": 0.9, "n_steps": 1, "memories": True}),
    "mcts": ("MCTS", CATCH, {"num_simulations": 2}),
    "td3": ("TD3", PENDULUM, REPLAY),
    "sac": ("SAC", PENDULUM, REPLAY),
    "ppo": ("PPO", CATCH, EPISODES | {"normalise_observations": False}),
    "qmix": ("QMIX", CATCH, EPISODES | REPLAY | {"samples_per_insert": 128}),
    "alphazero": (
        "AlphaZero",
        "tictactoe",
        {"games_per_batch": 64, "train_simulations": 2, "weight_decay": 0},
    ),
}


def long_unless(*quick):
    return [x if x in quick else pytest.param(x, marks=pytest.mark.long) for x in AGENTS]


def weights(folder, checkpoint):
    graph = mrl.runs.RunFolder(folder).read_checkpoint(checkpoint)["agent"]["graph"]
    return np.concatenate(graph["constants"], None)


@pytest.mark.parametrize("agent", long_unless("dqn"))
def test_an_overridden_loss_decides_the_updates_and_all_of_its_metrics_are_logged(tmp_path, agent):
    base, env, settings = AGENTS[agent]

    @agents.register_agent("scaled")
    class Scaled(getattr(agents, base)):
        class Config(getattr(agents, base).Config):
            factor: float = 1.0

        def loss(self, batch):
            loss, metrics = super().loss(batch)
            return self.config.factor * loss, metrics | {f"m{n}": n for n in range(30)}

    def train(name, factor, steps):
        config = settings | {"factor": factor}
        lib.train(tmp_path / name, env, "scaled", agent_config=config, num_steps=steps, **QUICK)
        return weights(tmp_path / name, "final")

    steps = 2500 if agent == "alphazero" else 200
    idle, learned = train("idle", 0.0, steps), train("learned", 1.0, steps)
    seat = lib.seats.SeatFactory(env, default=lambda seating: "self")
    untrained = catalogue.AGENTS[agent].tuned(seat.seating, settings)
    first = untrained.build(seat.seating, seat(seed=0), mrl.base.seeding.derive(0, "agent")).save()
    np.testing.assert_array_equal(idle, np.concatenate(first["graph"]["constants"], None))
    assert np.abs(learned - idle).max() > 1e-4
    last = pd.read_csv(tmp_path / "learned/train.csv").iloc[-1]
    assert [last[f"m{n}"] for n in range(30)] == list(range(30))
    config = json.loads((tmp_path / "learned/config.json").read_text())
    assert config["learner"] == "tensorflow"
    assert config["agent_config"] == untrained.plain() | {"factor": 1.0}


def test_a_subclass_keeps_its_base_s_presets_and_a_run_records_the_kernel(tmp_path):
    agents.register_agent("same")(type("Same", (agents.DQN,), {}))
    for name in "dqn", "same":
        lib.train(tmp_path / name, "tictactoe", name, num_steps=1200, **QUICK)
        assert json.loads((tmp_path / name / "config.json").read_text())["learner"] == "kernel"
    np.testing.assert_array_equal(*(weights(tmp_path / name, "final") for name in ("dqn", "same")))


@pytest.mark.long
def test_ppo_s_old_values_and_probabilities_are_the_networks_own_before_the_updates():
    class Idle(agents.PPO):
        def loss(self, batch):
            gaps = self.values(batch) - batch.values
            gaps = [gaps, self.evaluate_actions(batch)[0] - batch.log_probabilities]
            return 0 * super().loss(batch)[0], {"gap": tf.reduce_max(tf.abs(gaps))}

    environment = toys.Chain(5, (3.0, 50.0))
    agent = Idle(environment, seed=0, **EPISODES)
    toys.loop(environment, agent).run(10)
    assert agent.diagnostics()["gap"] < 1e-5


def play(kind, network="mlp", episodes=40, **settings):
    environment = toys.Chain(2)
    spec = acme.make_environment_spec(environment)
    agent = kind(spec, network, 8, min_replay_size=8, samples_per_insert=8, seed=0, **settings)
    toys.loop(environment, agent).run(episodes)
    return agent


def with_loss(loss):
    return type("Mine", (agents.DQN,), {"loss": loss})


def test_a_loss_that_is_assigned_later_is_not_ignored():
    agent = play(agents.DQN, episodes=1)
    agent.loss = lambda batch: (tf.constant(0.0), {})
    with pytest.raises(mrl.UsageError, match="allow_kernel=False"):
        toys.loop(toys.Chain(2), agent).run(40)


@pytest.mark.long
def test_priorities_follow_the_td_errors_of_a_loss_that_reports_none():
    quiet = with_loss(lambda self, batch: (agents.DQN.loss(self, batch)[0], {}))
    ours, stock = (
        play(kind, allow_kernel=False).save()["training"]["replay"]["priorities"]
        for kind in (quiet, agents.DQN)
    )
    assert len(set(stock)) > 4
    np.testing.assert_allclose(ours, stock, rtol=1e-4)


def stray(self, batch):
    loss, metrics = agents.DQN.loss(self, batch)
    return loss * STRAY, metrics


def counting(self, batch):
    COUNT.assign_add(1)
    return agents.DQN.loss(self, batch)


STRAY, COUNT = tf.Variable(1.0, name="stray"), tf.Variable(0, name="count", trainable=False)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda self, batch: agents.DQN.loss(self, batch)[0], "a scalar tensor and a dict"),
        (lambda self, batch: (batch.returns, {}), "a scalar tensor and a dict"),
        (lambda self, batch: batch.rewards, r"the loss failed .*rewards.*test_losses.py, line \d+"),
        (lambda self, batch: (tf.reduce_mean(batch.returns), {}), "does not depend on .*linear"),
        (stray, "neither trained nor saved: stray"),
        (counting, "neither trained nor saved: count"),
    ],
)
def test_a_faulty_loss_is_refused_with_its_cause(loss, message):
    with pytest.raises(mrl.UsageError, match=message):
        play(with_loss(loss))


@pytest.mark.long
def test_a_loss_that_branches_on_a_tensor_has_its_side_effects_once():
    class Counting(agents.DQN):
        def make_network(self, torso, num_actions):
            module = super().make_network(torso, num_actions)
            module.count = tf.Variable(0, trainable=False)
            return module

        def loss(self, batch):
            self.network.module.count.assign_add(1)
            loss, metrics = super().loss(batch)
            if loss > 1e9:
                loss = loss / 2
            return loss, metrics | {"loss": 7.0, "gradient_norm": 8.0}

    agent = play(Counting)
    assert agent.network.module.count.numpy() == agent.save()["training"]["updates"] > 0
    metrics = agent.diagnostics()
    assert (metrics["own_loss"], metrics["own_gradient_norm"]) == (7, 8)
    assert metrics["loss"] < 7


@pytest.mark.long
def test_dropout_and_a_loss_s_random_numbers_follow_the_seed():
    networks.register("dropping")(lambda: snt.nets.MLP([8], dropout_rate=0.3, activate_final=True))

    def noisy(self, batch):
        loss, metrics = agents.DQN.loss(self, batch)
        return loss, metrics | {"draw": tf.random.uniform(())}

    first, second = (play(with_loss(noisy), "dropping") for _ in range(2))
    np.testing.assert_equal(first.save(), second.save())
    draw = first.diagnostics()["draw"]
    toys.loop(toys.Chain(2), first).run(8)
    assert 0.2 < first.diagnostics()["draw"] != draw


@pytest.mark.long
def test_the_metrics_of_a_delayed_policy_are_means_over_its_own_updates():
    class Counted(agents.TD3):
        def policy_loss(self, batch):
            return super().policy_loss(batch)[0], {"seven": 7}

    environment = testing.ContinuousEnvironment()
    agent = Counted(acme.make_environment_spec(environment), seed=0, hidden_sizes=(4,), **REPLAY)
    toys.loop(environment, agent).run(num_steps=60)
    assert agent.diagnostics()["seven"] == 7


@pytest.mark.long
@pytest.mark.parametrize("name", ["munchausen_dqn", "quantile_dqn"])
def test_an_example_is_short_uses_public_names_and_learns_catch(tmp_path, name):
    source = pathlib.Path(toys.ROOT, f"examples/{name}.py").read_text()
    assert len(source.splitlines()) < 60 and not re.search(r"\._|from mrl\.", source)
    lib.load_plugin(f"{toys.ROOT}/examples/{name}.py")
    options = QUICK | {"eval_episodes": 30}
    assert lib.train(tmp_path, CATCH, name, num_episodes=600, **options).test.mean_return > 0.9


@pytest.mark.long
def test_quantiles_are_those_of_the_rewards_and_their_run_exports(tmp_path):
    lib.load_plugin(f"{toys.ROOT}/examples/quantile_dqn.py")

    class Lottery(toys.Cue):
        def step(self, action):
            return super().step(action)._replace(reward=self.rng.uniform(0, 100))

    environment, kind = Lottery(lambda _: np.ones(1, "f")), catalogue.AGENTS["quantile_dqn"]
    settings = kind(num_quantiles=4, scale_rewards=False, learning_rate=0.01, priority_exponent=0)
    agent = settings.build(interfaces.Seating.of(environment), environment, 0)
    toys.loop(environment, agent).run(3000)
    best = agent.evaluator(None, 0).select_action(np.ones(1, "f"))
    quantiles = agent.network(tf.ones((1, 1)))["quantiles"][0, :, best]
    np.testing.assert_allclose(quantiles, [12.5, 37.5, 62.5, 87.5], atol=6)
    lib.train(tmp_path / "run", "connectx", "quantile_dqn", num_steps=1500, **QUICK)
    rehearsals = lib.export(tmp_path / "run", tmp_path / "bot.py")
    assert [each.status for each in rehearsals] == ["DONE", "DONE"]


@pytest.mark.parametrize("seed", range(3))
def test_the_shared_terms_are_scipy_s(seed):
    rng = np.random.default_rng(seed)
    p, q, noise = rng.normal(size=(3, 5, 4)).astype("f")
    legal = (rng.random((5, 4)) < 0.5) | np.eye(5, 4, dtype=bool) | (np.arange(5) == 4)[:, None]
    probabilities = [special.softmax(np.where(legal, x, -np.inf), 1) for x in (p, q)]
    logs = [learning.log_softmax(x, legal) for x in (p, q)]
    chosen = np.where(legal, q, -np.inf).argmax(1)
    for ours, theirs in (
        (learning.entropy(logs[0]), stats.entropy(probabilities[0], axis=1)),
        (learning.kl_divergence(*logs), stats.entropy(*probabilities, axis=1)),
        (learning.huber(p), special.huber(1, p)),
        (learning.double_q_values(p, tf.constant(q), legal), p[range(5), chosen]),
        (
            losses.gaussian_log_density(noise, q),
            stats.norm.logpdf(noise * np.exp(q), 0, np.exp(q)).sum(1),
        ),
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_policy_s_term_reaches_its_actions_and_not_the_critic():
    weight, actions = tf.Variable(3.0), tf.Variable([[1.0, 2.0]])
    with tf.GradientTape() as tape:
        values = losses.through_actions(lambda a: weight * tf.reduce_sum(a**2, 1), actions + 0)
    by_weight, by_actions = tape.gradient(values, [weight, actions])
    assert values == 15 and by_weight is None and by_actions.numpy().tolist() == [[6, 12]]


def test_sac_s_log_probabilities_are_those_of_a_squashed_normal():
    spec = acme.make_environment_spec(environments.make(PENDULUM))
    agent, observations = agents.SAC(spec, seed=0, hidden_sizes=(4,)), np.ones((4001, 3), "f")
    noise = np.linspace(-6, 6, 4001, dtype="f")[:, None]
    actions, log_probabilities = agent.sample(tf.constant(observations), noise)
    assert np.trapezoid(np.exp(log_probabilities), actions[:, 0]) == pytest.approx(1, abs=1e-3)


@pytest.mark.long
def test_sac_finds_the_boltzmann_policy_of_a_bandit():
    """With the reward -a² / 2 and a temperature α, the best policy is a normal of variance α."""

    class Bowl(toys.Cue):
        def step(self, action):
            return super().step(0)._replace(reward=-0.5 * float(action[0] - 0.2) ** 2)

        def action_spec(self):
            return acme.specs.BoundedArray((1,), np.float32, -1, 1)

    environment, fixed = Bowl(lambda _: np.ones(1, "f")), {"temperature_learning_rate": 0}
    spec = acme.make_environment_spec(environment)
    agent = agents.SAC(
        spec, seed=0, hidden_sizes=(32, 32), initial_temperature=0.02, min_replay_size=500, **fixed
    )
    toys.loop(environment, agent).run(4000)
    actions = [agent.select_action(np.ones(1, "f"))[0] for _ in range(2000)]
    assert (np.mean(actions), np.std(actions)) == pytest.approx((0.2, 0.02**0.5), abs=0.03)
