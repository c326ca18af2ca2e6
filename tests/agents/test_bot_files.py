"""Which files are a bot's: what its version covers, and what its archive holds."""

import hashlib
import os
import pathlib
import tarfile

import kaggle_environments
import pytest

import mrl
from mrl import agents
from mrl.agents.opponents.bots import archives
from mrl.experiments import lib

HOME = "/kaggle_simulations/agent"
SHORT = {"episodeSteps": 4}
PLAY = "\ndef agent(obs): return 1\n"


@pytest.fixture(autouse=True)
def in_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(texts):
    for name, text in texts.items():
        pathlib.Path(name).parent.mkdir(parents=True, exist_ok=True)
        pathlib.Path(name).write_text(text)


def version(bot):
    return agents.fighter(bot).version


def play(bot):
    assert not lib.battle("rps", [bot, "rock"], 1, env_config=SHORT, jobs=1).incidents


def exported(bot, **options):
    lib.export(bot, "out.tar.gz", **{"env": "rps", "env_config": SHORT, **options})
    with tarfile.open("out.tar.gz") as archive:
        return {member.name for member in archive if member.isfile()}


@pytest.mark.parametrize(
    ("expression", "name"),
    [
        (f"'{HOME}/table.txt'", "table.txt"),
        ("'opening.log'", "opening.log"),
        ("os.path.join(HERE, 'data', 'w.out')", "data/w.out"),
        ("pathlib.Path(HERE) / 'data' / 'w'", "data/w"),
        ("f'{HERE}/net_{size}.csv'", "net_7.csv"),
        ("HERE + '/net_%d.csv' % size", "net_7.csv"),
        ("'net_' + str(size) + '.csv'", "net_7.csv"),
        (f"keras.models.load_model('{HOME}/model')", "model/variables/data"),
        ("'nets/{}.bin'.format(size)", "nets/7.bin"),
        (f"os.listdir('{HOME}/books')", "books/a"),
    ],
)
def test_a_lone_file_has_the_data_that_it_names_in_any_way(expression, name):
    write({"bot.py": f"def path(size): return {expression}{PLAY}", name: "1", "other.csv": "1"})
    first = version("bot.py")
    write({"other.csv": "2"})
    assert version("bot.py") == first
    write({name: "2"})
    assert version("bot.py") != first


@pytest.mark.parametrize("bot", ["v1", "v1/main.py"])
@pytest.mark.parametrize(
    "code",
    [
        "open('trace.npy', 'a')",
        "LOG = 'trace.npy'\n open(LOG, mode='wb')",
        "logging.basicConfig(filename='trace.npy')",
        "pathlib.Path(HOME, 'trace.npy').write_text('')",
        "open(f'trace.{kind}', 'w')",
    ],
)
def test_a_file_that_the_code_only_writes_is_no_part_of_it(bot, code):
    write({"v1/main.py": f"def note(kind):\n {code}{PLAY}"})
    first = version(bot)
    write({"v1/trace.npy": "earlier games"})
    assert version(bot) == first


def test_a_log_whose_name_only_playing_reveals_never_changes_the_version():
    code = f"def note(n): print(n, file=open('{HOME}/' + n, 'a'), flush=True)\n"
    write({"v1/main.py": f"import os\n{code}note('old'), note(str(os.getpid())){PLAY}"})
    write({"v1/old": "from before mrl saw this bot"})
    first = version("v1")
    for _ in range(2):
        play("v1")
        assert version("v1") == first
    assert len(list(pathlib.Path("v1").glob("[0-9]*"))) == 2 and exported("v1") == {"main.py"}


def test_data_whose_name_only_playing_reveals_counts_once_it_changes():
    write({"bot.py": f"open('{HOME}/' + 'w'.upper()).read(){PLAY}", "W": "1"})
    first = version("bot.py")
    play("bot.py")
    assert version("bot.py") == first
    write({"W": "2"})
    assert version("bot.py") != first


def test_a_file_that_is_read_and_then_rewritten_is_the_bot_s():
    code = f"def file(mode): return open('{HOME}/' + 'm'.upper(), mode)\n"
    write({"v1/main.py": f"{code}file('r').read(), print(1, file=file('a')){PLAY}", "v1/M": ""})
    first = version("v1")
    play("v1")
    assert version("v1") != first


def test_stored_versions_stay_valid():
    """Contests and studies store this digest, so its formula is part of their format."""
    texts = {"main.py": f"import helper{PLAY}", "helper.py": "", "notes.txt": "a"}
    write({f"v1/{name}": text for name, text in texts.items()} | {"lone.py": PLAY})

    def digest(text):
        return hashlib.sha256(text.encode()).hexdigest()

    files = digest(" ".join(digest(texts[name]) + name for name in sorted(texts)))[:16]
    assert version("v1") == digest(texts["main.py"] + files)[:16]
    assert version("lone.py") == digest(PLAY)[:16]


@pytest.mark.parametrize("out_dir", ["v1", "v1/runs/first"])
def test_results_in_a_bot_s_folder_are_not_its_files(out_dir):
    write({"v1/main.py": PLAY, "v1/weights.csv": "1"})
    first = version("v1")
    lib.export("v1", "v1/submission.tar.gz", rehearse=False)
    lib.battle("kaggle:planet_wars", ["kaggle:random"] * 2, 1, env_config=SHORT, out_dir=out_dir)
    assert version("v1") == first
    write({"v1/weights.csv": "2"})
    assert version("v1") != first


def test_a_manifest_says_which_files_of_a_folder_are_results():
    write({"v1/main.py": PLAY, "v1/r/train.csv": ""})
    lib.battle("tictactoe", ["random", "random"], 2, out_dir="v1/r")
    assert set(agents.fighter("v1").bundle.files) == {"main.py", "r/train.csv"}


def test_links_in_an_archive_are_what_tar_makes_of_them():
    write({"v1/main.py": PLAY, "v1/lib/a.so.1": "a", "v1/lib0": "b"})
    links = {"lib/a.so": "a.so.1", "libs": "lib", "c": "b", "b": "a", "a": "libs/a.so", "x": "x"}
    for name, target in links.items():
        os.symlink(target, f"v1/{name}")
    with tarfile.open("v1.tar.gz", "w:gz") as archive:
        archive.add("v1", ".")
    files = archives.read("v1.tar.gz").files
    assert files == agents.fighter("v1").bundle.files
    assert files["c"] == files["libs/a.so"] == b"a" and "libs0" not in files


def test_an_archive_has_what_the_bot_uses_and_plays_in_kaggle_s_runner(tmp_path, monkeypatch):
    main = """
import json, os, inspect
from shared import rules
HERE = os.path.dirname(inspect.getfile(inspect.currentframe()))
SIGN = int(open(os.path.join(HERE, "sign".upper())).read())
BOOKS = json.load(open(os.path.join(HERE, "books.json")))
def agent(obs):
    with open(os.path.join(HERE, "logs", "moves.txt"), "a") as log:
        log.write("a move")
    return SIGN + rules.SHIFT
"""
    write({"v1/main.py": main, "v1/SIGN": "1", "v1/books.json": '["rare.bin"]', "v1/rare.bin": ""})
    write({"v1/notes.md": "", "v1/train.py": "", "v1/logs/moves.txt": ""})
    write({"common/rules.py": "SHIFT = 0", "common/unused.py": ""})
    os.symlink("../common", "v1/shared")
    os.symlink("..", "v1/above")
    assert exported("v1") == {"main.py", "SIGN", "books.json", "rare.bin", "shared/rules.py"}
    assert pathlib.Path("v1/logs/moves.txt").read_text() == ""
    with tarfile.open("out.tar.gz") as archive:
        archive.extractall("unpacked", filter="data")
    monkeypatch.chdir("common")
    real = kaggle_environments.make("rps", SHORT).run([f"{tmp_path}/unpacked/main.py", "rock"])
    assert real[-2][0].reward == 2


@pytest.mark.parametrize(
    "code",
    [
        "import os\nos.listdir(FOLDER)",
        "import subprocess\nsubprocess.run(['cat', FOLDER + 'W'.lower()], check=True)",
    ],
)
def test_a_file_that_python_is_not_seen_to_open_is_still_packed(code):
    write({"v1/main.py": f"FOLDER = '{HOME}/' + 'D/'.lower()\n{code}{PLAY}", "v1/d/w": ""})
    assert exported("v1") == {"main.py", "d/w"}


@pytest.mark.long
def test_a_bot_that_hangs_in_rehearsal_is_stopped():
    write({"bot.py": "import time\ndef agent(obs): time.sleep(600)"})
    with pytest.raises(mrl.Error, match="TIMEOUT"):
        exported("bot.py", env_config={"runTimeout": 1})


def test_a_lone_file_is_packed_with_what_it_looks_for_in_rehearsal():
    code = f"import os\npath = '{HOME}/' + 'w'.upper()\nW = os.path.exists(path) and open(path)\n"
    write(
        {"bot.py": f"{code}__import__('HELPER'.lower()){PLAY}", "W": "", "helper.py": "", "X": ""}
    )
    assert exported("bot.py") == {"main.py", "W", "helper.py"}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import mrl", "No module named 'mrl'"),
        ("open('w.csv')", f"reads w.csv, .* open it as {HOME}/w.csv"),
        ("import os\nW = os.path.exists('w.csv') and open('w.csv')", "reads w.csv"),
        ("try: open('{here}/w.csv')\nexcept OSError: pass", "w.csv, which it would not find"),
        ("import sys\nsys.path.insert(0, '{here}/far')\nimport away", "away"),
        ("import os\nos._exit(3)", "ERROR: the process ended with status 3"),
    ],
)
def test_a_bot_that_works_only_on_this_machine_is_not_exported(tmp_path, code, message):
    write({"bot.py": code.format(here=tmp_path) + PLAY, "w.csv": "1", "far/away.py": ""})
    with pytest.raises(mrl.Error, match=message):
        exported("bot.py")
    assert not os.path.exists("out.tar.gz")


def test_a_bot_may_look_in_the_working_folder_first_and_use_temporary_files():
    code = f"""
import os, tempfile
open(next(filter(os.path.exists, ["w.csv", "{HOME}/w.csv"])))
with tempfile.TemporaryDirectory() as folder:
    open(os.path.join(folder, "scratch"), "w").close()
"""
    write({"bot.py": code + PLAY, "w.csv": "1"})
    assert exported("bot.py") == {"main.py", "w.csv"}


def test_a_failed_export_leaves_the_earlier_one_and_a_user_s_file_is_never_replaced():
    write({"bot.py": PLAY, "wrong.py": "def agent(obs): return 7", "mine.tar.gz": "mine"})
    with pytest.raises(mrl.UsageError, match="--env must say"):
        lib.export("bot.py", "out.tar.gz")
    exported("bot.py", rehearse=False)
    before = pathlib.Path("out.tar.gz").read_bytes()
    with pytest.raises(mrl.Error, match="INVALID"):
        exported("wrong.py", overwrite=True)
    with pytest.raises(mrl.UsageError, match="mrl did not write"):
        lib.export("bot.py", "mine.tar.gz", env="rps", overwrite=True)
    assert pathlib.Path("out.tar.gz").read_bytes() == before
    assert pathlib.Path("mine.tar.gz").read_text() == "mine"


def test_an_illegal_move_that_open_spiel_ends_as_done_stops_an_export():
    write({"bot.py": "def agent(obs): return {'submission': 0}"})
    with pytest.raises(mrl.Error, match="INVALID"):
        exported("bot.py", env="open_spiel_tic_tac_toe", env_config={})


def test_a_library_sees_a_variable_that_the_bot_sets_even_if_its_opponent_imports_it(monkeypatch):
    write({"site/knob.py": "import os\nVALUE = int(os.environ.get('KNOB', 0))"})
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("site"))
    plain = "import knob\ndef agent(obs): return knob.VALUE"
    write({"plain.py": plain, "setting.py": f"import prepare\n{plain}"})
    write({"prepare.py": "import os\nos.environ['KNOB'] = '1'"})
    results = lib.battle("rps", ["plain.py", "setting.py"], 1, env_config={"episodeSteps": 30})
    assert results.fighters[1].wins == 1 and not results.incidents


@pytest.mark.parametrize("text", ["a:b", "a,b=2", "k:v=1", "it's, x=1"])
def test_a_constant_may_be_any_quoted_text(text):
    write({"bot.py": f"A, B = '', 0{PLAY}"})
    exec(agents.fighter(f"bot.py:A={text!r},B=1,2").source, scope := {})
    assert (scope["A"], scope["B"]) == (text, (1, 2))
