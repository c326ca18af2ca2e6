"""`mrl sweep`, `mrl tune`, and their statistics."""

import json
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mrl
from mrl.base import settings
from mrl.experiments import lib
from mrl.reports import numbers, statistics

# An episode of the bowl is one step, which pays most at `top`.
PLUGIN = """
import os, dm_env, numpy as np
from dm_env import specs
from mrl import agents, environments
from mrl.fighters import players

@environments.register("bowl")
class Bowl(dm_env.Environment):
    def __init__(self, top=0.3):
        self.top = top

    def reset(self):
        return dm_env.restart(0.0)

    def step(self, action):
        return dm_env.termination(-float(action - self.top) ** 2, 0.0)

    def observation_spec(self):
        return specs.Array((), float)

    def action_spec(self):
        return specs.BoundedArray((), float, -9, 9)

@agents.register_agent("fixed")
class Fixed(players.PassiveActor):
    def __init__(self, spec, seed, *, place=0.0, luck=0.01, trouble=None):
        if trouble == "crash":
            os._exit(1)
        assert not trouble, "<b>trouble</b>"
        self.place = place + luck * np.random.default_rng(seed).normal()

    def select_action(self, observation):
        return self.place
"""
SWEEP = "sweep --plugin=p.py --env=bowl --agent=fixed --num_episodes=10 --eval_episodes=1 --json"


@pytest.fixture(autouse=True)
def plugin(tmp_path):
    (tmp_path / "p.py").write_text(PLUGIN)
    lib.load_plugin(str(tmp_path / "p.py"))


@pytest.mark.parametrize("shape", [stats.norm(), stats.lognorm(1), stats.beta(0.3, 0.5)])
def test_intervals_hold_the_true_interquartile_mean_of_ten_runs(shape):
    truth = shape.ppf(np.linspace(0.25, 0.75, 2001)).mean()
    found = [statistics.interquartile_mean([x]) for x in shape.rvs((300, 10), random_state=0)]
    assert 0.9 <= np.mean([low <= truth <= high for _, low, high in found]) < 1


def test_the_variance_is_stratified_and_the_chance_is_mann_and_whitney_s():
    assert statistics.interquartile_mean([np.zeros(4), np.ones(4)]) == (0.5, 0.5, 0.5)
    assert statistics.interquartile_mean([np.array([3.0])]) == (3, None, None)
    ours, theirs = np.random.default_rng(0).integers(5, size=(2, 2, 7))
    shares = stats.mannwhitneyu(ours, theirs, axis=1).statistic / 49
    assert statistics.probability_of_improvement(ours, theirs).value == pytest.approx(shares.mean())


def test_numbers_are_rounded_and_values_are_split():
    texts = list(map(numbers.rounded, (12345.6, 0.012345, -0.0, 3e-9)))
    assert texts == ["12,346", "0.0123", "0", "3.00e-09"]
    assert numbers.with_spread(-0.0001, 4.321) == "0.00 ± 4.32"
    assert settings.literals("(1, 2),[3],a, 'b,c',1e-3") == [(1, 2), [3], "a", "b,c", 0.001]


@pytest.mark.long
def test_a_sweep_lists_failures_goes_on_and_is_reported_again(tmp_path, mrl):
    flags = *SWEEP.split(), "--out_dir=s", "--vary=place=0,0.3"
    first = mrl(*flags, "--seeds=0,1", "--vary=trouble=None,yes,crash", "--jobs=2")
    found = json.loads(first.stdout)
    assert first.returncode == 1 and [x["runs"] for x in found["groups"]] == [2, 0, 0] * 2
    assert len(found["failed"]) == 8 and "p.py, line" in "".join(found["failed"].values())
    page = (tmp_path / "s/report.html").read_text()
    assert "&lt;b&gt;trouble" in page and "<b>" not in page and "100% (34% to 100%)" in page
    more = json.loads(mrl(*flags, "--seeds=0..3", "--vary=trouble=None").stdout)
    assert (more["ran"], more["skipped"]) == (4, 4)
    table = pd.read_csv(tmp_path / "s/results.csv")
    for group, (name, rows) in zip(more["groups"], table.groupby("group", sort=False), strict=True):
        assert group["name"] == name and rows.seed.tolist() == [0, 1, 2, 3]
        assert group["iqm"] == pytest.approx(np.sort(rows.mean_return)[1:3].mean())
        assert group["low"] < group["iqm"] < group["high"]
        assert group["iqm"] == pytest.approx(-((rows.place.iloc[0] - 0.3) ** 2), abs=0.02)
    assert {x.read_bytes()[:4] for x in (tmp_path / "s/figures").iterdir()} == {b"%PDF"}
    again = lib.write_report(tmp_path / "r.html", run_dirs=[tmp_path / "s"])
    assert sorted(x["iqm"] for x in again) == sorted(x["iqm"] for x in more["groups"])
    assert "--plugin=" in mrl("sweep", "--resume", "--out_dir=s").stderr
    assert "num_episodes 10, not 11" in mrl(*flags, "--num_episodes=11").stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("sweep --vary=plaec=1,2", "did you mean 'place'"),
        ("sweep --vary=env.tpo=1,2", "did you mean 'top'"),
        ("sweep --vary=place=1,x", "place must be a finite number"),
        ("sweep --vary=place=1,1", "a value twice"),
        ("sweep --seeds=0..99999", "between 1 and 10000"),
        ("sweep --agent=dqn", "dqn needs one discrete action"),
        ("tune --space=plaec=0..1", "did you mean 'place'"),
        ("tune --space=place=1..0", "to a larger one"),
        ("tune --space=place=0..x", "must be a finite number"),
        ("tune", "needs a --space"),
    ],
)
def test_a_mistake_is_refused_before_any_run(tmp_path, mrl, flags, message):
    command, *rest = flags.split()
    done = mrl(command, *SWEEP.split()[1:], *rest, "--out_dir=s")
    assert done.returncode == 2 and message in done.stderr and not (tmp_path / "s").exists()


def test_a_folder_of_the_user_s_is_left_alone(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(mrl.UsageError, match="in the way"):
        lib.sweep(tmp_path, "bowl", "fixed", num_episodes=1, overwrite=True)


@pytest.mark.long
def test_a_sweep_that_is_killed_three_times_gives_the_same_table(tmp_path):
    flags = "sweep --env=bsuite:catch/0 --agent=dqn --agent=ppo --seeds=0,1 --num_steps=6000"

    def start(name, jobs):
        own = f"--jobs={jobs}", f"--out_dir={tmp_path / name}"
        return subprocess.Popen([sys.executable, "-m", "mrl.experiments", *flags.split(), *own])

    assert start("calm", 2).wait() == 0
    for started in 1, 2, 4:
        process = start("rough", 1)
        while len(list(tmp_path.glob("rough/runs/*/*/*/train.csv"))) < started:
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
        process.wait()
    assert start("rough", 1).wait() == 0
    calm, rough = ((tmp_path / name / "results.csv").read_text() for name in ("calm", "rough"))
    assert calm == rough and calm.count("\n") == 5


@pytest.mark.long
def test_tuning_finds_the_top_prunes_confirms_and_goes_on_alike(tmp_path):
    import optuna

    def tune(name, trials, jobs):
        space = {"place": lib.Range(-1, 1), "trouble": [None, 0]}
        options = {"num_episodes": 10, "eval_episodes": 1, "agent_config": {"luck": 0.02}}
        return lib.tune(
            tmp_path / name, "bowl", "fixed", space, trials=trials, jobs=jobs, **options
        )

    found = tune("whole", 16, 2)
    assert found["best"]["place"] == pytest.approx(0.3, abs=0.15) and found["pruned"] > 2
    confirming = sorted(tmp_path.glob("whole/runs/confirm*/*/test.csv"))
    scores = [pd.read_csv(path).mean_return.iloc[-1] for path in confirming]
    assert found["score"] == pytest.approx(stats.trim_mean(scores, 0.25), rel=1e-5)
    assert len(scores) == 5 and found["score"] != found["trial_score"]
    study = optuna.load_study(study_name="mrl", storage=f"sqlite:///{tmp_path}/whole/study.db")
    assert len(study.trials) == found["trials"] == 16
    tune("parts", 6, 1)
    assert tune("parts", 16, 2) | {"out_dir": ""} == found | {"out_dir": ""}
