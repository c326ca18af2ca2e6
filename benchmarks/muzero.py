"""Measures how well `muzero` plays with its presets, and how much its search adds.

Usage: `python -m benchmarks.muzero TASK [FOLDER [FILE]]`

Each run has one process, and its last checkpoint plays fresh episodes. A run that the folder holds
is resumed or reused. FILE holds solved positions for `connectx`. `lunar_lander` needs
`pip install box2d`.
"""

import functools
import pathlib
import sys
import tempfile

import numpy as np

from benchmarks import harness, self_play
from mrl import agents, runs
from mrl.agents.muzero import testing
from mrl.experiments import lib
from mrl.experiments.lib import seats

#: Each task's environment, budget, number of seeds, and episodes for each measured score.
TASKS = {
    "cartpole": ("gymnasium:CartPole-v1", {"num_steps": 20_000}, 5, 50),
    "acrobot": ("gymnasium:Acrobot-v1", {"num_steps": 50_000}, 5, 50),
    "lunar_lander": ("gymnasium:LunarLander-v3", {"num_steps": 250_000}, 3, 100),
    "breakout": ("minatar:breakout", {"num_steps": 500_000}, 3, 256),
    "2048": ("openspiel:2048", {"num_steps": 2_000_000}, 1, 200),
    "tictactoe": ("tictactoe", {"minutes": 5}, 1, 0),
    "connectx": ("connectx", {"minutes": 60}, 1, 400),
}
FLOORS = {"cartpole": 475, "acrobot": -100, "lunar_lander": 200, "breakout": 15, "2048": 15_000}
FRESH = 2**40  # A seed that no run has trained or been tested on.


def trained(folder, env, budget, seed):
    """Returns the fighter's name for a run's last checkpoint, once the run is finished."""
    if not runs.RunFolder(folder).checkpoint_path("final").exists():
        options = {"resume": folder.exists(), "seed": seed, "jobs": 1, **budget}
        summary = lib.train(folder, env, "muzero", **options)
        print(f"seed {seed}: {summary.steps:,} steps in {summary.seconds / 60:.1f} minutes")
    return f"{folder}:checkpoint=final"


def score(env, fighter, episodes, opponents=()):
    factory = seats.SeatFactory(env, opponents)
    player = agents.fighter(fighter).portable(factory.seating)
    return testing.play(player, factory, episodes, FRESH)


def search_gain(play, fighters, floor):
    """Checks that the 95% interval of the gain from searching lies above `floor`, over all runs."""
    gains, variances = [], []
    for fighter in fighters:
        pair = play(fighter), play(f"{fighter},simulations=0")
        print(f"with search {pair[0]}; without {pair[1]}", flush=True)
        gains.append(pair[0].mean_return - pair[1].mean_return)
        variances.append(sum(x.std_return**2 / (x.episodes - 1) for x in pair))
    half_width = 1.96 * np.sqrt(np.sum(variances)) / len(gains)
    what = f"the search gains {np.mean(gains):.3f}, and at least"
    harness.check(what, np.mean(gains) - half_width, floor)


def connectx(fighter, episodes, *positions):
    for path in positions:  # Kaggle's refmoves1k.
        print("without search", lib.grade(path, f"{fighter},simulations=0"))
        print("with search", grades := lib.grade(path, f"{fighter},simulations=200"))
        harness.check(f"{path}: good moves", grades.good, 0.93)
    play = functools.cache(lambda name: score("connectx", name, episodes, ["negamax"]))
    harness.check("wins against negamax", play(fighter).win_rate, 0.75)
    search_gain(play, [fighter], 0)


def main(task, folder=None, *paths):
    env, budget, seeds, episodes = TASKS[task]
    with tempfile.TemporaryDirectory() as temporary:
        root = pathlib.Path(folder or temporary) / task
        fighters = [trained(root / f"seed_{x}", env, budget, x) for x in range(seeds)]
        if task == "tictactoe":
            self_play.tictactoe(fighters[0])
        elif task == "connectx":
            connectx(fighters[0], episodes, *paths)
        else:
            play = functools.cache(lambda name: score(env, name, episodes))
            means = [play(fighter).mean_return for fighter in fighters]
            if seeds == 5:
                harness.check("the second worst seed's mean", sorted(means)[1], FLOORS[task])
            else:
                harness.check("the mean over seeds", np.mean(means), FLOORS[task])
            search_gain(play, fighters, 0 if task in ("breakout", "2048") else None)
    harness.finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
