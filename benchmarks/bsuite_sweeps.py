"""Sweeps with one configuration an agent: `python -m ... NAME FOLDER`, for a function's name.

Finished settings in the folder are kept, so a second call goes on.
"""

import importlib
import pathlib
import re
import subprocess
import sys
import time

import acme
import bsuite
import numpy as np
import pandas as pd
import psutil
from acme.utils import loggers
from bsuite import sweep

from benchmarks import harness
from mrl import environments, interfaces
from mrl.agents import catalogue
from mrl.environments.adapters.bsuite import plan, results, scoring
from mrl.environments.adapters.bsuite.environment import experiment_of
from mrl.experiments import lib
from mrl.process import workers
from tests import toys

SIX = [f"{name}{form}" for name in ("bandit", "catch") for form in ("", "_noise", "_scale")]
PAIRS = [f"{name}/{number}" for name in SIX for number in (0, 10)]


def run(agent, ids, folder, **options):
    found = lib.run_bsuite(agent, ",".join(ids), folder / agent, show_progress=True, **options)
    seconds = sum(each["cpu_seconds"] for each in found["settings"].values())
    print(found["scores"], f"in {seconds / 60:.1f} CPU-minutes", found["failed"])
    return found


def dqn(folder):
    harness.check("catch", run("dqn", SIX, folder)["scores"]["catch"], 0.91)


def peer(folder):
    """bsuite's own DQN, on the first and the eleventh setting of each of the six experiments.

    One run of bandit_noise says little, so there each side has the mean of ten.
    """
    repeats = {name: 10 if name == "bandit_noise" else 1 for name in SIX}
    tasks = [(each, n) for each in PAIRS for n in range(repeats[experiment_of(each)])]

    def place(agent, repeat):
        return (folder / f"repeat_{repeat}" if repeat else folder) / agent

    def theirs(task):
        from bsuite.baselines import experiment
        from bsuite.baselines.tf import dqn

        bsuite_id, repeat = task
        environment = bsuite.load_and_record_to_csv(bsuite_id, place("peer", repeat), True)
        agent = dqn.default_agent(environment.observation_spec(), environment.action_spec())
        experiment.run(agent, environment, sweep.EPISODES[bsuite_id])

    def is_finished(bsuite_id, repeat):
        where = place("peer", repeat)
        return (
            results.csv_path(where, bsuite_id).exists()
            and results.read(where, bsuite_id).episode.max() == sweep.EPISODES[bsuite_id]
        )

    def score(agent, name, repeat):
        logs = [results.read(place(agent, repeat), f"{name}/{number}") for number in (0, 10)]
        return scoring.score(name, pd.concat(logs))

    due = [task for task in reversed(tasks) if not is_finished(*task)]
    list(workers.each_done(lambda: theirs, due, workers.Workers.of(None, None), renew=12))
    for repeat in range(max(repeats.values())):
        ids = ",".join(each for each, n in tasks if n == repeat)
        lib.run_bsuite("dqn", ids, place("dqn", repeat), seed=repeat)
    for name, count in repeats.items():
        ours, peers = (
            np.array([score(agent, name, n) for n in range(count)]) for agent in ("dqn", "peer")
        )
        harness.check(
            f"{name}: {ours.round(3)} against {peers.round(3)}; "
            f"means {ours.mean():.3f} and {peers.mean():.3f}, difference",
            ours.mean() - peers.mean(),
            0,
        )


def solved(agent, ids, folder):
    settings = run(agent, ids, folder, stop_when_solved=True)["settings"]
    print({each: int(results.read(folder / agent, each).episode.max()) for each in ids}, "episodes")
    harness.check(
        "the share solved", sum(each["solved"] for each in settings.values()) / len(ids), 1
    )


def deep_sea(folder):
    solved("boot_dqn", [f"deep_sea/{number}" for number in range(11)], folder)


def memory(folder):
    solved("recurrent_dqn", [f"memory_len/{number}" for number in range(10)], folder)


def two_jobs(folder):
    seconds, tables = [], []
    for jobs in 1, 2:
        started, ids = time.monotonic(), [f"catch_noise/{number}" for number in range(8)]
        lib.run_bsuite("dqn", ",".join(ids), folder / f"jobs_{jobs}", jobs=jobs, overwrite=True)
        seconds.append(time.monotonic() - started)
        tables.append([results.csv_path(folder / f"jobs_{jobs}", each).read_text() for each in ids])
    assert tables[0] == tables[1]
    harness.check("{:.0f} s against {:.0f} s; ratio".format(*seconds), seconds[0] / seconds[1], 1.8)


def _cost(task):
    """Returns the CPU-seconds until an agent has compiled its learner, and those of a step."""
    agent_name, bsuite_id, digits = task
    importlib.import_module("sonnet")  # Once a process, and not once a setting.
    started, options = time.process_time(), {"mnist_dir": digits}
    environment = environments.make(f"bsuite:{bsuite_id}", seed=0, **options)
    seating = interfaces.Seating.of(environment)
    agent = catalogue.AGENTS[agent_name].tuned(seating, {}).build(seating, environment, 0)
    loop = acme.EnvironmentLoop(environment, agent, logger=loggers.NoOpLogger())
    loop.run(num_steps=300)
    warm, steps = time.process_time(), 0
    while time.process_time() < warm + 2:
        steps += loop.run_episode()["episode_length"]
    return warm - started, (time.process_time() - warm) / steps


def full_cost(folder):
    """Estimates whole sweeps from the middle setting of each kind of environment."""

    def kind(bsuite_id):
        return re.sub("_(noise|scale|stochastic|swingup)$", "", experiment_of(bsuite_id))

    digits = str(toys.write_digits(folder / "made_up_digits"))
    middles = {kind(each): f"{kind(each)}/10" for each in sweep.SWEEP}
    steps = {each: sweep.EPISODES[each] * plan.typical_steps(each) for each in sweep.SWEEP}
    print(f"{sum(steps.values()):,} steps")
    for agent in "dqn", "boot_dqn", "recurrent_dqn":
        tasks = [(agent, each, digits) for each in middles.values()]
        found = workers.results(lambda: _cost, tasks, workers.Workers.of(None, None))
        costs = dict(zip(middles, found))
        hours = sum(np.dot(costs[kind(each)], [1, count]) for each, count in steps.items()) / 3600
        rates = {name: round(1 / per_step) for name, (_, per_step) in costs.items()}
        print(f"{agent}: {hours:.1f} CPU-hours, at these steps a CPU-second: {rates}")


def flat_memory(folder):
    peaks = []
    for episodes in 10_000, 100_000:
        flags = f"--env=bsuite:catch/0 --agent=dqn --num_episodes={episodes} --overwrite".split()
        command = [
            sys.executable,
            "-m",
            "mrl.experiments",
            "train",
            *flags,
            f"--run_dir={folder}/long",
        ]
        process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL), 0
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss / 1e6)
            time.sleep(0.1)
        peaks.append(peak)
    harness.check(
        "{:.0f} MB, and ten times as long {:.0f} MB; ratio".format(*peaks),
        peaks[1] / peaks[0],
        ceiling=1.1,
    )


if __name__ == "__main__":
    globals()[sys.argv[1]](pathlib.Path(sys.argv[2]))
    harness.finish()
