"""An agent whose episodes are played by workers while it learns."""

import abc
import collections
import functools
from collections.abc import Callable
from typing import Any

import acme
import dm_env
import numpy as np

from mrl import interfaces
from mrl.agents.rollouts import collecting, league, pipeline, sampling
from mrl.agents.rollouts import config as config_lib
from mrl.base import errors, seeding
from mrl.fighters import policies
from mrl.interfaces import normalising
from mrl.networks import building
from mrl.process import workers


class TeamAgent(pipeline.PipelinedAgent):
    """A subclass learns from `Entries`. In Acme's loop it collects them itself."""

    Config: type[config_lib.TeamConfig]

    def __init__(self, environment: dm_env.Environment, seed: int | None, settings: dict[str, Any]):
        seating = interfaces.Seating.of(environment)
        self._config: Any = self.Config.tuned(seating, settings)
        self._seed = seeding.resolve(seed)
        league.check_unstacked(environment, self._config.name)
        view = collecting.as_bodies(environment, self._config.features)
        self._inputs = policies.Inputs(acme.make_environment_spec(view), self._config.identities)
        is_game = seating.is_known and self._inputs.is_exportable()
        self._form = "units" if view is not environment else "game" if is_game else "bodies"
        seen = self._inputs.team_spec.one.observations
        self._builder = building.Builder.of(self._config.as_dict(), seen, self._seed)
        self._roles = collecting.roles_of(view, self._inputs.count)
        self._rng = np.random.default_rng(seeding.derive(self._seed, "learning"))
        self._archive = league.Archive() if league.pool_of(environment) else None
        self._requests = collections.deque()
        self._counts = {"issued": 0, "steps": 0}
        self._notes: dict[str, float] = {}
        self._recorder: collecting.Recorder | None = None
        self._is_between_episodes = True
        self._view, self._environment, self._units = view, environment, seating.units

    @abc.abstractmethod
    def _program(self) -> dict[str, Any]:
        """Returns the acting network, frozen; or one for each role, under `roles`."""

    @abc.abstractmethod
    def _learn(self, entries: collecting.Entries) -> dict[str, float]:
        """Returns the `diagnostics`."""

    @abc.abstractmethod
    def _save_learner(self) -> dict[str, Any]: ...

    @abc.abstractmethod
    def _restore_learner(self, state: dict[str, Any] | None, whole: dict[str, Any]) -> None:
        """Without its own state, it has only the weights in the `whole` of the agent's."""

    def _epsilon(self) -> float | None:
        """Returns the share of random actions, or `None` to sample from the network's logits."""
        return None

    def fighter(self) -> interfaces.Fighter:
        return _as_fighter(self._config, self._kind(), self._program())

    def diagnostics(self) -> dict[str, float]:
        return self._notes

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        own = environment and policies.actor(self.fighter(), environment, seed)
        return own or super().evaluator(environment, seed)

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        if self._form == "units":
            raise errors.UsageError("a fleet learns in runs.train, and not in Acme's loop")
        if self._recorder is None:
            request = self._request()
            policy = sampling.Policy(request.program, self._inputs, request.epsilon, request.seed)
            self._recorder = collecting.Recorder(self._view, self._inputs, policy)
        self._record = collecting.Record(timestep)

    def select_action(self, observation: Any) -> Any:
        if self._recorder is None:
            raise errors.UsageError("observe_first must come before select_action")
        record, steps = self._record, len(self._record.rewards)
        del record.rows[steps:], record.alive[steps:], record.actions[steps:]  # If asked again.
        return self._recorder.act([record])[0]

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        if self._recorder is not None:
            self._recorder.observe(self._record, next_timestep, self._view)
        self._is_between_episodes = next_timestep.last()

    def update(self, wait: bool = False) -> None:
        recorder = self._recorder
        if (
            recorder
            and self._is_between_episodes
            and recorder.steps >= self._config.steps_per_batch
        ):
            self._counts["steps"] += recorder.steps
            self._notes = self._learn(recorder.take())
            self._recorder = None

    def _worker(self, make_environment: Callable[..., dm_env.Environment]) -> workers.MakeWorker:
        config, scheme = self._config, self._inputs.encoding.scheme
        while len(self._requests) < config.batches:
            self._requests.append(self._request())
        as_fighter = functools.partial(_as_fighter, config, self._kind())
        return functools.partial(collecting.Collector, make_environment, config, as_fighter, scheme)

    def _take(self, played: collecting.Trajectories, submit: Any) -> pipeline.Batch:
        self._counts["steps"] += played.steps
        if played.meetings:
            self._environment.count_meetings(played.meetings)
        totals = normalising.statistics_of(self._environment)
        normalising.resume(
            self._environment, {x: totals[x] + y for x, y in played.statistics.items()}
        )
        self._notes = self._learn(played.entries)  # On the core that the batch has left free.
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
        return {"program": self._program(), **self._kind(), "training": training}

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

    def _begin(self) -> None:
        """Makes the present weights the first that its opponents know of."""
        if self._archive:
            self._archive.begin(self._program())

    def _kind(self) -> dict[str, Any]:
        """Returns what a fighter must know beside the program."""
        return {
            "form": self._form,
            "features": self._config.features,
            **self._inputs.encoding.record(),
        }

    def _request(self, episode_length: float | None = None) -> collecting.Request:
        self._counts["issued"] += 1
        program, seed = self._program(), seeding.derive(self._seed, "task", self._counts["issued"])
        if self._archive:
            self._archive.offer(program)
        past = self._archive.draw(seed) if self._archive else None
        standings = league.standings_of(self._environment)
        statistics = normalising.statistics_of(self._environment)
        return collecting.Request(
            program, past, self._epsilon(), seed, episode_length, standings, statistics
        )


def _as_fighter(config: config_lib.TeamConfig, kind: dict[str, Any], program: Any) -> Any:
    return config.fighter({**kind, "program": program})
