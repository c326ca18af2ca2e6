"""An agent whose episodes are played by workers while it learns."""

import abc
import collections
import functools
import warnings
from collections.abc import Callable
from typing import Any

import acme
import dm_env
import numpy as np
from acme.utils import counting

from mrl import interfaces
from mrl.agents import league
from mrl.agents.teams import collecting, policies
from mrl.agents.teams import config as config_lib
from mrl.base import errors, protocols, seeding
from mrl.interfaces import fighter as fighter_lib
from mrl.process import workers

_MAX_CRASHES_IN_A_ROW = 5


class TeamAgent(league.LeagueAgent):
    """A subclass learns from `Entries`. In Acme's loop it collects them itself."""

    Config: type[config_lib.TeamConfig]

    def __init__(self, environment: dm_env.Environment, seed: int | None, settings: dict[str, Any]):
        seating = interfaces.Seating.of(environment)
        self._config: Any = self.Config.tuned(seating, settings)
        self._seed = seeding.resolve(seed)
        league.check_unstacked(environment, self._config.name)
        view = collecting.as_bodies(environment)
        self._form = "units" if view is not environment else "game" if seating.game else "bodies"
        self._inputs = policies.Inputs(acme.make_environment_spec(view), self._config.identities)
        self._roles = collecting.roles_of(view, self._inputs.count)
        self._rng = np.random.default_rng(seeding.derive(self._seed, "learning"))
        self._archive = league.Archive() if league.pool_of(environment) else None
        self._tasks: collections.deque[collecting.Request] = collections.deque()
        self._counts = {"issued": 0, "steps": 0, "restarts": 0}
        self._recorder: collecting.Recorder | None = None
        self._is_between_episodes = True
        self._view = view

    @abc.abstractmethod
    def _program(self) -> dict[str, Any]:
        """Returns the acting network, frozen; or one for each role, under `roles`."""

    @abc.abstractmethod
    def _learn(self, entries: collecting.Entries) -> dict[str, float]:
        """Returns columns for the log."""

    @abc.abstractmethod
    def _save_learner(self) -> dict[str, Any]: ...

    @abc.abstractmethod
    def _restore_learner(self, state: dict[str, Any] | None, program: dict[str, Any]) -> None:
        """Without a state, only the acting weights are known."""

    def _epsilon(self) -> float | None:
        """Returns the share of random actions, or `None` to sample from the network's logits."""
        return None

    def fighter(self) -> interfaces.Fighter:
        return _as_fighter(self._config, self._kind(), self._program())

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        if self._form == "units":
            raise errors.UsageError("a fleet learns in runs.train, and not in Acme's loop")
        if self._recorder is None:
            task = self._task()
            policy = policies.Policy(task.program, task.epsilon, task.seed)
            self._recorder = collecting.Recorder(self._view, self._inputs, policy)
        self._recorder.observe_first(timestep)

    def select_action(self, observation: Any) -> Any:
        if self._recorder is None:
            raise errors.UsageError("observe_first must come before select_action")
        return self._recorder.select_action(observation)

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        if self._recorder is not None:
            self._recorder.observe(action, next_timestep)
        self._is_between_episodes = next_timestep.last()

    def update(self, wait: bool = False) -> None:
        recorder = self._recorder
        if (
            recorder
            and self._is_between_episodes
            and recorder.steps >= self._config.steps_per_batch
        ):
            self._counts["steps"] += recorder.steps
            self._learn(recorder.take())
            self._recorder = None

    def loop(
        self,
        environment: dm_env.Environment,
        counter: counting.Counter,
        crew: workers.Workers,
        make_environment: Callable[..., dm_env.Environment],
    ) -> "_Loop":
        config = self._config
        as_fighter = functools.partial(_as_fighter, config, self._kind())
        make_worker = functools.partial(
            collecting.Collector,
            make_environment,
            config.identities,
            config.steps_per_batch,
            as_fighter,
            self._inputs.encoding.raw,
        )
        while len(self._tasks) < config.batches:
            self._tasks.append(self._task())
        engines = environment, fighter_lib.table_of(environment)
        apart = any(protocols.offers(x, protocols.MayCrash) and x.may_crash for x in engines)
        start = functools.partial(crew.at_most(config.batches).start, make_worker, apart=apart)
        return _Loop(self, start, counter)

    def save(self) -> dict[str, Any]:
        training = {
            "learner": self._save_learner(),
            "rng": self._rng.bit_generator.state,
            "archive": self._archive and self._archive.save(),
            "tasks": [task._asdict() for task in self._tasks],
            "counts": dict(self._counts),
        }
        return {"program": self._program(), **self._kind(), "training": training}

    def restore(self, state: dict[str, Any]) -> None:
        self._inputs.encoding.check(state)
        training = state.get("training")
        self._restore_learner(training and training["learner"], state["program"])
        if training:
            self._rng.bit_generator.state = training["rng"]
            self._tasks = collections.deque(
                collecting.Request(**task) for task in training["tasks"]
            )
            self._counts = dict(training["counts"])
            if self._archive:
                self._archive.restore(training["archive"])

    def _kind(self) -> dict[str, str]:
        """Returns what a fighter must know beside the program."""
        return {"form": self._form, **self._inputs.encoding.record()}

    def _task(self) -> collecting.Request:
        self._counts["issued"] += 1
        program, seed = self._program(), seeding.derive(self._seed, "task", self._counts["issued"])
        if self._archive:
            self._archive.offer(program)
        past = self._archive.draw(seed) if self._archive else None
        return collecting.Request(program, past, self._epsilon(), seed)


def _as_fighter(config: config_lib.TeamConfig, kind: dict[str, str], program: Any) -> Any:
    return config.fighter({**kind, "program": program})


class _Loop:
    """Takes batches back in a fixed order, so that the number of processes changes nothing."""

    def __init__(
        self, agent: TeamAgent, start: Callable[[], workers.Pool], counter: counting.Counter
    ):
        self._agent, self._start, self._counter = agent, start, counter
        self._pool = start()
        self._pending = collections.deque(map(self._pool.submit, agent._tasks))

    def run_episode(self) -> dict[str, Any]:
        agent, played = self._agent, self._next()
        agent._counts["steps"] += played.steps
        columns = agent._learn(played.entries)  # On the core that the batch has left free.
        agent._tasks.popleft()
        agent._tasks.append(agent._task())
        self._pending.append(self._pool.submit(agent._tasks[-1]))
        return {
            **self._counter.increment(steps=played.steps, episodes=len(played.episodes)),
            "episode_length": played.steps / len(played.episodes),
            "batch": played.episodes,
            "columns": {**columns, "restarts": agent._counts["restarts"]},
        }

    def close(self) -> None:
        self._pool.close()

    def _next(self) -> collecting.Trajectories:
        """After a crash the batches in play get new seeds, since the old ones might crash again."""
        agent, crashes = self._agent, 0
        while True:
            try:
                return self._pending.popleft()()
            except workers.WorkerDiedError:
                if (crashes := crashes + 1) >= _MAX_CRASHES_IN_A_ROW:
                    raise
                agent._counts["restarts"] += 1
                warnings.warn(
                    f"a worker crashed; restart {agent._counts['restarts']}", stacklevel=1
                )
                self._pool.close()
                self._pool = self._start()
                agent._tasks = collections.deque(agent._task() for _ in agent._tasks)
                self._pending = collections.deque(map(self._pool.submit, agent._tasks))
