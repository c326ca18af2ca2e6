"""Kills, full disks and damaged files."""

import os
import random
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import mrl
from mrl import runs
from mrl.process import workers
from mrl.runs import logs, tables
from tests import toys
from tests.mrl import test_runs

# Saves and logs all the time, so that a kill is likely to fall inside a write.
BUSY = """
import os, sys
from mrl.runs import logs, running
from tests.mrl import test_runs

running._CHECKPOINT_SECONDS, running._CHECKPOINT_SHARE, logs._FLUSH_SECONDS = 0.002, 1, 0
for _ in sys.stdin:
    if (child := os.fork()) == 0:
        test_runs.train("run", resume=os.path.exists("run"), num_episodes=10**9)
    print(child, flush=True)
    os.waitpid(child, 0)
    print("gone", flush=True)
"""


def saved_episodes(folder):
    return runs.RunFolder(folder).read_checkpoint("latest")["progress"]["episodes"]


def assert_whole(folder, episodes):
    log = pd.read_csv(folder / "train.csv")
    assert log.episodes.tolist() == list(range(1, episodes + 1))
    assert log.episode_return.tolist() == [3 * (n % 2) for n in range(episodes)]


@pytest.mark.filterwarnings("error")
def test_twenty_kills_lose_nothing_that_was_saved(tmp_path):
    folder, rng, saved = tmp_path / "run", random.Random(0), 0
    test_runs.train(folder, num_episodes=1)
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    environment = os.environ | {"PYTHONPATH": toys.ROOT}
    with subprocess.Popen(
        [sys.executable, "-c", "import pandas" + BUSY], cwd=tmp_path, env=environment, **options
    ) as parent:
        for _ in range(20):
            parent.stdin.write("\n")
            child, deadline = int(parent.stdout.readline()), time.time() + 60
            while saved_episodes(folder) <= saved:
                assert time.time() < deadline
            seen = saved_episodes(folder)
            time.sleep(rng.uniform(0, 0.02))
            os.kill(child, signal.SIGKILL)
            parent.stdout.readline()
            saved = saved_episodes(folder)
            assert saved >= seen and (folder / "train.csv").read_bytes().endswith(b"\n")
    test_runs.train(folder, resume=True, num_episodes=saved + 5)
    assert_whole(folder, saved + 5)
    assert not list(folder.rglob("*.tmp"))


@pytest.mark.parametrize("room", [600, 5000])
def test_a_full_disk_tears_nothing(tmp_path, room):
    """A limit on the size of files fails writes halfway, as a full disk does."""
    test_runs.train(tmp_path, num_episodes=3)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        with pytest.raises(OSError, match=r"too large.*(train\.csv|npz|json)"):
            test_runs.train(tmp_path, resume=True, num_episodes=400, eval_every=10**6)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert saved_episodes(tmp_path) == 3 and (tmp_path / "train.csv").read_bytes().endswith(b"\n")
    test_runs.train(tmp_path, resume=True, num_episodes=400)
    assert_whole(tmp_path, 400)


def test_a_damaged_checkpoint_is_named_and_the_one_before_it_used(tmp_path):
    for episodes in 4, 9:
        test_runs.train(tmp_path, resume=episodes > 4, num_episodes=episodes)
    latest = tmp_path / "checkpoints/latest.npz"
    for _ in range(2):  # The damaged file must not become the one before the next.
        latest.write_bytes(latest.read_bytes()[:100])
        with pytest.warns(
            UserWarning, match=r"latest\.npz is damaged.*using latest\.previous\.npz"
        ):
            test_runs.train(tmp_path, resume=True, num_episodes=12)
        assert_whole(tmp_path, 12)


def test_damage_to_both_is_an_error(tmp_path):
    test_runs.train(tmp_path, num_episodes=4)
    for path in tmp_path.glob("checkpoints/latest*"):
        path.write_bytes(b"x")
    with pytest.raises(mrl.UsageError, match="is damaged"):
        test_runs.train(tmp_path, resume=True, num_episodes=9)


def test_a_log_without_its_last_newline_keeps_its_last_row(tmp_path):
    test_runs.train(tmp_path, num_episodes=4)
    (tmp_path / "train.csv").write_text((tmp_path / "train.csv").read_text().rstrip())
    test_runs.train(tmp_path, resume=True, num_episodes=6)
    assert_whole(tmp_path, 6)


def test_ray_is_refused_to_a_lone_learner_before_anything_is_overwritten(tmp_path, monkeypatch):
    test_runs.train(tmp_path, num_episodes=2)
    monkeypatch.setattr(workers.Workers, "of", lambda *_: workers.Workers(2, "127.0.0.1:1"))
    makers = lambda **_: toys.Chain(), lambda *_: test_runs.Scripted(lambda _: 0)
    with pytest.raises(mrl.UsageError, match="leave out --ray_address"):
        runs.train(tmp_path, *makers, runs.Schedule(1), ray_address="127.0.0.1:1", overwrite=True)
    assert saved_episodes(tmp_path) == 2


def test_a_long_log_is_thinned_and_keeps_its_end(tmp_path):
    (tmp_path / "log.csv").write_bytes(logs.table_bytes({"n": n} for n in range(1, 10_002)))
    numbers = tables.read(tmp_path / "log.csv", ["n"], is_private=True, most_bytes=5000).n
    assert 900 < len(numbers) < 1100 and numbers.iloc[-1] == 10_001 and (np.diff(numbers) > 0).all()


def test_a_crash_costs_one_task():
    def work(task):
        return os._exit(1) if task == 1 else task

    found = dict(workers.each_done(lambda: work, range(5), workers.Workers(2), renew=100))
    assert isinstance(found.pop(1), workers.WorkerDiedError) and found == {0: 0, 2: 2, 3: 3, 4: 4}
