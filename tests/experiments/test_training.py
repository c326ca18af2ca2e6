import numpy as np
import pandas as pd
import pytest

import mrl
from mrl import agents, runs
from mrl.experiments import lib


@pytest.mark.parametrize(
    ("env", "agent", "config"),
    [
        ("connectx", "dqn", {"min_replay_size": 50, "epsilon_decay_steps": 100}),
        ("bsuite:catch_scale/0", "dqn", {}),
        ("bsuite:catch/0", "boot_dqn", {}),
        ("bsuite:catch/0", "recurrent_dqn", {}),
        ("bsuite:catch_noise/0", "mcts", {"num_simulations": 5}),
        ("bsuite:catch/0", "mcts", {"num_simulations": 5, "simulator": False}),
    ],
)
@pytest.mark.long
def test_a_resumed_run_equals_one_that_never_stopped(tmp_path, env, agent, config):
    options = {"agent_config": config, "eval_episodes": 2, "seed": 3}
    lib.train(tmp_path / "whole", env, agent, num_episodes=40, **options)
    lib.train(tmp_path / "parts", env, agent, num_episodes=17, **options)
    lib.train(tmp_path / "parts", resume=True, num_episodes=40)
    whole, parts = (runs.RunFolder(tmp_path / name) for name in ("whole", "parts"))
    logs = [pd.read_csv(run.train_log).drop(columns="seconds") for run in (whole, parts)]
    pd.testing.assert_frame_equal(*logs)
    np.testing.assert_equal(*(run.read_checkpoint("latest")["agent"] for run in (whole, parts)))
    assert logs[0].oracle.all() == ("noise" in env) == ("(oracle)" in whole.report_path.read_text())
    assert lib.evaluate(env, parts.path, num_episodes=2).episodes == 2


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    config = {"epsilon_decay_steps": 5000, "samples_per_insert": 32}
    lib.train(folder, "tictactoe", "dqn", agent_config=config, num_steps=15_000, eval_every=5000)
    return folder


@pytest.mark.long
def test_a_run_folder_fights_from_either_side(trained):
    scores = lib.evaluate("tictactoe", trained, num_episodes=300)
    assert scores.win_rate > 0.75 and scores.illegal_moves == 0
    opponents = [f"{trained}:checkpoint=final"]
    assert (
        lib.evaluate("tictactoe", "random", opponents=opponents, num_episodes=300).win_rate < 0.15
    )


def test_a_run_is_refused_where_it_was_not_trained(trained):
    with pytest.raises(mrl.UsageError, match="trained with game tictactoe, not connectx"):
        lib.evaluate("connectx", trained)
    with pytest.raises(mrl.UsageError, match="unknown dqn setting 'simulations'"):
        agents.fighter(f"{trained}:simulations=5")


def test_a_run_resumes_only_with_its_own_settings(trained):
    with pytest.raises(mrl.UsageError, match=r"cannot resume .* with agent mcts: it has dqn"):
        lib.train(trained, "tictactoe", "mcts", resume=True)
    with pytest.raises(mrl.UsageError, match="n_step"):
        lib.train(trained, agent_config={"n_step": 9}, resume=True)


def test_a_folder_alone_never_runs_a_bot_file(tmp_path):
    config = {"env": "connectx", "agent": "dqn", "opponents": ["bot.py"], "eval_opponents": []}
    runs.RunFolder(tmp_path).write_config(
        {**config, "env_config": {}, "agent_config": {}, "seed": 0}
    )
    with pytest.raises(mrl.UsageError, match=r"would run bot\.py"):
        lib.train(tmp_path, resume=True)


def test_a_run_with_a_reward_function_trains_and_resumes(tmp_path):
    options = {"env_config": {"reward": lambda before, after, seat: 1.0}, "eval_episodes": 1}
    lib.train(tmp_path, "tictactoe", "dqn", num_episodes=2, **options)
    assert lib.train(tmp_path, resume=True, num_episodes=4, **options).train.mean_return >= 5
