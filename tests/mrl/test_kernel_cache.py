"""Kernels in new processes: cached, recompiled, bounds-checked and uncompiled."""

import pytest

PLAY = """
import sys
import numpy as np
from mrl import environments
for rows in map(int, sys.argv[1:]):
    game = environments.game("connectx", rows=rows, columns=9)
    states = game.start([0, 1])
    game.step(states, [[0, 0], [8, 8]])
    print(np.argwhere(states["cells"]).tolist(), end=" ")
print(sum(game.kernels.step.stats.cache_misses.values()))
"""
EVERY_KERNEL = """
from mrl import agents, environments, runs
boards = "mcts:simulations=30", "negamax:depth=2"
for name, config, (fighter, opponent) in [
    ("tictactoe", {}, boards),
    ("connectx", {"rows": 7, "columns": 8}, boards),
    ("connectx", {"rows": 7, "columns": 9}, boards),
    ("halite", {"episodeSteps": 25, "spawnCost": 0, "convertCost": 0}, ("random", "miner")),
    ("hungry_geese", {"min_food": 77, "episodeSteps": 15}, ("flood_fill", "greedy")),
    ("rps", {"signs": 5, "episodeSteps": 20}, ("history", "frequency")),
    ("mab", {"episodeSteps": 20}, ("random", "ucb")),
]:
    pool = [agents.fighter(each) for each in ("random", opponent)]
    environment = environments.make(name, seed=0, opponents=pool, switch_seats=0.5, **config)
    actor = agents.as_actor(agents.fighter(fighter), environment, seed=0)
    print(runs.evaluate(environment, actor, 2), environment.render())
    environment.reset()
    environment.view(0).states
    print(environment.step(10**6).reward)
"""


@pytest.mark.long
def test_kernels_cached_apart_work_together_and_survive_damage(python, tmp_path):
    def play(*rows):
        done = python("-c", PLAY, *rows, MRL_CACHE_DIR=str(tmp_path))
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    short, tall = "[[0, 7, 0], [1, 7, 8]]", "[[0, 19, 0], [1, 19, 8]]"
    assert play(8) == f"{short} 1"
    assert play(20) == f"{tall} 1"
    assert play(8, 20) == f"{short} {tall} 0"
    for suffix in ("nbc", "nbi"):
        for path in tmp_path.rglob(f"*.{suffix}"):
            path.write_bytes(path.read_bytes()[:100])
        assert play(8) == f"{short} 1"
    assert play(8) == f"{short} 0"


@pytest.mark.parametrize("setting", ["NUMBA_BOUNDSCHECK", "NUMBA_DISABLE_JIT"])
@pytest.mark.long
def test_checked_and_uncompiled_kernels_play_the_same_games(python, setting):
    done = python(
        "-W", "error::RuntimeWarning", "-c", EVERY_KERNEL, NUMBA_OPT="0", **{setting: "1"}
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout == python("-c", EVERY_KERNEL).stdout
