"""What a release stored opens whole, plays as it did, and goes on."""

import json
import pathlib
import shutil

import acme
import pandas as pd
import pytest
import sonnet as snt

import mrl
from mrl import agents, environments, networks, runs
from mrl.experiments import lib
from tests.released import record

ARCHIVES = sorted(pathlib.Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def expected(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return json.loads((tmp_path / "expected.json").read_text())


def test_there_are_archives():
    assert ARCHIVES


@pytest.mark.parametrize("name", record.RUNS)
def test_a_run_plays_as_it_did(tmp_path, expected, name):
    assert record.play(tmp_path, name) == pytest.approx(expected[name]["return"], rel=1e-5)


@pytest.mark.long
@pytest.mark.parametrize("name", record.RUNS)
def test_a_run_resumes_and_keeps_its_way_of_seeing(tmp_path, expected, name):
    before, steps = pd.read_csv(tmp_path / name / "train.csv"), expected[name]["steps"]
    lib.train(tmp_path / name, resume=True, num_steps=steps, jobs=1)  # It only saves anew.
    if (
        name != "dqn_game"
    ):  # Its values are all equal on an empty board, and a program draws no lots.
        assert record.play(tmp_path, name) == pytest.approx(expected[name]["return"], rel=1e-5)
    assert lib.train(tmp_path / name, resume=True, num_steps=steps + 20, jobs=1).steps >= steps + 20
    after = pd.read_csv(tmp_path / name / "train.csv")
    pd.testing.assert_frame_equal(after[: len(before)][before.columns], before, check_dtype=False)


def test_results_are_found_and_not_made_again(tmp_path, expected):
    results, sweep = record.tournament(tmp_path), record.sweep(tmp_path)
    assert (results.resumed, [each.wins for each in results.fighters]) == (6, expected["wins"])
    assert (sweep["ran"], sweep["scores"]) == (0, expected["scores"])


def test_an_agent_made_by_hand_never_misreads_a_raw_network(tmp_path, expected):
    state = runs.RunFolder(tmp_path / "dqn_picture").read_checkpoint("final")["agent"]
    spec = acme.make_environment_spec(environments.make(record.QUIZ, **record.PICTURE))

    def made():
        torso = snt.nets.MLP([8], activate_final=True)
        return agents.DQN(spec, snt.Sequential([snt.Flatten(), torso, networks.DuellingHead(3)]))

    with pytest.raises(mrl.UsageError, match="raw_observations"):
        made().restore(state)
    with networks.raw_observations():
        agent = made()
    agent.restore(state)
    scores = lib.evaluate(
        record.QUIZ, agent.evaluator(None, 0), env_config=record.PICTURE, num_episodes=12, seed=5
    )
    assert scores.mean_return == pytest.approx(expected["dqn_picture"]["return"])
