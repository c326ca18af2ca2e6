"""Workers on a Ray cluster. Tasks and results travel through Ray, so no disk is shared."""

import functools
import secrets
import socket
from collections.abc import Callable
from concurrent import futures
from typing import Any

import mrl
from mrl.base import errors, lazy
from mrl.process import workers

_CLIENT = "ray://"  # Ray Client, which needs no node on this machine.
_CLIENT_PORT = 10001
_CONNECT_SECONDS = 8
_RETRIES = 4  # Of a task whose process or node is lost.

_current: dict[str, Any] = {}  # In a Ray process: the worker of the pool that it last served.


def _probe(address: str) -> None:
    """Ray would retry a dead address for minutes."""
    import grpc

    target = address.removeprefix(_CLIENT)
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
    """Joins a running cluster, and returns its cores. It never starts one."""
    ray = lazy.require("ray", "ray")
    if address.startswith(_CLIENT) and address.count(":") == 1:
        address += f":{_CLIENT_PORT}"
    _probe(address)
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


def _serve(key: str, version: str, recipe: list[Any], task: Any) -> tuple[Any, float]:
    return workers.timed(functools.partial(_attempt, key, version, recipe), task)


def _attempt(key: str, version: str, recipe: list[Any], task: Any) -> tuple[Any, Exception | None]:
    """Returns the result or the error, which Ray would otherwise wrap in a traceback."""
    try:
        if version != mrl.__version__:
            raise errors.UsageError(f"a Ray node has mrl {mrl.__version__}, and this is {version}")
        if key not in _current:
            _current.clear()
            workers.use_one_thread()
            _current[key] = lazy.require("ray", "ray").get(recipe[0])()
        return _current[key](task), None
    except errors.Error as error:
        return None, error


class RayPool(workers.Pool):
    """Any core of the cluster may take any task, and Ray runs it again if its node is lost."""

    def __init__(self, make_worker: workers.MakeWorker, address: str, renew: int | None):
        connect(address)
        self._ray = ray = lazy.require("ray", "ray")
        remote = ray.remote(num_cpus=1, max_retries=_RETRIES, max_calls=renew or 0)(_serve)
        self._call = functools.partial(
            remote.remote, secrets.token_hex(8), mrl.__version__, [ray.put(make_worker)]
        )
        self._running: dict[futures.Future[Any], Any] = {}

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
