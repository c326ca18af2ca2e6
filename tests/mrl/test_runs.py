import csv
import io
import json
import os
import signal
import zipfile

import numpy as np
import pandas as pd
import pytest

import mrl
from mrl import interfaces, runs
from mrl.process import compiling
from mrl.reports import training
from mrl.runs import checkpoints, tables
from tests import toys


class Scripted(interfaces.Agent):
    """Plays `script(episodes that it has trained for)`. On a `Chain` the return is 3 × action."""

    def __init__(self, script, episodes=0):
        self.script, self.episodes = script, episodes

    def select_action(self, observation):
        return self.script(self.episodes)

    def observe_first(self, timestep):
        pass

    def observe(self, action, next_timestep):
        self.ended = next_timestep.last()

    def update(self, wait=False):
        self.episodes += self.ended

    def evaluator(self, environment, seed):
        return Scripted(self.script, self.episodes)

    def save(self):
        return {"episodes": self.episodes, "training": {"bulk": np.zeros(3)}}

    def restore(self, state):
        self.episodes = state["episodes"]


def train(path, script=lambda episodes: episodes % 2, resume=False, overwrite=False, **schedule):
    return runs.train(
        path,
        lambda **_: toys.Chain(),
        lambda *_: Scripted(script),
        runs.Schedule(**schedule),
        seed=0,
        resume=resume,
        overwrite=overwrite,
    )


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.name not in ("lock", "manifest.jsonl"))
    return {path: path.read_bytes() for path in paths if path.is_file()}


@pytest.mark.parametrize(
    ("budget", "episodes"),
    [({"num_steps": 10}, 4), ({"num_episodes": 7, "minutes": 5}, 7), ({"minutes": 0}, 0)],
)
def test_the_first_budget_to_run_out_stops_it(tmp_path, budget, episodes):
    summary = train(tmp_path, **budget)
    assert (summary.episodes, summary.steps, summary.goal_reached) == (
        episodes,
        3 * episodes,
        False,
    )


@pytest.mark.parametrize(
    ("goal", "episodes"),
    [({"goal_score": 2.4}, 130), ({"goal_score": -1}, 100)],
)
def test_a_goal_takes_100_episodes(tmp_path, goal, episodes):
    summary = train(tmp_path, lambda done: int(done >= 50), num_episodes=500, **goal)
    assert (summary.episodes, summary.goal_reached) == (episodes, True)


def test_a_goal_of_wins_is_for_an_environment_with_an_outcome(tmp_path):
    class Match(toys.Chain):
        outcome = None

        def step(self, action):
            self.outcome = action  # A win, or a draw.
            return super().step(action)

    makers = lambda **_: Match(), lambda *_: Scripted(lambda done: int(done >= 50))
    summary = runs.train(tmp_path, *makers, runs.Schedule(num_episodes=500, goal_win_rate=0.9))
    assert (summary.episodes, summary.train.win_rate, summary.train.draw_rate) == (140, 0.9, 0.1)


def test_logs_tests_and_checkpoints(tmp_path):
    summary = train(tmp_path, lambda done: int(40 <= done < 70), num_episodes=125, eval_every=90)
    tests, log = pd.read_csv(tmp_path / "test.csv"), pd.read_csv(tmp_path / "train.csv")
    assert tests.steps.tolist() == [0, 90, 180, 270, 360, 375]
    assert tests.mean_return.tolist() == [0, 0, 3, 0, 0, 0]
    window = log.episode_return.rolling(100, min_periods=1)
    np.testing.assert_allclose(log.mean_return, window.mean(), atol=1e-6)
    np.testing.assert_allclose(log.std_return, window.std(ddof=0), atol=1e-6)
    assert summary.train.win_rate is None and log.win_rate.isna().all()
    saved = {
        name: runs.RunFolder(tmp_path).read_checkpoint(name)["agent"]
        for name in ("best", "final", "latest")
    }
    assert (saved["best"], saved["final"]) == ({"episodes": 60}, {"episodes": 125})
    assert "training" in saved["latest"]


def test_resuming_after_a_crash_repeats_no_row(tmp_path):
    def crashing(episodes):
        if episodes == 17:
            raise mrl.NumericsError
        return episodes % 2

    train(tmp_path, num_episodes=10, eval_every=15)
    with pytest.raises(mrl.NumericsError):
        train(tmp_path, crashing, resume=True, num_episodes=30, eval_every=15)
    with open(tmp_path / "train.csv", "a") as log:
        log.write("54,1")
    train(tmp_path, resume=True, num_episodes=30, eval_every=15)
    assert pd.read_csv(tmp_path / "train.csv").episode_return.tolist() == [0, 3] * 15
    assert pd.read_csv(tmp_path / "test.csv").steps.tolist() == list(range(0, 91, 15))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_stops(tmp_path, number):
    pending = [number]

    def script(episodes):
        if episodes == 5 and pending:
            os.kill(os.getpid(), pending.pop())
        return 0

    assert train(tmp_path, script, num_episodes=1000).interrupted
    assert runs.RunFolder(tmp_path).read_checkpoint("latest")["agent"]["episodes"] == 6


def test_a_run_is_replaced_only_on_request_and_by_one_process(tmp_path):
    train(tmp_path, num_episodes=3)
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(mrl.UsageError, match="already holds a run"):
        train(tmp_path, num_episodes=5)
    with runs.RunFolder(tmp_path).locked(), pytest.raises(mrl.UsageError, match="another process"):
        train(tmp_path, num_episodes=5, overwrite=True)
    assert contents(tmp_path) == before
    train(tmp_path, num_episodes=2, overwrite=True)
    assert len(pd.read_csv(tmp_path / "train.csv")) == 2
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(mrl.UsageError, match="format version 99"):
        train(tmp_path, resume=True, num_steps=1)


def test_a_damaged_checkpoint_is_named_and_never_misread(tmp_path):
    path, state = tmp_path / "a.npz", {"w": {"0": np.arange(500.0)}, "big": 2**100, "empty": {}}
    checkpoints.write(path, state)
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    np.testing.assert_equal(checkpoints.read(path), state)
    for place in rng.integers(len(whole), size=150):
        for damaged in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :],
        ):
            path.write_bytes(damaged)
            try:
                np.testing.assert_equal(checkpoints.read(path), state)
            except mrl.UsageError as error:
                assert "a.npz is damaged" in str(error)


def test_a_checkpoint_never_unpickles(tmp_path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([print], object))
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("index.json", '{"format_version": 1, "state": {"__array__": "0.npy"}}')
        archive.writestr("0.npy", pickled.getvalue())
    with pytest.raises(mrl.UsageError, match="allow_pickle"):
        checkpoints.read(tmp_path / "a.npz")


def test_the_logger_continues_a_file_adds_columns_and_keeps_text_as_text(tmp_path):
    for row in ({"a": -1}, {"b": "=cmd()", "a": np.array(2.5)}, {"b": 'x,"y"\n'}):
        logger = runs.CsvLogger(tmp_path / "log.csv")
        logger.write(row)
        logger.close()
    with open(tmp_path / "log.csv", newline="") as file:
        assert list(csv.reader(file)) == [
            ["a", "b"],
            ["-1", ""],
            ["2.5", "'=cmd()"],
            ["", 'x,"y"\n'],
        ]


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfa,b\r\n1,0.5\r\n\r\n,\r\n2,1e-1\r\n",
        b'"a";"b"\n1;0,5\n2;0,1',
        "A\tB\n1\t.5\n2\t0.1\n".encode("utf-16"),
    ],
)
def test_a_log_saved_by_a_spreadsheet_reads_the_same(tmp_path, content):
    (tmp_path / "log.csv").write_bytes(content)
    assert tables.read(tmp_path / "log.csv", ["a", "b"]).to_dict("list") == {
        "a": [1, 2],
        "b": [0.5, 0.1],
    }


@pytest.mark.parametrize("content", [b"", b"a\n1\n", b"a,b\n1,x\n", b"a,b\n1\n", b"\x80\x81"])
def test_a_broken_log_is_refused(tmp_path, content):
    (tmp_path / "log.csv").write_bytes(content)
    with pytest.raises(mrl.UsageError, match=r"log\.csv"):
        tables.read(tmp_path / "log.csv", ["a", "b"])


def test_a_runs_name_stays_text_in_the_report(tmp_path):
    train(tmp_path / "<script>$x^$", num_episodes=3)
    page = training.page([tmp_path / "<script>$x^$"])
    assert "<script>" not in page
    assert page.count("&lt;script&gt;$x^$") == 3  # In the table, and twice in the legend.


def test_an_agent_that_cannot_start_costs_no_run(tmp_path):
    train(tmp_path, num_episodes=3)
    before = contents(tmp_path)
    with pytest.raises(IndexError):
        train(tmp_path, lambda episodes: 9, num_episodes=3, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["train.csv", "config.json"])
def test_files_that_are_no_run_are_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(mrl.UsageError, match=f"{name} is in the way"):
        train(tmp_path, num_episodes=3, overwrite=True)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


def test_tensorboard_gets_the_numbers_of_the_logs(tmp_path):
    from tensorboard.backend.event_processing import plugin_event_accumulator

    for _ in range(2):
        schedule = runs.Schedule(num_episodes=4, eval_every=6, eval_episodes=1)
        make_agent = lambda *_: Scripted(lambda episodes: int(episodes > 2))  # noqa: E731
        runs.train(
            tmp_path,
            lambda **_: toys.Chain(),
            make_agent,
            schedule,
            tensorboard=True,
            overwrite=True,
        )
    events = plugin_event_accumulator.EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    found = [(e.step, e.tensor_proto.float_val[0]) for e in events.Tensors("test/mean_return")]
    assert found == [(0, 0), (6, 0), (12, 3)] and events.Tensors("train/episode_return")


@pytest.mark.parametrize("test_seconds", [1, 20, 100])
def test_slow_tests_leave_half_of_the_minutes_to_training(tmp_path, monkeypatch, test_seconds):
    now = [0.0]
    monkeypatch.setattr(compiling, "clock", lambda: now[0])

    class Timed(Scripted):
        """Takes one second for each episode of training, and `test_seconds` for each test."""

        def update(self, wait=False):
            now[0] += self.ended

        def evaluator(self, environment, seed):
            now[0] += test_seconds
            return super().evaluator(environment, seed)

    make, schedule = lambda *_: Timed(lambda _: 0), runs.Schedule(minutes=1)
    summary = runs.train(tmp_path, lambda **_: toys.Chain(), make, schedule, seed=0)
    seconds = pd.read_csv(tmp_path / "test.csv")["seconds"]
    assert summary.episodes == {1: 51, 20: 40, 100: 60}[test_seconds]
    assert seconds[0] == 0 and seconds.is_monotonic_increasing
