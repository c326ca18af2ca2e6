"""Workers on a Ray cluster. Tasks and results travel through Ray, so no disk is shared."""

import functools
import secrets
import socket
from collections.abc import Callable
from concurrent import futures
from typing import Any

from mrl.base import errors, lazy, version
from mrl.process import workers

_CLIENT_SCHEME = "ray://"  # Ray Client, which needs no node on this machine.
_CLIENT_PORT = 10001
_CONNECT_SECONDS = 8
_RETRIES = 4  # How often Ray retries a task whose process or node is lost.

# In a Ray worker process: the worker of the pool that it last served, under that pool's key.
_worker_cache: dict[str, Callable[[Any], Any]] = {}


def _check_reachable(address: str) -> None:
    """Raises `UsageError` unless a gRPC server answers. Ray itself would retry for minutes."""
    import grpc

    target = address.removeprefix(_CLIENT_SCHEME)
    host, _, port = target.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535 or "/" in host:
        raise errors.UsageError(f"a Ray address is HOST:PORT or ray://HOST:PORT, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        with grpc.insecure_channel(target, [("grpc.enable_http_proxy", 0)]) as channel:
            grpc.channel_ready_future(channel).result(_CONNECT_SECONDS)
    except (OSError, UnicodeError, grpc.FutureTimeoutError) as error:
        cause = getattr(error, "strerror", None) or "no answer"
        raise errors.UsageError(f"there is no Ray cluster at {address} ({cause})") from None


@functools.cache
def connect(address: str) -> int:
    """Connects to a running Ray cluster, and returns its number of CPUs. Never starts a cluster."""
    ray = lazy.require("ray", "ray")
    if address.startswith(_CLIENT_SCHEME) and address.count(":") == 1:
        address += f":{_CLIENT_PORT}"
    _check_reachable(address)
    if not ray.is_initialized():
        try:
            # Standard output is for results.
            ray.init(address, log_to_driver=False, logging_level="ERROR")
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise errors.UsageError(
                f"cannot join {address} ({errors.summary(error)}); HOST:PORT is for a machine "
                f"that is a node, and ray://HOST:{_CLIENT_PORT} for any other"
            ) from None
    return max(int(ray.cluster_resources().get("CPU", 0)), 1)


def _run_timed(key: str, needed: str, recipe: list[Any], task: Any) -> tuple[Any, float]:
    return workers.timed(functools.partial(_run_task, key, needed, recipe), task)


def _run_task(key: str, needed: str, recipe: list[Any], task: Any) -> tuple[Any, Exception | None]:
    """Runs a task, and returns `(result, None)` or `(None, error)`.

    mrl's errors are returned rather than raised, because Ray would wrap them in a traceback.
    `recipe` holds a Ray reference to the worker's factory, in a list so that Ray does not fetch the
    factory for every task.
    """
    try:
        if needed != version.VERSION:
            raise errors.UsageError(f"a Ray node has mrl {version.VERSION}, and this is {needed}")
        if key not in _worker_cache:
            _worker_cache.clear()
            workers.use_one_thread()
            _worker_cache[key] = lazy.require("ray", "ray").get(recipe[0])()
        return _worker_cache[key](task), None
    except errors.Error as error:
        return None, error


class RayPool(workers.Pool):
    """A pool that runs each task on any CPU of a Ray cluster, and again if its node is lost."""

    def __init__(self, make_worker: workers.MakeWorker, address: str, renew: int | None = None):
        connect(address)
        self._ray = ray = lazy.require("ray", "ray")
        self._call = functools.partial(
            self._remote(renew), secrets.token_hex(8), version.VERSION, [ray.put(make_worker)]
        )
        self._running: dict[futures.Future[Any], Any] = {}

    def _remote(self, renew: int | None) -> Callable[..., Any]:
        """Returns the function that starts `_run_timed` on the cluster."""
        options = {"num_cpus": 1, "max_retries": _RETRIES, "max_calls": renew or 0}
        return self._ray.remote(**options)(_run_timed).remote

    def start(self, task: Any) -> futures.Future[Any]:
        reference = self._call(task)
        self._running = {f: each for f, each in self._running.items() if not f.done()}
        self._running[future := reference.future()] = reference
        return future

    def submit(self, task: Any) -> Callable[[], Any]:
        return functools.partial(self.finish, self.start(task))

    def finish(self, future: futures.Future[Any]) -> Any:
        try:
            result, error = workers.awaited(future)
        except self._ray.exceptions.RayTaskError as failure:
            raise errors.Error(f"a Ray worker failed ({errors.summary(failure)})") from failure
        except self._ray.exceptions.RayError as failure:
            raise workers.WorkerDiedError(
                f"a Ray worker was lost ({errors.summary(failure)})"
            ) from None
        if error:
            raise error
        return result

    def close(self) -> None:
        for reference in self._running.values():
            self._ray.cancel(reference, force=True)
        self._running = {}


class _Actor:
    def run(self, *arguments: Any) -> tuple[Any, float]:
        return _run_timed(*arguments)


class RayActorPool(RayPool):
    """A pool that runs all its tasks in one process, which moves on if its node is lost.

    The process reserves no CPU, so that it finds a place however few the cluster has left.
    """

    def _remote(self, renew: int | None) -> Callable[..., Any]:
        options = {"num_cpus": 0, "max_restarts": -1, "max_task_retries": _RETRIES}
        self._actor = self._ray.remote(scheduling_strategy="SPREAD", **options)(_Actor).remote()
        return self._actor.run.remote

    def close(self) -> None:
        self._ray.kill(self._actor)
