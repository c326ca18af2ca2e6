"""The curves of a report and the areas under them, on run folders with known logs."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mrl.experiments import lib
from mrl.reports import charts, groups, statistics, stored, training

STEPS = np.arange(0, 1001, 100)


def ramp(solved_at, steps=STEPS):
    """Returns tests that rise from 0 to 1 and stay there. Their mean to T is 1 - solved_at / 2T."""
    return {"steps": steps, "mean_return": np.minimum(np.divide(steps, solved_at), 1)}


@pytest.fixture
def run(tmp_path):
    """Returns a function that writes a run folder from the columns of its logs."""
    seeds = itertools.count()

    def write(test, train=None, **config):
        (folder := tmp_path / f"run_{(seed := next(seeds))}").mkdir()
        facts = {"format_version": 1, "env": "toy", "agent": "a", "seed": seed}
        facts["schedule"] = {"eval_episodes": 20}
        (folder / "config.json").write_text(json.dumps(facts | config))
        for name, log in ("test.csv", test), ("train.csv", train):
            if log:
                rest = {"episodes": log["steps"], "seconds": 0, "mean_return": 0, "std_return": 0}
                pd.DataFrame(rest | log).to_csv(folder / name, index=False)
        return folder

    return write


@pytest.fixture
def drawn(monkeypatch):
    """Collects the curves of each line chart, by the title of the vertical axis."""
    found, svg = {}, charts.svg

    def record(curves, x_label, y_label, **options):
        assert y_label not in found
        found[y_label] = curves
        return svg(curves, x_label, y_label, **options)

    monkeypatch.setattr(charts, "svg", record)
    return found


def summary(*folders):
    return groups.summary(groups.of(list(map(stored.Run, folders))))


def span(curve, first, last):
    return {"toy": {"auc_curve": curve, "auc_first_step": first, "auc_last_step": last}}


def test_the_area_separates_groups_whose_last_tests_tie(run, tmp_path, mrl):
    ends = {"fast": [100, 200, 200, 300, 400], "slow": [500, 700, 800, 900, 1000]}
    flags = [f"--run_dir={run(ramp(end), agent=name)}" for name in ends for end in ends[name]]
    found = json.loads(mrl("report", *flags, "--out=r.html", "--json").stdout)["groups"]
    areas = 1 - np.array(list(ends.values())) / 2000
    for group, own in zip(found, areas, strict=True):
        assert (group["iqm"], group["low"], group["high"]) == (1, 1, 1)
        assert group["auc"] == pytest.approx(own[1:4].mean())
        assert group["auc_low"] <= own.min() and own.max() <= group["auc_high"]
        assert group["auc_spans"] == span("tests", 0, 1000)
    assert pd.read_csv(tmp_path / "r_files/results.csv").auc.tolist() == pytest.approx(areas.flat)
    last_tests, by_area = (tmp_path / "r.html").read_text().split("toy: area under the curve")
    assert "50% (17% to 83%)" in last_tests and "100% (57% to 100%)" in by_area
    said = mrl("report", *flags, "--out=r.html").stdout
    assert "0.883 (" in said and "of the tests over steps 0 to 1,000" in said


def test_a_longer_run_gains_nothing_and_is_cut_between_its_tests(run):
    short, long = summary(run(ramp(1000, [*STEPS[:7], 650])), run(ramp(1000), agent="b"))
    assert short["auc"] == long["auc"] == 0.325 and long["iqm"] == 1
    assert long["auc_spans"] == span("tests", 0, 650)
    assert (long["auc_low"], long["auc_high"]) == (None, None)  # One seed has no interval.


def test_equal_curves_tie_wherever_they_were_tested():
    rng = np.random.default_rng(0)
    steps = [np.r_[0, np.sort(rng.random(9)), 1] * 777 for _ in range(20)]
    assert {statistics.mean_height(x, x / 777, 0, 777) for x in steps} == {0.5}


@pytest.mark.parametrize(
    ("config", "area", "expected"),
    [
        ({}, 0.55, span("training", 100, 1000)),
        ({"goal_in_tests": True}, 0.95, span("tests", 0, 1000)),
        ({"opponents": ["other"]}, 0.95, span("tests", 0, 1000)),
    ],
)
def test_too_few_tests_of_one_run_switch_all_to_training_returns(run, config, area, expected):
    train = {"steps": STEPS[1:], "episode_return": STEPS[1:] / 1000}
    many, few = summary(
        run(ramp(100), train), run(ramp(100, [0, 1000]), train, agent="b", **config)
    )
    assert many["auc"] == area and many["auc_spans"] == few["auc_spans"] == expected


def test_the_area_reads_every_row_of_a_long_training_log(run):
    steps = np.arange(1, 40_002)
    (group,) = summary(run(ramp(1, [0, 40_001]), {"steps": steps, "episode_return": steps % 2}))
    assert group["auc"] == 0.5


def test_runs_without_a_curve_have_no_area_and_shorten_no_span(run, tmp_path):
    folders = [run(ramp(200)), run(ramp(400)), run(None, agent="b"), run(ramp(1, [0]), agent="c")]
    whole, untested, started = lib.write_report(tmp_path / "r.html", run_dirs=folders)
    assert whole["auc"] == pytest.approx(0.85) and whole["auc_spans"] == span("tests", 0, 1000)
    assert (untested["runs"], untested["auc"], started["runs"], started["auc"]) == (
        0,
        None,
        1,
        None,
    )
    assert pd.read_csv(tmp_path / "r_files/results.csv").auc.isna().tolist() == [False, False, True]
    (group,) = lib.write_report(tmp_path / "r.html", run_dirs=[run(None), run(None, seed=9)])
    assert (group["auc"], group["auc_spans"]) == (None, {})


def test_each_environment_has_its_own_span_and_scale(run):
    fast, slow = summary(
        *(
            run(ramp(end * size, STEPS * size), agent=agent, env=f"toy{size}")
            for agent, end in (("a", 100), ("b", 900))
            for size in (1, 7)
        )
    )
    assert (fast["auc"], slow["auc"]) == (1, 0)
    assert [each["auc_last_step"] for each in fast["auc_spans"].values()] == [1000, 7000]


def test_runs_that_form_no_group_are_compared_by_area_too(run):
    rows, _ = training.content([run(ramp(200)), run(ramp(800), agent="b"), run(None, agent="c")])
    assert [row["area under the curve"] for row in rows] == ["0.900", "0.600", "none"]


@pytest.mark.parametrize("prize", [1, 3])
def test_a_lone_run_has_intervals_over_episodes_and_wins_only_if_they_differ(run, drawn, prize):
    returns = np.repeat([prize, 0, -1], [12, 3, 5])
    log = {"steps": [200], "mean_return": returns.mean(), "std_return": returns.std()}
    training.content([run(log | {"win_rate": 0.6}, log | {"win_rate": 0.6}, has_winner=True)])
    for title, sample in ("return in tests", returns), ("return in training", np.tile(returns, 5)):
        (curve,) = drawn[title]
        assert curve.band[:, 0] == pytest.approx(stats.ttest_1samp(sample, 0).confidence_interval())
    assert len(drawn) == (2 if prize == 1 else 4)
    for curve in drawn.get("wins in tests", ()):
        expected = stats.binomtest(12, 20).proportion_ci(method="wilson")
        assert curve.band[:, 0] == pytest.approx(expected)


def test_self_play_and_bodies_repeat_no_curve(run, drawn):
    test = ramp(500) | {"against random": 0.9, "against the best so far": 0.5}
    train = {"steps": STEPS, "return_0": 1, "return_1": 2}
    training.content([run(test, train, goal_in_tests=True)])
    assert {title: [curve.label for curve in curves] for title, curves in drawn.items()} == {
        "return in tests": ["run_0"],
        "wins": ["against the best so far"],
        "return": ["body 0", "body 1"],
    }


def test_a_group_is_one_curve_whose_band_stays_positive_on_a_logarithmic_axis(run, drawn):
    folders = [run(ramp(100), {"steps": STEPS, "loss": size}) for size in (0.01, 1, 100)]
    groups.content(groups.of(list(map(stored.Run, folders))))
    assert all(len(curves) == 1 for curves in drawn.values())
    assert drawn["loss"][0].y == pytest.approx(1) and drawn["loss"][0].band.min() > 0
