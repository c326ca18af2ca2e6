"""What a release stored opens whole, plays as it did, and goes on."""

import json
import pathlib
import shutil

import acme
import numpy as np
import pandas as pd
import pytest
import sonnet as snt
import tree

import mrl
from mrl import agents, environments, networks, runs
from mrl.experiments import lib
from tests.released import record

RUNS = [
    *(("format_1", name) for name in record.SINCE_FORMAT_1),
    *(("format_2", name) for name in record.RUNS),
]
#: Format 1's `mcts` searched in a way that is gone, so only its weights are checked.
SEARCHED_OTHERWISE = "format_1", "mcts"
#: For each run, and each place where it saved weights by position, their names in order.
WEIGHT_NAMES = json.loads(pathlib.Path(__file__).with_name("weight_names.json").read_text())


def unpack(archive, folder):
    """Returns what the release found when it stored the archive."""
    shutil.unpack_archive(pathlib.Path(__file__).with_name(f"{archive}.tar.xz"), folder)
    return json.loads((folder / "expected.json").read_text())


def weights(run):
    """Returns the dicts of arrays in a run's latest checkpoint, by their places in it."""
    found = {}
    for path, value in tree.flatten_with_path(
        runs.RunFolder(run).read_checkpoint("latest")["agent"]
    ):
        if isinstance(value, np.ndarray):
            found.setdefault(".".join(map(str, path[:-1])), {})[str(path[-1])] = value
    return found


@pytest.mark.parametrize(("archive", "name"), [each for each in RUNS if each != SEARCHED_OTHERWISE])
def test_a_run_plays_as_it_did(tmp_path, archive, name):
    expected = unpack(archive, tmp_path)
    assert record.play(tmp_path, name) == pytest.approx(expected[name]["return"], rel=1e-5)


@pytest.mark.long
@pytest.mark.parametrize(("archive", "name"), RUNS)
def test_a_run_resumes_and_keeps_its_way_of_seeing(tmp_path, archive, name):
    expected = unpack(archive, tmp_path)
    before, steps = pd.read_csv(tmp_path / name / "test.csv"), expected[name]["steps"]
    old = weights(tmp_path / name)
    lib.train(tmp_path / name, resume=True, num_steps=steps, jobs=1)  # It only saves anew.
    new = weights(tmp_path / name)
    for place in old.keys() & WEIGHT_NAMES[name].keys():
        names = WEIGHT_NAMES[name][place]
        assert new[place].keys() == set(names)
        for position, each in enumerate(names):
            if not each.endswith("learning_rate"):  # That is set anew before every update.
                np.testing.assert_array_equal(new[place][each], old[place][str(position)])
    # The Q-values of this one are all equal on an empty board, and a program draws no lots.
    if (archive, name) not in (("format_1", "dqn_game"), SEARCHED_OTHERWISE):
        assert record.play(tmp_path, name) == pytest.approx(expected[name]["return"], rel=1e-5)
    assert lib.train(tmp_path / name, resume=True, num_steps=steps + 20, jobs=1).steps >= steps + 20
    after = pd.read_csv(tmp_path / name / "test.csv")
    pd.testing.assert_frame_equal(after[: len(before)][before.columns], before, check_dtype=False)


@pytest.mark.parametrize("archive", ["format_1", "format_2"])
def test_results_are_found_and_not_made_again(tmp_path, archive):
    expected = unpack(archive, tmp_path)
    results, bsuite = record.tournament(tmp_path), record.bsuite(tmp_path)
    assert (results.resumed, [each.wins for each in results.fighters]) == (6, expected["wins"])
    assert (bsuite["ran"], bsuite["scores"]) == (0, expected["scores"])


@pytest.mark.long
def test_a_run_with_auxiliary_losses_resumes_without_them(tmp_path):
    """The archive has tictactoe with both auxiliary heads, short searches and a KL penalty."""
    shutil.unpack_archive(pathlib.Path(__file__).with_name("format_2_auxiliary.tar.xz"), tmp_path)
    run = tmp_path / "auxiliary"
    stored = runs.RunFolder(run).read_checkpoint("latest")
    steps, reference = stored["progress"]["steps"], stored["agent"]["training"]["learner"]
    lib.train(run, resume=True, num_steps=steps, jobs=1)  # It only saves anew.
    learner = runs.RunFolder(run).read_checkpoint("latest")["agent"]["training"]["learner"]
    assert learner["optimizer"]["optimizer/step"] == reference["updates"] == 16
    assert all((x >= 0).all() for name, x in learner["optimizer"].items() if "/v/" in name)
    assert lib.train(run, resume=True, num_steps=steps + 100, jobs=1).steps > steps


def test_a_sweep_and_studies_are_found_and_not_made_again(tmp_path):
    expected = unpack("format_2", tmp_path)
    sweep = record.sweep(tmp_path)
    assert (sweep["ran"], [group["iqm"] for group in sweep["groups"]]) == (0, expected["sweep"])
    checkpoints = {path: path.read_bytes() for path in tmp_path.glob("study/**/*.npz")}
    assert record.study(tmp_path)["best"] == expected["study"]
    assert checkpoints == {path: path.read_bytes() for path in tmp_path.glob("study/**/*.npz")}
    assert record.fighter_study(tmp_path)["best"] == expected["fighter_study"]


def test_an_agent_made_by_hand_never_misreads_a_raw_network(tmp_path):
    expected = unpack("format_1", tmp_path)
    state = runs.RunFolder(tmp_path / "dqn_picture").read_checkpoint("final")["agent"]
    spec = acme.make_environment_spec(environments.make(record.QUIZ, **record.PICTURE))

    def made():
        torso = snt.nets.MLP([8], activate_final=True)
        return agents.DQN(spec, snt.Sequential([snt.Flatten(), torso, networks.DuellingHead(3)]))

    with pytest.raises(mrl.UsageError, match="encoded_as"):
        made().restore(state)
    with networks.raw_observations():
        agent = made()
    agent.restore(state)
    scores = lib.evaluate(
        record.QUIZ, agent.evaluator(None, 0), env_config=record.PICTURE, num_episodes=12, seed=5
    )
    assert scores.mean_return == pytest.approx(expected["dqn_picture"]["return"])
