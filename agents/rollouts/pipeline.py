"""The actor pipeline: workers play batches with frozen graphs while the agent learns.

A request holds all that its batch depends on, and batches are taken back in the order of their
requests. So a run does not depend on how many processes play, nor on which of them crash.
"""

import abc
import collections
import functools
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import acme
import dm_env
from acme.utils import counting

from mrl import interfaces
from mrl.base import errors, protocols, seeding
from mrl.fighters import players
from mrl.interfaces import seating as seating_lib
from mrl.process import workers as workers_lib
from mrl.runs import scores

_MAX_CRASHES_IN_A_ROW = 5


class Batch(NamedTuple):
    """What the log says of one batch."""

    steps: int
    episodes: list[scores.Episode]  # The episodes that ended in the batch.
    episode_length: float


class PipelinedAgent(interfaces.Agent):
    """An agent that keeps requests for batches in play. A request is a named tuple with a `seed`.

    The agent supplies the versions of the opponent `self`, and is tested through its `fighter`.
    """

    keeps_league = True
    _requests: collections.deque[Any]
    _restarts = 0

    @abc.abstractmethod
    def _worker(
        self, make_environment: Callable[..., dm_env.Environment]
    ) -> workers_lib.MakeWorker:
        """Fills `_requests`, and returns the factory of the workers that play them."""

    @abc.abstractmethod
    def _take(self, played: Any, submit: Callable[[Any], None]) -> Batch:
        """Learns from the oldest request's trajectories, and submits a new request."""

    def _workers(self, offered: workers_lib.Workers) -> workers_lib.Workers:
        return offered.at_most(len(self._requests))

    def _start(
        self, workers: workers_lib.Workers, make_worker: workers_lib.MakeWorker, apart: bool
    ) -> list[workers_lib.Pool]:
        """Starts the pools. If there are several, a request's `lane` says which plays it."""
        return [workers.start(make_worker, apart)]

    def _reseeded(self, request: Any) -> Any:
        """Returns a request for other episodes, in place of one that keeps crashing its worker."""
        return request._replace(seed=seeding.derive(request.seed, "again"))

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        if environment is None:
            raise errors.UsageError("as an opponent, use the agent's fighter()")
        return players.as_actor(self.fighter(), environment, seed)

    def loop(
        self,
        environment: dm_env.Environment,
        counter: counting.Counter,
        workers: workers_lib.Workers,
        make_environment: Callable[..., dm_env.Environment],
    ) -> "Pipeline":
        make_worker = self._worker(make_environment)
        engines = environment, seating_lib.table_of(environment)
        apart = any(protocols.declared(engine).may_crash for engine in engines)
        start = functools.partial(self._start, self._workers(workers), make_worker, apart)
        return Pipeline(self, start, counter)


class Pipeline:
    """A training loop whose `run_episode` learns from one whole batch."""

    def __init__(
        self,
        agent: PipelinedAgent,
        start: Callable[[], list[workers_lib.Pool]],
        counter: counting.Counter,
    ):
        self._agent, self._start, self._counter = agent, start, counter
        self._restart()

    def run_episode(self) -> dict[str, Any]:
        batch = self._agent._take(self._oldest(), self._submit)
        return {
            **self._counter.increment(steps=batch.steps, episodes=len(batch.episodes)),
            "episode_length": batch.episode_length,
            "batch": batch.episodes,
            "columns": {"restarts": self._agent._restarts},
        }

    def close(self) -> None:
        for pool in self._pools:
            pool.close()

    def _restart(self) -> None:
        self._pools = self._start()
        self._pending = collections.deque(map(self._send, self._agent._requests))

    def _send(self, request: Any) -> Callable[[], Any]:
        return self._pools[getattr(request, "lane", 0) % len(self._pools)].submit(request)

    def _submit(self, request: Any) -> None:
        """Replaces the oldest request, which stayed until now so that any checkpoint has it."""
        self._agent._requests.popleft()
        self._agent._requests.append(request)
        self._pending.append(self._send(request))

    def _oldest(self) -> Any:
        """Returns the oldest request's result. After a second crash, requests get new seeds."""
        agent, crashes = self._agent, 0
        while True:
            try:
                return self._pending.popleft()()
            except workers_lib.WorkerDiedError:
                if (crashes := crashes + 1) >= _MAX_CRASHES_IN_A_ROW:
                    raise
            agent._restarts += 1
            warnings.warn(f"a worker crashed; restart {agent._restarts}", stacklevel=1)
            self.close()
            for place, request in enumerate(list(agent._requests) if crashes > 1 else ()):
                agent._requests[place] = agent._reseeded(request)
            self._restart()
