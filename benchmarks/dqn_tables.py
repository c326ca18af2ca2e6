"""Scores DQN's final weights after 150,000 steps on two of Gymnasium's tabular tasks.

Usage: `python -m benchmarks.dqn_tables [SEED ...]`
"""

import sys
import tempfile
import time

from benchmarks import harness
from mrl.experiments import lib

TASKS = [("FrozenLake-v1", {"is_slippery": False}, 1.0), ("Taxi-v3", {}, 7.0)]


def main(seeds):
    for seed in seeds:
        for name, config, floor in TASKS:
            env, started = f"gymnasium:{name}", time.process_time()
            with tempfile.TemporaryDirectory() as folder:
                lib.train(folder, env, "dqn", env_config=config, num_steps=150_000, seed=seed)
                seconds, fighter = time.process_time() - started, f"{folder}:checkpoint=final"
                scores = lib.evaluate(env, fighter, env_config=config, num_episodes=1000, seed=seed)
            what = f"{name}, seed {seed}, {seconds:.0f} CPU-seconds: mean return"
            harness.check(what, scores.mean_return, floor)
    harness.finish()


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or range(3))
