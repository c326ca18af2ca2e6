"""Kaggle-style files as fighters."""

import os
import signal
import subprocess
import sys
import textwrap
import time
import warnings

import kaggle_environments
import psutil
import pytest

import mrl
from mrl import agents, environments
from mrl.experiments import lib


@pytest.fixture
def bot(tmp_path):
    def write(source, name="bot.py"):
        (tmp_path / name).write_text(textwrap.dedent(source))
        return str(tmp_path / name)

    return write


def is_gone(pid):
    for _ in range(100):
        if not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
            return True
        time.sleep(0.1)
    return False


COUNTER = """
    import sibling_of_bot
    calls = 0
    def agent(obs):
        raise NotImplementedError
    def last(obs, config):
        global calls
        calls += 1
        free = [c for c in range(config["columns"]) if obs.board[c] == 0]
        return free[(calls * sibling_of_bot.STRIDE + obs["mark"]) % len(free)]
    if __name__ == "__main__":
        raise NotImplementedError
"""
FLEET = """
    from kaggle_environments.envs.halite.helpers import Board, ShipAction, ShipyardAction
    def agent(obs, config):
        me = Board(obs, config).current_player
        for n, ship in enumerate(me.ships):
            move = [*ShipAction.moves(), None][(obs.step + n) % 5]
            ship.next_action = move if me.shipyards else ShipAction.CONVERT
        for yard in me.shipyards:
            yard.next_action = ShipyardAction.SPAWN if obs.step % 3 == 1 else None
        return me.next_actions
"""


@pytest.mark.parametrize(
    ("name", "config", "source"),
    [
        ("connectx", {}, COUNTER),
        ("connectx", {}, "import numpy\nagent = lambda obs: numpy.int64(1)"),
        ("connectx", {}, "def agent(): pass"),
        ("connectx", {}, "def agent():\n import late_sibling\n return 1"),
        ("connectx", {}, "class A:\n def act(self, obs): return 1\nagent = A().act"),
        (
            "rps",
            {"episodeSteps": 30},
            "def agent(obs): return (obs.get('lastOpponentAction', 0) + obs.step) % 3",
        ),
        ("halite", {"episodeSteps": 25, "size": 9, "randomSeed": 5}, FLEET),
    ],
    ids=[
        "state and siblings",
        "numpy int",
        "None",
        "late import",
        "bound method",
        "rps",
        "helpers",
    ],
)
def test_a_bot_plays_the_game_that_it_plays_on_kaggle(bot, tmp_path, name, config, source):
    bot("", "late_sibling.py")
    bot("STRIDE = 3", "sibling_of_bot.py")
    paths = [
        bot(source),
        bot("def idle(obs): return obs.step % 3 if 'board' in obs else None", "idle.py"),
    ]
    ours = {**config, "players": 2} if name == "halite" else config
    lib.battle(name, paths, 2, env_config=ours, out_dir=tmp_path / "out")
    for game in range(2):
        real = kaggle_environments.make(name, config).run(paths[::-1] if game else paths)
        episode = environments.Episode.load(tmp_path / f"out/games/{game}.json")
        for field in ("action", "reward", "status"):
            assert [[a[field] for a in step] for step in episode.steps] == [
                [a[field] for a in step] for step in real
            ]


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("raise KeyError('mine')", "ERROR", "line 7, in agent"),
        ("sys.exit(3)", "ERROR", "SystemExit: 3"),
        ("os._exit(3)", "ERROR", "exited with status 3"),
        ("os.kill(os.getpid(), 11)", "ERROR", "Segmentation fault"),
        ("return [bytearray(10**7) for _ in range(50)] and 0", "ERROR", "MemoryError"),
        ("return input()", "ERROR", "EOFError"),
        ("return 'x' * 10**7", "ERROR", "too large"),
        ("while True: print('busy')", "TIMEOUT", "no move within"),
        ("signal.signal(15, signal.SIG_IGN); 9**9**9", "TIMEOUT", "no move within"),
        ("return 7", "INVALID", "illegal"),
    ],
)
def test_a_fault_loses_the_game_and_leaves_no_process(bot, tmp_path, body, status, message):
    path = bot(
        f"""
        import os, signal, subprocess, sys
        child = subprocess.Popen(["sleep", "600"], start_new_session=True)
        print(os.getpid(), child.pid)

        def agent(obs):
            {body}
        """
    )
    seconds = 0.3 if status == "TIMEOUT" else 60
    fighters = [f"{path}:overage={seconds},memory_mb=200", "random"]
    results = lib.battle("connectx", fighters, 2, env_config={"actTimeout": 0})
    assert results.fighters[0][1:5] == (0, 0, 2, 2)
    for incident in results.incidents:
        assert incident.status == status and message in incident.message
        assert len(incident.output) < 66_000
        assert all(is_gone(int(pid)) for pid in incident.output.split()[:2])


def test_the_seed_reaches_a_bots_generators(bot):
    path = bot(
        "import random, numpy\nprint(random.random(), numpy.random.rand())\ndef agent(): pass"
    )
    runs = [lib.battle("connectx", [path, "random"], 1, seed=seed) for seed in (1, 1, 2)]
    first, again, other = (each.incidents[0].output.split() for each in runs)
    assert first == again and not set(first) & set(other)


def test_slow_moves_drain_the_bank(bot):
    path = bot("import time\ndef agent(obs):\n print(obs.remainingOverageTime)\n time.sleep(0.5)")
    (incident,) = lib.battle(
        "rps", [f"{path}:overage=1", "rock"], 1, env_config={"actTimeout": 0.1}
    ).incidents
    banks = [float(line) for line in incident.output.split()]
    assert (
        incident.status == "TIMEOUT" and banks[0] == 1 and 0 < banks[1] <= 0.6 and len(banks) <= 3
    )
    results = lib.battle("rps", [path, "rock"], 1, env_config={"runTimeout": 0.7})
    assert results.incidents[0].status == "TIMEOUT"


def test_printing_is_no_fault_and_is_capped(bot):
    path = bot("import os\ndef agent(obs):\n print('é' * 10**5)\n os.write(2, b'\\xff')\n return 1")
    results = lib.battle("rps", [path, "rock"], 1, env_config={"episodeSteps": 30})
    assert results.fighters[0][1:5] == (1, 0, 0, 0)
    start, gap, end = results.incidents[0].output.partition(
        f"\n[{29 * 200_002 - 65536:,} more bytes]\n"
    )
    assert start == "é" * 4096 and gap and end.endswith("é" * 28_000 + "\n\ufffd")


def test_a_bot_dies_with_a_killed_arena(bot, tmp_path):
    path = bot("import os, time\ndef agent(obs):\n os.mkdir(f'pid{os.getpid()}')\n time.sleep(600)")
    command = [
        "-m",
        "mrl.experiments",
        "battle",
        "--env=rps",
        f"--fighter={path}",
        "--fighter=rock",
    ]
    with subprocess.Popen([sys.executable, *command], cwd=tmp_path) as process:
        while not (marks := list(tmp_path.glob("pid*"))) and process.poll() is None:
            time.sleep(0.1)
        os.kill(process.pid, signal.SIGKILL)
    assert is_gone(int(marks[0].name[3:]))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "cannot read"),
        ("def agent(:", "syntax error"),
        ("return 1", "syntax error"),
        ("", "no callable"),
        ("import os\nx = 1", "no callable"),
    ],
)
def test_an_unusable_file_is_reported_before_any_game(bot, tmp_path, source, message):
    with pytest.raises(mrl.UsageError, match=message):
        agents.fighter(tmp_path / "none.py" if source is None else bot(source))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_plays(tmp_path, encoding):
    (tmp_path / "bot.py").write_bytes(
        "# Zoë\r\ndef agent(obs):\r\n    return 1\r\n".encode(encoding)
    )
    scores = lib.evaluate(
        "rps",
        tmp_path / "bot.py",
        opponents=["rock"],
        num_episodes=1,
        env_config={"episodeSteps": 30},
    )
    assert scores.mean_return == 29


def test_as_an_opponent_a_broken_bot_is_warned_of(bot):
    environment = environments.make(
        "connectx", opponents=agents.fighter(bot("def agent(obs): 1 / 0"))
    )
    environment.reset()
    with pytest.warns(UserWarning, match="ERROR: ZeroDivisionError"):
        assert environment.step(0).reward == 1


def test_a_changed_file_does_not_inherit_a_tournament(bot, tmp_path):
    lib.tournament(
        "connectx", [bot("def agent(obs): return 0"), "random"], 2, out_dir=tmp_path / "out"
    )
    with pytest.raises(mrl.UsageError, match="other fighter versions"):
        lib.tournament(
            "connectx", [bot("def agent(obs): return 1"), "random"], 2, out_dir=tmp_path / "out"
        )


def test_run_timeout_is_for_both_seats_together_and_spares_a_quick_one(bot):
    slow = bot("import time\ndef agent(obs):\n time.sleep(0.1)\n return 1")
    config = {"runTimeout": 1.2, "episodeSteps": 10}  # Each alone would take 0.9 s.
    (incident, *_) = lib.battle("rps", [slow, slow], 1, env_config=config).incidents
    assert incident.status == "TIMEOUT" and "runTimeout" in incident.message

    def dawdle(observation):
        time.sleep(0.15)
        return 0

    quick = bot("def agent(obs): return 1", "quick.py")
    assert not lib.battle("rps", [quick, dawdle], 1, env_config=config).incidents


@pytest.mark.parametrize(
    ("first_line", "encoding"),
    [("", "utf-8"), ("", "utf-8-sig"), ("", "utf-16"), ("# coding: latin-1", "latin-1")],
)
def test_a_file_that_kaggle_would_not_load_plays_with_a_warning(tmp_path, first_line, encoding):
    path = tmp_path / "bot.py"
    path.write_text(f"{first_line}\ndef agent(obs): return len('é')", encoding)
    try:
        loads = kaggle_environments.make("rps", {"episodeSteps": 2}).run([str(path), "rock"])
        loads = loads[-1][0].status == "DONE"
    except Exception:
        loads = False
    with warnings.catch_warnings(record=True, action="always") as said:
        results = lib.battle("rps", [str(path), "rock"], 1, env_config={"episodeSteps": 30})
    assert results.fighters[0].wins == 1 and loads == (encoding == "utf-8")
    assert any("Kaggle would not load" in str(each.message) for each in said) != loads


@pytest.mark.parametrize("then", ["return 1", "os._exit(1)", "os.killpg(0, 9)"])
def test_a_child_that_leaves_the_bots_session_ends_with_it(bot, tmp_path, then):
    path = bot(f"""
        import os, subprocess
        def agent(obs):
            subprocess.run("setsid sleep 600 & echo $! > {tmp_path}/pid", shell=True)
            {then}
    """)
    lib.battle("rps", [path, "rock"], 1, env_config={"episodeSteps": 2})
    assert is_gone(int((tmp_path / "pid").read_text()))
