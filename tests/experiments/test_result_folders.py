"""Result folders keep to their own files, survive a kill anywhere, and never mix unlike results."""

import contextlib
import itertools
import json
import os
import pathlib
import shutil
import signal
import subprocess
import sys
import time
from unittest import mock

import gymnasium
import pandas as pd
import pytest

import mrl
from mrl import runs
from mrl.experiments import lib
from mrl.process import plugins
from mrl.runs import manifest, results
from tests.experiments import test_comparing
from tests.released import test_stored

PLUGIN = test_comparing.PLUGIN
QUICK = {"num_episodes": 2, "eval_episodes": 1, "jobs": 1}
DICE = """
import numpy as np
from mrl import agents
from mrl.fighters import players

@agents.register_agent("dice")
class Dice(players.PassiveActor):
    def __init__(self, spec, seed, *, bias=0.0):
        self.rng, self.count, self.bias = np.random.default_rng(seed), spec.actions.num_values, bias

    def select_action(self, observation):
        return 0 if self.rng.random() < self.bias else int(self.rng.integers(self.count))
"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    plugin("p.py", PLUGIN)


def plugin(name, text):
    pathlib.Path(name).write_text(text)
    lib.load_plugin(name)


def add_own_files(folder, *names):
    for name in names:
        (path := pathlib.Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"my {name}")
    return lambda: all(pathlib.Path(folder, x).read_text() == f"my {x}" for x in names)


def fill(path, text, overwrite=False, ends=True):
    """Writes a small sweep: its settings, a table, and a run with a log and a checkpoint."""
    folder = results.ResultFolder(path, results.SWEEP)
    with folder.claimed(overwrite):
        folder.write_settings({"text": text})
        folder.write(f"figures/{text}.pdf", text.encode())
        run = runs.RunFolder(folder.reserve_run(f"runs/{text}"))
        with run.claimed():
            run.write_config({"text": text})
            run.open_log("train.csv", "steps", 0).write({"steps": 1, "text": text})
            run.write_checkpoint("best", {"text": text})
        if ends is None:
            raise ZeroDivisionError
        if ends:
            folder.finish()


def visible(folder):
    paths = (path for path in pathlib.Path(folder).rglob("*") if path.is_file())
    return {x.relative_to(folder).as_posix() for x in paths if results.PRIVATE not in x.parts}


def files_of(text):
    run = "config.json", "train.csv", "checkpoints/best.npz"
    return {"sweep.json", f"figures/{text}.pdf", *(f"runs/{text}/{name}" for name in run)}


@pytest.mark.filterwarnings("ignore:the result that was to be replaced")
@pytest.mark.parametrize("ends", [True, None], ids=["successor ends", "successor fails"])
@pytest.mark.parametrize("is_second_try", [False, True])
@pytest.mark.long
def test_a_kill_at_any_change_to_a_file_leaves_one_whole_result(ends, is_second_try):
    theirs = "notes.txt", "figures/mine.pdf", "runs/old/notes.txt", "runs/mine/config.json"
    fill("start", "old")
    if is_second_try:
        fill("start", "unfinished", overwrite=True, ends=False)
    add_own_files("start", *theirs)
    for moment in itertools.count():
        shutil.copytree("start", folder := f"{moment}")
        if (child := os.fork()) == 0:
            changes = itertools.count()

            def die(event, _, changes=changes, moment=moment):
                if event in ("os.rename", "os.remove", "os.rmdir") and next(changes) == moment:
                    os._exit(9)

            sys.addaudithook(die)
            with contextlib.suppress(ZeroDivisionError):
                fill(folder, "new", overwrite=True, ends=ends)
            os._exit(0)
        was_killed = os.waitpid(child, 0)[1] != 0
        with results.ResultFolder(folder, results.SWEEP).claimed():
            found = visible(folder)
        whole = files_of("old"), {f".replaced/{x}" for x in files_of("old")}, files_of("new")
        assert any(each <= found for each in whole[: 2 + bool(ends)]), moment
        fill(folder, "last", overwrite=True)
        assert {x for x in visible(folder) if not x.endswith(".tmp")} == files_of("last") | {
            *theirs
        }
        assert all(pathlib.Path(folder, name).read_text() == f"my {name}" for name in theirs)
        if not was_killed:
            break
    assert moment > 20


@pytest.mark.parametrize("name", ["../outside", "/etc/hostname", "a/../../outside"])
def test_a_manifest_cannot_reach_outside_its_folder(name):
    fill("a", "old")
    with open("a/.mrl/sweep/manifest.jsonl", "a") as file:
        file.write(json.dumps({"file": name, "as": manifest.RESERVED}) + "\n")
    with pytest.raises(mrl.UsageError, match="not in its folder"):
        results.ResultFolder("a", results.SWEEP).own_files()


def test_a_page_is_replaced_only_while_it_is_as_mrl_wrote_it():
    lib.train("run", "bowl", "fixed", **QUICK)
    for _ in range(2):
        lib.write_report("page.html", run_dirs=["run"])
    for path in map(pathlib.Path, ("page.html", "run/report.html")):
        path.write_text(changed := path.read_text().replace("Training report", "My notes"))
        with pytest.raises(mrl.UsageError, match="not a page as mrl wrote it"):
            lib.write_report(path, run_dirs=["run"])
        assert path.read_text() == changed
    with pytest.warns(UserWarning, match="left alone"):
        lib.train("run", "bowl", "fixed", overwrite=True, **QUICK)
    assert path.read_text() == changed


def test_overwriting_stored_folders_of_a_release_removes_their_files_alone(tmp_path):
    test_stored.unpack("format_2", tmp_path)
    kept = add_own_files("sweep", "figures/mine.pdf", "runs/mine/result.json")
    shutil.copytree("ppo", "sweep/runs/ppo")
    (first,) = pathlib.Path("sweep").glob("runs/*/dqn/seed_0")
    copies = "sweep/runs/mine/dqn/seed_0", "sweep/runs/mine/dqn/seed_0_kept"
    for each in copies:
        shutil.copytree(first, each)
    before = visible(first)
    lib.sweep("sweep", "bowl", "fixed", seeds=[0], overwrite=True, **QUICK)
    assert kept() and visible("sweep/runs/ppo") == visible("ppo")
    assert {x.name for x in pathlib.Path("sweep/runs").iterdir()} == {"bowl", "mine", "ppo"}
    assert all(visible(each) == before for each in copies)
    lib.write_report("arena/games/0.html", run_dirs=["ppo"])  # A page of that release.


@pytest.mark.long
def test_a_sweep_s_results_are_those_of_all_its_finished_runs():
    lib.sweep("s", "bowl", "fixed", seeds=[0, 1], vary={"place": [0.0]}, **QUICK)
    lib.sweep("s", resume=True, seeds=[2], jobs=1)
    found = lib.sweep("s", "bowl", "fixed", seeds=[5], vary={"place": [0.5]}, **QUICK)
    sizes = {group["name"]: group["runs"] for group in found["groups"]}
    assert sizes == {"fixed place=0.0": 3, "fixed place=0.5": 1} and found["ran"] == 1
    assert pd.read_csv("s/results.csv").seed.tolist() == [5, 0, 1, 2]
    run = runs.RunFolder("s/runs/bowl/fixed,place=0.5/seed_5")
    run.write_config(run.read_config() | {"schedule": {"num_episodes": 9}})  # As `--resume` does.
    with pytest.raises(mrl.UsageError, match="since trained further"):
        lib.sweep("s", resume=True, jobs=1)


@pytest.mark.long
def test_a_sweep_whose_defaults_have_changed_goes_on_only_with_its_own_settings():
    lib.sweep("s", "bowl", "fixed", seeds=[0], **QUICK)
    run = runs.RunFolder("s/runs/bowl/fixed/seed_0")
    config = run.read_config()
    config["agent_config"]["place"] = 0.3
    run.write_config(config)
    with pytest.raises(mrl.UsageError, match=r"place 0\.3, not 0\.0"):
        lib.sweep("s", "bowl", "fixed", seeds=[1], **QUICK)
    lib.sweep("s", resume=True, seeds=[1], jobs=1)
    assert runs.RunFolder("s/runs/bowl/fixed/seed_1").read_config()["agent_config"]["place"] == 0.3
    for name in "test.csv", "report.html":
        (run.path / name).write_text((run.path / name).read_text().replace(",", ";"))
    with pytest.warns(UserWarning, match=r"kept as test\.edited\.csv"):
        assert not lib.sweep("s", "bowl", "fixed", seeds=[0], overwrite=True, **QUICK)["failed"]


def test_a_run_goes_on_only_with_the_gymnasium_class_that_it_had():
    source = "from tests import outside\nclass Maze(outside.Quiz): pass\n"
    pathlib.Path("maze_of_mine.py").write_text(source)
    gymnasium.register("Maze-v0", "maze_of_mine:Maze")
    lib.train("run", "gymnasium:Maze-v0", "dqn", **QUICK)
    pathlib.Path("maze_of_mine.py").write_text(source.replace("pass", "ANSWERS = (0,) * 12"))
    with pytest.raises(mrl.UsageError, match="another version of the class behind"):
        lib.train("run", resume=True, num_episodes=3)
    del gymnasium.registry["Maze-v0"]


@pytest.mark.long
def test_a_run_that_a_signal_stops_is_unfinished():
    stops = "    def update(self, wait=False):\n        os.kill(os.getpid(), 15)\n"
    plugin("p.py", PLUGIN + stops)
    found = lib.sweep("s", "bowl", "fixed", seeds=[0], **QUICK)
    assert found["groups"][0]["runs"] == 0 and "a signal stopped it" in str(found["failed"])
    with pytest.raises(mrl.Error, match="trial_0 is unfinished"):
        lib.tune("t", "bowl", "fixed", {"place": [0, 1]}, trials=1, **QUICK)


@pytest.mark.parametrize("edited", ["p.py", "neighbour_of_p.py"])
def test_nothing_goes_on_with_an_edited_plugin(edited):
    pathlib.Path("neighbour_of_p.py").write_text("SIZE = 1\n")
    plugin("p.py", f"import neighbour_of_p\n{DICE}")
    commands = (
        lambda: lib.run_bsuite("dice", "bandit/0", "b", num_episodes=2),
        lambda: lib.tournament("rps", ["rock", "paper"], 2, out_dir="t"),
    )
    for command in commands * 2:
        command()
    os.rename("p.py", "moved.py")
    lib.load_plugin("moved.py")
    assert commands[1]().resumed == 2
    os.rename("moved.py", "p.py")
    with open(edited, "a") as file:
        file.write("OTHER = 2\n")
    with mock.patch.dict(plugins._loaded, clear=True):
        lib.load_plugin("p.py")
        for command in commands:
            with pytest.raises(mrl.UsageError, match=r"another version of the plugin .*\.py"):
                command()


def test_a_run_goes_on_only_with_the_plugin_and_the_bot_that_it_had():
    lib.train("run", "bowl", "fixed", **QUICK)
    plugin("p.py", PLUGIN.replace("top=0.3", "top=0.4"))
    with pytest.raises(mrl.UsageError, match="another version of the plugin"):
        lib.train("run", resume=True, num_episodes=3)
    options = {"opponents": ["bot.py"], "env_config": {"episodeSteps": 3}, **QUICK}
    pathlib.Path("bot.py").write_text("def agent(o, c): return 0")
    lib.train("rps", "rps", "dqn", **options)
    pathlib.Path("bot.py").write_text("def agent(o, c): return 1")
    with pytest.raises(mrl.UsageError, match=r"another version of the fighter bot\.py"):
        lib.train("rps", resume=True, **options)


def test_a_report_pools_only_alike_and_finished_runs_and_each_once():
    for seed in range(5):
        if seed == 2:
            plugin("p.py", PLUGIN + "# Edited.\n")
        lib.train(f"run{seed}", "bowl", "fixed", seed=seed, **QUICK)
    shutil.copytree("run0", "copy")
    stopped = runs.RunFolder("run4")
    stopped.write_config(stopped.read_config() | {"finished": False})
    groups = lib.write_report("r.html", run_dirs=[*(f"run{n}" for n in range(5)), "copy", "./run1"])
    assert [group["runs"] for group in groups] == [2, 2, 1]
    assert groups[2]["name"].endswith("unfinished_at_step=2")


@pytest.mark.parametrize(("setting", "is_alike"), [(50, True), (49, False)])
def test_a_stored_bsuite_result_counts_only_under_settings_that_give_it(
    tmp_path, setting, is_alike
):
    """Format 1 never thinned its updates, and this result has 50 steps."""
    test_stored.unpack("format_1", tmp_path)
    options = {"num_episodes": 50, "agent_config": {"full_rate_steps": setting}}
    with contextlib.nullcontext() if is_alike else pytest.raises(mrl.UsageError, match="full_rate"):
        assert lib.run_bsuite("dqn", "bandit/0", "bsuite", **options)["skipped"] == 1


KILLED = {  # Each command, with the flag for its folder last.
    "train": "--env=bsuite:catch/0 --agent=dqn --num_steps=6000 --eval_every=1000 --run_dir",
    "sweep": "--env=bsuite:catch/0 --agent=dice --seeds=0..3 --num_steps=9000 --out_dir",
    "tune": "--env=bsuite:catch/0 --agent=dice --space=bias=0..1 --trials=6 "
    "--num_steps=9000 --out_dir",
    "tournament": "--env=connectx --fighter=random --fighter=negamax:depth=5 "
    "--fighter=mcts:simulations=300 --num_episodes=300 --replays=2 --out_dir",
    "bsuite": "--agent=dice --bsuite_id=catch --num_episodes=400 --results_dir",
}


def tables_in(folder):
    found = {
        x: pd.read_csv(pathlib.Path(folder, x))
        for x in visible(folder)
        if x.endswith(".csv") and "mine" not in x
    }
    return {
        name: table.drop(columns="seconds", errors="ignore").to_csv()
        for name, table in found.items()
    }


@pytest.mark.long
@pytest.mark.parametrize("command", KILLED)
def test_five_kills_of_an_overwrite_change_no_result_and_no_file_of_the_user_s(command):
    pathlib.Path("dice.py").write_text(DICE)

    def start(folder, *flags):
        line = f"{command} --plugin=dice.py --jobs=1 {KILLED[command]}={folder}".split()
        arguments = [sys.executable, "-m", "mrl.experiments", *line, *flags]
        return subprocess.Popen(arguments, start_new_session=True, stdout=subprocess.DEVNULL)

    def stamp():
        with contextlib.suppress(OSError):
            return {x: x.stat().st_mtime_ns for x in pathlib.Path("rough").rglob("*.*")}

    assert start("calm").wait() == 0
    shutil.copytree("calm", "rough")
    theirs = "mine.csv", "runs/mine/result.json", "games/mine.json", "checkpoints/mine.npz"
    are_kept = add_own_files("rough", *theirs)
    again = ["--resume"] * (command == "train")
    for flags, pause in zip([["--overwrite"], again] * 3, (0.3, 0.2, 0.0, 0.1, 0.4)):
        before, process = stamp(), start("rough", *flags)
        while stamp() == before and process.poll() is None:
            time.sleep(0.01)
        time.sleep(pause)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    assert start("rough", *again).wait() == 0
    assert tables_in("rough") == tables_in("calm") != {} and are_kept()
    assert visible("rough") == visible("calm") | {*theirs}
