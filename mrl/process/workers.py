"""Pools that run tasks in this process, in child processes or on a Ray cluster."""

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

from mrl.base import errors, inheritance, lazy, settings
from mrl.process import compiling, interrupts, notices, plugins

#: A factory that is called once in each process. It returns a worker: a function of one task.
MakeWorker = Callable[[], Callable[[Any], Any]]

# Each worker has one core; more threads would only take turns on it.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"),
    "1",
)
_QUIET = {"TF_ENABLE_ONEDNN_OPTS": "1", "TF_CPP_MIN_LOG_LEVEL": "3"}

# loky would mistake a replay buffer or TensorFlow's import for a leak, and restart the process.
_NO_LEAK_CHECK = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
_POLL_SECONDS = 0.2

_worker: Any = None


class WorkerDiedError(errors.Error):
    """Raised when a worker's process ends unexpectedly. A local pool then takes no more tasks."""


def use_one_thread() -> None:
    """Limits TensorFlow and BLAS to one thread, and silences TensorFlow's logs.

    The user's environment variables take precedence. Call this before TensorFlow is imported. mrl's
    networks are small, so more threads would only wait for each other.
    """
    is_chosen = {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"} & os.environ.keys()
    for name, value in (_ONE_THREAD | _QUIET).items():
        if name.startswith("TF_"):
            os.environ.setdefault(name, value)
    notices.hide()
    if not is_chosen:
        import numpy  # noqa: F401  (the limit reaches only libraries that are loaded)
        import threadpoolctl

        threadpoolctl.threadpool_limits(1)


def cores() -> int:
    """Returns the number of CPU cores that this process may use, within any container's limits."""
    import loky

    return int(loky.cpu_count())


def _start(make_worker: MakeWorker, driver: int) -> None:
    global _worker
    for number in signal.SIGINT, signal.SIGTERM:  # Only the driver process handles these signals.
        signal.signal(number, signal.SIG_IGN)
    os.dup2(2, 1)  # Standard output is the driver's, for results.
    threading.Thread(target=_exit_with_parent, args=(driver,), daemon=True).start()
    use_one_thread()
    _worker = _LazyWorker(make_worker)


def _exit_with_parent(driver: int) -> None:
    """Ends this process when its parent, whose process id is `driver`, has ended."""
    while os.getppid() == driver:
        time.sleep(0.5)
    os._exit(1)


class _LazyWorker:
    """Builds the worker at its first task, so that a failure is reported as that task's error."""

    def __init__(self, make_worker: MakeWorker):
        self._make = make_worker
        self.made: Any = None

    @compiling.timed_run()
    def __call__(self, task: Any) -> Any:
        self.made = self.made or self._make()
        return self.made(task)


def _run(task: Any) -> tuple[Any, float]:
    return timed(_worker, task)


@compiling.timed_run()
def timed(worker: Callable[[Any], Any], task: Any) -> tuple[Any, float]:
    """Runs a task, and returns its result and the seconds that were spent compiling."""
    before = compiling.seconds()
    return worker(task), compiling.seconds() - before


def awaited(future: futures.Future[Any]) -> Any:
    """Waits for a `timed` task, and returns its result.

    The time spent waiting while the worker compiled is added to this process's compile time.
    """
    began = time.monotonic()
    while not futures.wait([future], _POLL_SECONDS).done:
        interrupts.check()
    result, seconds = future.result()
    compiling.add(min(seconds, time.monotonic() - began))
    return result


def _with_parent_state(make_worker: MakeWorker) -> MakeWorker:
    """Wraps a factory so that another process first loads this one's plugins and registries."""
    try:
        pickled = inheritance.dumps(make_worker)
    except (TypeError, pickle.PicklingError) as error:
        raise errors.UsageError(
            f"the work cannot be sent to another process ({errors.summary(error)}); use --jobs=1"
        ) from error
    return functools.partial(_make_in_child, plugins.pack(), inheritance.pack(), pickled)


def _make_in_child(code: Any, registries: inheritance.Packed, make_worker: bytes) -> Any:
    inheritance.receive(registries)
    plugins.receive(code)
    return pickle.loads(make_worker)()


class Pool:
    """The interface of all pools, and the pool that has a single worker in this process."""

    def __init__(self, make_worker: MakeWorker):
        self._worker = _LazyWorker(make_worker)

    def submit(self, task: Any) -> Callable[[], Any]:
        """Submits a task, and returns a function that waits for the result.

        The in-process pool runs the task only when that function is called.
        """
        return functools.partial(self._worker, task)

    def start(self, task: Any) -> futures.Future[Any]:
        """Starts a task, and returns a future for `futures.wait`. Pass the future to `finish`."""
        future: futures.Future[Any] = futures.Future()
        future.set_result(self._worker(task))
        return future

    def finish(self, future: futures.Future[Any]) -> Any:
        """Waits for a future that `start` returned, and returns the task's result."""
        return future.result()

    def close(self) -> None:
        """Stops the workers, and abandons any running tasks."""
        if hasattr(self._worker.made, "close"):
            self._worker.made.close()


class _ProcessPool(Pool):
    """A pool of `jobs` child processes on this machine."""

    def __init__(self, make_worker: MakeWorker, jobs: int):
        import loky  # loky spawns rather than forks, as TensorFlow needs, and can pickle lambdas.

        self._broken = loky.BrokenProcessPool
        self._executor = loky.ProcessPoolExecutor(
            jobs,
            initializer=_start,
            initargs=(make_worker, os.getpid()),
            env=_ONE_THREAD | _NO_LEAK_CHECK,
        )

    def submit(self, task: Any) -> Callable[[], Any]:
        return functools.partial(self.finish, self.start(task))

    def start(self, task: Any) -> futures.Future[Any]:
        try:
            return self._executor.submit(_run, task)
        except self._broken as error:  # `finish` reports the error.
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
    """Where tasks run: in this process, in child processes or on a Ray cluster.

    Attributes:
        jobs: Number of tasks that run at once. With 1 and no cluster, tasks run in this process.
        ray_address: Address of a running Ray cluster, or `None` to use this machine.
    """

    jobs: int = settings.bounded(1, 1, 100_000)
    ray_address: str | None = None

    @classmethod
    def of(cls, jobs: int | None, ray_address: str | None, default: int | None = None) -> "Workers":
        """Builds the settings from `--jobs` and `--ray_address`, and connects to any cluster.

        Args:
            jobs: Number of tasks that run at once. With `None`, a cluster uses all of its CPUs.
            ray_address: Address of a running Ray cluster, or `None` to use this machine.
            default: Number of local jobs if `jobs` is `None`. By default all cores are used.
        """
        if ray_address is None:
            return cls(settings.checked("jobs", jobs, int | None, 1, 1024) or default or cores())
        available = lazy.load("mrl.process.cluster").connect(ray_address)
        return cls(available if jobs is None else jobs, ray_address)

    def at_most(self, jobs: int) -> "Workers":
        """Returns a copy with at most `jobs` jobs, and at least one."""
        return dataclasses.replace(self, jobs=max(min(self.jobs, jobs), 1))

    def start(self, make_worker: MakeWorker, apart: bool = False, renew: int | None = None) -> Pool:
        """Starts a pool, which the caller must close.

        Args:
            make_worker: Builds the worker, once in each process.
            apart: Whether even a single job runs in a child process, so that a crash spares this
                process.
            renew: Number of tasks after which Ray replaces a process. Local pools ignore it.
        """
        if self.ray_address is None and self.jobs == 1 and not apart:
            return Pool(make_worker)
        make_worker = _with_parent_state(make_worker)
        if self.ray_address is not None:
            return lazy.load("mrl.process.cluster").RayPool(make_worker, self.ray_address, renew)
        return _ProcessPool(make_worker, self.jobs)

    def start_each(self, make_worker: MakeWorker, apart: bool = False) -> list[Pool]:
        """Starts a pool of one process for each job, for workers that keep something between tasks.

        The arguments are those of `start`.
        """
        if self.ray_address is None:
            alone = dataclasses.replace(self, jobs=1)
            return [alone.start(make_worker, apart or self.jobs > 1) for _ in range(self.jobs)]
        pool, make_worker = (
            lazy.load("mrl.process.cluster").RayActorPool,
            _with_parent_state(make_worker),
        )
        return [pool(make_worker, self.ray_address) for _ in range(self.jobs)]


def results(
    make_worker: MakeWorker, tasks: Iterable[Any], workers: Workers
) -> Generator[Any, None, None]:
    """Yields `worker(task)` for each task, in order, from a new pool.

    Only a few tasks are taken from `tasks` ahead of their results, so the iterable may depend on
    earlier results and may be infinite. Close the generator to stop early.
    """
    with contextlib.closing(workers.start(make_worker)) as pool:
        yield from in_order(pool, tasks, workers)


def in_order(pool: Pool, tasks: Iterable[Any], workers: Workers) -> Generator[Any, None, None]:
    """Yields each task's result in order, as `results` does, from a pool that stays open."""
    ahead = 1 if workers.jobs == 1 else 4 * workers.jobs
    pending: collections.deque[Callable[[], Any]] = collections.deque()
    for task in tasks:
        pending.append(pool.submit(task))
        if len(pending) >= ahead:
            yield pending.popleft()()
    while pending:
        yield pending.popleft()()


class IsolatedWorkers:
    """Runs long tasks with a separate process for each job, so that a crash loses only one task."""

    def __init__(self, make_worker: MakeWorker, workers: Workers, renew: int, apart: bool = True):
        """Prepares the jobs. Each process starts when it gets its first task.

        Args:
            make_worker: Builds the worker, once in each process.
            workers: The number of jobs, and any Ray cluster.
            renew: Number of tasks after which a process is replaced, to free leaked memory.
            apart: Whether local tasks run in child processes rather than in this process.
        """
        alone = dataclasses.replace(workers, jobs=1)
        self._start = functools.partial(alone.start, make_worker, apart=apart, renew=renew)
        self._jobs, self._renew = workers.jobs, renew
        self._pools: dict[int, Pool] = {}
        self._tasks_done = collections.Counter[int]()

    def each_done(self, tasks: Iterable[Any]) -> Generator[tuple[Any, Any], None, None]:
        """Starts the tasks in order, and yields `(task, result)` as each task finishes.

        If a task's process dies, its result is a `WorkerDiedError`.
        """
        waiting, idle = collections.deque(tasks), list(reversed(range(self._jobs)))
        running: dict[futures.Future[Any], tuple[int, Any]] = {}
        while waiting or running:
            while waiting and idle:
                job, task = idle.pop(), waiting.popleft()
                if self._tasks_done[job] >= self._renew:
                    self._pools.pop(job).close()
                if job not in self._pools:
                    self._pools[job], self._tasks_done[job] = self._start(), 0
                running[self._pools[job].start(task)] = job, task
            for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                job, task = running.pop(future)
                try:
                    result = self._pools[job].finish(future)
                    self._tasks_done[job] += 1
                except WorkerDiedError as error:
                    result, self._tasks_done[job] = error, self._renew
                idle.append(job)
                yield task, result

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].close()


def each_done(
    make_worker: MakeWorker, tasks: Iterable[Any], workers: Workers, renew: int
) -> Generator[tuple[Any, Any], None, None]:
    """Runs `IsolatedWorkers.each_done` on new workers. A single local task runs in this process."""
    tasks = list(tasks)
    isolated = IsolatedWorkers(make_worker, workers, renew, apart=len(tasks) > 1)
    with contextlib.closing(isolated):
        yield from isolated.each_done(tasks)
