"""The one pool of worker processes."""

import collections
import contextlib
import dataclasses
import functools
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable
from typing import Any

from mrl import errors, settings

# Each worker has one core; more threads would only take turns on it.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"),
    "1",
)

MakeWorker = Callable[[], Callable[[Any], Any]]

_worker: Any = None


class WorkerDiedError(errors.Error):
    """A worker's process ended. Its pool takes no more tasks."""


def _start(make_worker: Callable[[], Any], driver: int) -> None:
    global _worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The driver decides what Ctrl-C means.
    os.dup2(2, 1)  # Standard output is the driver's, for results.
    threading.Thread(target=_leave_with, args=(driver,), daemon=True).start()
    _worker = _Lazy(make_worker)


def _leave_with(driver: int) -> None:
    while os.getppid() == driver:
        time.sleep(0.5)
    os._exit(1)


class _Lazy:
    """Makes the worker at its first task, so that a failure reaches the driver as that task's."""

    def __init__(self, make_worker: Callable[[], Any]):
        self._make, self.made = make_worker, None

    def __call__(self, task: Any) -> Any:
        self.made = self.made or self._make()
        return self.made(task)


def _run(task: Any) -> Any:
    return _worker(task)


class Pool:
    """One worker in this process, which does a task when its result is asked for."""

    def __init__(self, make_worker: MakeWorker):
        self._worker = _Lazy(make_worker)

    def submit(self, task: Any) -> Callable[[], Any]:
        """Returns a function that waits for the task's result."""
        return functools.partial(self._worker, task)

    def close(self) -> None:
        """Ends the workers, with whatever they are doing."""
        getattr(self._worker.made, "close", lambda: None)()


class _Processes(Pool):
    def __init__(self, make_worker: MakeWorker, jobs: int):
        import loky  # It spawns, as TensorFlow needs, and can send lambdas.

        self._broken = loky.BrokenProcessPool
        self._executor = loky.ProcessPoolExecutor(
            jobs, initializer=_start, initargs=(make_worker, os.getpid()), env=_ONE_THREAD
        )

    def submit(self, task: Any) -> Callable[[], Any]:
        try:
            return functools.partial(self._guarded, self._executor.submit(_run, task).result)
        except self._broken:  # That is told when the result is asked for.
            return functools.partial(self._guarded, self._executor.submit, _run, task)

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)

    def _guarded(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except self._broken as error:
            raise WorkerDiedError(f"a worker process died ({errors.summary(error)})") from None


def cores() -> int:
    """Returns how many this process may use, within a container's limits too."""
    import loky

    return int(loky.cpu_count())


@dataclasses.dataclass(frozen=True)
class Crew(settings.Settings):
    """Who does the work: `jobs` new processes, or this one if that is 1."""

    jobs: int = settings.bounded(1, 1, 1024)

    def at_most(self, jobs: int) -> "Crew":
        return dataclasses.replace(self, jobs=min(self.jobs, jobs))

    def start(self, make_worker: MakeWorker, apart: bool = False) -> Pool:
        """Each process makes one worker, which takes a task and returns its result.

        With `apart`, a single job gets a process too, so that its crash is not this one's.
        """
        return (
            Pool(make_worker)
            if self.jobs == 1 and not apart
            else _Processes(make_worker, self.jobs)
        )


def results(
    make_worker: MakeWorker, tasks: Iterable[Any], crew: Crew
) -> Generator[Any, None, None]:
    """Yields `worker(task)` for each task, in order. Close it to stop early.

    Tasks are drawn only a few ahead, so they may depend on earlier results and may never end.
    """
    ahead = 1 if crew.jobs == 1 else 4 * crew.jobs
    pending: collections.deque[Callable[[], Any]] = collections.deque()
    with contextlib.closing(crew.start(make_worker)) as pool:
        for task in tasks:
            pending.append(pool.submit(task))
            if len(pending) >= ahead:
                yield pending.popleft()()
        while pending:
            yield pending.popleft()()
