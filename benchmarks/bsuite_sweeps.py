"""Runs bsuite sweeps, with one configuration for each agent.

Usage: `python -m benchmarks.bsuite_sweeps NAME FOLDER`, where NAME is `whole`, `ablation`,
`deep_sea`, `memory`, `two_jobs` or `flat_memory`.

Settings that the folder has finished are reused, so a second call resumes the first.
"""

import os
import pathlib
import shutil
import subprocess
import sys
import time

import psutil

from benchmarks import harness
from mrl.environments.adapters.bsuite import baselines, results, summary
from mrl.experiments import lib
from mrl.experiments.lib import bsuite_report

SUBSET = [
    "catch/0",
    "deep_sea/4",
    "deep_sea_stochastic/1",
    "memory_len/9",
    "memory_size/3",
    "umbrella_length/9",
    "discounting_chain/2",
    "discounting_chain/8",
]
ABLATIONS = {
    "no_memory": {"memories": (False, False, False)},
    "no_exploring": {"explore_unpaid": 0, "explore_paid": 0},
    "no_long_returns": {"discounts": (0.99, 0.99, 0.99), "n_steps": (3, 4, 3)},
}


def run(agent, ids, folder, **options):
    found = lib.run_bsuite(agent, ",".join(ids), folder / agent, show_progress=True, **options)
    seconds = sum(each["cpu_seconds"] for each in found["settings"].values())
    print(found["scores"], f"in {seconds / 60:.1f} CPU-minutes", found["failed"])
    return found


def whole(folder):
    """Completes both baselines' sweeps and draws the radar chart.

    Set the environment variable `RENEW` to run the sweeps from scratch, and `MNIST_DIR` to the
    folder with the MNIST files.
    """
    floors = {"dqn": {"mean": 0.54}, "generalist": {"mean": 0.7, "exploration": 0.6, "memory": 0.6}}
    for agent, least in floors.items():
        if not (folder / agent).exists() and "RENEW" not in os.environ:
            with baselines.unpacked(agent) as unpacked:
                shutil.copytree(unpacked, folder / agent)
        found = run(agent, ["SWEEP"], folder, mnist_dir=os.environ.get("MNIST_DIR"))
        for name, score in (found["capabilities"] | {"mean": found["mean"]}).items():
            harness.check(f"{agent}: {name}", score, least.get(name))
        baselines.pack(agent, folder / agent)
    radar = bsuite_report.content([], list(floors))[1][0].charts[0]
    pathlib.Path(__file__).parents[1].joinpath("docs/bsuite.svg").write_text(radar)


def ablation(folder):
    """Scores the generalist with each of its parts removed, beside its full baseline."""
    with baselines.unpacked("generalist") as unpacked:
        print({name: x.score for name, x in summary.experiments(unpacked, SUBSET).items()})
    for name, settings in ABLATIONS.items():
        print(name)
        run("generalist", SUBSET, folder / name, agent_config=settings)


def solved(agent, ids, folder):
    """Checks that an agent solves every given setting, and prints how many episodes it needs."""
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
    """Measures the speed-up from a second process, and checks that the results are identical."""
    seconds, tables = [], []
    for jobs in 1, 2:
        started, ids = time.monotonic(), [f"catch_noise/{number}" for number in range(8)]
        lib.run_bsuite("dqn", ",".join(ids), folder / f"jobs_{jobs}", jobs=jobs, overwrite=True)
        seconds.append(time.monotonic() - started)
        tables.append([results.csv_path(folder / f"jobs_{jobs}", each).read_text() for each in ids])
    assert tables[0] == tables[1]
    harness.check("{:.0f} s against {:.0f} s; ratio".format(*seconds), seconds[0] / seconds[1], 1.8)


def flat_memory(folder):
    """Checks that peak memory barely grows when a run is ten times as long."""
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
