"""Checks that the native games match Kaggle's engine at every step.

Usage: `python -m benchmarks.exactness [GAME ...]`

It plays 1,000 games of each, and 100 of Halite. Moves are scripted or random, and every fourth game
includes invalid actions. Kaggle's engine needs seconds for a full game of RPS or MAB, so only one
in twenty of those games has the full length. `planets`, the example's rules for planet_wars, plays
100 games as `mrl check` does.
"""

import sys

import mrl
from benchmarks import harness
from mrl import environments
from mrl.environments.adapters.kaggle import comparing
from mrl.experiments import lib
from tests import differential

ODD = {
    "connectx": [{"rows": 9, "columns": 10, "inarow": 5}, {"rows": 4, "columns": 5, "inarow": 3}],
    "halite": [
        {"size": 11, "players": 2, "moveCost": 0.05},
        {"size": 6, "spawnCost": 50, "regenRate": 0.1},
    ],
    "hungry_geese": [
        {"rows": 5, "columns": 5, "players": 8, "min_food": 6},
        {"hunger_rate": 5, "max_length": 4},
    ],
    "rps": [{"signs": 5, "tieRewardThreshold": 3}, {"signs": 4}],
    "mab": [{"players": 5, "banditCount": 4, "decayRate": 0.83}, {"sampleResolution": 3}],
}


def planets():
    lib.load_plugin("mrl.examples.planet_wars")
    game, steps, mismatches = environments.game("planets"), 0, 0
    for seed in range(100):
        try:
            steps += sum(1 for _ in comparing.play(game, seed))
        except mrl.UsageError as error:
            mismatches += 1
            print(error)
    harness.check(f"planets: 100 games, {steps:,} steps; mismatches", mismatches, ceiling=0)


def main():
    for name in sys.argv[1:] or [*ODD, "planets"]:
        if name == "planets":
            planets()
            continue
        games, steps, mismatches = 100 if name == "halite" else 1000, 0, 0
        for seed in range(games):
            config = dict([{}, *ODD[name]][seed % 3])
            if name in ("rps", "mab") and seed % 20:
                config["episodeSteps"] = 50
            try:
                record = differential.play(
                    name, config, seed, nonsense=0.01 * (seed % 4 == 3), noise=0.02
                )
                steps += len(record["steps"]) - 1
            except AssertionError:
                mismatches += 1
                print(f"{name} {config} differs with seed {seed}")
        harness.check(
            f"{name}: {games:,} games, {steps:,} steps; mismatches", mismatches, ceiling=0
        )
    harness.finish()


if __name__ == "__main__":
    main()
