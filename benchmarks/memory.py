"""Trains PPO with `memory=gru`, and no other setting, on two of POPGym's tasks.

Usage: `python -m benchmarks.memory FOLDER [TASK ...]`. It continues any runs in the folder. The
last weights after two million steps play 200 new episodes, whose best return is 1.
"""

import pathlib
import sys

from benchmarks import harness
from mrl.experiments import lib


def main(folder, *tasks):
    for task in tasks or ("RepeatFirstEasy", "PositionOnlyCartPoleEasy"):
        name, run = f"gymnasium:popgym:popgym-{task}-v0", pathlib.Path(folder, task)
        options = {"agent_config": {"memory": "gru"}, "num_steps": 2_000_000, "eval_episodes": 10}
        lib.train(run, name, "ppo", seed=0, jobs=1, resume=run.exists(), **options)
        scores = lib.evaluate(name, f"{run}:checkpoint=final", num_episodes=200, seed=1)
        harness.check(f"{task}: mean return", scores.mean_return, 0.95)
    harness.finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
