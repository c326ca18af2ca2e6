import json
import shlex

import pytest
from bsuite.logging import csv_load

from mrl.experiments.lib import seats, training


def test_train_evaluate_and_report(mrl, tmp_path):
    done = mrl(
        *shlex.split(
            "train --env=connectx --env_config=rows=4 --agent=mcts "
            "--agent_config=num_simulations=30 "
            "--opponent=random --opponent=negamax:depth=1 --env_config=opponent_weights=3,1 "
            "--eval_opponent=random --num_episodes=300 --goal_win_rate=0.5 --eval_episodes=5 "
            "--run_dir=run --json"
        )
    )
    result = json.loads(done.stdout)
    assert (result["episodes"], result["goal_reached"]) == (100, True)
    assert result["steps"] > 300 and result["win_rate"] >= 0.5 and result["mean_return"] > 0
    saved = {path.name for path in (tmp_path / "run/checkpoints").iterdir()}
    assert saved >= {"latest.npz", "best.npz", "final.npz"}

    refused = mrl("evaluate", "--env=connectx", "--fighter=run")
    assert "trained with rows 4, not 6" in refused.stderr
    done = mrl(
        "evaluate",
        "--env=connectx",
        "--env_config=rows=4",
        "--fighter=run:simulations=300",
        "--num_episodes=20",
        "--json",
    )
    assert json.loads(done.stdout)["win_rate"] >= 0.8

    assert mrl("report", "--run_dir=run", "--out=out/page.html").returncode == 0
    assert (tmp_path / "out/page.html").read_text().count("<svg") == 6


def test_bsuite_writes_what_bsuite_reads_and_keeps_it(mrl, tmp_path):
    arguments = "bsuite", "--agent=dqn", "--bsuite_id=catch/0", "--results_dir=out"
    score = json.loads(mrl(*arguments, "--num_episodes=33", "--json").stdout)["scores"]["catch"]
    table, _ = csv_load.load_bsuite(str(tmp_path / "out"))
    assert score == pytest.approx(max(0, 1 - table.total_regret.iloc[-1] / 33 / 1.6))

    refused = mrl(*arguments, "--num_episodes=2", "--seed=1")
    assert refused.returncode == 2 and "--overwrite" in refused.stderr
    assert csv_load.load_bsuite(str(tmp_path / "out"))[0].episode.max() == 33

    assert (
        mrl(
            *arguments, "--num_episodes=2", "--agent=mcts", "--nosimulator", "--overwrite"
        ).returncode
        == 0
    )
    assert mrl("report", "--results_dir=out").returncode == 0
    assert "(partial)" in (tmp_path / "out/report.html").read_text()


def test_a_nan_gives_one_line_and_leaves_a_good_checkpoint(mrl):
    done = mrl(
        "train",
        "--env=bsuite:catch/0",
        "--agent=dqn",
        "--agent_config=learning_rate=1e30",
        "--run_dir=run",
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith(
        "mrl train: the network's loss or weights became NaN"
    )
    assert (
        mrl("evaluate", "--env=bsuite:catch/0", "--fighter=run:checkpoint=latest").returncode == 0
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian", "did you mean 'train'"),
        ("train --env=conectx --agent=dqn", "did you mean 'connectx'"),
        ("train --env=connectx --agent=dqm", "did you mean 'dqn'"),
        ("train --env=connectx", "--agent is required"),
        ("train --env=connectx --agent=dqn --minuts=1", "did you mean '--minutes'"),
        ("train --env=connectx --agent=dqn --minutes=soon", "--minutes=soon"),
        ("train --env=connectx --agent=dqn --minutes=-1", "minutes must be at least 0"),
        ("train --env=connectx --agent=dqn --goal_win_rate=95", "between 0 and 1"),
        ("train --env=connectx --agent=dqn --agent_config=nstep=3", "did you mean 'n_step'"),
        ("train --env=connectx --agent=dqn --env_config=row=3", "did you mean 'rows'"),
        ("train --env=connectx --agent=dqn --env_config=rows", "expected key=value"),
        ("train --env=connectx --agent=dqn --eval_opponent=rondom", "did you mean 'random'"),
        ("train --env=kaggle:orbit_wars --agent=ppo", "register a KaggleEncoding"),
        ("train --resume --run_dir=nowhere", "holds no run"),
        ("train connectx", "unexpected argument"),
        ("evaluate --env=connectx --fighter=random --num_episodes=0", "at least 1"),
        ("evaluate --env=connectx --fighter=random --minutes=1", "unknown flag '--minutes'"),
        ("bsuite --agent=dqn --bsuite_id=catch/99", "unknown bsuite id"),
        ("evaluate --env=connectx --fighter=random --out=", "--out is empty"),
        ("evaluate --env=connectx --fighter=random --num_episodes=" + "9" * 20, "at most"),
        ("evaluate --env=gymnasium:Pendulum-v1 --fighter=random --env_config=g=x", "fails with"),
        ("describe --flagfile=nowhere", "No such file"),
        ("report", "--run_dir or --results_dir"),
        ("report --results_dir=.", "holds no bsuite results"),
    ],
)
def test_a_mistake_gives_one_line_and_writes_nothing(mrl, tmp_path, line, message):
    done = mrl(*line.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert len(done.stderr.splitlines()) == 1 and message in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("env", "episodes"),
    [("connectx", 200), ("mab", 20), ("kaggle:mab", 2), ("kaggle:halite", 4), ("atari:Pong", 3)],
)
def test_a_long_or_slow_game_has_fewer_test_episodes(env, episodes):
    assert training._default_eval_episodes(seats.SeatFactory(env)) == episodes


def test_describe(mrl, python):
    assert "negamax:depth=4" in mrl("describe").stdout
    done = python(
        "-m", "mrl.experiments.run_describe", "--env=connectx", "--env_config=columns=9", "--json"
    )
    assert json.loads(done.stdout)["specs of one seat"]["actions"] == "one of 9"
    assert "--goal_score" in mrl("train", "--help").stdout


def test_scripted_games_import_no_heavy_library(python):
    arguments = (
        "evaluate",
        "--env=connectx",
        "--fighter=mcts",
        "--opponent=negamax",
        "--num_episodes=1",
    )
    done = python("-X", "importtime", "-m", "mrl.experiments", *arguments)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "numba" in loaded
    assert not loaded & {
        "tensorflow",
        "sonnet",
        "bsuite",
        "pandas",
        "matplotlib",
        "kaggle_environments",
    }


def test_odd_names_and_edited_settings_give_no_traceback(mrl, tmp_path):
    name = "caf\udce9"  # A file name that is not UTF-8.
    (tmp_path / f"{name}.py").write_text("def agent(obs): return 0")
    fighters = f"--fighter={name}.py", "--fighter=rock", "--env_config=episodeSteps=2"
    assert mrl("battle", "--env=rps", *fighters, "--num_episodes=1", "--out_dir=o").returncode == 0
    flags = f"--run_dir={name}", "--minutes=1e-320", "--eval_episodes=1"
    assert mrl("train", "--env=bsuite:bandit/0", "--agent=dqn", *flags).returncode == 0
    path = tmp_path / name / "config.json"
    config = json.loads(path.read_text())
    for edit, message in [({"schedule": {"minute": 1}}, "'minutes'"), ({"env": 3}, "3 as its env")]:
        path.write_text(json.dumps(config | edit))
        (line,) = mrl("train", flags[0], "--resume").stderr.splitlines()
        assert message in line
