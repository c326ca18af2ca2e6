"""The one pool of worker processes."""

import collections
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

_worker: Any = None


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
        self._make, self._made = make_worker, None

    def __call__(self, task: Any) -> Any:
        self._made = self._made or self._make()
        return self._made(task)


def _run(task: Any) -> Any:
    return _worker(task)


def results(
    make_worker: Callable[[], Callable[[Any], Any]], tasks: Iterable[Any], jobs: int
) -> Generator[Any, None, None]:
    """Yields `worker(task)` for each task, in order. Close it to stop early.

    Each of `jobs` new processes makes one worker; a single job runs in this process. Tasks are
    drawn only a few ahead, so they may depend on earlier results and may never end.
    """
    if settings.checked("jobs", jobs, int, 1, 1024) == 1:
        yield from map(make_worker(), tasks)
        return
    import loky  # It spawns, as TensorFlow needs, and can send lambdas.

    pool = loky.ProcessPoolExecutor(
        jobs, initializer=_start, initargs=(make_worker, os.getpid()), env=_ONE_THREAD
    )
    pending: collections.deque[Any] = collections.deque()
    try:
        for task in tasks:
            pending.append(pool.submit(_run, task))
            if len(pending) >= 4 * jobs:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except loky.BrokenProcessPool as error:
        raise errors.Error(f"a worker process died ({errors.summary(error)})") from None
    finally:
        pool.shutdown(kill_workers=True)
