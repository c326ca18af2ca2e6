import os

import dm_env
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from dm_env import specs

import mrl
from mrl import agents, environments, runs
from mrl.agents.ppo import advantages
from mrl.agents.qmix import networks as qmix
from mrl.environments import catalogue, plural
from mrl.environments.adapters import kaggle
from mrl.environments.adapters.football import building, engine
from mrl.experiments import lib
from mrl.interfaces import bodies
from mrl.networks import layers
from tests import toys

SPREAD = "pettingzoo:simple_spread_v4"
SMALL = {"hidden_sizes": (32,), "steps_per_batch": 100, "batch_size": 64}


class TwoStep(plural.SpecEnvironment):
    """From the QMIX paper: the first body's first action picks the matrix that both then play."""

    spec = bodies.spec_of(2, specs.Array((3,), np.float32), specs.DiscreteArray(2))
    payoffs = np.float32([[[7, 7], [7, 7]], [[0, 1], [1, 8]]])

    def observe(self, is_alive=True):
        seen = np.tile(np.eye(3, dtype=np.float32)[self.state], (2, 1))
        return bodies.Bodies(seen, np.ones((2, 2), np.float32), np.full(2, is_alive))

    def reset(self):
        self.state = 0
        return dm_env.restart(self.observe())

    def step(self, action):
        if self.state == 0:
            self.state = 1 + action[0]
            return dm_env.transition(np.zeros(2, "f4"), self.observe(), np.ones(2, "f4"))
        rewards = np.full(2, self.payoffs[self.state - 1, *action])
        return dm_env.TimeStep(
            dm_env.StepType.LAST, rewards, np.zeros(2, "f4"), self.observe(False)
        )


@pytest.mark.parametrize(("mixer", "found"), [("qmix", 8), ("vdn", 7), ("none", 7)])
@pytest.mark.long
def test_the_two_step_game(mixer, found):
    """As in the paper, every action is random while it learns."""
    environment = TwoStep()
    options = {"epsilon": 1, "n_step": 1, "discount": 0.99, "min_replay_size": 100, "tau": 0.05}
    agent = agents.QMIX(environment, seed=0, mixer=mixer, learning_rate=3e-3, **SMALL, **options)
    toys.loop(environment, agent).run(2500)
    assert runs.evaluate(environment, agent.evaluator(environment, 0), 1).mean_return == found


def test_the_mixer_rises_with_each_body_s_value():
    rng, mixer = np.random.default_rng(0), qmix.Mixer(3, 8, layers.SeededInitializer(0))
    values, states = (tf.constant(rng.normal(0, 3, (200, size)), tf.float32) for size in (3, 5))
    with tf.GradientTape() as tape:
        tape.watch(values)
        mixed = mixer(values, states)
    assert tape.gradient(mixed, values).numpy().min() > 0


@pytest.mark.parametrize("seed", range(5))
def test_advantages_are_the_weighted_sum_of_errors_over_all_descendants(seed):
    rng, count = np.random.default_rng(seed), 30
    acts = rng.random(count) < 0.8
    parents = np.array([rng.choice([-1, *np.flatnonzero(acts[:entry])]) for entry in range(count)])
    rewards, values, discounts = rng.normal(size=count), rng.normal(size=count), rng.random(count)

    def expected(entry):
        heirs = np.flatnonzero(parents == entry)
        error = rewards[entry] + discounts[entry] * values[heirs].sum() - values[entry]
        return acts[entry] * (error + 0.9 * discounts[entry] * sum(map(expected, heirs)))

    found = np.zeros(count)
    advantages.estimate(parents, acts, rewards, discounts, values, 0.9, found)
    np.testing.assert_allclose(found, [expected(entry) for entry in range(count)], atol=1e-12)


@pytest.mark.parametrize(("truncates", "value"), [(False, 100), (True, 200)])
def test_ppo_obeys_masks_normalises_values_and_bootstraps_a_truncation(truncates, value):
    environment = toys.Chain(1, (0.0, 900.0, 100.0), legal=(1, 0, 1), truncates=truncates)
    seen = environment.observe()
    ended = seen._replace(legal_actions=np.zeros(3, "f4"), terminal=np.ones(1, "f4"))
    environment.observe = lambda: (
        ended if environment.position else seen
    )  # As a table shows an end.
    agent = agents.MAPPO(environment, seed=0, discount=0.5, learning_rate=0.01, **SMALL)
    toys.loop(environment, agent).run(3000)
    assert runs.evaluate(environment, agent.evaluator(environment, 0), 1).mean_return == 100
    rows = agent._inputs.flatten(environment.reset().observation)
    assert agent._updaters[0].values(rows) == pytest.approx(value, rel=0.05)


class Secret(TwoStep):
    """One step. Both get the bit that only the first sees, and 1 for naming their number."""

    def reset(self):
        self.rng = getattr(self, "rng", np.random.default_rng(0))
        self.bit = self.rng.integers(2)
        seen = np.float32([[self.bit, 0, 0], [0, 0, 0]])
        return dm_env.restart(bodies.Bodies(seen, np.ones((2, 2), "f4"), np.ones(2, bool)))

    def step(self, action):
        self.state, rewards = 0, np.float32(self.bit + (action == [0, 1]))
        return dm_env.TimeStep(
            dm_env.StepType.LAST, rewards, np.zeros(2, "f4"), self.observe(False)
        )


def test_the_critic_sees_what_the_body_does_not():
    environment = Secret()
    agent = agents.MAPPO(environment, seed=0, learning_rate=0.01, **SMALL)
    toys.loop(environment, agent).run(1500)
    for _ in range(6):
        observation = environment.reset().observation
        first, second = agent._inputs.flatten(observation)
        value = agent._updaters[0].values(np.concatenate([second, first])[None])
        assert value == pytest.approx(1 + environment.bit, abs=0.15)
    assert agent.evaluator(environment, 0).select_action(observation).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("agent", "extra"), [("mappo", {"self_imitation_size": 50}), ("qmix", {"min_replay_size": 100})]
)
@pytest.mark.long
def test_a_team_resumes_exactly_in_more_processes_and_is_evaluated(tmp_path, agent, extra):
    options = {"agent_config": SMALL | extra, "eval_episodes": 1, "eval_every": 10**6, "jobs": 1}
    lib.train(tmp_path / "whole", SPREAD, agent, num_steps=600, **options)
    lib.train(tmp_path / "parts", SPREAD, agent, num_steps=300, **options)
    lib.train(tmp_path / "parts", resume=True, num_steps=600, jobs=2)
    whole, parts = (runs.RunFolder(tmp_path / name) for name in ("whole", "parts"))
    logs = [pd.read_csv(run.train_log).drop(columns="seconds") for run in (whole, parts)]
    pd.testing.assert_frame_equal(*logs)
    np.testing.assert_equal(*(run.read_checkpoint("final")["agent"] for run in (whole, parts)))
    assert len(lib.evaluate(SPREAD, whole.path, num_episodes=1).body_returns) == 3
    assert lib.watch(SPREAD, whole.path).episodes == 1 and not catalogue.is_competitive(
        SPREAD, {}, 1
    )
    with pytest.raises(mrl.UsageError, match="trained with 3 bodies, not 4"):
        lib.evaluate(SPREAD, whole.path, env_config={"N": 4})


def test_a_worker_that_crashes_is_restarted_and_counted(tmp_path):
    driver, mark = os.getpid(), tmp_path / "crashed"

    def make(**_):
        if os.getpid() != driver and not mark.exists():
            mark.touch()
            os._exit(1)
        environment = environments.make("bsuite:catch/0")
        environment.may_crash = True
        return environment

    with pytest.warns(UserWarning, match="restart 1"):
        schedule = runs.Schedule(num_steps=200, eval_episodes=1)
        runs.train(
            tmp_path / "run", make, lambda env, seed: agents.MAPPO(env, **SMALL), schedule, jobs=1
        )
    assert pd.read_csv(tmp_path / "run/train.csv").restarts.tolist() == [1, 1]


@pytest.mark.long
def test_a_fleet_trains_against_itself_and_is_exported(tmp_path):
    config = {"size": 9, "episodeSteps": 30, "players": 2}
    options = {
        "agent_config": SMALL,
        "env_config": config,
        "opponents": ["self", "miner"],
        "jobs": 1,
    }
    lib.train(tmp_path / "run", "halite", "mappo", num_steps=200, eval_episodes=1, **options)
    saved = runs.RunFolder(tmp_path / "run").read_checkpoint("latest")["agent"]
    assert len(saved["graph"]["roles"]) == 2 and len(saved["training"]["archive"]["kept"]) > 2

    lib.export(tmp_path / "run", bot := tmp_path / "bot.py", rehearse=False)
    bot.write_text(bot.read_text().replace("USE_NUMBA = True", "USE_NUMBA = False"))
    played = kaggle.rehearse(bot, environments.game("halite", **config | {"episodeSteps": 13}), 1)
    assert (played.status, played.error) == ("DONE", "") and played.reward < 5000  # It has built.


def test_a_fleet_that_saw_windows_is_restored_to_see_them():
    environment = environments.make(
        "halite", size=9, episodeSteps=10, opponents=agents.fighter("miner")
    )
    old = agents.MAPPO(environment, seed=0, features="default", **SMALL).save()
    agent = agents.MAPPO(environment, seed=1, **SMALL)
    assert agent.save()["features"] == "targets"
    agent.restore(old)
    np.testing.assert_equal(agent.save()["graph"], old["graph"])
    assert agent.save()["features"] == "default"


def test_without_the_engine_football_names_the_command(monkeypatch):
    monkeypatch.setattr(building, "is_installed", lambda: False)
    engine.library.cache_clear()
    for name in "football:academy_corner", "kaggle:football":
        with pytest.raises(mrl.UsageError, match="run: make football"):
            environments.make(name)


@pytest.mark.parametrize(("agent", "opponent"), [("qmix", "random"), ("dqn", "self")])
def test_stacked_frames_are_refused_where_a_fighter_would_not_get_them(tmp_path, agent, opponent):
    with pytest.raises(mrl.UsageError, match="drop frame_stack"):
        lib.train(tmp_path, "rps", agent, opponents=[opponent], env_config={"frame_stack": 2})


def test_a_team_must_move_at_once():
    with pytest.raises(mrl.UsageError, match="moves at once"):
        environments.make("tictactoe", team=True).reset()
