"""Kaggle's games that have no native rules: whose a fault is, and what a bot is shown."""

import json
import os
import pty
import subprocess
import sys

import kaggle_environments
import pytest

from mrl.experiments import lib
from mrl.experiments.lib import describing, replaying

LEGAL = {"includeLegalActions": True}
SHORT = {"episodeSteps": 6}


def first_legal(observation):
    return {"submission": (observation.get("legalActions") or [-1])[0]}


def crash(observation):
    raise KeyError("mine")


def illegal(observation):
    return {"submission": 999}


@pytest.mark.parametrize(
    ("game", "config", "bad", "good", "status"),
    [
        ("open_spiel_tic_tac_toe", LEGAL, crash, first_legal, "ERROR"),
        ("open_spiel_tic_tac_toe", LEGAL, illegal, first_legal, "INVALID"),
        ("open_spiel_goofspiel", LEGAL, illegal, first_legal, "INVALID"),
        ("kaggriculture", SHORT, crash, "kaggle:pass", "ERROR"),
        ("orbit_wars", SHORT, crash, "kaggle:starter", "ERROR"),
    ],
)
def test_a_fault_is_counted_against_its_bot_alone(tmp_path, game, config, bad, good, status):
    results = lib.battle(f"kaggle:{game}", [bad, good], 2, env_config=config, out_dir=tmp_path)
    assert [(each.forfeits, each.wins) for each in results.fighters] == [(2, 0), (0, 2)]
    assert [(each.fighter, each.status) for each in results.incidents] == [(0, status)] * 2
    assert replaying.load(tmp_path / "games/0.json").steps[-1][1]["status"] == "DONE"


@pytest.mark.parametrize(
    ("game", "seats"),
    [("open_spiel_universal_poker", 2), ("word_association", 4), ("crawl", 2), ("planet_wars", 2)],
)
def test_a_bot_is_shown_a_seed_only_where_kaggle_s_runner_shows_one(tmp_path, game, seats):
    shown = set()

    def onlooker(observation, configuration):
        shown.update((k, v is None) for k, v in configuration.items() if "seed" in k.lower())

    kaggle_environments.make(game, SHORT).run([onlooker] * seats)
    on_kaggle = set(shown)
    shown.clear()
    lib.battle(f"kaggle:{game}", [onlooker] * seats, 1, env_config=SHORT, out_dir=tmp_path, jobs=1)
    list(replaying.second_guess(replaying.load(tmp_path / "games/0.json"), onlooker, 0))
    assert shown == on_kaggle


def test_a_recorded_open_spiel_step_shows_its_board(tmp_path):
    real = kaggle_environments.make("open_spiel_tic_tac_toe", LEGAL)
    real.run([first_legal] * 2)
    (tmp_path / "game.json").write_text(real.render(mode="json"))
    replay = replaying.load(tmp_path / "game.json")
    assert len({replay.render(step) for step in range(1, len(real.steps))}) == len(real.steps) - 1
    assert replay.render(3) == real.steps[3][0].observation.observationString


@pytest.mark.parametrize(
    "wrap", [lambda x: x, lambda x: {"replay": x}, lambda x: {"result": {"replay": x}}]
)
def test_an_episode_reads_as_kaggle_s_api_sends_it(tmp_path, wrap):
    real = kaggle_environments.make("rps", SHORT)
    real.run(["rock", "paper"])
    (tmp_path / "game.json").write_text(json.dumps(wrap(real.render(mode="json"))))
    assert replaying.load(tmp_path / "game.json").steps == real.steps


@pytest.mark.parametrize("game", ["orbit_wars", "open_spiel_tic_tac_toe"])
def test_a_game_is_described_from_kaggle_s_specification(game):
    facts, real = describing.environment(f"kaggle:{game}", {}, 0), kaggle_environments.make(game)
    assert facts["environment"]["fighters"] == [f"kaggle:{name}" for name in real.agents]
    assert facts["configuration"] == real.configuration
    assert real.specification.action.description in describing.as_text(facts)


def test_the_debugger_stops_in_the_bot_past_a_library_s_decorator(tmp_path):
    (tmp_path / "bot.py").write_text(
        "def move(obs, config): return 0\n"
        "from unittest import mock\n"
        "agent = mock.Mock(wraps=move)\n"
    )
    lib.battle("rps", ["rock", "paper"], 1, env_config=SHORT, out_dir=tmp_path / "o")
    ours, theirs = pty.openpty()
    flags = "replay", "--file=o/games/0.json", "--fighter=bot.py", "--debug"
    command = [sys.executable, "-m", "mrl.experiments", *flags]
    with subprocess.Popen(command, cwd=tmp_path, stdin=theirs, stderr=subprocess.PIPE) as process:
        os.write(ours, b"continue\n")
        shown = process.communicate(timeout=120)[1].decode()
    os.close(ours), os.close(theirs)
    assert "bot.py(1)move()" in shown.partition("(Pdb)")[0]
