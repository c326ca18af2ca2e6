"""Timing and reporting for all benchmarks. Import it first: it limits libraries to one thread."""

import contextlib
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from unittest import mock

import psutil

from mrl.process import workers

workers.use_one_thread()

_missed = []


def family_time() -> float:
    """Returns the CPU time of this process and of its descendants, including those that ended."""
    this = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in (this, *this.children(recursive=True)))


def rate(work: Callable[[], float], clock: Callable[[], float] = time.process_time) -> float:
    """Calls `work`, which returns the units of work done, and returns the units per CPU-second."""
    started = clock()
    units = work()
    return units / (clock() - started)


def rates(
    *works: Callable[[], float], rounds: int = 5, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """Warms up each workload, times them in alternation, and returns the median rate of each."""
    for work in works:
        work()
    measured = [[rate(work, clock) for work in works] for _ in range(rounds)]
    return [statistics.median(each) for each in zip(*measured)]


def race(
    what: str, ours: Callable[[], float], peer: Callable[[], float], floor: float | None
) -> None:
    """Checks that the rate of `ours` is at least `floor` times the rate of `peer`."""
    mine, theirs = rates(ours, peer)
    check(f"{what} a CPU-second: {mine:,.0f} against {theirs:,.0f}; ratio", mine / theirs, floor)


def check(
    what: str, value: float, floor: float | None = None, ceiling: float | None = None
) -> None:
    """Prints a measured value, and records a miss if it is below `floor` or above `ceiling`."""
    met = (floor is None or value >= floor) and (ceiling is None or value <= ceiling)
    limits = {"at least": floor, "at most": ceiling}
    bound = ", ".join(f"{word} {limit}" for word, limit in limits.items() if limit is not None)
    verdict = f" ({bound}: {'met' if met else 'MISSED'})" if bound else ""
    print(f"{what} {value:,.3f}{verdict}", flush=True)
    if not met:
        _missed.append(what)


@contextlib.contextmanager
def share_of(what, owner, method):
    """Prints the share of the `with` block's time that is spent in one method of a class."""
    original, spent = getattr(owner, method), 0.0

    def timed(*arguments):
        nonlocal spent
        spent -= time.process_time()
        result = original(*arguments)
        spent += time.process_time()
        return result

    started = time.process_time()
    with mock.patch.object(owner, method, timed):
        yield
    print(f"{spent / (time.process_time() - started):.0%} of our time is in {what}")


def command(*arguments):
    """Runs an `mrl` command, and reports the CPU time and the memory of all its processes.

    Returns:
        The command's standard output, and its peak memory in bytes.
    """
    line = [sys.executable, "-m", "mrl.experiments", *arguments]
    process, peak, seconds = psutil.Popen(line, stdout=subprocess.PIPE, text=True), 0, {}
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
            seconds |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
        time.sleep(0.2)
    check("CPU-minutes, start-up included", sum(seconds.values()) / 60)
    check("gigabytes in all processes at the peak", peak / 1e9, ceiling=4)
    return process.stdout.read(), peak


def self_play(env, run, *flags):
    """Trains AlphaZero into the folder `run` with `mrl train`."""
    flags = f"--env={env}", "--agent=alphazero", f"--run_dir={run}", *flags
    print(command("train", *flags)[0])


def finish() -> None:
    """Exits with status 1 if any check was missed, and otherwise with 0."""
    sys.exit(1 if _missed else 0)
