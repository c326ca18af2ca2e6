"""An agent whose episodes are played by workers while it learns."""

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
from mrl.agents.rollouts import collecting, league, pipeline, sampling
from mrl.base import errors, seeding
from mrl.fighters import actors, networks
from mrl.inference import frozen
from mrl.interfaces import normalising
from mrl.networks import building
from mrl.process import workers


class RolloutAgent(pipeline.PipelinedAgent, base.BuiltInAgent):
    """The base of PPO and QMIX, which learn from batches of `Entries`.

    In `runs.train` workers collect those. In Acme's loop the agent collects them itself.

    Attributes:
        w_init: a seeded initialiser, for the layers of `make_network`.
    """

    def __init__(self, environment: dm_env.Environment, seed: int | None, settings: dict[str, Any]):
        seating = interfaces.Seating.of(environment)
        self.config = self.Config.tuned(seating, settings)
        self._seed = seeding.resolve(seed)
        league.check_unstacked(environment, self.config.name)
        view = collecting.as_bodies(environment, self.config.features)
        self._inputs = actors.Inputs(acme.make_environment_spec(view), self.config.identities)
        self._policy_fields = self._inputs.record() | {"features": self.config.features}
        self._policy_fields |= {"policy_kind": "units"} if seating.units else {}
        seen = self._inputs.team_spec.body_spec.observations
        self._builder = building.Builder(self.config.as_dict(), seen, self._seed)
        self.w_init = self._builder.w_init
        self._roles = collecting.roles_of(view, self._inputs.count)
        self._rng = np.random.default_rng(seeding.derive(self._seed, "learning"))
        self._archive = league.Archive() if league.pool_of(environment) else None
        self._requests = collections.deque()
        self._counts = {"issued": 0, "steps": 0}
        self._metrics: dict[str, float] = {}
        self._recorder: collecting.Recorder | None = None
        self._is_between_episodes = True
        self._view, self._environment, self._units = view, environment, seating.units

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
    def _learn(self, entries: collecting.Entries) -> dict[str, float]:
        """Learns from one batch of episodes, and returns the metrics to log."""

    @abc.abstractmethod
    def _save_learner(self) -> dict[str, Any]:
        """Returns what further training needs."""

    @abc.abstractmethod
    def _restore_learner(self, state: dict[str, Any] | None, whole: dict[str, Any]) -> None:
        """Restores that `state`, or without one only the weights in the `whole` agent's state."""

    def _epsilon(self) -> float | None:
        """Returns the share of random actions, or `None` to sample from the network's policy."""
        return None

    def fighter(self) -> interfaces.Fighter:
        return networks.PolicyFighter(self._graph(), **self._policy_fields)

    def diagnostics(self) -> dict[str, float]:
        return self._metrics

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        own = environment and self.fighter().actor(environment, seed)
        return own or super().evaluator(environment, seed)

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        if self._units:
            raise errors.UsageError("a fleet learns in runs.train, and not in Acme's loop")
        if self._recorder is None:
            request = self._request()
            policy = sampling.Policy(request.graph, self._inputs, request.epsilon, request.seed)
            self._recorder = collecting.Recorder(self._view, self._inputs, policy)
        self._record = collecting.Record(timestep)

    def select_action(self, observation: Any) -> Any:
        if self._recorder is None:
            raise errors.UsageError("observe_first must come before select_action")
        record, steps = self._record, len(self._record.rewards)
        del (
            record.observations[steps:],
            record.alive[steps:],
            record.actions[steps:],
        )  # If asked again.
        return self._recorder.act([record])[0]

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        if self._recorder is not None:
            self._recorder.observe(self._record, next_timestep, self._view)
        self._is_between_episodes = next_timestep.last()

    def update(self, wait: bool = False) -> None:
        recorder = self._recorder
        if recorder and self._is_between_episodes and recorder.steps >= self.config.steps_per_batch:
            self._counts["steps"] += recorder.steps
            self._metrics = self._learn(recorder.take())
            self._recorder = None

    def _worker(self, make_environment: Callable[..., dm_env.Environment]) -> workers.MakeWorker:
        config, scheme = self.config, self._inputs.encoding.scheme
        while len(self._requests) < config.batches:
            self._requests.append(self._request())
        as_fighter = functools.partial(networks.PolicyFighter, **self._policy_fields)
        return functools.partial(collecting.Collector, make_environment, config, as_fighter, scheme)

    def _take(self, played: collecting.Trajectories, submit: Any) -> pipeline.Batch:
        self._counts["steps"] += played.steps
        if played.meetings:
            self._environment.record_results(played.meetings)
        totals = normalising.statistics_of(self._environment)
        normalising.resume(
            self._environment, {x: totals[x] + y for x, y in played.statistics.items()}
        )
        self._metrics = self._learn(played.entries)  # This uses the batch's idle core.
        length = played.steps / len(played.episodes)
        submit(self._request(length))
        return pipeline.Batch(played.steps, played.episodes, length)

    def save(self) -> dict[str, Any]:
        training = {
            "learner": self._save_learner(),
            "rng": self._rng.bit_generator.state,
            "archive": self._archive and self._archive.save(),
            "tasks": [task._asdict() for task in self._requests],
            "counts": {**self._counts, "restarts": self._restarts},
        }
        return {"graph": self._graph(), **self._policy_fields, "training": training}

    def restore(self, state: dict[str, Any]) -> None:
        self._inputs.encoding.check(state)
        training = state.get("training")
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

    def _request(self, episode_length: float | None = None) -> collecting.Request:
        self._counts["issued"] += 1
        graph, seed = self._graph(), seeding.derive(self._seed, "task", self._counts["issued"])
        if self._archive:
            self._archive.offer(graph)
        past = self._archive.draw(seed) if self._archive else None
        standings = league.standings_of(self._environment)
        statistics = normalising.statistics_of(self._environment)
        return collecting.Request(
            graph, past, self._epsilon(), seed, episode_length, standings, statistics
        )
