"""Measures how well `alphazero` plays the built-in games with its presets.

Usage: `python -m benchmarks.self_play GAME [FOLDER [FILE]]`

A run that the folder already holds is reused. connectx trains for 20 minutes in one process. The
budget of hungry_geese is the steps that two cores of a 2 GHz Xeon play in an hour. FILE holds
solved positions for connectx, or is a real submission to play against in hungry_geese.
"""

import pathlib
import sys
import tempfile

import numpy as np

from benchmarks import harness, solved_positions
from mrl import agents, environments, search
from mrl.environments import native
from mrl.environments.adapters import kaggle
from mrl.experiments import lib
from tests import matrix_game

BUDGETS = {
    "tictactoe": ["--num_steps=800000"],
    "connectx": ["--minutes=20", "--jobs=1"],
    "hungry_geese": ["--num_steps=6200000"],
}


def tictactoe(run):
    """Checks that the run never loses, by trying every possible reply to its moves."""
    game, fighter = environments.game("tictactoe"), agents.fighter(run)
    for seat in range(2):
        states, games, losses = game.start(0), 0, 0
        while len(states):
            if states["step"][0] % 2 == seat:
                seats, seeds = np.full(len(states), seat), np.arange(len(states), dtype="u8")
                moves = fighter.act(native.GameViews(native.seating(game), states, seats, seeds))
            else:
                places, moves = np.nonzero(game.legal(states, 1 - seat))
                states = states[places]
            game.step(states, np.c_[moves, moves])
            games, losses = (
                games + states["over"].sum(),
                losses + (states["scores"][:, seat] < 0).sum(),
            )
            states = states[~states["over"]]
        harness.check(f"seat {seat}: losses in all {games} possible games", losses, ceiling=0)


def connectx(run, *positions):
    for path in positions:  # Kaggle's refmoves1k.
        grades = lib.grade(path, f"{run}:simulations=800,checkpoint=final")
        harness.check(f"{path}: perfect moves", grades.perfect, 0.91)
        harness.check(f"{path}: good moves", grades.good, 0.988)
    solved_positions.write(path := run.parent / "solved.jsonl", 1000, seed=2)
    for fighter in "random", "negamax", f"{run}:simulations=0":
        print(fighter.removeprefix(str(run)), lib.grade(path, fighter))
    grades = lib.grade(path, f"{run}:simulations=800")
    harness.check("perfect moves", grades.perfect, 0.76)
    harness.check("good moves", grades.good, 0.94)
    lib.export(run, bot := run.parent / "submission.py", rehearse=False, overwrite=True)
    game = environments.game("connectx")
    played = [kaggle.rehearse(bot, game, seed % 2, "negamax", seed) for seed in range(20)]
    harness.check("wins of 20 against Kaggle's negamax", sum(g.reward == 1 for g in played), 19)
    harness.check(
        "games that it did not finish", sum(g.status != "DONE" for g in played), ceiling=0
    )
    first, longest = played[0].first_seconds, max(each.longest_seconds for each in played)
    print(f"the first move took {first:.1f} s, and the longest after it {longest:.2f} s")


def hungry_geese(run, *bots):
    for bot in bots:
        lineup = [f"{run}:simulations=3000", *[bot] * 3]
        print(own := lib.battle("hungry_geese", lineup, 100, jobs=2).fighters[0])
        harness.check(f"sole first against three {bot}", own.win_rate, 0.7)
    for opponent, floor in ("kaggle:greedy", 0.85), ("flood_fill", 0.5):
        for fighter, least in (f"{run}:simulations=0", None), (str(run), floor):
            results = lib.battle("hungry_geese", [fighter, *[opponent] * 3], 200, jobs=2)
            what = f"{'search' if least else 'bare policy'}: first against three {opponent}"
            harness.check(what, results.fighters[0].win_rate, least)


def rock_pays_double():
    """Checks that the search finds the equilibrium of rock-paper-scissors with uneven payoffs."""
    game = matrix_game.make()
    plans = search.plan(game, game.start(range(100)), num_simulations=30_000, seed=0)
    error = np.abs(plans.policies - [0.25, 0.5, 0.25]).max()
    harness.check("the largest distance from the equilibrium in 100 searches", error, ceiling=0.05)


def main(name, folder=None, *paths):
    with tempfile.TemporaryDirectory() as temporary:
        run = pathlib.Path(folder or temporary) / name
        if not run.exists():
            harness.self_play(name, run, *BUDGETS[name])
        globals()[name](run, *paths)
    if name == "tictactoe":
        rock_pays_double()
    harness.finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
