"""Measures PPO's speed, with acting, the environment and learning all included.

Usage: `python -m benchmarks.ppo_speed NAME [ARGUMENT ...]`, where NAME is one of:

- `cartpole SB3 REJAX` compares with the peers, given a Python that has Stable-Baselines3 and one
  that has rejax. All use the defaults of Stable-Baselines3: two 64×64 tanh MLPs, 2,048 steps per
  batch, and ten epochs of minibatches of 64. rejax has as many environments as mrl.
- `connectx` trains the preset against `random` for two million steps, and then tests it.
"""

import contextlib
import functools
import subprocess
import sys

import numpy as np
from acme.utils import counting

from benchmarks import harness
from mrl import agents, environments, runs
from mrl.agents.ppo import kernel
from mrl.inference import frozen
from mrl.process import workers

STABLE_BASELINES = """
import stable_baselines3, torch
torch.set_num_threads(1)
model = stable_baselines3.PPO("MlpPolicy", "CartPole-v1", device="cpu", seed=0)
def work():
    model.learn(2048, reset_num_timesteps=False)
    return 2048
"""
REJAX = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # XLA then starts no idle threads.
import jax, rejax
ppo = rejax.PPO.create(
    env="CartPole-v1", num_envs=64, num_steps=32, num_epochs=10, num_minibatches=32,
    learning_rate=1e-3, normalize_observations=True, agent_kwargs={"activation": "tanh"},
)
state = ppo.init_state(jax.random.PRNGKey(0))
train = jax.jit(lambda x: jax.lax.fori_loop(0, 10, lambda _, x: ppo.train_iteration(x), x))
def work():
    global state
    state = jax.block_until_ready(train(state))
    return 10 * 2048
"""
ON_REQUEST = """
import sys, time
for _ in sys.stdin:
    started = time.process_time()
    print(work() / (time.process_time() - started), flush=True)
"""


def learner(make, kind=agents.PPO, **settings):
    """Returns a PPO agent, and a function that trains it for about so many steps."""
    agent, counter = kind(make(), seed=0, **settings), counting.Counter()
    loop = agent.loop(make(), counter, workers.Workers(), make)

    def train(steps):
        before = now = counter.get_counts().get("steps", 0)
        while now < before + steps:
            now = loop.run_episode()["steps"]
        return now - before

    return agent, train


@contextlib.contextmanager
def shares_of_the_network():
    with (
        harness.share_of("the update's kernel", kernel, "_learn"),
        harness.share_of("the networks that act and estimate", frozen.FrozenGraph, "__call__"),
    ):
        yield


def cartpole(*pythons):
    _, train = learner(functools.partial(environments.make, "gymnasium:CartPole-v1"), batch_size=64)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with contextlib.ExitStack() as stack:
        peers = [
            stack.enter_context(subprocess.Popen([python, "-c", script + ON_REQUEST], **pipes))
            for python, script in zip(pythons, (STABLE_BASELINES, REJAX), strict=True)
        ]

        def rate_of(peer):
            peer.stdin.write("\n")
            return float(peer.stdout.readline())

        rounds = [(harness.rate(lambda: train(30_000)), *map(rate_of, peers)) for _ in range(7)]
    ours, *theirs = np.median(rounds[2:], 0)
    for name, rate, floor in zip(("Stable-Baselines3", "rejax"), theirs, (35, 1)):
        harness.check(
            f"steps a CPU-second: {ours:,.0f} against {name}'s {rate:,.0f};", ours / rate, floor
        )
    with shares_of_the_network():
        train(60_000)


def connectx():
    make = functools.partial(environments.make, "connectx", opponents="random", switch_seats=0.5)
    agent, train = learner(make)
    first = train(1)  # This loads the kernels.
    with shares_of_the_network():
        harness.check("steps a CPU-second", harness.rate(lambda: train(2e6 - first)), 50_000)
    environment = make(seed=1)
    scores = runs.evaluate(environment, agent.evaluator(environment, 0), 4000)
    harness.check("share of 4,000 games won, from both seats", scores.win_rate, 0.97)


if __name__ == "__main__":
    {"cartpole": cartpole, "connectx": connectx}[sys.argv[1]](*sys.argv[2:])
    harness.finish()
