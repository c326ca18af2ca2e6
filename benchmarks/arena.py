"""Measures the arena's speed, parallel speed-up, memory, and the coverage of its intervals."""

import json
import re
import subprocess
import sys
import tempfile
import time

import numpy as np
import pettingzoo

from benchmarks import harness
from mrl.experiments import lib
from tests import simulated_players


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def pettingzoo_games():
    environment, rng = pettingzoo.make("aec", "classic/tictactoe-v3"), np.random.default_rng(0)
    for _ in range(1000):
        environment.reset()
        for _ in environment.agent_iter():
            seen, _, terminated, truncated, _ = environment.last()
            over = terminated or truncated
            environment.step(None if over else int(rng.choice(np.flatnonzero(seen["action_mask"]))))
    return 1000


def command(line):
    """Runs `mrl battle`. Returns its records, its seconds with start-up, and its peak RSS in kB."""
    # The process reports its own peak: the system's figure for a child starts at its parent's size.
    program = (
        "import atexit, sys; from mrl.experiments import cli; "
        "atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read())); cli.main()"
    )
    started = time.perf_counter()
    arguments = [sys.executable, "-c", program, "battle", "--json", *line.split()]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    peak = int(re.search(r"VmHWM:\s*(\d+)", done.stderr)[1])
    return json.loads(done.stdout)["fighters"], time.perf_counter() - started, peak


def main():
    def tictactoe():
        return lib.battle("tictactoe", ["random"] * 2, 10_000).games

    harness.race("tic-tac-toe games", tictactoe, pettingzoo_games, floor=50)
    harness.check("10,000 of them, seconds", seconds(tictactoe), ceiling=2)
    lib.battle("halite", ["simple_miner"] * 4, 1)
    harness.check(
        "100 Halite games of four miners, seconds",
        seconds(lambda: lib.battle("halite", ["simple_miner"] * 4, 100)),
        ceiling=30,
    )

    line = "--env=connectx " + "--fighter=mcts:simulations=10000 " * 2
    command(line + "--num_episodes=1")
    (one, slow, _), (two, fast, _) = (
        command(line + f"--num_episodes=150 --jobs={jobs}") for jobs in (1, 2)
    )
    assert one == two
    harness.check(
        f"identical results in {slow:.1f} s on one job, {fast:.1f} s on two; ratio",
        slow / fast,
        1.7,
    )

    with tempfile.TemporaryDirectory() as folder:
        line = f"--env=tictactoe --fighter=random --fighter=random --out_dir={folder} --overwrite"
        few, many = (command(f"{line} --num_episodes={count}")[2] for count in (10_000, 100_000))
    harness.check(
        f"peak memory {few >> 10} MB, and {many >> 10} MB for ten times the games; ratio",
        many / few,
        ceiling=1.05,
    )

    for case in simulated_players.CASES:
        share = simulated_players.coverage(10_000 // case[0], *case)[0]
        what = "{} fighters, {} seats, {} games a pair, draws {}: ratings covered".format(*case)
        harness.check(what, share, 0.92, 0.98)
    harness.finish()


if __name__ == "__main__":
    main()
