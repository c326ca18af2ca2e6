"""Sweeps, with an agent that needs no network."""

import dataclasses
import gzip
import http.server
import threading

import bsuite
import numpy as np
import pandas as pd
import pytest
from bsuite import sweep
from bsuite.baselines import experiment
from bsuite.baselines.random import agent as baseline
from bsuite.experiments import summary_analysis
from bsuite.logging import csv_load

import mrl
from mrl import environments, interfaces
from mrl.agents import catalogue, config
from mrl.environments.adapters.bsuite import baselines, mnist, plan, results, summary
from mrl.experiments import lib
from mrl.experiments.lib import bsuite_runs
from mrl.runs import files, logs
from tests import toys
from tests.mrl import test_runs


@dataclasses.dataclass(frozen=True)
class Dice(config.AgentConfig):
    name = "dice"

    fails_on: str = ""

    def build(self, seating, environment, seed):
        if seating.name == f"bsuite:{self.fails_on}":
            raise ZeroDivisionError("no luck")
        rng = np.random.default_rng(seed)
        return test_runs.Scripted(lambda _: rng.integers(seating.spec.actions.num_values))


@pytest.fixture(autouse=True)
def dice(monkeypatch):
    """Registers the agent, and keeps the sweep in this process, where it is known."""
    monkeypatch.setitem(catalogue.AGENTS._targets, "dice", Dice)
    order = []

    def here(make_worker, tasks, workers, renew):
        order.extend(tasks)
        yield from zip(tasks, map(make_worker(), tasks))

    monkeypatch.setattr(bsuite_runs.workers_lib, "each_done", here)
    return order


def test_it_skips_the_finished_redoes_the_rest_and_goes_on_after_a_failure(tmp_path, dice):
    def run(episodes, **options):
        settings = {"fails_on": "bandit/1"}
        ids = "bandit,catch/0,deep_sea/3"
        return lib.run_bsuite(
            "dice", ids, tmp_path, num_episodes=episodes, agent_config=settings, **options
        )

    first = run(20)
    assert dice[:3] == ["deep_sea/3", "catch/0", "bandit/0"]
    assert (first["ran"], first["failed"]) == (21, {"bandit/1": "ZeroDivisionError: no luck"})
    results.csv_path(tmp_path, "bandit/4").unlink()
    results.csv_path(tmp_path, "bandit/5").write_text("steps\n")
    second = run(20)
    assert (second["ran"], second["skipped"], second["scores"]) == (1, 20, first["scores"])
    with pytest.warns(UserWarning, match=r"bandit-5.*kept as"):
        assert run(30)["ran"] == 21
    assert "bandit" in first["partial"]
    with pytest.raises(mrl.UsageError, match="another seed; use --overwrite"):
        run(30, seed=1)
    results.csv_path(tmp_path, "bandit/6").with_suffix(".json").write_text("")
    with pytest.warns(UserWarning, match="not valid JSON"):
        assert run(30)["ran"] == 1
    assert run(5, seed=1, overwrite=True)["ran"] == 21


def test_an_overwrite_that_was_stopped_goes_on_and_is_marked_till_then(tmp_path, monkeypatch):
    def run(folder, **options):
        return lib.run_bsuite("dice", "bandit", tmp_path / folder, num_episodes=9, **options)

    def report():
        lib.write_report(tmp_path / "r.html", results_dirs=[tmp_path / "old"])
        return (tmp_path / "r.html").read_text()

    def stopped(make_worker, tasks, workers, renew):
        yield from zip(tasks[:7], map(make_worker(), tasks))
        raise KeyboardInterrupt

    new = {"seed": 1, "agent_config": {"fails_on": "nothing"}}
    run("old")
    last = results.csv_path(tmp_path / "old", "bandit/19")
    before = last.read_text()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(bsuite_runs.workers_lib, "each_done", stopped)
        run("old", overwrite=True, **new)
    assert last.read_text() == before and "old #2" in report()
    with pytest.raises(mrl.UsageError, match="another"):
        run("old", seed=2)
    rest = run("old", **new)
    assert (rest["ran"], rest["skipped"], rest["scores"]) == (13, 7, run("new", **new)["scores"])
    assert run("old", **new)["ran"] == 0 and "old #2" not in report()


def test_results_of_a_newer_version_are_not_overwritten(tmp_path):
    lib.run_bsuite("dice", "bandit/0", tmp_path, num_episodes=2)
    results.csv_path(tmp_path, "bandit/0").with_suffix(".json").write_text('{"format_version": 9}')
    with pytest.raises(mrl.UsageError, match="format version 9"):
        lib.run_bsuite("dice", "bandit/0", tmp_path, num_episodes=2, overwrite=True)


def test_a_score_never_mixes_in_another_seed_s_results(tmp_path):
    alone = lib.run_bsuite("dice", "catch/1", tmp_path / "alone", num_episodes=30)
    lib.run_bsuite("dice", "catch/0", tmp_path, num_episodes=30, seed=1)
    with pytest.warns(UserWarning, match="catch-0.csv has results of another seed; it is left out"):
        assert (
            lib.run_bsuite("dice", "catch/1", tmp_path, num_episodes=30)["scores"]
            == alone["scores"]
        )


def test_all_scores_equal_bsuite_s_own(tmp_path):
    ids = [f"{name}/{n}" for name in plan.EXPERIMENTS for n in (0, 5) if "deep_sea" not in name]
    folder = toys.write_digits(tmp_path / "digits")
    ours = lib.run_bsuite("dice", ",".join(ids), tmp_path / "out", num_episodes=4, mnist_dir=folder)
    scores = summary_analysis.bsuite_score(csv_load.load_bsuite(str(tmp_path / "out"))[0])
    for found, table in (
        (ours["scores"], scores.set_index("bsuite_env")),
        (ours["capabilities"], summary_analysis.ave_score_by_tag(scores, None).set_index("tag")),
    ):
        expected = table.score.dropna().to_dict()
        assert {k: v for k, v in found.items() if v is not None} == pytest.approx(expected)
    assert len(ours["scores"]) == 21 and set(ours["capabilities"]) == summary_analysis.ALL_TAGS
    assert plan.expand_ids("SWEEP") == list(sweep.SWEEP)


def test_missing_digits_are_a_gap_and_no_zero(tmp_path):
    found = lib.run_bsuite("dice", "mnist,bandit/0", tmp_path, num_episodes=3, mnist_dir=tmp_path)
    assert list(found["scores"]) == ["bandit"] and not found["failed"]
    assert "has no train-images" in found["gaps"]["mnist"]
    assert found["capabilities"] == {"basic": found["scores"]["bandit"]}


def test_digits_are_downloaded_once_from_a_mock(tmp_path, monkeypatch):
    folder = toys.write_digits(tmp_path / "served")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "*")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(mnist, "SOURCE", f"http://127.0.0.1:{server.server_port}/none/")
        with pytest.raises(mnist.MissingError, match="cannot be downloaded"):
            mnist.load(None)
        monkeypatch.setattr(mnist, "SOURCE", mnist.SOURCE.removesuffix("none/"))
        fetched = mnist.load(None)
        server.shutdown()
    for path in folder.iterdir():  # As a browser may leave them.
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
    np.testing.assert_equal(mnist.load(folder), fetched)
    np.testing.assert_equal(mnist.load(None), fetched)


def test_a_baseline_s_folder_is_read_compared_and_survives_a_spreadsheet(tmp_path):
    environment = bsuite.load_and_record_to_csv("catch_noise/0", tmp_path / "<theirs>")
    agent = baseline.default_agent(environment.observation_spec(), environment.action_spec())
    experiment.run(agent, environment, 50)
    before = summary.experiments(tmp_path / "<theirs>")["catch_noise"].score
    path = results.csv_path(tmp_path / "<theirs>", "catch_noise/0")
    text = pd.read_csv(path)[::-1].to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    path.write_bytes((text + ";;;;;\r\n\r\n").encode("utf-8-sig"))
    assert summary.experiments(path.parent)["catch_noise"].score == pytest.approx(before)
    with pytest.raises(mrl.UsageError, match="mrl did not write"):
        lib.run_bsuite("dice", "catch_noise/0", path.parent)

    lib.run_bsuite("dice", "catch_noise/0,bandit/0", tmp_path / "ours", num_episodes=50)
    lib.write_report(tmp_path / "r.html", results_dirs=[path.parent, tmp_path / "ours"])
    page = (tmp_path / "r.html").read_text()
    assert page.count("<svg") == 4 and f"{before:.3f} (partial)" in page and "not run" in page
    assert "<theirs>" not in page and "&lt;theirs&gt;" in page


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1;1;0,5;0,5\n2;2;1,5;1.254", "'0,5' under total_return.*without thousands"),
        ("1;1;0,5;0,5\n2;2;;1", "'' under total_return in row 2"),
        ("1;1;0,5;inf", "an infinity under total_regret"),
    ],
)
def test_a_result_that_could_be_misread_is_refused_with_the_cause(tmp_path, rows, cause):
    path = results.csv_path(tmp_path, "bandit/0")
    path.write_text(f"sep=;\r\nsteps;episode;total_return;total_regret\n{rows}\n")
    with pytest.raises(mrl.UsageError, match=cause):
        results.read(tmp_path, "bandit/0")


def test_a_title_above_the_header_is_quoted(tmp_path):
    results.csv_path(tmp_path, "bandit/0").write_text("My results,,,\nsteps,episode,a,b\n1,1,1,1\n")
    with pytest.raises(mrl.UsageError, match=r"lacks the column 'steps'; it has \['My results"):
        results.read(tmp_path, "bandit/0")


def test_episodes_past_bsuites_number_change_no_score(tmp_path):
    rows = [{"steps": n, "episode": n, "total_return": 0, "total_regret": 500} for n in (1, 10_000)]
    past = {"steps": 20_000, "episode": 20_000, "total_return": 0, "total_regret": 9000}
    for logged in rows, [*rows, past]:
        results.csv_path(tmp_path, "bandit/0").write_bytes(logs.table_bytes(logged))
        assert summary.experiments(tmp_path)["bandit"].score == pytest.approx(0.9)


@pytest.mark.parametrize("name", ["dqn", "generalist"])
@pytest.mark.long
def test_a_baseline_has_full_length_results_of_today_s_agent(name):
    seating = interfaces.Seating.of(environments.make("bsuite:catch/0"))
    with baselines.unpacked(name) as folder:
        ids = results.ids_in(folder)
        facts = [results.describe(folder, each) for each in ids]
        lengths = {each: results.read(folder, each).episode.max() for each in ids}
    settings = files.recordable(catalogue.AGENTS[name].tuned(seating, {}).as_dict())
    assert lengths == dict(sweep.EPISODES)
    assert all(settings | each["agent_config"] == settings and not each["oracle"] for each in facts)


@pytest.mark.long
def test_a_report_sets_a_folder_beside_a_baseline(tmp_path, dice):
    lib.run_bsuite("dice", "catch/0", tmp_path / "mine", num_episodes=20, jobs=1)
    lib.write_report(
        out := tmp_path / "x.html", results_dirs=[tmp_path / "mine"], baselines=["dqn"]
    )
    assert all(text in out.read_text() for text in ("dqn (baseline)", "10,000 test digits"))
    with pytest.raises(mrl.UsageError, match="generalist"):
        lib.write_report(out, baselines=["generalsit"])
