"""The one pool of workers: this process, others beside it, or a Ray cluster."""

import collections
import contextlib
import dataclasses
import functools
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent import futures
from typing import Any

from mrl.base import errors, lazy, protocols, settings
from mrl.process import compiling, inheritance, interrupts, plugins

#: Called once in each process. What it returns takes a task and returns the result.
MakeWorker = Callable[[], Callable[[Any], Any]]

# Each worker has one core; more threads would only take turns on it.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"),
    "1",
)
_QUIET = {"TF_ENABLE_ONEDNN_OPTS": "0", "TF_CPP_MIN_LOG_LEVEL": "3"}

# loky would take a replay or TensorFlow's import for a leak, and replace the process unasked.
_NO_LEAKS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
_POLL_SECONDS = 0.2

_worker: Any = None


class WorkerDiedError(errors.Error):
    """A worker's process ended. A local pool then takes no more tasks."""


def use_one_thread() -> None:
    """Makes TensorFlow and BLAS quiet and single-threaded, where the user has not said otherwise.

    Call it before TensorFlow loads. Networks here are small, so threads only wait for each other.
    """
    is_chosen = {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"} & os.environ.keys()
    for name, value in (_ONE_THREAD | _QUIET).items():
        if name.startswith("TF_"):
            os.environ.setdefault(name, value)
    if not is_chosen:
        import numpy  # noqa: F401  (the limit reaches only libraries that are loaded)
        import threadpoolctl

        threadpoolctl.threadpool_limits(1)


def cores() -> int:
    """Returns how many this process may use, within a container's limits too."""
    import loky

    return int(loky.cpu_count())


def _start(make_worker: MakeWorker, driver: int) -> None:
    global _worker
    for number in signal.SIGINT, signal.SIGTERM:  # The driver decides what they mean.
        signal.signal(number, signal.SIG_IGN)
    os.dup2(2, 1)  # Standard output is the driver's, for results.
    threading.Thread(target=_leave_with, args=(driver,), daemon=True).start()
    use_one_thread()
    _worker = _Lazy(make_worker)


def _leave_with(driver: int) -> None:
    while os.getppid() == driver:
        time.sleep(0.5)
    os._exit(1)


class _Lazy:
    """Makes the worker at its first task, so that a failure reaches the driver as that task's."""

    def __init__(self, make_worker: MakeWorker):
        self._make = make_worker
        self.made: Any = None

    def __call__(self, task: Any) -> Any:
        self.made = self.made or self._make()
        return self.made(task)


def _run(task: Any) -> tuple[Any, float]:
    return timed(_worker, task)


def timed(worker: Callable[[Any], Any], task: Any) -> tuple[Any, float]:
    """Returns a task's result, and how many seconds of the work went into compiling."""
    before = compiling.seconds()
    return worker(task), compiling.seconds() - before


def awaited(future: futures.Future[Any]) -> Any:
    """Returns the result of a `timed` task. Waiting for it to compile counts as compiling."""
    began = time.monotonic()
    while not futures.wait([future], _POLL_SECONDS).done:
        interrupts.check()
    result, seconds = future.result()
    compiling.add(min(seconds, time.monotonic() - began))
    return result


def _bequeathed(make_worker: MakeWorker) -> MakeWorker:
    """Returns the same for another process, which first takes over the user's code and names."""
    try:
        pickled = inheritance.dumps(make_worker)
    except (TypeError, pickle.PicklingError) as error:
        raise errors.UsageError(
            f"the work cannot be sent to another process ({errors.summary(error)}); use --jobs=1"
        ) from error
    return functools.partial(_make_as_heir, plugins.pack(), inheritance.pack(), pickled)


def _make_as_heir(code: Any, registries: inheritance.Packed, make_worker: bytes) -> Any:
    inheritance.receive(registries)
    plugins.receive(code)
    return pickle.loads(make_worker)()


class Pool:
    """One worker in this process, which does a task when its result is asked for."""

    def __init__(self, make_worker: MakeWorker):
        self._worker = _Lazy(make_worker)

    def submit(self, task: Any) -> Callable[[], Any]:
        """Returns a function that waits for the task's result."""
        return functools.partial(self._worker, task)

    def start(self, task: Any) -> futures.Future[Any]:
        """For waiting on several tasks at once. `finish` gives the result."""
        future: futures.Future[Any] = futures.Future()
        future.set_result(self._worker(task))
        return future

    def finish(self, future: futures.Future[Any]) -> Any:
        return future.result()

    def close(self) -> None:
        """Ends the workers, with whatever they are doing."""
        if protocols.offers(self._worker.made, protocols.Closing):
            self._worker.made.close()


class _Processes(Pool):
    def __init__(self, make_worker: MakeWorker, jobs: int):
        import loky  # It spawns, as TensorFlow needs, and can send lambdas.

        self._broken = loky.BrokenProcessPool
        self._executor = loky.ProcessPoolExecutor(
            jobs,
            initializer=_start,
            initargs=(make_worker, os.getpid()),
            env=_ONE_THREAD | _NO_LEAKS,
        )

    def submit(self, task: Any) -> Callable[[], Any]:
        return functools.partial(self.finish, self.start(task))

    def start(self, task: Any) -> futures.Future[Any]:
        try:
            return self._executor.submit(_run, task)
        except self._broken as error:  # That is told when the result is asked for.
            future: futures.Future[Any] = futures.Future()
            future.set_exception(error)
            return future

    def finish(self, future: futures.Future[Any]) -> Any:
        try:
            return awaited(future)
        except self._broken as error:
            raise WorkerDiedError(f"a worker process died ({errors.summary(error)})") from None

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)


@dataclasses.dataclass(frozen=True)
class Workers(settings.Settings):
    """Who does the work: a Ray cluster; or `jobs` new processes, or this one if that is 1."""

    jobs: int = settings.bounded(1, 1, 100_000)
    ray_address: str | None = None

    @classmethod
    def of(cls, jobs: int | None, ray_address: str | None, default: int | None = None) -> "Workers":
        """Without `jobs` it is every core of a cluster; or else `default`, or every core here."""
        if ray_address is None:
            return cls(settings.checked("jobs", jobs, int | None, 1, 1024) or default or cores())
        available = lazy.load("mrl.process.cluster").connect(ray_address)
        return cls(available if jobs is None else jobs, ray_address)

    def at_most(self, jobs: int) -> "Workers":
        return dataclasses.replace(self, jobs=max(min(self.jobs, jobs), 1))

    def start(self, make_worker: MakeWorker, apart: bool = False, renew: int | None = None) -> Pool:
        """With `apart`, a single job gets a process too, so that its crash is not this one's.

        Ray replaces a process after `renew` tasks.
        """
        if self.ray_address is None and self.jobs == 1 and not apart:
            return Pool(make_worker)
        make_worker = _bequeathed(make_worker)
        if self.ray_address is not None:
            return lazy.load("mrl.process.cluster").RayPool(make_worker, self.ray_address, renew)
        return _Processes(make_worker, self.jobs)


def results(
    make_worker: MakeWorker, tasks: Iterable[Any], workers: Workers
) -> Generator[Any, None, None]:
    """Yields `worker(task)` for each task, in order. Close it to stop early.

    Tasks are drawn only a few ahead, so they may depend on earlier results and may never end.
    """
    with contextlib.closing(workers.start(make_worker)) as pool:
        yield from in_order(pool, tasks, workers)


def in_order(pool: Pool, tasks: Iterable[Any], workers: Workers) -> Generator[Any, None, None]:
    """`results`, in a pool that goes on."""
    ahead = 1 if workers.jobs == 1 else 4 * workers.jobs
    pending: collections.deque[Callable[[], Any]] = collections.deque()
    for task in tasks:
        pending.append(pool.submit(task))
        if len(pending) >= ahead:
            yield pending.popleft()()
    while pending:
        yield pending.popleft()()


class IsolatedWorkers:
    """Does long tasks. Each job has a process of its own, so that a crash costs one task."""

    def __init__(self, make_worker: MakeWorker, workers: Workers, renew: int, apart: bool = True):
        """A process is replaced after `renew` tasks, which frees what they left behind."""
        alone = dataclasses.replace(workers, jobs=1)
        self._start = functools.partial(alone.start, make_worker, apart=apart, renew=renew)
        self._jobs, self._renew = workers.jobs, renew
        self._pools: dict[int, Pool] = {}
        self._served = collections.Counter[int]()

    def each_done(self, tasks: Iterable[Any]) -> Generator[tuple[Any, Any], None, None]:
        """Starts tasks in order, and yields each with its result as soon as that is there.

        The result of one whose process died is the `WorkerDiedError`.
        """
        waiting, idle = collections.deque(tasks), list(reversed(range(self._jobs)))
        running: dict[futures.Future[Any], tuple[int, Any]] = {}
        while waiting or running:
            while waiting and idle:
                job, task = idle.pop(), waiting.popleft()
                if self._served[job] >= self._renew:
                    self._pools.pop(job).close()
                if job not in self._pools:
                    self._pools[job], self._served[job] = self._start(), 0
                running[self._pools[job].start(task)] = job, task
            for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                job, task = running.pop(future)
                try:
                    result = self._pools[job].finish(future)
                    self._served[job] += 1
                except WorkerDiedError as error:
                    result, self._served[job] = error, self._renew
                idle.append(job)
                yield task, result

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].close()


def each_done(
    make_worker: MakeWorker, tasks: Iterable[Any], workers: Workers, renew: int
) -> Generator[tuple[Any, Any], None, None]:
    """Runs `IsolatedWorkers.each_done` on new workers. A lone task stays in this process."""
    tasks = list(tasks)
    with contextlib.closing(
        IsolatedWorkers(make_worker, workers, renew, apart=len(tasks) > 1)
    ) as isolated_workers:
        yield from isolated_workers.each_done(tasks)
