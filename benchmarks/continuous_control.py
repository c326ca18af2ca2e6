"""Measures the scores of DDPG, TD3 and SAC with their presets, and the speed of TD3 and SAC.

Usage: `python -m benchmarks.continuous_control reacher | pendulum | sac | speed PYTHON [td3 | sac]`

PYTHON is the interpreter of a separate virtual environment that has Stable-Baselines3. HalfCheetah
needs `pip install 'gymnasium[mujoco]'`.
"""

import itertools
import json
import subprocess
import sys
import tempfile

import acme
import numpy as np
from acme.utils import loggers

from benchmarks import harness
from mrl import agents, environments, interfaces
from mrl.experiments import lib

UPDATES = 1000
SPEED_TASKS = {"td3": "Pendulum-v1", "sac": "HalfCheetah-v5"}
PEER = f"""
import json, sys, time, stable_baselines3, torch
torch.set_num_threads(1)
agent, task, layers, critics, batch_size = json.loads(sys.argv[1])
model = getattr(stable_baselines3, agent.upper())(
    "MlpPolicy", task, batch_size=batch_size, learning_starts=2000, device="cpu",
    policy_kwargs={{"net_arch": layers, "n_critics": critics}},
).learn(2000)
for _ in sys.stdin:
    started = time.process_time()
    model.train({UPDATES}, batch_size)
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


def sac():
    for name, steps, seeds in ("Pendulum-v1", 15_000, 5), ("HalfCheetah-v5", 100_000, 3):
        returns = []
        for seed in range(seeds):
            with tempfile.TemporaryDirectory() as folder:
                env, final = f"gymnasium:{name}", f"{folder}:checkpoint=final"
                run = lib.train(folder, env, "sac", num_steps=steps, eval_episodes=2, seed=seed)
                returns.append(lib.evaluate(env, final, num_episodes=100, seed=seed).mean_return)
            floor = -170 if name == "Pendulum-v1" else None
            harness.check(f"{name}, seed {seed}, {run.seconds:.0f} s", returns[-1], floor)
    harness.check("HalfCheetah-v5, the mean", np.mean(returns), 5500)


def speed(python, name="td3"):
    """Compares updates per second with Stable-Baselines3's, on the same networks and batches.

    Both sides sample from a replay buffer of 2,000 steps and update, without acting.
    """
    environment = environments.make(f"gymnasium:{SPEED_TASKS[name]}", seed=0)
    seating = interfaces.Seating.of(environment)
    config = getattr(agents, name.upper()).Config.tuned(seating, {"min_replay_size": 2000})
    agent = config.build(seating, environment, seed=0)
    acme.EnvironmentLoop(environment, agent, logger=loggers.NoOpLogger(), should_update=False).run(
        num_steps=2000
    )
    counter, sizes = (
        agent._learner.counter,
        [config.hidden_sizes, config.critics, config.batch_size],
    )
    arguments = json.dumps([name, SPEED_TASKS[name], *sizes])

    def ours():
        counter.updates = -UPDATES
        agent.update()
        return counter.updates + UPDATES

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([python, "-c", PEER, arguments], **pipes) as peer:
        rounds = []
        for _ in range(6):
            peer.stdin.write("\n")
            theirs = float(peer.stdout.readline())
            rounds.append((harness.rate(ours), theirs))
    mine, theirs = np.median(rounds[1:], 0)
    harness.check(
        f"updates a CPU-second: {mine:,.0f} against {theirs:,.0f}; ratio", mine / theirs, 3
    )


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
    harness.finish()
