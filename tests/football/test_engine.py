"""Tests on the real engine. `make test-football` builds it; without it they fail."""

import json
import os
import signal

import dm_env.test_utils
import numpy as np
import pandas as pd
import psutil
import pytest
from absl.testing import absltest

import mrl
from mrl import agents, environments, models, runs, search
from mrl.environments.adapters.football import engine, tactics
from mrl.experiments import lib
from tests import toys

CLOSE, KEEPER = "football:academy_empty_goal_close", "football:academy_3_vs_1_with_keeper"
SHORT = {"scenario_name": "11_vs_11_kaggle", "episodeSteps": 25}
TOP, RIGHT, BOTTOM_RIGHT, LONG_PASS, SHORT_PASS, SHOT, SLIDE = 3, 5, 6, 9, 11, 12, 16


class TestConformance(dm_env.test_utils.EnvironmentTestMixin, absltest.TestCase):
    def make_object_under_test(self):
        return environments.make(KEEPER, seed=0, players=3)


def test_rewards_minimaps_and_ends_equal_those_of_the_engine_s_own_wrappers():
    ours = environments.make(
        KEEPER, seed=3, players=3, observation="minimap", rewards="checkpoints"
    )
    timestep, rng, paid = ours.reset(), np.random.default_rng(0), 0
    from gfootball.env import observation_preprocessing, wrappers

    theirs = engine.library().football_env.FootballEnv(
        engine.library().config.Config(ours._match._config.serialize())
    )
    checkpoints = wrappers.CheckpointRewardWrapper(theirs)
    while not timestep.last():
        actions = rng.choice([RIGHT, RIGHT, RIGHT, SHORT_PASS, SHOT], 3)
        timestep = ours.step(actions)
        raw, rewards, done, _ = theirs.step(actions)
        np.testing.assert_allclose(timestep.reward, checkpoints.reward(rewards), atol=1e-6)
        minimaps = observation_preprocessing.generate_smm(raw)
        np.testing.assert_array_equal(timestep.observation.observation * 255, minimaps)
        assert done == timestep.last()
        paid += timestep.reward.sum()
    assert paid > 0.5


def test_goals_are_counted_and_episodes_differ_but_repeat():
    def lengths(first_episode):
        with environments.make(
            CLOSE, seed=0, first_episode=first_episode, rewards="scoring"
        ) as env:
            for _ in range(4 - first_episode):
                timestep, trail = env.reset(), 0.0
                while not timestep.last():
                    timestep = env.step(RIGHT)
                    trail += timestep.observation.observation.sum()
                assert (timestep.reward, env.outcome, env.counts) == (
                    1,
                    1,
                    {"goals": 1, "conceded": 0},
                )
                yield trail

    found = list(lengths(0))
    assert len(set(found)) > 1 and list(lengths(2)) == found[2:]


def test_a_pass_is_pending_until_the_ball_leaves_and_the_engine_ignores_a_second_kick():
    def play(second_order):
        with environments.make(KEEPER, seed=5, players=3) as env:
            env.reset()
            for order in [BOTTOM_RIGHT] * 4 + [SHORT_PASS, second_order] + [BOTTOM_RIGHT] * 12:
                seen, field = env.step([order, RIGHT, RIGHT]).observation, env._match.field
                pending = seen.observation[0, -tactics.SIZE :][:4]
                kicks = seen.legal_actions[0, LONG_PASS : SHOT + 1]
                yield pending.tolist(), kicks.tolist(), np.hypot(*field["ball_direction"][:2])

    steps = list(play(BOTTOM_RIGHT))
    assert steps == list(play(LONG_PASS))
    pending, kicks, speeds = map(list, zip(*steps))
    kicked, short_pass, none = np.argmax(np.greater(speeds, 0.02)), [0, 0, 1, 0], [0] * 4
    assert kicked > 6 and (pending[3], kicks[3]) == (none, [1, 1, 1, 0])
    assert pending[4:kicked] == kicks[4:kicked] == [short_pass] * (kicked - 4)
    assert pending[kicked + 2] == kicks[kicked + 2] == none


def test_the_tactical_observation_extends_the_vector_and_narrows_its_mask():
    tactical = environments.make(KEEPER, seed=0, players=3)
    vector = environments.make(KEEPER, seed=0, players=3, observation="vector")
    timestep, shots = tactical.reset(), set()
    vector.reset()
    while not timestep.last():
        timestep, plain = (env.step([RIGHT] * 3) for env in (tactical, vector))
        seen, masks, _ = timestep.observation
        np.testing.assert_array_equal(seen[:, : -tactics.SIZE], plain.observation.observation)
        assert (masks <= plain.observation.legal_actions).all()
        field = tactical._match.field
        if (field["ball_owned_team"], field["ball_owned_player"]) == (0, 1):
            assert not masks[1:, LONG_PASS : SHOT + 1].any() and not masks[:, SLIDE].any()
            assert masks[0, SHOT] == (field["ball"][0] > 1 - 16.5 / 54.4)
            shots.add(masks[0, SHOT])
    assert shots == {0, 1}


def test_the_taker_of_a_set_piece_may_kick():
    with environments.make("football:academy_corner", seed=0) as environment:
        timestep = environment.reset()
        while not environment._match.field["game_mode"]:
            timestep = environment.step(TOP)
        assert timestep.observation.legal_actions[LONG_PASS : SHOT + 1].all()


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_run_keeps_its_observation_and_one_that_records_none_saw_the_vector(
    tmp_path, is_recorded
):
    config = {"max_episode_steps": 5} | ({} if is_recorded else {"observation": "vector"})
    options = {"agent_config": {"steps_per_batch": 16}, "env_config": config, "jobs": 1}
    lib.train(tmp_path, CLOSE, "mappo", num_steps=16, eval_episodes=1, **options)
    stored = json.loads((path := tmp_path / "config.json").read_text())
    if is_recorded:
        assert stored["env_config"]["observation"] == "tactical"
    else:
        del stored["env_config"]["observation"]
        path.write_text(json.dumps(stored))
    lib.evaluate(CLOSE, tmp_path, num_episodes=1, env_config={"max_episode_steps": 5})
    lib.train(tmp_path, resume=True, num_steps=48, jobs=1)
    assert pd.read_csv(runs.RunFolder(tmp_path).train_log).steps.iloc[-1] >= 48


def test_a_simulator_mirrors_it_and_search_finds_the_goal():
    environment = environments.make(CLOSE, seed=0)
    model = models.Simulator(environment)
    timestep = environment.reset()
    model.reset(timestep.observation)
    for _ in range(40):
        model.save_checkpoint()
        ahead = model.step(RIGHT)
        model.load_checkpoint()
        if ahead.last():
            break
        before, timestep = timestep, environment.step(RIGHT)
        toys.assert_same(model.update(before, RIGHT, timestep), ahead)
    root = search.mcts(timestep.observation, model, search.puct, lambda _: (np.ones(19), 0), 30, 19)
    assert root.children_values.max() >= 1 and model.oracle
    assert model.update(timestep, RIGHT, environment.step(RIGHT)).last()


def test_video_and_dump(tmp_path):
    import cv2

    scores = lib.watch(CLOSE, "run_right", env_config={"video": str(tmp_path)})
    (video,), (dump,) = tmp_path.glob("*.webm"), tmp_path.glob("*.dump")
    assert scores.counts["goals"] == 1 and dump.stat().st_size > 1000
    assert cv2.VideoCapture(str(video)).read()[1].shape == (450, 800, 3)


def test_bots_see_what_kaggle_s_runner_shows_them(monkeypatch):
    import kaggle_environments
    from gfootball.env import football_env

    table = environments.make("kaggle:football", team_1=2, team_2=2, scenario_name="5_vs_5").table
    table.start(5)

    def same_match(**_):
        """Kaggle's interpreter on the bare engine, whose Gym wrappers no longer run."""
        config = engine.library().config.Config(table._match._config.serialize())
        config["episode_number"] -= 1  # Making it has counted one.
        bare = football_env.FootballEnv(config)
        bare.reset = bare.observation
        return bare

    monkeypatch.setattr("gfootball.env.create_environment", same_match)
    runner = kaggle_environments.make(
        "football", {"team_1": 2, "team_2": 2, "scenario_name": "5_vs_5"}
    )
    runner.reset()
    for joint in np.random.default_rng(0).integers(19, size=(30, 2, 2)).tolist():
        table.play(joint)
        for seat, agent in enumerate(runner.step(joint)):
            seen, _ = table.view(seat, 0).kaggle(0)
            assert seen["players_raw"] == agent.observation.players_raw
            assert table.scores()[seat] == agent.reward


def test_a_battle_of_bots_counts_goals_and_forfeits(mrl, tmp_path):
    (tmp_path / "bot.py").write_text(
        "def agent(obs):\n    return [5] * obs['controlled_players']\n"
    )
    (tmp_path / "bad.py").write_text("def agent(obs):\n    return 5\n")
    flags = "battle", "--env=kaggle:football", "--num_episodes=2", "--json", "--fighter=bot.py"
    close = "--env_config=scenario_name=academy_empty_goal_close", "--fighter=kaggle:do_nothing"
    bot, idle = json.loads(mrl(*flags, *close, "--out_dir=out").stdout)["fighters"]
    assert (bot["wins"], bot["goals"], idle["goals"]) == (1, 1, 0)
    assert pd.read_csv(tmp_path / "out/games.csv").goals_0.tolist() == [1, 0]
    bot, bad = json.loads(mrl(*flags, "--fighter=bad.py").stdout)["fighters"]
    assert (bot["mean_reward"], bad["mean_reward"], bad["forfeits"]) == (100, -100, 2)


def test_the_builtin_ai_plays_without_forfeit():
    results = lib.battle("kaggle:football", ["builtin_ai", "run_right"], 2, env_config=SHORT)
    assert results.steps == 48 and [each.forfeits for each in results.fighters] == [0, 0]


def test_a_killed_engine_is_restarted_and_counted(tmp_path, monkeypatch):
    learn, killed = agents.PPO._learn, []

    def learn_and_kill(self, entries):
        if not killed:
            killed.extend(
                p for p in psutil.Process().children() if "popen_loky" in str(p.cmdline())
            )
            os.kill(killed[0].pid, signal.SIGSEGV)
        return learn(self, entries)

    monkeypatch.setattr(agents.PPO, "_learn", learn_and_kill)
    options = {"agent_config": {"steps_per_batch": 30}, "env_config": {"max_episode_steps": 10}}
    with pytest.warns(UserWarning, match="restart 1"):
        lib.train(tmp_path, CLOSE, "mappo", num_steps=200, eval_episodes=1, jobs=1, **options)
    log = pd.read_csv(runs.RunFolder(tmp_path).train_log)
    assert log.restarts.iloc[-1] == 1 and log.steps.iloc[-1] >= 200 and "goals" in log


@pytest.mark.parametrize(
    ("name", "config", "message"),
    [
        ("football:academy_empty_gol", {}, "did you mean 'academy_empty_goal'"),
        (KEEPER, {"players": 5}, "academy_3_vs_1_with_keeper has 4 players on the left, not 5"),
        ("kaggle:football", {"team_1": 2}, "must be equal"),
    ],
)
def test_mistakes_are_refused_by_name(name, config, message):
    with pytest.raises(mrl.UsageError, match=message):
        environments.make(name, **config)


def test_eleven_players_of_eleven():
    with environments.make("football:11_vs_11_easy_stochastic", players=11) as environment:
        environment.reset()
        timestep = environment.step(np.full(11, RIGHT))
        environment.observation_spec().observation.validate(timestep.observation.observation)
        assert timestep.reward.shape == (11,)
