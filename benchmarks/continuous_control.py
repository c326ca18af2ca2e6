"""Measures the scores of DDPG and TD3 with their presets, and the speed of TD3.

Usage: `python -m benchmarks.continuous_control reacher | pendulum | speed PYTHON`

PYTHON is the interpreter of a separate virtual environment that has Stable-Baselines3.
"""

import itertools
import subprocess
import sys
import tempfile

import acme
import numpy as np

from benchmarks import harness
from mrl import agents, environments
from mrl.experiments import lib

UPDATES = 1000
PEER = f"""
import sys, time, stable_baselines3, torch
torch.set_num_threads(1)
model = stable_baselines3.TD3(
    "MlpPolicy", "Pendulum-v1", batch_size=128, learning_starts=2000, device="cpu",
    policy_kwargs={{"net_arch": [128, 128]}},
).learn(2000)
for _ in sys.stdin:
    started = time.process_time()
    model.train({UPDATES}, 128)
    print({UPDATES} / (time.process_time() - started), flush=True)
"""


def held(action):
    """Returns the mean score of 200 arms that repeat one action."""
    environment, actions = environments.make("reacher", seed=0, arms=200), np.tile(action, (200, 1))
    environment.reset()
    return sum(environment.step(actions).reward.mean() for _ in range(1000))


def reacher():
    rng = np.random.default_rng(0)
    constants = [np.zeros(4), *rng.uniform(-1, 1, (100, 4))]
    harness.check(
        "random", lib.evaluate("reacher", "random", num_episodes=5).mean_return, ceiling=3
    )
    scores = [held(action) for action in constants]
    harness.check("zero", scores[0], ceiling=3)
    harness.check("the best of 100 constant actions", max(scores), ceiling=3)
    for seed in range(3):
        with tempfile.TemporaryDirectory() as folder:
            run = lib.train(folder, "reacher", "ddpg", minutes=10, goal_score=30, seed=seed)
        what = (
            f"seed {seed}, {run.episodes} episodes in {run.seconds / 60:.1f} minutes: the last 100"
        )
        harness.check(what, run.train.mean_return * run.goal_reached, 30)


def pendulum():
    name = "gymnasium:Pendulum-v1"
    for agent, seed in itertools.product(("ddpg", "td3"), range(3)):
        with tempfile.TemporaryDirectory() as folder:
            run = lib.train(folder, name, agent, num_steps=20_000, eval_episodes=2, seed=seed)
            scores = lib.evaluate(name, f"{folder}:checkpoint=final", num_episodes=20, seed=seed)
        harness.check(f"{agent}, seed {seed}, {run.seconds:.0f} s", scores.mean_return, -200)


def speed(python):
    """Compares TD3's updates per second with those of Stable-Baselines3.

    Both sides sample from a replay buffer of 2,000 steps and update, without acting.
    """
    environment = environments.make("gymnasium:Pendulum-v1", seed=0)
    agent = agents.TD3(acme.make_environment_spec(environment), seed=0, min_replay_size=2000)
    loop = acme.EnvironmentLoop(environment, agent, logger=object(), should_update=False)
    for _ in range(10):
        loop.run_episode()

    def ours():
        agent._learner.updates = 1 - UPDATES
        agent.update()
        return agent._learner.updates - 1 + UPDATES

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([python, "-c", PEER], **pipes) as peer:
        rounds = []
        for _ in range(6):
            peer.stdin.write("\n")
            theirs = float(peer.stdout.readline())
            rounds.append((harness.rate(ours), theirs))
    mine, theirs = np.median(rounds[1:], 0)
    harness.check(
        f"updates a CPU-second: {mine:,.0f} against {theirs:,.0f}; ratio", mine / theirs, 2
    )


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
    harness.finish()
