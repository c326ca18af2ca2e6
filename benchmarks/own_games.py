"""Measures how well `alphazero` plays, with default settings, in games that mrl does not ship.

Usage: `python -m benchmarks.own_games NAME [FOLDER] [--minutes=M] [--jobs=N]`

A run that the folder already holds is reused. Seats alternate, and a draw counts as half a win.
"""

import argparse
import pathlib
import tempfile

from benchmarks import harness, opponents
from mrl.experiments import lib
from mrl.process import plugins

EXAMPLE = str(pathlib.Path(__file__).parents[1] / "examples/othello.py")
#: The environment, its settings, and the minutes of training on two slow cores.
GAMES = {
    "example": ("othello", {}, 10),
    "othello": ("openspiel:othello", {}, 20),
    "hex": ("openspiel:hex", {"board_size": 7}, 10),
    "pig": ("openspiel:pig", {}, 10),
    "2048": ("openspiel:2048", {}, 10),
    "chess": ("openspiel:chess", {}, 2),
    "three": ("openspiel:pig", {"players": 3, "winscore": 30}, 2),
}


def measure(name, run, jobs):
    env, config, _ = GAMES[name]

    def battle(others, games=200, simulations=200):
        fighters = [f"{run}:simulations={simulations}" if simulations else str(run), *others]
        results = lib.battle(env, fighters, games, env_config=config, seed=1, jobs=jobs)
        return results.fighters[0]

    def check_score(other, floor, games=200, simulations=200):
        own = battle([other], games, simulations)
        what = f"+{own.wins} ={own.draws} -{own.losses}; score"
        harness.check(what, (own.wins + own.draws / 2) / games, floor)

    if name == "example":
        check_score("mcts:simulations=1000", 0.75)
    elif name in ("othello", "hex"):
        check_score(opponents.MCTSBot(2000), 0.8 if name == "othello" else 0.9)
    elif name == "pig":
        check_score(opponents.OptimalPig(), 0.47, 5000, simulations=None)
    elif name == "2048":
        harness.check("mean score", battle([], simulations=50).mean_reward, 5000)
    elif name == "three":
        harness.check("first places against two random", battle(["random"] * 2, 201).win_rate, 0.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=GAMES)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    env, config, minutes = GAMES[options.name]
    plugins.load(EXAMPLE)
    with tempfile.TemporaryDirectory() as temporary:
        run = pathlib.Path(options.folder or temporary) / options.name
        if not run.exists():
            flags = [f"--env_config={key}={value}" for key, value in config.items()]
            flags += [f"--plugin={EXAMPLE}", f"--jobs={options.jobs}"]
            harness.self_play(env, run, f"--minutes={options.minutes or minutes}", *flags)
        measure(options.name, run, options.jobs)
    harness.finish()


if __name__ == "__main__":
    main()
