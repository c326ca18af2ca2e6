"""An agent whose environments are played by workers while it learns."""

import abc
import collections
import functools
from collections.abc import Callable
from typing import Any, Self

import acme
import dm_env
import numpy as np

from mrl import interfaces
from mrl.agents import base
from mrl.agents.rollouts import collecting, lanes, league, pipeline
from mrl.base import errors, seeding
from mrl.inference import frozen
from mrl.interfaces import normalising
from mrl.process import workers


class SegmentAgent(pipeline.PipelinedAgent, base.BuiltInAgent):
    """The base of the agents that learn from segments of play in many copies of an environment.

    In `runs.train` workers collect those. In Acme's loop the agent collects them itself.
    """

    _policy_fields: dict[str, Any]  # What a checkpoint needs beside the graph, to play it.

    def __init__(self, environment: dm_env.Environment, seed: int | None, settings: dict[str, Any]):
        self._seating = interfaces.Seating.of(environment)
        self.config = self.Config.tuned(self._seating, settings)
        self._seed = seeding.resolve(seed)
        self._rng = np.random.default_rng(seeding.derive(self._seed, "learning"))
        self._archive: league.Archive | None = None
        self._requests = collections.deque()
        self._counts = {"issued": 0, "steps": 0}
        self._metrics: dict[str, float] = {}
        self._in_loop: Any = None
        self._environment = environment

    @classmethod
    def from_config(
        cls,
        config: Any,
        seating: interfaces.Seating,
        environment: dm_env.Environment | None,
        seed: int,
    ) -> Self:
        make: Any = cls
        return make(environment, seed=seed, **config.as_dict())

    @abc.abstractmethod
    def _graph(self) -> frozen.SavedGraph:
        """Returns the frozen graph of the network that acts."""

    @abc.abstractmethod
    def _learn(self, entries: Any) -> dict[str, float]:
        """Learns from one batch, and returns the metrics to log."""

    @abc.abstractmethod
    def _save_learner(self) -> dict[str, Any]:
        """Returns what further training needs."""

    @abc.abstractmethod
    def _restore_learner(self, state: dict[str, Any] | None, whole: dict[str, Any]) -> None:
        """Restores that `state`, or without one only the weights in the `whole` agent's state."""

    @abc.abstractmethod
    def _as_fighter(self) -> Callable[[frozen.SavedGraph], interfaces.Fighter]:
        """Returns a function from a graph to its fighter, which can be sent to a worker."""

    @abc.abstractmethod
    def _lane_factory(
        self, make_environment: Callable[..., dm_env.Environment]
    ) -> Callable[..., lanes.Lane]:
        """Returns a `Collector`'s `make_lane`, which can be sent to a worker."""

    @abc.abstractmethod
    def _policy(self) -> Any:
        """Returns what chooses the actions in Acme's loop, with the present weights."""

    @abc.abstractmethod
    def _loop_actor(self) -> Any:
        """Returns what plays and records in Acme's loop, with the members of `InAcmeLoop`."""

    def _playing_graph(self) -> frozen.SavedGraph:
        """Returns the frozen graph that tests and checkpoints play; by default `_graph`."""
        return self._graph()

    def _epsilon(self) -> float | None:
        """Returns the share of random actions, or `None` to sample from the network's policy."""
        return None

    def fighter(self) -> interfaces.Fighter:
        return self._as_fighter()(self._playing_graph())

    def diagnostics(self) -> dict[str, float]:
        return self._metrics

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        own = environment and self.fighter().actor(environment, seed)
        return own or super().evaluator(environment, seed)

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._in_loop = self._in_loop or self._loop_actor()
        self._in_loop.observe(timestep)

    def select_action(self, observation: Any) -> Any:
        if self._in_loop is None:
            raise errors.UsageError("observe_first must come before select_action")
        return self._in_loop.select_action(observation)

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        if self._in_loop is not None:
            self._in_loop.observe(next_timestep)

    def update(self, wait: bool = False) -> None:
        if self._in_loop and self._in_loop.steps >= self.config.steps_per_batch:
            self._counts["steps"] += self._in_loop.steps
            self._metrics = self._learn(self._in_loop.take())
            self._in_loop.policy = self._policy()

    def _start(
        self, jobs: workers.Workers, make_worker: workers.MakeWorker, apart: bool
    ) -> list[workers.Pool]:
        return jobs.start_each(make_worker, apart)

    def _reseeded(self, request: collecting.Request) -> collecting.Request:
        return super()._reseeded(request)._replace(position=None)

    def _worker(self, make_environment: Callable[..., dm_env.Environment]) -> workers.MakeWorker:
        while len(self._requests) < self.config.batches:
            self._requests.append(self._request()._replace(lane=len(self._requests)))
        make_lane = self._lane_factory(make_environment)
        return functools.partial(collecting.Collector, make_lane, self._as_fighter())

    def _take(self, played: collecting.Segment, submit: Any) -> pipeline.Batch:
        self._counts["steps"] += played.steps
        results = played.results
        if results.meetings:
            self._environment.record_results(results.meetings)
        totals = normalising.statistics_of(self._environment)
        normalising.resume(
            self._environment, {x: totals[x] + y for x, y in played.statistics.items()}
        )
        self._metrics = self._learn(played.entries)  # This uses the batch's idle core.
        submit(self._request()._replace(lane=played.lane, position=played.position))
        length = sum(results.lengths) / max(len(results.lengths), 1)
        return pipeline.Batch(played.steps, results.episodes, length)

    def save(self) -> dict[str, Any]:
        training = {
            "learner": self._save_learner(),
            "rng": self._rng.bit_generator.state,
            "archive": self._archive and self._archive.save(),
            "tasks": [task._asdict() for task in self._requests],
            "counts": {**self._counts, "restarts": self._restarts},
        }
        return {"graph": self._playing_graph(), **self._policy_fields, "training": training}

    def restore(self, state: dict[str, Any]) -> None:
        self._inputs.encoding.check(state)
        training, self._in_loop = state.get("training"), None
        self._restore_learner(training and training["learner"], state)
        if training:
            self._rng.bit_generator.state = training["rng"]
            self._requests = collections.deque(
                collecting.Request(**task) for task in training["tasks"]
            )
            self._counts = dict(training["counts"])
            self._restarts = self._counts.pop("restarts")
            if self._archive:
                self._archive.restore(training["archive"])

    def _restart_league(self) -> None:
        """Makes the present weights the only version that the opponent `self` has."""
        if self._archive:
            self._archive.begin(self._graph())

    def _request(self) -> collecting.Request:
        self._counts["issued"] += 1
        graph, seed = self._graph(), seeding.derive(self._seed, "task", self._counts["issued"])
        if self._archive:
            self._archive.offer(graph)
        past = self._archive.draw(seed) if self._archive else None
        standings = league.standings_of(self._environment)
        statistics = normalising.statistics_of(self._environment)
        return collecting.Request(graph, past, self._epsilon(), seed, standings, statistics)
