"""Measures PPO's score and speed on MinAtar's Breakout, or DQN's and PPO's speed on Pong.

`python -m benchmarks.arcade breakout` trains three seeds for 5 million steps each, and plays 200
fresh episodes with each one's final weights. `python -m benchmarks.arcade pong dqn` and `pong ppo`
train briefly. All use the presets, in one process.
"""

import resource
import statistics
import sys
import tempfile
import time
from unittest import mock

from benchmarks import harness
from mrl.environments.adapters import atari
from mrl.experiments import lib

STEPS = 5_000_000
# The emulator's steps between which each agent is timed on Pong. By the first it has played its
# trial episode, has compiled its update, and is learning.
PONG_STEPS = {"dqn": (6200, 7224), "ppo": (4000, 8096)}


def breakout():
    means = []
    for seed in range(3):
        with tempfile.TemporaryDirectory() as folder:
            started = time.process_time()
            summary = lib.train(
                folder, "minatar:breakout", "ppo", num_steps=STEPS, seed=seed, jobs=1
            )
            rate = summary.steps / (time.process_time() - started)
            harness.check(f"seed {seed}: steps a CPU-second, with start and tests", rate, 10_000)
            final = f"{folder}:checkpoint=final"
            scores = lib.evaluate("minatar:breakout", final, num_episodes=200, seed=1000 + seed)
            harness.check(f"seed {seed}: mean return", scores.mean_return)
            means.append(scores.mean_return)
    harness.check("mean of the three seeds", statistics.mean(means), 17)


def pong(agent):
    (first, last), step, times = PONG_STEPS[agent], atari.AtariEnvironment.step, []

    def timed(environment, action):
        times.append(time.process_time())
        return step(environment, action)

    # The trial episode before training has more than 700 steps.
    schedule = {"num_steps": last - 700, "eval_every": 10 * last, "eval_episodes": 1}
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(atari.AtariEnvironment, "step", timed),
    ):
        lib.train(folder, "atari:Pong", agent, jobs=1, **schedule)
    harness.check(f"{agent}: steps a CPU-second", (last - first) / (times[last] - times[first]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    harness.check(f"{agent}: gigabytes at the peak", peak / 1e9, ceiling=4)


def main():
    name, *arguments = sys.argv[1:] or ["breakout"]
    {"breakout": breakout, "pong": pong}[name](*arguments)
    harness.finish()


if __name__ == "__main__":
    main()
