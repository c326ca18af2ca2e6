"""Compares the marks in reviews of Connect Four games with the verdicts of BitBully, a solver.

Usage: `python -m benchmarks.reviews [RUN]`

Without a run, it first trains one for ten minutes. A move *throws* if the solver finds a win before
it and none after, or a draw before it and a loss after.
"""

from benchmarks import harness  # isort: skip

import sys
import tempfile
import time

import bitbully
import numpy as np

from mrl import agents, environments
from mrl.experiments import lib

GAMES, OPENING_MOVES = 200, 2


def games(players, seed):
    """Yields episodes between two random choices from `players`, each with its list of columns."""
    rng, table = np.random.default_rng(seed), environments.make("connectx", record=True).table
    fighters, opener = list(map(agents.fighter, players)), agents.fighter("random")
    for _ in range(GAMES):
        pair, moves = rng.choice(len(fighters), 2), []
        table.start(0)
        while acting := table.acting():
            fighter = opener if len(moves) < OPENING_MOVES else fighters[pair[acting[0]]]
            moves.append(int(fighter.act(table.view(acting[0], int(rng.integers(2**63))))[0]))
            table.play([moves[-1]] * 2)
        yield table.episode(), moves


def throws(solver, moves):
    """Returns whether each move of a game throws away a win or a draw."""
    boards = [bitbully.Board(moves[:ply] or None) for ply in range(len(moves) + 1)]
    last = -1 if boards[-1].has_win() else 0
    results = np.sign([*map(solver.mtdf, boards[:-1]), last])  # Each is for the seat to move.
    return -results[1:] < results[:-1]


def fields(run):
    """Returns the players of each set of games."""
    return {
        "amateurs": ["negamax", *(f"mcts:simulations={count}" for count in (30, 100, 1000))],
        "the run, weakened": [f"{run}:simulations={count}" for count in (0, 8, 32)],
    }


def main(run):
    solver, judge = bitbully.BitBully(opening_book="12-ply-dist"), agents.fighter(run)
    for name, players in fields(run).items():
        thrown, marked, seconds = [], [], 0.0
        for episode, moves in games(players, seed=0):
            thrown += list(throws(solver, moves))
            started = time.process_time()
            marked += [grade.mark is not None for grade in lib.review(episode, judge)]
            seconds += time.process_time() - started
        thrown, marked = np.array(thrown), np.array(marked)
        print(f"{name}: {len(thrown):,} moves, {thrown.sum()} thrown, {marked.sum()} marked")
        harness.check("share of the thrown moves that are marked", marked[thrown].mean(), 0.8)
        harness.check("share of the marks that are on such moves", thrown[marked].mean(), 0.8)
        harness.check("CPU-seconds for a game's review", seconds / GAMES)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        if len(sys.argv) < 2:
            harness.self_play("connectx", folder, "--minutes=10")
        main(sys.argv[1] if len(sys.argv) > 1 else folder)
    harness.finish()
