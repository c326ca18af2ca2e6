"""Overwriting, failing and being stopped."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
import time
from concurrent import futures

import pandas as pd
import pytest

import mrl
from mrl import runs
from mrl.experiments import flags, lib
from mrl.process import compiling, interrupts, workers
from mrl.runs import live, logs, results
from tests import toys
from tests.mrl import test_runs

IDLE = {"min_replay_size": 10**6}


def battle(folder, games=4, **options):
    return lib.battle("tictactoe", ["random", "random"], games, out_dir=folder, **options)


@contextlib.contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_overwriting_a_battle_removes_its_own_files_and_no_others(tmp_path):
    battle(tmp_path, replays=3)
    (tmp_path / "logs").mkdir()
    (tmp_path / "games/0.html").unlink()
    theirs = "games/0.json", "games/7.json", "games/7.html", "games/x.py", "logs/game_1_seat_0.txt"
    for name in theirs:
        (tmp_path / name).write_text('{"id": "mine"}')
    with pytest.warns(UserWarning, match=r"0\.json is not as mrl wrote it"):
        battle(tmp_path, replays=2, overwrite=True)
    assert {(tmp_path / name).read_text() for name in theirs} == {'{"id": "mine"}'}
    left = {path.name for path in (tmp_path / "games").iterdir()}
    worst_loss = {"3.json", "3.html"}
    assert left == {"0.json", "1.json", "1.html", "7.json", "7.html", "x.py"} | worst_loss


@pytest.mark.parametrize("content", ['{"width": 3}', '{"format_version": 1}', "no JSON"])
def test_a_users_settings_of_the_same_name_are_never_overwritten(tmp_path, content):
    for name in "arena.json", "config.json":
        (tmp_path / name).write_text(content)
    with pytest.raises(mrl.UsageError, match=r"arena\.json is in the way"):
        battle(tmp_path, overwrite=True)
    with pytest.raises(mrl.UsageError, match=r"config\.json is in the way"):
        test_runs.train(tmp_path, num_episodes=1, overwrite=True)
    assert {path.read_text() for path in tmp_path.glob("*.json")} == {content}


def test_overwriting_spares_a_users_events_submission_and_bsuite_results(tmp_path):
    test_runs.train(tmp_path, num_episodes=1)
    (tmp_path / "tensorboard").mkdir()
    theirs = "tensorboard/events.out.tfevents.1", "submission.py", "bsuite_id_-_bandit-0.csv"
    for name in theirs:
        (tmp_path / name).write_text("mine")
    test_runs.train(tmp_path, num_episodes=1, overwrite=True)
    with pytest.raises(mrl.UsageError, match="mrl did not write"):
        lib.export("random", tmp_path / "submission.py", env="rps", overwrite=True)
    with pytest.raises(mrl.UsageError, match="mrl did not write"):
        lib.run_bsuite("dqn", "bandit/0", tmp_path, overwrite=True)
    assert {(tmp_path / name).read_text() for name in theirs} == {"mine"}
    for _ in range(2):
        lib.export("random", tmp_path / "own.py", env="rps", overwrite=True, rehearse=False)


def test_a_result_outlives_a_successor_that_cannot_be_written(tmp_path):
    def sweep(episodes):
        options = {"num_episodes": episodes, "agent_config": IDLE, "jobs": 1}
        lib.run_bsuite("dqn", "catch/0", tmp_path / "bsuite", **options)

    battle(tmp_path / "arena", replays=0), sweep(10)
    before = test_runs.contents(tmp_path)
    with room_for(1000):
        battle(tmp_path / "arena", 500, replays=0, overwrite=True)
    with room_for(300):
        sweep(300)
    assert test_runs.contents(tmp_path) == before


def test_a_run_outlives_a_successor_that_fails(tmp_path, monkeypatch):
    def fail():
        with pytest.raises(ZeroDivisionError):
            test_runs.train(tmp_path, lambda n: 0 // (4 - n), num_episodes=9, overwrite=True)

    test_runs.train(tmp_path, num_episodes=3)
    before, log = test_runs.contents(tmp_path), (tmp_path / "train.csv").read_bytes()
    fail()
    assert test_runs.contents(tmp_path) == before
    monkeypatch.setattr(results, "_UNDO_SECONDS", 0)
    with pytest.warns(UserWarning, match="kept in"):
        fail()
    assert (tmp_path / ".replaced/train.csv").read_bytes() == log
    assert test_runs.train(tmp_path, resume=True, num_episodes=5).episodes == 5
    assert not (tmp_path / ".replaced").exists()


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("call", [1, 2])
def test_ctrl_c_around_a_write_repeats_no_game(tmp_path, monkeypatch, moment, call):
    battle(tmp_path / "whole", 30, replays=0)
    append, calls = logs._append, []

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) != call or moment == "after":
            append(*arguments)
        if len(calls) == call:
            raise KeyboardInterrupt

    monkeypatch.setattr(logs, "_append", interrupted)
    with pytest.raises(KeyboardInterrupt):
        battle(tmp_path / "parts", 30, replays=0)
    battle(tmp_path / "parts", 30, replays=0, resume=True)
    assert (tmp_path / "parts/games.csv").read_text() == (tmp_path / "whole/games.csv").read_text()


@pytest.mark.parametrize("in_a_test", [False, True])
def test_a_signal_in_a_long_episode_saves_and_stops(tmp_path, monkeypatch, in_a_test):
    monkeypatch.setattr(interrupts, "_FINISH_SECONDS", 0)
    calls = []

    def script(episodes):
        calls.append(episodes)
        if calls.count(5 - in_a_test) == 1 and episodes == 5 - in_a_test:
            os.kill(os.getpid(), signal.SIGTERM)
        return 0

    summary = test_runs.train(tmp_path, script, num_episodes=99, eval_every=12)
    assert summary.interrupted and calls.count(5 - in_a_test) == 1
    assert runs.RunFolder(tmp_path).read_checkpoint("latest")["agent"]["episodes"] == 5 - in_a_test
    test_runs.train(tmp_path, resume=True, num_episodes=9)
    assert pd.read_csv(tmp_path / "train.csv").episodes.tolist() == list(range(1, 10))


STUCK = """
import pathlib
import numpy as np
from mrl import agents
from mrl.kernels.jit import njit

@njit
def spin(counter):
    while counter[0] != 0:
        counter[0] = counter[0] * 3

@agents.register("stuck")
def stuck(observation):
    spin(np.zeros(1, np.uint64))
    pathlib.Path("begun").touch()
    spin(np.ones(1, np.uint64))

@agents.register("deep")
class Deep(type(agents.fighter("negamax"))):
    def act(self, views):
        agents.fighter("negamax").act(views)
        pathlib.Path("begun").touch()
        return agents.fighter("negamax:depth=40").act(views)
"""


@pytest.mark.parametrize(
    ("fighter", "number"),
    [("deep", signal.SIGINT), pytest.param("stuck", signal.SIGTERM, marks=pytest.mark.long)],
)
def test_a_signal_stops_a_kernel(tmp_path, fighter, number):
    (tmp_path / "plugin.py").write_text(STUCK)
    command = [sys.executable, "-m", "mrl.experiments", "battle", "--env=connectx"]
    command += ["--plugin=plugin.py", f"--fighter={fighter}", "--fighter=random"]

    def obey():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, preexec_fn=obey
    ) as process:
        try:
            while not (tmp_path / "begun").exists():
                assert process.poll() is None
                time.sleep(0.05)
            time.sleep(0.3)
            process.send_signal(number)
            assert process.wait(60) == 130
        finally:
            process.kill()
        assert process.stderr.read().splitlines()[-1].endswith(b"mrl battle: interrupted")


def test_runs_started_together_get_their_own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with futures.ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(flags.new_folder, ["a:b"] * 40))) == 40


def test_a_tilde_is_the_home_folder(mrl, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    done = mrl(
        "battle",
        "--env=rps",
        "--fighter=rock",
        "--fighter=rock",
        "--num_episodes=1",
        "--out_dir=~/x",
        "--json",
    )
    assert json.loads(done.stdout)["out_dir"] == str(tmp_path / "home/x")
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


def test_compiling_does_not_use_up_minutes(tmp_path, monkeypatch):
    """On a clock that only the agent moves: 1 s a step, and 500 s of compiling."""
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(compiling, "_seconds", 0.0)
    monkeypatch.setattr(live.Report, "draw", lambda *_, **__: None)

    class Compiling(test_runs.Scripted):
        def update(self, wait=False):
            with compiling.timed():
                now[0] += 500 * (now[0] == 0)
            now[0] += 1

    schedule = runs.Schedule(minutes=0.5, eval_episodes=1)
    summary = runs.train(tmp_path, lambda **_: toys.Chain(), lambda *_: Compiling(int), schedule)
    assert (summary.steps, summary.seconds) == (30, 30)


def test_numba_is_timed_here_and_in_workers():
    def work(_):
        import numba

        from mrl.kernels import cache  # noqa: F401

        return numba.njit(lambda: 7)()

    for pool in (workers.Workers(1).start(lambda: work, apart) for apart in (False, True)):
        with contextlib.closing(pool):
            before = compiling.seconds()
            assert pool.submit(None)() == 7 and compiling.seconds() > before
