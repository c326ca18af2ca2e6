import csv
import json
import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest

import mrl
from mrl import agents, environments, interfaces
from mrl.experiments import lib


def column(number):
    return lambda observation: number


def test_random_tictactoe_has_its_known_odds(tmp_path):
    results = lib.battle("tictactoe", ["random", "random"], 20_000, out_dir=tmp_path, replays=0)
    games = pd.read_csv(tmp_path / "games.csv")
    assert games.game.tolist() == list(range(20_000)) and games.steps.sum() == results.steps
    assert games.reward_0.value_counts(normalize=True).to_dict() == pytest.approx(
        {1: 737 / 1260, 0: 160 / 1260, -1: 363 / 1260}, abs=0.012
    )
    first, second = results.fighters
    own = np.where(games.fighter_0 == 0, games.reward_0, games.reward_1)
    assert (first.wins, first.draws, first.losses) == (second.losses, second.draws, second.wins)
    assert (first.wins, first.mean_reward) == ((own == 1).sum(), own.mean())
    error = own.reshape(-1, 2).mean(1).std(ddof=1) / 100
    different = len(games.drop_duplicates(["fighter_0", "moves_hash"]))
    assert 18_000 < different == 20_000 - results.repeats < 20_000
    error *= np.sqrt(20_000 / different)
    assert first.reward_interval == pytest.approx(
        own.mean() + np.array([-1.96, 1.96]) * error, abs=1e-5
    )


@pytest.mark.parametrize(
    ("env", "fighters", "config"),
    [
        ("connectx", ["mcts:simulations=20", "negamax:depth=2"], {}),
        ("hungry_geese", ["greedy", "random", "flood_fill", "random"], {"episodeSteps": 30}),
        ("halite", ["miner", "random", "random", "miner"], {"episodeSteps": 20}),
        ("mab", ["ucb", "thompson"], {"episodeSteps": 20}),
    ],
)
def test_games_are_the_same_batched_or_watched(env, fighters, config):
    together = lib.battle(env, fighters, 21, env_config=config, seed=1)
    alone = lib.battle(env, fighters, 21, env_config=config, seed=1, watch=lambda step: None)
    assert (together.fighters, together.steps) == (alone.fighters, alone.steps)
    assert (
        lib.battle(env, fighters, 21, env_config=config, seed=2).fighters != together.fighters
        or env == "connectx"
    )


def test_jobs_change_nothing(tmp_path):
    def random_column(observation):
        return random.randrange(7) if observation.step % 4 else np.random.randint(7)

    for jobs in (1, 2):
        lib.tournament(
            "connectx",
            ["random", "mcts:simulations=20", random_column],
            60,
            num_steps=1500,
            jobs=jobs,
            out_dir=tmp_path / str(jobs),
        )
    assert (tmp_path / "1/games.csv").read_text() == (tmp_path / "2/games.csv").read_text()
    steps = pd.read_csv(tmp_path / "2/games.csv").steps
    assert steps[:-1].sum() < 1500 <= steps.sum()


@pytest.mark.parametrize(
    ("env", "fighters"),
    [
        ("kaggle:connectx", ["negamax", "kaggle:random"]),
        ("pettingzoo:connect_four_v3", ["negamax", "random"]),
    ],
)
def test_outside_engines_host_battles(env, fighters):
    assert lib.battle(env, fighters, 4).fighters[0].wins == 4


def test_seats_rotate_and_steps_are_reported():
    steps = []
    results = lib.battle("connectx", [column(0), column(1)], 2, watch=steps.append)
    assert [(record.wins, record.losses) for record in results.fighters] == [(1, 1), (1, 1)]
    assert [step.lineup for step in steps if step.number == 0] == [[0, 1], [1, 0]]
    assert steps[2][3:6] == ({1: 1}, [0, 0], ["ACTIVE", "INACTIVE"])
    assert steps[-1][3:6] == ({0: 1}, [1, -1], ["DONE", "DONE"])


@pytest.mark.parametrize(
    ("bad", "status", "message"),
    [
        (lambda _: 1 / 0, "ERROR", "ZeroDivisionError"),
        (lambda _: sys.exit(), "ERROR", "SystemExit"),
        (lambda _: environments.game("go"), "ERROR", "unknown game"),
        (column(9), "INVALID", "illegal"),
    ],
)
def test_a_failing_function_forfeits_and_the_battle_goes_on(bad, status, message, tmp_path):
    results = lib.battle("connectx", [bad, "random"], 4, out_dir=tmp_path)
    assert results.fighters[0][1:5] == (0, 0, 4, 4) and results.fighters[1].wins == 4
    assert (
        message in results.incidents[0].message in (tmp_path / "logs/game_0_seat_0.txt").read_text()
    )
    episode = environments.Episode.load(tmp_path / "games/1.json")
    assert episode.steps[-1][1]["status"] == status and episode.mismatches() == {}


def test_mistakes_come_before_any_game():
    with pytest.raises(mrl.UsageError, match="halite needs 4 fighters, but got 3"):
        lib.battle("halite", ["miner"] * 3, 1)
    with pytest.raises(mrl.UsageError, match="negamax cannot play rps: it needs"):
        lib.battle("rps", ["negamax", "rock"], 1)
    with pytest.raises(mrl.UsageError, match="needs all seats"):
        lib.battle("bsuite:catch/0", ["random"], 1)
    with pytest.raises(mrl.UsageError, match="2 or more fighters"):
        lib.tournament("rps", ["rock"], 1)


def test_force_seats_anyone():
    assert lib.battle("connectx", ["rock", "paper"], 2, force=True).fighters[0].wins == 1
    options = {"force": True, "env_config": {"players": 2}}
    assert lib.battle("halite", ["mcts", "random"], 2, **options).fighters[0].forfeits == 2


def test_users_register_functions_and_classes():
    @agents.register("stacker")
    def stacker(observation, *, at=0):
        return at

    @agents.register("lowest")
    class Lowest(interfaces.Fighter):
        stateless = True

        def act(self, views):
            return views.legal.argmax(1)

    results = lib.battle("connectx", ["stacker:at=3", "lowest"], 2)
    assert [(record.name, record.wins) for record in results.fighters] == [
        ("stacker:at=3", 1),
        ("lowest", 1),
    ]
    with pytest.raises(mrl.UsageError, match="is taken"):
        agents.register("random")(stacker)


FIELD = ["random", "negamax:depth=1", "negamax:depth=2"]


def test_a_tournament_resumes_from_a_torn_or_resaved_file(tmp_path):
    whole, path = lib.tournament("tictactoe", FIELD, 30, out_dir=tmp_path), tmp_path / "games.csv"
    content = path.read_text()
    lines = content.splitlines()
    resaved = "\ufeff" + "\r\n".join([*lines[:40], "", ""]).replace(",", ";").replace(".", ",")
    for part in (content[:1234], resaved, lines[0] + "\n", content):
        path.write_text(part)
        resumed = lib.tournament("tictactoe", FIELD, 30, out_dir=tmp_path)
        assert (resumed.fighters, resumed.ratings, path.read_text()) == (
            whole.fighters,
            whole.ratings,
            content,
        )

    assert (whole.resumed, resumed.resumed) == (0, 90)
    with pytest.raises(mrl.UsageError, match="other fighters"):
        lib.tournament("tictactoe", ["mcts", *FIELD[1:]], 30, out_dir=tmp_path)
    with pytest.raises(mrl.UsageError, match="--resume or --overwrite"):
        lib.battle("tictactoe", FIELD[:2], 30, out_dir=tmp_path)
    (tmp_path / ".mrl/contest/games.csv").write_text("\n".join([lines[0], *lines[5:], ""]))
    with pytest.raises(mrl.UsageError, match="was changed"):
        lib.tournament("tictactoe", FIELD, 30, out_dir=tmp_path)
    assert lib.battle("tictactoe", FIELD[:2], 3, out_dir=tmp_path, overwrite=True).games == 3


@pytest.mark.long
def test_a_killed_tournament_leaves_no_worker_and_resumes(mrl, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from __future__ import annotations\nimport dataclasses, os, time\n"
        "@dataclasses.dataclass\nclass Memo:\n    x: int\n"
        "from mrl import agents\n@agents.register('slow')\n"
        "def slow(observation):\n    time.sleep(0.05 * os.path.exists('slowly'))\n"
        "    return observation.board.index(0)\n"
    )
    (tmp_path / "slowly").touch()
    line = ["tournament", "--env=tictactoe", "--plugin=mine.py", "--num_episodes=200", "--json"]
    line += [f"--fighter={name}" for name in ("slow", "random", "negamax")]
    games = tmp_path / "killed/games.csv"
    with subprocess.Popen(
        [sys.executable, "-m", "mrl.experiments", *line, "--jobs=2", "--out_dir=killed"],
        cwd=tmp_path,
    ) as process:
        while not games.exists() and process.poll() is None:
            time.sleep(0.1)
        workers = psutil.Process(process.pid).children(recursive=True)
        os.kill(process.pid, signal.SIGKILL)
    _, left = psutil.wait_procs(workers, timeout=20)
    assert len(workers) >= 2 and all(each.status() == psutil.STATUS_ZOMBIE for each in left)
    assert len(games.read_text().splitlines()) < 600
    (tmp_path / "slowly").unlink()
    resumed, whole = (
        json.loads(mrl(*line, f"--out_dir={name}").stdout) for name in ("killed", "whole")
    )
    assert resumed["fighters"] == whole["fighters"] and resumed["games"] == 600
    (tmp_path / "mine.py").write_text((tmp_path / "mine.py").read_text().replace("(0)", "(1)"))
    assert "other fighter versions" in mrl(*line, "--out_dir=whole").stderr
    best = whole["fighters"][2]
    assert (
        best["name"] == "negamax"
        and best["high"] > best["rating"] > best["low"] > whole["fighters"][1]["high"]
    )


def test_a_name_stays_text_in_the_csv(tmp_path):
    formula = column(0)
    formula.__name__ = "=cmd()"
    lib.tournament("connectx", [formula, "random"], 2, out_dir=tmp_path)
    with open(tmp_path / "games.csv") as file:
        assert next(csv.DictReader(file))["name_0"] == "'=cmd()"


def test_verbose_lines_stay_out_of_the_json(mrl):
    line = [
        "battle",
        "--env=rps",
        "--env_config=episodeSteps=3",
        "--fighter=rock",
        "--fighter=paper",
        "--verbose",
        "--num_steps=3",
    ]
    assert (
        'step 1: actions ["paper", "rock"], rewards [1.0, -1.0], statuses ACTIVE ACTIVE'
        in mrl(*line).stdout
    )
    assert json.loads(mrl(*line, "--json").stdout)["games"] == 2


@pytest.mark.parametrize(
    ("flags", "typed", "ending"),
    [
        (
            "--env=connectx --env_config=inarow=2 --fighter=human --fighter=rock --force",
            "9\nx\n\n3\n3\n",
            "Seat 0 (human) wins.",
        ),
        (
            "--env=hungry_geese --env_config=players=1 --fighter=human",
            "up\nw\n",
            "with a score of 201.",
        ),
        (
            "--env=halite --env_config=players=1 --env_config=episodeSteps=2 --fighter=human",
            "0-9 EAST\n0-1 convert\n",
            "bank 4,500",
        ),
    ],
)
def test_a_human_is_asked_again_until_the_move_is_legal(flags, typed, ending):
    command = [sys.executable, "-m", "mrl.experiments", "play", *flags.split()]
    done = subprocess.run(command, input=typed, text=True, capture_output=True)
    assert ending in done.stdout and "is not a legal" in done.stderr
