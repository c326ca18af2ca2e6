"""Compares the peak memory of resuming a run with a short log and with a million-row log."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks import harness
from mrl import runs

ROWS = 1_000_000


def peak_and_seconds(folder, *flags):
    command = [sys.executable, "-m", "mrl.experiments", "train", f"--run_dir={folder}", *flags]
    started = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1024, time.monotonic() - started


def lengthen(folder):
    """Makes the run look as if it had played a million episodes."""
    run = runs.RunFolder(folder)
    header, *_, last = run.train_log.read_text().splitlines()
    rest = last.split(",", 2)[2]
    run.train_log.unlink()
    with (run.path / ".mrl/run/train.csv").open("w") as log:
        print(header, file=log)
        log.writelines(f"{9 * n},{n},{rest}\n" for n in range(1, ROWS + 1))
    state = run.read_checkpoint("latest")
    state["progress"] |= {"steps": 9 * ROWS, "episodes": ROWS}
    run.write_checkpoint("latest", state)


def main():
    with tempfile.TemporaryDirectory() as folder:
        peak_and_seconds(folder, "--env=bsuite:catch/0", "--agent=dqn", "--num_episodes=100")
        short = peak_and_seconds(folder, "--resume", "--num_episodes=200")
        lengthen(folder)
        long = peak_and_seconds(folder, "--resume", f"--num_episodes={ROWS + 100}")
    what = "{:.0f} MB in {:.0f} s, and with the long log {:.0f} MB in {:.0f} s; MB more"
    harness.check(what.format(*short, *long), long[0] - short[0], ceiling=100)
    harness.finish()


if __name__ == "__main__":
    main()
