"""Measures the scores of MAPPO and QMIX with their presets, and MAPPO's speed.

Usage: `python -m benchmarks.teams NAME [FOLDER]`, where NAME is a key of `RUNS`, or `rate`;
or `python -m benchmarks.teams halite [RUN]`.

A run that the folder already holds is reused. The scores are those of the best checkpoint, on new
episodes.
"""

import functools
import pathlib
import sys
import tempfile
import time

import numpy as np
import pandas as pd

from benchmarks import harness, ppo_speed
from mrl import agents, environments, runs
from mrl.experiments import lib
from mrl.process import workers

SPREAD, KEEPER = "pettingzoo:simple_spread_v4", "football:academy_3_vs_1_with_keeper"
RUNS = {
    "empty_goal": ("football:academy_empty_goal_close", "mappo", {}, {"num_steps": 20_000}),
    "keeper": (KEEPER, "mappo", {"players": 3}, {"num_steps": 400_000}),
    "spread_mappo": (SPREAD, "mappo", {}, {"minutes": 10}),
    "spread_qmix": (SPREAD, "qmix", {}, {"minutes": 10}),
}


def measure(name, run):
    env, agent, config, budget = RUNS[name]
    if not run.exists():
        lib.train(run, env, agent, env_config=config, show_progress=True, **budget)
    print(pd.read_csv(run / "test.csv")[["steps", "seconds", "mean_return", "win_rate"]])
    evaluate = functools.partial(lib.evaluate, env, env_config=config, seed=1)
    if env == SPREAD:
        ours, random = (evaluate(f, num_episodes=500).mean_return for f in (run, "random"))
        harness.check(
            f"{ours:.1f} against random's {random:.1f}: less cost", 1 - ours / random, 0.25
        )
    else:
        wins = evaluate(run, num_episodes=200).win_rate
        harness.check("wins of 200", wins, 0.95 if name == "empty_goal" else 0.6)


def bare_engine():
    """Returns a worker that steps the football engine at random, and returns steps per second."""
    from gfootball.env import config, football_env

    values = {"level": KEEPER.partition(":")[2], "players": ["agent:left_players=3"]}
    engine, rng = football_env.FootballEnv(config.Config(values)), np.random.default_rng(0)

    def play(seconds):
        started, steps = time.monotonic(), 0
        while time.monotonic() < started + seconds:
            steps += 1
            if engine.step(rng.integers(19, size=3))[2]:
                engine.reset()
        return steps / seconds

    return play


def rate(run):
    """Compares MAPPO's steps per second in training with those of the bare football engine.

    Both sides use every core. MAPPO is timed from its third batch on, without tests.
    """
    theirs = sum(
        workers.results(bare_engine, [30] * workers.cores(), workers.Workers(workers.cores()))
    )
    options = {"env_config": {"players": 3}, "eval_episodes": 1, "eval_every": 10**9}
    lib.train(run, KEEPER, "mappo", minutes=1.2, **options)
    log = pd.read_csv(run / "train.csv")[2:]
    ours = np.polyfit(log.seconds, log.steps, 1)[0]
    harness.check(f"steps a second: {ours:.0f} against {theirs:.0f}; ratio", ours / theirs, 0.8)


def halite(trained=None):
    """Measures MAPPO's seat-steps per CPU-second in Halite, with learning and the opponents.

    A step costs more as the fleet grows, so training starts from the run `trained` if one is given.
    """
    for opponent in "random", "miner":
        make = functools.partial(environments.make, "halite", opponents=agents.fighter(opponent))
        agent, train = ppo_speed.learner(make, agents.MAPPO)
        if trained:
            agent.restore(runs.RunFolder(trained).read_checkpoint("best")["agent"])
        train(25_000)  # The games start one after another.
        with ppo_speed.shares_of_the_network():
            found = harness.rate(functools.partial(train, 50_000))
        harness.check(f"against {opponent}: seat-steps a CPU-second", found, 3000)


def main(name, folder=None):
    with tempfile.TemporaryDirectory() as temporary:
        run = pathlib.Path(folder or temporary) / name
        if name == "halite":
            halite(folder)
        else:
            rate(run) if name == "rate" else measure(name, run)
    harness.finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
