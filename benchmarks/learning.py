"""Trains each agent with its presets on up to five seeds, and checks the scores.

Usage: `python -m benchmarks.learning FOLDER [NAME ...]`, where each NAME is a key of `RUNS`.

Finished runs in the folder are reused. Each run's best checkpoint then plays 100 new episodes, or
500 of `simple_spread`. A NAME that is an agent's name also redraws the curve on that agent's page.
`hopper` needs `pip install mujoco`.
"""

import pathlib
import sys

import numpy as np

from benchmarks import harness
from mrl.experiments import lib
from mrl.reports import groups, stored

PAGES = pathlib.Path(__file__).parents[1] / "docs/agents"
SPREAD = "pettingzoo:simple_spread_v4"
#: The environment, the agent, the steps, the number of seeds, and the lowest acceptable return.
RUNS = {
    "dqn": ("gymnasium:CartPole-v1", "dqn", 150_000, 5, 475),
    "ppo_cartpole": ("gymnasium:CartPole-v1", "ppo", 150_000, 5, 475),
    "ppo": ("gymnasium:Pendulum-v1", "ppo", 200_000, 5, -200),
    "hopper": ("gymnasium:Hopper-v5", "ppo", 1_000_000, 5, None),
    "generalist": ("gymnasium:MountainCar-v0", "generalist", 200_000, 3, -130),
    "generalist_cartpole": ("gymnasium:CartPole-v1", "generalist", 200_000, 3, 475),
    "boot_dqn": ("bsuite:deep_sea/0", "boot_dqn", 5000, 3, None),
    "recurrent_dqn": ("bsuite:memory_len/4", "recurrent_dqn", 4000, 3, None),
    "mcts": ("bsuite:catch/0", "mcts", 2000, 3, None),
    "alphazero": ("connectx", "alphazero", 300_000, 1, None),
    "muzero": ("gymnasium:Acrobot-v1", "muzero", 50_000, 5, -100),
    "ddpg": ("gymnasium:Pendulum-v1", "ddpg", 20_000, 3, -200),
    "td3": ("gymnasium:Pendulum-v1", "td3", 20_000, 3, -200),
    "sac": ("gymnasium:Pendulum-v1", "sac", 15_000, 5, -170),
    "mappo": (SPREAD, "mappo", 103_000, 1, None),
    "qmix": (SPREAD, "qmix", 80_000, 1, None),
}


def measure(folder, name, jobs=None):
    env, agent, steps, seeds, floor = RUNS[name]
    found = lib.sweep(folder / name, env, agent, seeds=range(seeds), num_steps=steps, jobs=jobs)
    (group,), paths = found["groups"], sorted(folder.glob(f"{name}/runs/*/{agent}/seed_*"))
    runs = list(map(stored.Run, paths))
    print(
        name, group, found["failed"], f"{np.mean([x.test.seconds.max() for x in runs]):.0f} s a run"
    )
    if name == "hopper":
        harness.check("the interquartile mean of the last tests", group["iqm"], 2000)
    elif name != "alphazero":
        for path in paths:
            episodes = 500 if env == SPREAD else 100
            scores = lib.evaluate(env, path, num_episodes=episodes, seed=1)
            harness.check(f"{name}, {path.name}", scores.mean_return, floor)
    if name == agent:
        (PAGES / f"{agent}.svg").write_text(groups.content(groups.of(runs))[1][0].charts[0])


if __name__ == "__main__":
    for each in sys.argv[2:] or RUNS:
        measure(pathlib.Path(sys.argv[1]), each)
    harness.finish()
