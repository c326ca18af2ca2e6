"""Writes Connect Four positions with the exact score of each move, as solved by BitBully.

Usage: `python -m benchmarks.solved_positions FILE [COUNT]`

Each position is taken at a random move of a separate game between two small searches.
"""

import json
import sys

import bitbully
import numpy as np

from mrl import agents, environments

FULL = -99


def move_lists(count, seed, earliest):
    """Yields the moves that lead to `count` different positions, each with its board."""
    rng, seen = np.random.default_rng(seed), set()
    table = environments.make("connectx").table
    while len(seen) < count:
        fighter = agents.fighter("mcts", simulations=int(rng.choice([8, 16, 32, 64, 128])))
        table.start(0)
        moves, boards = [], []
        while acting := table.acting():
            boards.append(tuple(table.game.board(table.states[0]).ravel().tolist()))
            moves.append(int(fighter.act(table.view(acting[0], int(rng.integers(2**63))))[0]))
            table.play([moves[-1]] * 2)
        ply = rng.integers(len(moves))
        if ply >= earliest and boards[ply] not in seen:
            seen.add(boards[ply])
            yield moves[:ply], boards[ply]


def write(path, count=1000, seed=0, earliest=0):
    solver = bitbully.BitBully(opening_book="12-ply-dist")
    with open(path, "w", encoding="utf-8") as file:
        for moves, board in move_lists(count, seed, earliest):
            found = solver.score_all_moves(bitbully.Board(moves or None))
            scores = [found.get(column, FULL) for column in range(7)]
            print(
                json.dumps({"board": board, "score": max(scores), "move score": scores}), file=file
            )


if __name__ == "__main__":
    write(sys.argv[1], *map(int, sys.argv[2:]))
