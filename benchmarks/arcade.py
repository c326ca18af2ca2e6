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
from mrl.learning import sgd

STEPS = 5_000_000
PONG_STEPS = {"dqn": 5700, "ppo": 5000}  # DQN starts to learn after 5,000.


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
    """Times the steps between the first update, which compiles, and the last."""
    step, learn = atari.AtariEnvironment.step, sgd.FusedSteps.learn
    steps, times = 0, {}

    def counted(*arguments):
        nonlocal steps
        steps += 1
        return step(*arguments)

    def timed(*arguments):
        errors = learn(*arguments)
        times[steps] = time.process_time()
        return errors

    schedule = {"num_steps": PONG_STEPS[agent], "eval_every": 10**6, "eval_episodes": 1}
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(atari.AtariEnvironment, "step", counted),
        mock.patch.object(sgd.FusedSteps, "learn", timed),
    ):
        lib.train(folder, "atari:Pong", agent, jobs=1, **schedule)
    first, *_, last = times
    harness.check(f"{agent}: steps a CPU-second", (last - first) / (times[last] - times[first]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    harness.check(f"{agent}: gigabytes at the peak", peak / 1e9, ceiling=4)


def main():
    name, *arguments = sys.argv[1:] or ["breakout"]
    {"breakout": breakout, "pong": pong}[name](*arguments)
    harness.finish()


if __name__ == "__main__":
    main()
