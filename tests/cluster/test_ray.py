"""A real cluster of two nodes. The last test takes one away."""

import json
import os
import pathlib
import socket
import subprocess
import sys
import tempfile
import types

import numpy as np
import pytest

from mrl import runs
from tests import toys
from tests.cluster import two_nodes

pytestmark = pytest.mark.long

# Each task waits until two nodes have begun one. The second node then stalls, and is lost.
LOSS = """
import pathlib, sys, time
from mrl.process import workers

folder = pathlib.Path(sys.argv[2])

def work(task):
    import ray
    here = ray.get_runtime_context().get_node_id()
    (folder / f"node_{here}").touch()
    (node,) = (each for each in ray.nodes() if each["NodeID"] == here)
    is_head = "node:__internal_head__" in node["Resources"]
    while not is_head or len(list(folder.glob("node_*"))) < 2:
        time.sleep(0.1)
    return task * task

for result in workers.results(lambda: work, range(12), workers.Workers.of(None, sys.argv[1])):
    print(result, flush=True)
"""


@pytest.fixture(scope="module")
def cluster():
    with tempfile.TemporaryDirectory(prefix="ray") as home:  # Short, for Ray's socket paths.
        settings = two_nodes.environment(home)
        with subprocess.Popen(
            [sys.executable, two_nodes.__file__],
            env=os.environ | settings,
            cwd=home,  # A relative path of the driver's means nothing there.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
        ) as process:
            address, client = process.stdout.readline().split()
            assert address.startswith("127.0.0.1:")
            yield types.SimpleNamespace(
                address=address, client=client, settings=settings, process=process
            )


@pytest.fixture
def both(cluster, python):
    """Runs a command here and on the cluster. `{}` in a flag stands for which."""

    def run(*flags, address=cluster.address):
        found = []
        for name, where in ("here", "--jobs=1"), ("ray", f"--ray_address={address}"):
            arguments = [flag.format(name) for flag in flags]
            done = python("-m", "mrl.experiments", *arguments, where, "--json", **cluster.settings)
            assert done.returncode == 0, done.stderr
            found.append(json.loads(done.stdout))
        return found

    return run


@pytest.mark.parametrize("way", ["address", "client"])
def test_a_tournament_with_a_bot_file_is_the_same(both, cluster, tmp_path, way):
    (tmp_path / "bot.py").write_text("def agent(o):\n    return o.board.index(0)\n")
    fighters = "--fighter=bot.py", "--fighter=negamax:depth=2", "--fighter=mcts:simulations=50"
    flags = "tournament", "--env=connectx", *fighters, "--num_episodes=6", "--out_dir={}"
    here, there = both(*flags, address=getattr(cluster, way))
    assert here["fighters"] == there["fighters"] and here["games"] == 18
    assert (tmp_path / "here/games.csv").read_text() == (tmp_path / "ray/games.csv").read_text()


def test_a_sweep_through_the_client_is_the_same(both, cluster, tmp_path):
    ids = "--bsuite_id=catch_noise/0,bandit_noise/3,catch/1"
    here, there = both(
        "bsuite",
        "--agent=dqn",
        ids,
        "--num_episodes=150",
        "--results_dir={}",
        address=cluster.client,
    )
    assert here["scores"] == there["scores"] and there["ran"] == 3
    for path in (tmp_path / "here").glob("*.csv"):
        assert path.read_text() == (tmp_path / "ray" / path.name).read_text()


def test_a_sweep_of_an_own_agent_is_the_same(both, tmp_path):
    (tmp_path / "mine.py").write_text(pathlib.Path(toys.ROOT, "examples/reinforce.py").read_text())
    flags = "--plugin=mine.py", "--env=gymnasium:CartPole-v1", "--agent=reinforce", "--seeds=0..1"
    flags += "--vary=step_size=0.01,0.1", "--num_steps=2000", "--out_dir={}"
    here, there = both("sweep", *flags)
    assert here["groups"] == there["groups"] and len(there["groups"]) == 2 and not there["failed"]


@pytest.mark.parametrize("agent", ["alphazero", "mappo"])
def test_self_play_is_the_same(both, tmp_path, agent):
    flags = "--env=tictactoe", f"--agent={agent}", "--num_steps=20000", "--eval_episodes=2"
    flags += ("--opponent=self",)
    both("train", *flags, "--eval_every=100000", "--run_dir={}")
    np.testing.assert_equal(
        *(
            runs.RunFolder(tmp_path / name).read_checkpoint("final")["agent"]
            for name in ("here", "ray")
        )
    )


def test_an_address_without_ray_is_refused(mrl):
    flags = "battle", "--env=rps", "--fighter=rock", "--fighter=paper", "--num_episodes=1"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"--ray_address=127.0.0.1:{silent.getsockname()[1]}"
        assert "no Ray cluster at 127.0.0.1" in mrl(*flags, address).stderr
    closed = mrl(*flags, address)
    assert closed.returncode == 2 and len(closed.stderr.splitlines()) == 1
    assert "no Ray cluster at ray://" in mrl(*flags, address.replace("=", "=ray://")).stderr
    assert "HOST:PORT" in mrl(*flags, "--ray_address=local").stderr


def test_the_tasks_of_a_lost_node_are_done_again(cluster, tmp_path):
    command = [sys.executable, "-c", LOSS, cluster.address, tmp_path]
    with subprocess.Popen(
        command, env=os.environ | cluster.settings, stdout=subprocess.PIPE
    ) as driver:
        try:
            while len(list(tmp_path.glob("node_*"))) < 2:
                with pytest.raises(subprocess.TimeoutExpired):
                    driver.wait(0.2)
            cluster.process.stdin.write("lose\n")
            assert cluster.process.stdout.readline() == "lost\n"
            output = driver.communicate(timeout=200)[0]
        finally:
            driver.kill()
    results = [int(line) for line in output.splitlines() if line.isdigit()]  # Ray prints there too.
    assert results == [task * task for task in range(12)]
