"""Compares PPO's speed on CartPole with that of Stable-Baselines3.

Usage: `python -m benchmarks.ppo_speed PYTHON`, where PYTHON has Stable-Baselines3 installed.

Both use the defaults of Stable-Baselines3: two 64×64 tanh MLPs, 2,048 steps per batch, and ten
epochs of minibatches of 64. The time includes acting, the environment and learning.
"""

import functools
import subprocess
import sys

import numpy as np
from acme.utils import counting

from benchmarks import harness
from mrl import agents, environments
from mrl.process import workers

PEER = """
import sys, time, stable_baselines3, torch
torch.set_num_threads(1)
model = stable_baselines3.PPO("MlpPolicy", "CartPole-v1", device="cpu", seed=0)
for _ in sys.stdin:
    started = time.process_time()
    model.learn(4096, reset_num_timesteps=False)
    print(4096 / (time.process_time() - started), flush=True)
"""


def main(python):
    make = functools.partial(environments.make, "gymnasium:CartPole-v1")
    agent, counter = agents.PPO(make(), seed=0, batch_size=64), counting.Counter()
    loop = agent.loop(make(), counter, workers.Workers(), make)

    def ours():
        before = counter.get_counts().get("steps", 0)
        return [loop.run_episode() for _ in range(6)][-1]["steps"] - before

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([python, "-c", PEER], **pipes) as peer:
        rounds = []
        for _ in range(6):
            peer.stdin.write("\n")
            theirs = float(peer.stdout.readline())
            rounds.append((harness.rate(ours), theirs))
    mine, theirs = np.median(rounds[1:], 0)
    harness.check(f"steps a CPU-second: {mine:,.0f} against {theirs:,.0f}; ratio", mine / theirs, 5)
    harness.finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
