"""Playing episodes for a learner, in this process or another."""

from collections.abc import Callable
from typing import Any, NamedTuple

import acme
import dm_env
import numpy as np
from acme.utils import loggers

from mrl import replay
from mrl.agents import league
from mrl.agents.teams import policies
from mrl.base import protocols, seeding
from mrl.environments import units
from mrl.interfaces import fighter as fighter_lib
from mrl.runs import limits, scores


class Request(NamedTuple):
    program: dict[str, Any]
    past: dict[str, Any] | None  # An earlier version, where the opponent is `self`.
    epsilon: float | None
    seed: int


class Entries(NamedTuple):
    """One for each body at each step at which it acts or has just acted, in order of time."""

    rows: np.ndarray  # [E, D]
    steps: np.ndarray  # [E]: numbered through the batch, with an episode's last observation too.
    slots: np.ndarray  # [E]
    parents: np.ndarray  # [E]: the entry that it follows from, or -1.
    acts: np.ndarray  # bool [E]. What follows means nothing where it is false.
    actions: np.ndarray
    log_probabilities: np.ndarray
    rewards: np.ndarray
    discounts: np.ndarray


class Trajectories(NamedTuple):
    entries: Entries
    episodes: list[scores.Episode]
    steps: int


def as_bodies(environment: Any) -> Any:
    """Returns the view in which a seat's units, if its game has any, are its bodies."""
    has_units = protocols.offers(fighter_lib.game_of(environment), protocols.HasUnits)
    return units.UnitsView(environment) if has_units else environment


def roles_of(environment: Any, count: int) -> np.ndarray:
    has_roles = protocols.offers(environment, protocols.HasRoles)
    return environment.roles if has_roles else np.zeros(count, np.int64)


class Recorder(acme.Actor):
    """Acts by a policy, and notes what came of it."""

    def __init__(self, environment: Any, inputs: policies.Inputs, policy: policies.Policy):
        self._environment, self._inputs, self.policy = environment, inputs, policy
        self._roles = roles_of(environment, inputs.count)
        self._notes: list[Entries] = []
        self._count = self.steps = 0

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._note(timestep, np.full(self._inputs.count, -1))

    def select_action(self, observation: Any) -> Any:
        note, actions = self._notes[-1], np.zeros(self._inputs.count, np.int64)
        rows, slots = note.rows[note.acts], note.slots[note.acts]
        chosen = self.policy.act(rows, self._inputs.masks(rows), self._roles[slots])
        note.actions[note.acts], note.log_probabilities[note.acts] = chosen
        actions[slots] = chosen[0]
        return self._inputs.roster.chosen(actions)

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        note, count = self._notes[-1], self._inputs.count
        for column, value, default in (
            (note.rewards, next_timestep.reward, 0.0),
            (note.discounts, next_timestep.discount, 1.0),
        ):
            column[:] = np.broadcast_to(default if value is None else value, count)[note.slots]
        numbers = np.full(count + 1, -1)  # The last stands for no parent.
        numbers[note.slots[note.acts]] = self._count - len(note.slots) + np.flatnonzero(note.acts)
        has_units = protocols.offers(self._environment, protocols.HasRoles)
        self._note(next_timestep, numbers[self._environment.parents if has_units else slice(count)])
        self.steps += 1

    def update(self, wait: bool = False) -> None:
        pass

    def take(self) -> Entries:
        """Returns what it has noted, and starts afresh. Call it between episodes."""
        entries = Entries(*map(np.concatenate, zip(*self._notes)))
        self._notes, self._count, self.steps = [], 0, 0
        replay.check_finite(
            observation=entries.rows, reward=entries.rewards, discount=entries.discounts
        )
        return entries

    def _note(self, timestep: dm_env.TimeStep, parents: np.ndarray) -> None:
        acts = self._inputs.roster.alive(timestep.observation) & (not timestep.last())
        slots = np.flatnonzero(acts | (parents >= 0))
        rows, step = (
            self._inputs.rows(timestep.observation)[slots],
            np.full_like(slots, len(self._notes)),
        )
        blanks = np.zeros((3, len(slots)), np.float32)
        self._notes.append(
            Entries(rows, step, slots, parents[slots], acts[slots], 0 * slots, *blanks)
        )
        self._count += len(slots)


class Collector:
    """A worker. A task's episodes depend on the task alone, so any process may take it."""

    def __init__(
        self,
        make_environment: Callable[..., dm_env.Environment],
        identities: bool,
        steps: int,
        as_fighter: Callable[[dict[str, Any]], Any],
        raw: bool | None = None,
    ):
        self._make, self._identities, self._steps = make_environment, identities, steps
        self._as_fighter, self._raw = as_fighter, raw
        self._environment: Any = None

    def __call__(self, task: Request) -> Trajectories:
        if protocols.offers(self._environment, protocols.Reseeding):  # It is slow to start.
            self._environment.reseed(task.seed)
        else:
            self.close()
            self._environment = self._make(seed=task.seed, first_episode=0)
        if pool := league.pool_of(self._environment):
            pool.template, pool.archive = self._as_fighter(task.program), league.Archive()
            pool.archive.offer(task.past or task.program)
            pool.archive.latest = task.program
        environment = as_bodies(self._environment)
        spec = acme.make_environment_spec(environment)
        inputs = policies.Inputs(spec, self._identities, self._raw)
        policy = policies.Policy(task.program, task.epsilon, seeding.derive(task.seed, "policy"))
        recorder, episodes = Recorder(environment, inputs, policy), []
        loop = acme.EnvironmentLoop(
            limits.Limited(environment), recorder, logger=loggers.NoOpLogger()
        )
        while recorder.steps < self._steps:
            result = loop.run_episode()
            if environment is not self._environment:
                result["episode_return"] = environment.episode_return
            episodes.append(scores.judge(result, environment))
        steps = recorder.steps
        return Trajectories(recorder.take(), episodes, steps)

    def close(self) -> None:
        if self._environment is not None:
            self._environment.close()
