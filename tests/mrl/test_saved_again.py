"""mrl's tables, after a spreadsheet, Notepad or PowerShell has saved them."""

import csv
import io
import random
import re
import shutil
import tracemalloc

import pandas as pd
import pytest
import tensorflow as tf

import mrl
from mrl import runs
from mrl.experiments import lib
from mrl.runs import live, logs, tables
from tests.mrl import test_runs


def save_again(path, seed):
    """Changes everything that such programs do, in a random combination."""
    rng = random.Random(seed)
    header, *rows = csv.reader(io.StringIO(path.read_text()))
    separator, case = rng.choice(",;\t"), rng.choice([str, str.upper, str.title])
    if rng.random() < 0.5:
        rows = [[re.sub(r"^(-?\d+)\.(\d+)$", r"\1,\2", cell) for cell in row] for row in rows]
    rng.choice([len, list.reverse, rng.shuffle])(rows)
    rows += [[""] * len(header)] * rng.randrange(2)
    text = io.StringIO()
    text.write(rng.choice(["", "", f"sep={separator}\n"]))
    quoting, ending = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n"])
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending)
    writer.writerows([list(map(case, header)), *rows])
    content = rng.choice([str, str.rstrip])(text.getvalue())
    path.write_bytes(content.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])))


@pytest.mark.parametrize("has_private_logs", [True, False])
@pytest.mark.parametrize("seed", range(12))
def test_a_run_resumes_like_a_clean_one(tmp_path, monkeypatch, seed, has_private_logs):
    monkeypatch.setattr(live.Report, "draw", lambda *_, **__: None)
    for name in "clean", "saved":
        test_runs.train(tmp_path / name, num_episodes=7, eval_every=6)
        for log in ("train.csv", "test.csv") * (name == "saved"):
            save_again(tmp_path / name / log, seed)
        if not has_private_logs:
            shutil.rmtree(tmp_path / name / ".mrl")
        test_runs.train(tmp_path / name, resume=True, num_episodes=10, eval_every=6)
    for log in "train.csv", "test.csv":
        both = (pd.read_csv(tmp_path / x / log).drop(columns="seconds") for x in ("clean", "saved"))
        pd.testing.assert_frame_equal(*both)


@pytest.mark.parametrize("content", [b"", b"\xff\xfe\0", b"steps,my notes\n1.000,good\n", None])
def test_resuming_does_not_read_the_log_and_keeps_what_a_user_made_of_it(tmp_path, content):
    test_runs.train(tmp_path, num_episodes=4)
    (log := tmp_path / "train.csv").unlink()
    if content is not None:
        log.write_bytes(content)
    test_runs.train(tmp_path, resume=True, num_episodes=6)
    assert pd.read_csv(log).episodes.tolist() == [1, 2, 3, 4, 5, 6]
    kept = [path.read_bytes() for path in tmp_path.glob("train.edited*.csv")]
    assert kept == [content] * bool(content)


def test_a_log_that_is_saved_again_during_the_run_is_kept_and_written_anew(tmp_path):
    def script(episodes):
        if episodes == 3 and not (tmp_path / "test.edited.csv").exists():
            (tmp_path / "test.csv").write_text("mine")
        return 0

    with pytest.warns(UserWarning, match=r"kept as test\.edited\.csv"):
        test_runs.train(tmp_path, script, num_episodes=6, eval_every=3)
    assert pd.read_csv(tmp_path / "test.csv").steps.tolist() == list(range(0, 19, 3))
    assert (tmp_path / "test.edited.csv").read_text() == "mine"


@pytest.mark.parametrize("has_private_logs", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_a_battle_resumes_like_a_clean_one(tmp_path, seed, has_private_logs):
    def battle(name, games):
        options = {"out_dir": tmp_path / name, "replays": 0, "resume": True}
        return lib.battle("tictactoe", ["random", "negamax:depth=1"], games, **options)

    battle("clean", 9), battle("saved", 5)
    save_again(tmp_path / "saved/games.csv", seed)
    if not has_private_logs:
        shutil.rmtree(tmp_path / "saved/.mrl")
    assert battle("saved", 9).resumed == 5
    assert (tmp_path / "saved/games.csv").read_text() == (tmp_path / "clean/games.csv").read_text()


@pytest.mark.parametrize("seed", range(10))
def test_size_changes_nothing_in_how_a_log_is_read(tmp_path, seed):
    (path := tmp_path / "a.csv").write_bytes(
        logs.table_bytes({"n": n, "x": n / 8} for n in range(6000))
    )
    save_again(path, seed)
    table = tables.read(path, ["n", "x"], most_bytes=2000)
    assert len(table) < 400 and table.n.iloc[-1] == 5999 and table.n.is_monotonic_increasing
    assert (table.x == table.n / 8).all()


def test_the_logger_continues_a_file_with_commas_and_refuses_another(tmp_path):
    (path := tmp_path / "a.csv").write_bytes("steps,myLoss\r\n1,-0.5".encode("utf-16"))
    runs.CsvLogger(path).write({"steps": 2, "myLoss": tf.constant(0.25)})  # And is never closed.
    assert path.read_text() == "steps,myLoss\n1,-0.5\n2,0.25\n"
    path.write_text("steps;myLoss\n1;-0,5\n")
    with pytest.raises(mrl.UsageError, match="must have commas"):
        runs.CsvLogger(path).write({"steps": 2, "myLoss": 0.25})
    assert path.read_text() == "steps;myLoss\n1;-0,5\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"steps;x\n1.000;2\n", "'1.000' under steps.*thousands"),
        (b'steps,x\n"1,000",2\n', "thousands"),
        (b"steps\tx\n1\t1,234\n2\t0.5\n", "'1,234' under x"),
        (b"steps,x\n1,0,5\n", "more cells than it has headings"),
        (b"steps,x\n1,50%\n", "'50%' under x"),
        (b"My run\nsteps,x\n1,2\n", "lacks the column 'steps'"),
        (b"steps,x,caf\xe9\n1,2,3\n", "save it as UTF-8"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, content, message):
    (path := tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(mrl.UsageError, match=message):
        tables.read(path, ["steps", "x"])


@pytest.mark.parametrize("lost", range(1, 50, 4))
def test_a_game_whose_row_is_torn_anywhere_is_played_again(tmp_path, lost):
    options = {"out_dir": tmp_path, "replays": 0, "resume": True}
    lib.battle("tictactoe", ["random", "random"], 3, **options)
    whole = (tmp_path / "games.csv").read_bytes()
    for path in tmp_path.rglob("games.csv"):
        path.write_bytes(whole[:-lost])
    assert lib.battle("tictactoe", ["random", "random"], 3, **options).resumed == 2
    assert (tmp_path / "games.csv").read_bytes() == whole


def test_resuming_holds_little_of_a_long_log(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "n,x\n" + "".join(f"{n},{'7' * 99}\n" for n in range(20_000))
    )
    tracemalloc.start()
    logs.truncate(path, "n", 19_998)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 and path.read_text().count("\n") == 20_000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_flag_file_reads_the_same_or_names_its_encoding(mrl, tmp_path, encoding):
    (tmp_path / "inner").write_text("--env_config=columns=9")
    text = "--env=connectx\r\n# café\r\n\r\n--flagfile=inner"
    (tmp_path / "flags").write_bytes(text.encode(encoding))
    done = mrl("describe", "--flagfile", "flags")
    assert "save it as UTF-8" in done.stderr if encoding == "cp1252" else "one of 9" in done.stdout
