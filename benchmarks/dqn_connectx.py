"""Measures DQN's win rate against `random` after two minutes of training on ConnectX.

The final weights play 2,000 games in each seat.
"""

import tempfile

from benchmarks import harness
from mrl.experiments import lib


def main():
    for seed in range(3):
        with tempfile.TemporaryDirectory() as folder:
            summary = lib.train(
                folder, "connectx", "dqn", opponents=["random"], minutes=2, seed=seed
            )
            for seat in range(2):
                scores = lib.evaluate(
                    "connectx",
                    f"{folder}:checkpoint=final",
                    num_episodes=2000,
                    env_config={"switch_seats": seat, "illegal": "raise"},
                    seed=seed,
                )
                what = f"seed {seed}, {summary.steps:,} steps, seat {seat}, no illegal move: wins"
                harness.check(what, scores.win_rate, 0.95)
    harness.finish()


if __name__ == "__main__":
    main()
