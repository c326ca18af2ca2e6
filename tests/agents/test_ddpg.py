import shutil

import acme
import dm_env
import numpy as np
import pandas as pd
import pytest
import sonnet as snt
import tensorflow as tf
import tree
from dm_env import specs

import mrl
from mrl import agents, replay, runs
from mrl.environments import plural
from mrl.experiments import lib
from mrl.interfaces import bodies
from mrl.reports import training
from mrl.runs import live
from tests import toys

SMALL = {"hidden_sizes": (32, 32), "batch_size": 64, "min_replay_size": 100}


class Aim(plural.SpecEnvironment):
    """Body i lives i + 1 steps. It is paid for naming its cue: from 10 to 20, or by 0 or 1."""

    def __init__(self, is_discrete=False):
        real = specs.BoundedArray((1,), np.float64, 10, 20)
        action = specs.DiscreteArray(2) if is_discrete else real
        self.spec = bodies.spec_of(3, specs.Array((1,), np.float32), action)
        self.rng, self.is_discrete = np.random.default_rng(0), is_discrete

    def observe(self):
        self.cues = self.rng.choice([-1, 1], (3, 1)).astype(np.float32)
        masks = np.ones(self.spec.observations.legal_actions.shape, np.float32)
        return bodies.Bodies(self.cues, masks, np.arange(3) >= self.age)

    def reset(self):
        self.age = 0
        return dm_env.restart(self.observe())

    def step(self, action):
        self.spec.actions.validate(action)
        wanted = self.cues[:, 0] > 0 if self.is_discrete else 15 + 3 * self.cues[:, 0]
        misses = np.abs(action.ravel() - wanted)
        # A body that has ended is paid for the opposite, which must not be learned from.
        rewards = np.where(np.arange(3) >= self.age, -misses, 9 * misses).astype(np.float32)
        self.age += 1
        kind = dm_env.StepType.LAST if self.age == 3 else dm_env.StepType.MID
        return dm_env.TimeStep(kind, rewards, np.float32(np.arange(3) >= self.age), self.observe())


@pytest.mark.parametrize("kind", ["DDPG", "TD3"])
def test_it_learns_in_the_spec_s_units_from_the_living_bodies(kind):
    environment = Aim()
    agent = getattr(agents, kind)(environment.spec, seed=0, n_step=1, discount=0.5, **SMALL)
    toys.loop(environment, agent).run(600)
    seen = bodies.Bodies(np.float32([[-1], [1], [1]]), np.zeros((3, 0)), np.ones(3, bool))
    np.testing.assert_allclose(
        agent.evaluator(None, 0).select_action(seen), [[12], [18], [18]], atol=0.4
    )


def test_dqn_takes_bodies_too():
    environment = Aim(is_discrete=True)
    network = snt.nets.MLP([16, 2])
    options = {"batch_size": 32, "min_replay_size": 50, "n_step": 1, "epsilon": 0.5, "discount": 0}
    agent = agents.DQN(environment.spec, network, seed=0, learning_rate=0.01, **options)
    toys.loop(environment, agent).run(100)
    np.testing.assert_allclose(network(np.float32([[-1], [1]])), [[0, -1], [-1, 0]], atol=0.1)


def test_a_td3_target_takes_the_lower_critic_at_a_smoothed_action():
    slopes = iter([1.0, -2.0])

    def critic():
        weights = tf.constant([[0.0], [next(slopes)]])
        return snt.Linear(1, w_init=lambda *_: weights)

    agent = agents.TD3(Aim().spec, snt.Linear(1, w_init=snt.initializers.Zeros()), critic)
    rows, draws = np.zeros((3, 1), np.float32), np.float32([[1], [-1], [9]])
    batch = replay.Transitions(
        rows, rows, np.ones(3, "f4"), np.full(3, 0.5, "f4"), rows, draws, None
    )
    targets = np.array([1 - 0.2, 1 - 0.1, 1 - 0.5])  # And both critics value the action 0 at 0.
    assert agent.critic_loss(batch)[0].numpy() == pytest.approx(np.mean(targets**2))


@pytest.mark.parametrize("theta", [0.15, 1.0])
def test_noise_has_the_closed_form_variance_and_memory(theta):
    spec = bodies.spec_of(
        4000, specs.Array((1,), np.float32), specs.BoundedArray((2,), "f4", -1, 1)
    )
    agent = agents.DDPG(spec, seed=0, sigma=0.2, theta=theta, hidden_sizes=(4,))
    means = np.zeros((4000, 2))
    *_, before, last = (agent._explore(means) for _ in range(60))
    assert last.var() == pytest.approx(0.04 / (1 - (1 - theta) ** 2), rel=0.05)
    assert np.corrcoef(before.ravel(), last.ravel())[0, 1] == pytest.approx(1 - theta, abs=0.03)
    agent.observe_first(dm_env.restart(tree.map_structure(lambda x: x.generate_value(), spec[0])))
    assert agent._explore(means).var() == pytest.approx(0.04, rel=0.05)


def test_updates_come_as_often_as_asked():
    environment, rows = Aim(), []
    logger = type("Log", (), {"write": staticmethod(rows.append)})
    options = {**SMALL, "min_replay_size": 3, "learn_every": 30, "iterations_per_learn": 7}
    toys.loop(environment, agents.DDPG(environment.spec, logger=logger, **options)).run(30)
    assert [row["learner_steps"] for row in rows] == [7, 14, 21]


@pytest.mark.long
def test_a_run_logs_each_body_draws_as_it_goes_and_resumes_exactly(tmp_path, monkeypatch):
    pages = []
    draw = live.Report.draw
    monkeypatch.setattr(live.Report, "is_due", lambda self: len(pages) == 0)
    monkeypatch.setattr(
        live.Report,
        "draw",
        lambda self, is_final: (
            draw(self, is_final),
            pages.append(self._folder.report_path.read_text()),
        ),
    )
    options = {"env_config": {"arms": 3, "steps": 4}, "agent_config": SMALL, "goal_score": -1}
    summary = lib.train(tmp_path / "whole", "reacher", "td3", num_episodes=500, **options)
    assert summary.goal_reached and summary.episodes == 100
    assert ['http-equiv="refresh"' in page for page in pages] == [True, False]
    assert "-1 after 100 episodes" in pages[1] and "each body" not in pages[1]  # All score 0.
    lib.train(tmp_path / "parts", "reacher", "td3", num_episodes=41, **options)
    lib.train(tmp_path / "parts", resume=True, num_episodes=500)
    whole, parts = (runs.RunFolder(tmp_path / name) for name in ("whole", "parts"))
    np.testing.assert_equal(*(run.read_checkpoint("latest")["agent"] for run in (whole, parts)))
    log = pd.read_csv(whole.train_log)
    assert {"return_0", "return_2"} <= set(log)
    unequal = shutil.copytree(whole.path, tmp_path / "unequal", ignore=lambda *_: [".mrl"])
    log.assign(return_2=1).to_csv(unequal / "train.csv", index=False)
    assert "each body" in training.page([unequal])
    assert (
        len(lib.watch("reacher", whole.path, env_config={"arms": 5, "steps": 4}).body_returns) == 5
    )


def test_a_notebook_gets_the_charts_in_one_output(python):
    code = """
from IPython.core.interactiveshell import InteractiveShell
from tests.mrl import test_runs
shell = InteractiveShell.instance()
shell.kernel = None
shell.display_pub.publish = lambda data, update=False, **_: print(update, "<svg" in str(data))
test_runs.train("run", num_episodes=3)
"""
    done = python("-c", code, PYTHONPATH=toys.ROOT, IPYTHONDIR=".")
    assert done.stdout.split() == ["False", "False", "True", "True"], done.stderr


@pytest.mark.parametrize(
    ("actions", "message"),
    [(specs.DiscreteArray(3), "continuous actions"), (specs.Array((2,), float), "finite bounds")],
)
def test_other_actions_are_refused(actions, message):
    with pytest.raises(mrl.UsageError, match=message):
        agents.DDPG(acme.make_environment_spec(toys.Chain())._replace(actions=actions))
