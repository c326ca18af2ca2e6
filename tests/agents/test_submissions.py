"""Bots as folders and archives, with constants, on any of Kaggle's games."""

import io
import json
import pathlib
import sys
import tarfile

import kaggle_environments
import pytest

import mrl
from mrl import agents
from mrl.agents.opponents.bots import archives, sources
from mrl.environments.adapters.kaggle import engines
from mrl.experiments import lib
from mrl.experiments.lib import replaying
from tests import toys

SHORT = {"episodeSteps": 30}
MAIN = """
import os, sys
sys.path.append("/kaggle_simulations/agent/")
import numpy
from agents import helper
SHIFT: int = 0
TWICE = 2 * SHIFT
def agent(obs):
    import late
    helper.calls += 1
    assert helper.calls == obs.step + 1 and late.SIGN == helper.sign()
    return (helper.sign() + TWICE) % 3
"""
HELPER = """
import os
calls = 0
def sign():
    return int(open(os.path.join("/kaggle_simulations", "agent", "weights.bin")).read())
"""


def folder_bot(folder, sign):
    (folder / "agents").mkdir(parents=True)
    texts = {"main.py": "import kaggle_environments" + MAIN, "late.py": f"SIGN = {sign}"}
    texts |= {"agents/__init__.py": "", "agents/helper.py": HELPER, "weights.bin": str(sign)}
    for name, text in texts.items():
        (folder / name).write_text(text)
    return str(folder)


@pytest.mark.parametrize("chosen", [None, "3"])
def test_a_bot_has_one_thread_unless_the_user_chooses(tmp_path, monkeypatch, chosen):
    monkeypatch.setenv("OMP_NUM_THREADS", chosen or "")
    if chosen is None:
        monkeypatch.delenv("OMP_NUM_THREADS")
    (bot := tmp_path / "bot.py").write_text(
        "import os\ndef agent(obs):\n"
        f"    assert os.environ['OMP_NUM_THREADS'] == '{chosen or 1}'\n    return 0\n"
    )
    assert not lib.battle("rps", [str(bot), "random"], 1, env_config=SHORT, jobs=1).incidents


def test_a_folder_and_an_archive_each_see_their_own_files_and_start_afresh(tmp_path):
    rock, paper = folder_bot(tmp_path / "rock", 0), folder_bot(tmp_path / "paper", 1)
    (rehearsal,) = lib.export(paper, packed := tmp_path / "a.tar.gz", env="rps", env_config=SHORT)
    results = lib.battle("rps", [str(packed), rock], 4, env_config=SHORT)
    assert results.fighters[0].wins == 4 and not results.incidents and rehearsal.status == "DONE"
    lib.export(f"{paper}:SHIFT=2", packed, overwrite=True, rehearse=False)  # Now scissors.
    results = lib.battle("rps", [f"{packed}:python={sys.prefix}", rock], 2, env_config=SHORT)
    assert results.fighters[1].wins == 2 and not results.incidents
    before = agents.fighter(rock).version
    (tmp_path / "rock/weights.bin").write_text("2")
    assert agents.fighter(rock).version != before
    with pytest.raises(mrl.UsageError, match="did you mean 'SHIFT'"):
        agents.fighter(f"{rock}:SHIFTT=1")


def test_a_lone_file_s_version_follows_what_it_imports_and_names(tmp_path):
    (tmp_path / "bot.py").write_text("import one\ndef agent(): pass")
    (tmp_path / "one.py").write_text("PATH = 'weights.npy'")
    versions = []
    for name in "other.py", "notes.py", "weights.npy":
        (tmp_path / name).write_text("")
        versions.append(agents.fighter(tmp_path / "bot.py").version)
    assert versions[0] == versions[1] != versions[2]


def test_constants_are_set_where_they_stand():
    source = "é = 'é'; A, B = 1, [\n2]\nC = A + 1\nA += 1\n"
    changed, scope = sources.with_constants(source, {"A": 5, "B": "x"}), {}
    exec(changed, scope)
    assert [scope[name] for name in "ABC"] == [6, "x", 6] and changed.count("\n") == 4


@pytest.mark.parametrize(
    ("name", "kind", "link", "message"),
    [
        ("../escaped", tarfile.REGTYPE, "", "../escaped, which leads out"),
        ("/tmp/escaped", tarfile.REGTYPE, "", "leads out"),
        ("a/link", tarfile.SYMTYPE, "../../x", "a/link, which leads out"),
        ("link", tarfile.LNKTYPE, "/etc/passwd", "link, which leads out"),
        ("pipe", tarfile.FIFOTYPE, "", "pipe, which is no file"),
        ("bot/main.py", tarfile.REGTYPE, "", "no main.py at its top; it has bot/main.py"),
        ("main.py", tarfile.REGTYPE, "", "past the limit"),
    ],
)
def test_a_bad_archive_is_refused_by_name(tmp_path, monkeypatch, name, kind, link, message):
    monkeypatch.setattr(archives, "MAX_UNPACKED", 5000)
    member = tarfile.TarInfo(name)
    member.type, member.linkname, member.size = kind, link, 9000 * (name == "main.py")
    with tarfile.open(path := tmp_path / "bad.tar.gz", "w:gz") as archive:
        archive.addfile(member, io.BytesIO(bytes(member.size)))
    with pytest.raises(mrl.UsageError, match=message):
        agents.fighter(path)
    path.write_bytes(path.read_bytes()[:20])
    with pytest.raises(mrl.UsageError, match=r"no whole \.tar\.gz"):
        agents.fighter(path)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("game", "lineup", "config"),
    [
        ("orbit_wars", ["starter", f"{toys.ROOT}/examples/orbit_bot"] * 2, {"seed": 3}),
        ("planet_wars", ["nearest_enemy", "do_nothing"], {"seed": 3}),
        ("kore_fleets", ["do_nothing"] * 2, {"randomSeed": 3}),
    ],
)
def test_any_game_is_the_one_that_kaggle_s_runner_plays(tmp_path, game, lineup, config):
    config = config | SHORT
    fighters = [name if "/" in name else f"kaggle:{name}" for name in lineup[:2]]
    ours = config | {"players": len(lineup)}
    lib.battle(f"kaggle:{game}", fighters, 1, env_config=ours, out_dir=tmp_path)
    with engines.seeded(0):
        files = [f"{name}/main.py" if "/" in name else name for name in lineup]
        real = kaggle_environments.make(game, config).run(files)
    replay = replaying.load(tmp_path / "games/0.json")
    for field in "action", "reward", "status":
        ours, theirs = ([[a[field] for a in step] for step in x] for x in (replay.steps, real))
        assert ours == theirs
    ours, theirs = (x[0][0]["observation"] for x in (replay.steps, real))
    assert ours | {"remainingOverageTime": 0} == theirs | {"remainingOverageTime": 0}
    guesses = list(replaying.second_guess(replay, fighters[0], 0))
    assert len(guesses) > 20 and all(each.move == each.recorded for each in guesses)


def test_a_game_that_is_registered_later_works_and_is_seeded(monkeypatch):
    later = dict(kaggle_environments.environments["planet_wars"])
    monkeypatch.setitem(kaggle_environments.environments, "next_month", later)
    fighters, name = ["kaggle:random"] * 2, "kaggle:next_month"
    first, again, other = (
        lib.battle(name, fighters, 2, seed=n, env_config=SHORT) for n in (1, 1, 2)
    )
    assert first.fighters == again.fighters and other.games == 2
    with pytest.raises(mrl.UsageError, match="did you mean 'episodeSteps'"):
        lib.battle(name, fighters, 1, env_config={"episodSteps": 3})


@pytest.mark.long
def test_a_forfeit_keeps_its_replay_its_step_and_its_last_words(tmp_path, mrl):
    (tmp_path / "bot.py").write_text(
        "seen = []\n"
        "def agent(obs):\n"
        "    seen.append(obs.step)\n"
        "    print('.' * 30_000, '</script><b>', seen)\n"
        "    if obs.step == 5: raise KeyError('<b>mine')\n"
        "    return []\n"
    )
    fighters = [str(tmp_path / "bot.py"), "kaggle:do_nothing"]
    results = lib.battle("kaggle:planet_wars", fighters, 3, out_dir=tmp_path / "o", replays=1)
    assert [each.step for each in results.incidents] == [5] * 3
    log = (tmp_path / "o/logs/game_2_seat_0.txt").read_text()
    assert "At step 5" in log and "KeyError" in log and log.rstrip().endswith("[0, 1, 2, 3, 4, 5]")
    page = (tmp_path / "o/report.html").read_text()
    assert 'href="games/2.html"' in page and "<b>mine" not in page and "&lt;b&gt;mine" in page
    flags = "replay", "--file=o/games/2.json", "--fighter=bot.py", "--debug"
    assert json.loads(mrl(*flags, "--step=3", "--json").stdout)["moves"][0]["step"] == 3
    assert "line 5, in agent" in mrl(*flags).stderr
    replay = replaying.load(tmp_path / "o/games/2.json")
    replay.names[0] = "</script><script>alert(1)"
    assert "<script>alert" not in replay.html() and r"\u2039script>alert" in replay.html()


@pytest.mark.long
def test_tuning_finds_two_constants(tmp_path):
    """The bot wins a round with a chance that is highest at A = 0.3 and B = 70."""
    pathlib.Path(bot := f"{tmp_path}/bot.py").write_text(
        "A, B = 0.9, 10\n"
        "def agent(obs):\n"
        "    return int(obs.step / 100 > abs(A - 0.3) + abs(B - 70) / 100)\n"
    )
    space = {"A": lib.Range(0, 1), "B": lib.Range(0, 100)}
    options = {"opponents": ["rock"], "num_episodes": 1, "env_config": {"episodeSteps": 101}}
    found = lib.tune_fighter(tmp_path / "study", "rps", bot, space, trials=40, jobs=1, **options)
    assert abs(found["best"]["A"] - 0.3) < 0.1 and abs(found["best"]["B"] - 70) < 10
    assert found["score"] == 1 and isinstance(found["best"]["B"], int)


def test_a_crash_that_the_engine_forgives_still_stops_an_export(tmp_path):
    (tmp_path / "bot.py").write_text(
        "def agent(obs):\n    return [] if obs.step < 5 or obs.player else 1 / 0"
    )
    with pytest.raises(mrl.Error, match="ERROR: ZeroDivisionError"):
        lib.export(tmp_path / "bot.py", tmp_path / "a.tar.gz", env="orbit_wars", env_config=SHORT)
