import os

import dm_env
import numpy as np
import pandas as pd
import pytest
from dm_env import specs
from scipy import stats

from mrl import agents, environments, interfaces, runs, testing
from mrl.agents.learners import AGENTS
from mrl.agents.rollouts import sampling
from mrl.experiments import lib
from mrl.fighters import actors
from mrl.learning import normalisers
from mrl.process import workers
from tests import toys


class Aim(toys.Cue):
    """The best action is 12 or 16, as an observation near 5,000 tells."""

    def __init__(self):
        super().__init__(lambda bit: np.float32([5000 + bit]))

    def step(self, action):
        assert 10 <= action[0] <= 20
        return dm_env.termination(-1000 * float(action[0] - 12 - 4 * self.bit) ** 2, self.show(0))

    def action_spec(self):
        return specs.BoundedArray((1,), np.float32, 10, 20)


def test_it_finds_real_actions_whatever_the_scale_of_observations_and_rewards():
    environment = Aim()
    agent = agents.PPO(environment, seed=0, steps_per_batch=256, learning_rate=3e-3)
    toys.loop(environment, agent).run(5000)
    actor = agent.evaluator(environment, 0)
    found = [actor.select_action(environment.show(bit))[0] for bit in (0, 1)]
    np.testing.assert_allclose(found, [12, 16], atol=0.4)


def test_the_likelihood_of_real_actions_is_the_normal_s():
    inputs = actors.Inputs(interfaces.Seating.of(testing.ContinuousEnvironment()).spec)
    means, logs, actions = np.random.default_rng(0).normal(size=(3, 9, 2))
    np.testing.assert_allclose(
        sampling.log_probabilities(
            inputs, means, {"means": means, "log_deviations": logs}, actions
        ),
        stats.norm.logpdf(actions, means, np.exp(logs)).sum(1),
    )


def test_running_moments_are_those_of_all_rows():
    rows = np.random.default_rng(0).normal(7, 3, (100, 2)).astype("f")
    layer = normalisers.ObservationNormaliser(np.array([True, False]))
    for part in np.split(rows, [1, 30]):
        layer.add(part)
    expected = np.column_stack([stats.zscore(rows[:, 0]), rows[:, 1].clip(-10, 10)])
    np.testing.assert_allclose(layer(rows), expected, atol=1e-4)


@pytest.mark.long
def test_a_run_with_real_actions_resumes_exactly_in_more_processes(tmp_path):
    name, settings = "gymnasium:Pendulum-v1", {"steps_per_batch": 400, "batches": 2}
    options = {"agent_config": settings, "eval_episodes": 1, "eval_every": 10**6, "jobs": 1}
    lib.train(tmp_path / "whole", name, "ppo", num_steps=2000, **options)
    lib.train(tmp_path / "parts", name, "ppo", num_steps=800, **options)
    lib.train(tmp_path / "parts", resume=True, num_steps=2000, jobs=2)
    whole, parts = (runs.RunFolder(tmp_path / each) for each in ("whole", "parts"))
    logs = [pd.read_csv(run.train_log).drop(columns="seconds") for run in (whole, parts)]
    pd.testing.assert_frame_equal(*logs)


@pytest.mark.parametrize("agent", ["alphazero", "mappo", "qmix", "ppo"])
def test_presets_do_not_depend_on_the_cores(agent, monkeypatch):
    environment = environments.make("connectx", opponents=agents.fighter("random"))
    here = AGENTS[agent].tuned(seating := interfaces.Seating.of(environment), {})
    monkeypatch.setattr(workers, "cores", lambda: 64)
    assert AGENTS[agent].tuned(seating, {}) == here


@pytest.mark.long
def test_self_play_survives_a_crash_and_is_the_same_run(tmp_path):
    (tmp_path / "crashing.py").write_text(
        "import os, pathlib\n"
        f"mark = pathlib.Path({str(tmp_path / 'crashed')!r})\n"
        f"if os.getpid() != {os.getpid()} and not mark.exists():\n"
        "    mark.touch()\n"
        "    os._exit(1)\n"
    )
    settings = {"games_per_batch": 32, "train_simulations": 2, "challenge_games": 2}
    options = {"agent_config": settings, "num_steps": 3000, "eval_episodes": 2, "eval_every": 10**6}
    lib.train(tmp_path / "calm", "tictactoe", "alphazero", jobs=1, **options)
    lib.load_plugin(str(tmp_path / "crashing.py"))
    with pytest.warns(UserWarning, match="restart 1"):
        lib.train(tmp_path / "rough", "tictactoe", "alphazero", jobs=2, **options)
    calm, rough = (pd.read_csv(tmp_path / each / "train.csv") for each in ("calm", "rough"))
    assert rough.restarts.iloc[-1] == 1
    pd.testing.assert_frame_equal(*(x.drop(columns=["seconds", "restarts"]) for x in (calm, rough)))
