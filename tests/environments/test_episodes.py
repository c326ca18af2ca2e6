import copy
import gzip
import json

import kaggle_environments
import numpy as np
import pytest

import mrl
from mrl import agents, environments, runs
from mrl.environments.episodes import reading

GAMES = {
    "connectx": ("random", {}),
    "halite": ("miner", {"size": 7, "episodeSteps": 30}),
    "hungry_geese": ("greedy", {"episodeSteps": 30}),
    "rps": ("random", {"episodeSteps": 30, "tieRewardThreshold": 100}),
    "mab": ("ucb", {"episodeSteps": 30}),
}


def played(name, fighter=None):
    opponent, config = GAMES[name]
    environment = environments.make(
        name, seed=0, opponents=agents.fighter(opponent), record=True, **config
    )
    scores = runs.evaluate(
        environment, agents.as_actor(fighter or agents.fighter(opponent), environment, 0), 1
    )
    return environment.table.episode(), scores


@pytest.fixture(scope="module")
def geese(tmp_path_factory):
    path = tmp_path_factory.mktemp("episode") / "geese.json"
    played("hungry_geese")[0].save(path)
    return {**json.loads(path.read_text()), "info": {"TeamNames": ["Zoë", "鵝", '[{"\\', "🪿"]}}


@pytest.mark.parametrize("name", GAMES)
def test_kaggle_loads_and_renders_a_native_game(name, tmp_path):
    episode, scores = played(name)
    episode.save(tmp_path / "game.json")
    saved = json.loads((tmp_path / "game.json").read_text())
    real = kaggle_environments.make(name, saved["configuration"], steps=saved["steps"])
    assert real.done and real.state[0].reward == saved["rewards"][0] == scores.mean_return
    assert name in real.render(mode="html")
    assert name in ("rps", "mab") or real.render(mode="ansi")  # Those two fail on any loaded game.
    assert environments.Episode.load(tmp_path / "game.json").mismatches() == {}


@pytest.mark.parametrize("name", GAMES)
def test_a_forfeit_is_recorded_as_kaggle_does(name):
    episode, _ = played(name, lambda observation: {"x": "y"})
    assert episode.rewards[0] is None and episode.steps[-1][0]["status"] == "INVALID"
    assert episode.mismatches() == {}
    episode.steps[1][0]["status"] = "TIMEOUT"
    assert episode.mismatches() == {}


def first(step):
    return step[0]["observation"]


@pytest.mark.parametrize(
    ("name", "tamper", "field"),
    [
        ("connectx", lambda step: step[1].update(reward=1), "seat 1's reward"),
        ("halite", lambda step: first(step)["halite"].__setitem__(3, 0.001), "seat 0's halite"),
        (
            "hungry_geese",
            lambda step: first(step)["food"].__setitem__(1, first(step)["geese"][0][0]),
            "seat 0's food",
        ),
        ("hungry_geese", lambda step: first(step)["food"].pop(), "seat 0's food"),
        ("rps", lambda step: step[1].update(status="DONE"), "seat 1's status"),
        ("mab", lambda step: first(step).update(reward=9), "seat 0's reward"),
        ("mab", lambda step: first(step)["thresholds"].reverse(), "seat 0's thresholds"),
    ],
)
def test_a_changed_step_is_found(name, tamper, field):
    episode, _ = played(name)
    tamper(episode.steps[4])
    mismatches = episode.mismatches()
    assert field in mismatches[4] and set(mismatches) <= {4, 5}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_reads_however_it_was_saved(geese, tmp_path, encoding, pack):
    text = json.dumps(geese, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "game").write_bytes(pack(text.encode(encoding)))
    episode = environments.Episode.load(tmp_path / "game")
    assert (episode.steps, episode.names) == (geese["steps"], geese["info"]["TeamNames"])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda game: json.dumps(game).encode()[:-50], "is truncated"),
        (lambda game: json.dumps(game).encode("utf-16")[:-51], "is truncated"),
        (lambda game: gzip.compress(json.dumps(game).encode())[:-50], "truncated or damaged gzip"),
        (lambda game: b"", "is empty"),
        (lambda game: b"<html>", "is not JSON"),
        (lambda game: b"[" * 10**6, "deeper than the limit of 32"),
        (lambda game: gzip.compress(b" " * (1 << 20)) * 200, "larger than the limit of 128 MiB"),
        (lambda game: [1], "not a Kaggle episode"),
        (lambda game: {**game, "name": "kore_fleets"}, "an episode of 'kore_fleets'"),
        (lambda game: {**game, "name": "halite"}, "is not one of halite"),
        (lambda game: {**game, "steps": []}, "has no steps"),
        (lambda game: {**game, "schema_version": 2}, "schema version 2"),
        (lambda game: {**game, "configuration": {"rows": 10**9}}, "rows must be between"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(geese, tmp_path, spoil, cause):
    content = spoil(geese)
    (tmp_path / "game").write_bytes(
        content if isinstance(content, bytes) else json.dumps(content).encode()
    )
    with pytest.raises(mrl.UsageError, match=cause):
        environments.Episode.load(tmp_path / "game")


def test_brackets_in_text_are_no_nesting(tmp_path):
    content = ['\\"' + "[" * 100, "\\"]
    (tmp_path / "a").write_text(json.dumps(content))
    assert reading.read_json(tmp_path / "a") == content


@pytest.mark.parametrize("name", GAMES)
def test_any_spoiled_value_is_a_mismatch_or_a_clear_error(name, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "game.json"
    played(name)[0].save(path)
    clean, noticed = json.loads(path.read_text()), 0
    clean["steps"] = clean["steps"][:4]
    junk = [None, -1, 10**30, 0.5, float("nan"), "x", [], {}, [[10**6]], True]
    for _ in range(150):
        game = copy.deepcopy(clean)
        parent, key = game, "steps"
        while parent[key] and isinstance(parent[key], list | dict) and rng.random() < 0.9:
            parent = parent[key]
            key = list(parent if isinstance(parent, dict) else range(len(parent)))[
                rng.integers(len(parent))
            ]
        parent[key] = junk[rng.integers(len(junk))]
        path.write_text(json.dumps(game))
        try:
            noticed += bool(environments.Episode.load(path).mismatches())
        except mrl.UsageError:
            noticed += 1
    assert noticed > 75


@pytest.mark.long
def test_the_replay_command(mrl, geese, tmp_path):
    done = mrl(
        "evaluate",
        "--env=rps",
        "--env_config=episodeSteps=4",
        "--fighter=rock",
        "--opponent=paper",
        "--num_episodes=1",
        "--out=rps.json",
    )
    assert done.returncode == 0
    result = json.loads(
        mrl(
            "replay",
            "--file=rps.json",
            "--verify",
            "--step=2",
            "--fighter=frequency",
            "--seat=1",
            "--json",
        ).stdout
    )
    assert (result["steps"], result["rewards"], result["mismatches"]) == (4, [0, 0], 0)
    assert result["position"] == "round 2: rock against paper; seat 0 leads by -2"
    assert [(move["move"], move["recorded"]) for move in result["moves"][1:]] == [(1, 1), (1, 1)]

    changed = copy.deepcopy({**geese, "info": {"TeamNames": ["\x1b[2J"]}})
    changed["steps"][-1][0]["reward"] += 1
    (tmp_path / "geese.json").write_text(json.dumps(changed))
    done = mrl("replay", "--file=geese.json", "--verify")
    assert done.returncode == 1 and "1 mismatching" in done.stdout and "\x1b" not in done.stdout
    assert "steps 0 to 3, not 9" in mrl("replay", "--file=rps.json", "--step=9").stderr
