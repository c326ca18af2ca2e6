"""Sweeps with one configuration an agent: `python -m ... NAME FOLDER`, for a function's name.

Finished settings in the folder are kept, so a second call goes on.
"""

import pathlib
import subprocess
import sys
import time

import bsuite
import pandas as pd
import psutil
from bsuite import sweep

from benchmarks import harness
from mrl import workers
from mrl.environments.adapters.bsuite import plan, results, scoring
from mrl.experiments import lib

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
    """bsuite's own DQN, on the first and the eleventh setting of each of the six experiments."""

    def theirs(bsuite_id):
        from bsuite.baselines import experiment
        from bsuite.baselines.tf import dqn

        environment = bsuite.load_and_record_to_csv(bsuite_id, folder / "peer", overwrite=True)
        agent = dqn.default_agent(environment.observation_spec(), environment.action_spec())
        experiment.run(agent, environment, sweep.EPISODES[bsuite_id])

    def log(name, bsuite_id):
        path = results.csv_path(folder / name, bsuite_id)
        return (
            results.read(folder / name, bsuite_id)
            if path.exists()
            else pd.DataFrame({"episode": [0]})
        )

    due = [each for each in PAIRS if log("peer", each).episode.max() < sweep.EPISODES[each]]
    list(workers.each_done(lambda: theirs, due[::-1], workers.Crew.of(None, None), renew=12))
    run("dqn", PAIRS, folder)
    for name in SIX:
        ours, peers = (
            scoring.score(name, pd.concat(log(agent, f"{name}/{number}") for number in (0, 10)))
            for agent in ("dqn", "peer")
        )
        harness.check(f"{name}: {ours:.3f} against {peers:.3f}; difference", ours - peers, 0)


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


def full_cost(folder):
    """Estimates a whole sweep of DQN from a cost for each setting and one for each step."""
    found = run("dqn", SIX, folder)["settings"]
    bandit, catch = (
        pd.Series([v["cpu_seconds"] for k, v in found.items() if k.startswith(name)]).mean()
        for name in ("bandit", "catch")
    )
    per_step = (catch - bandit) / 80_000
    steps = sum(sweep.EPISODES[each] * plan.typical_steps(each) for each in sweep.SWEEP)
    hours = (steps * per_step + len(sweep.SWEEP) * (bandit - 10_000 * per_step)) / 3600
    print(f"{1 / per_step:,.0f} steps a CPU-second, {steps:,} steps: {hours:.1f} CPU-hours")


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
