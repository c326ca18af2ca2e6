"""Plays episodes for a learner, in this process or another."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import acme
import dm_env
import numpy as np

from mrl import replay
from mrl.agents.rollouts import config as config_lib
from mrl.agents.rollouts import league, sampling
from mrl.base import protocols, seeding
from mrl.environments import units, vector
from mrl.fighters import actors
from mrl.inference import frozen
from mrl.interfaces import fighter as fighter_lib
from mrl.interfaces import normalising
from mrl.runs import scores


class Request(NamedTuple):
    """All that a worker needs to play one batch of episodes."""

    graph: frozen.SavedGraph
    past: frozen.SavedGraph | None  # An earlier version, where the opponent is `self`.
    epsilon: float | None
    seed: int
    episode_length: float | None = None  # The mean in the latest batch.
    standings: Sequence[float] = ()  # The learner's score against each opponent.
    # Each copy of a normalising environment starts with these statistics.
    statistics: normalising.Statistics = normalising.NONE


class Entries(NamedTuple):
    """A batch of episodes, with one entry for each body at each step at which it acts or just did.

    The E entries are in order of time.

    Attributes:
        observations: the body's flat observation, [E, D].
        steps: the step, numbered through the whole batch. An episode's last observation has one
            too.
        slots: the body's index.
        parents: the entry of the same body a step earlier, or of the unit that spawned it; or -1.
        acts: whether the body acts. Where it does not, the fields below mean nothing.
        actions: its action.
        log_probabilities: that action's log probability under the policy that played.
        rewards: the reward that followed.
        discounts: the environment's discount that followed.
    """

    observations: np.ndarray
    steps: np.ndarray
    slots: np.ndarray
    parents: np.ndarray
    acts: np.ndarray
    actions: np.ndarray
    log_probabilities: np.ndarray
    rewards: np.ndarray
    discounts: np.ndarray


class Trajectories(NamedTuple):
    """What a worker returns for one request."""

    entries: Entries
    episodes: list[scores.Episode]
    steps: int
    meetings: Sequence[tuple[int, float]] = ()
    # What the copies of the environment have added to the request's.
    statistics: normalising.Statistics = normalising.NONE


def as_bodies(environment: dm_env.Environment, features: str = "default") -> Any:
    """Returns the view in which a seat's units, if its game has any, are its bodies."""
    table = fighter_lib.table_of(environment)
    has_units = table and table.seating.units
    return units.UnitsView(environment, features) if has_units else environment


def roles_of(environment: dm_env.Environment, count: int) -> np.ndarray:
    """Returns the role of each of `count` bodies. Bodies of one role share a policy."""
    has_roles = protocols.declared(environment).roles is not None
    return environment.roles if has_roles else np.zeros(count, np.int64)


class Record:
    """One episode as it is played. Its lists have an item for each observation, or each step."""

    def __init__(self, timestep: dm_env.TimeStep):
        self.observation = timestep.observation
        self.observations: list[np.ndarray] = []
        self.alive: list[np.ndarray] = []
        self.actions: list[np.ndarray] = []
        self.rewards: list[Any] = []
        self.discounts: list[Any] = []
        self.parents: list[np.ndarray] = []


def entries_of(record: Record, first_step: int = 0, first_entry: int = 0) -> Entries:
    """Converts a finished episode, whose steps and entries are numbered from the given ones."""
    shape = len(record.observations), len(record.observations[0])
    acts, parents = np.zeros(shape, bool), np.full(shape, -1)
    acts[:-1] = record.alive or True
    parents[1:] = record.parents or np.arange(shape[1])
    before = np.arange(-1, shape[0] - 1)[:, None]
    follows = (parents >= 0) & acts[before, parents]
    kept = acts | follows
    numbers = first_entry - 1 + kept.cumsum().reshape(shape)
    actions = np.array([*record.actions, 0 * record.actions[-1]])
    rewards, discounts, zeros = np.zeros((3, *shape), np.float32)
    for column, values in (rewards, record.rewards), (discounts, record.discounts):
        if shape[1] > 1:
            values = [np.broadcast_to(value, shape[1]) for value in values]
        column[:-1] = np.reshape(values, column[:-1].shape)
    steps, slots = np.nonzero(kept)
    links = np.where(follows, numbers[before, parents], -1)
    columns = links, acts, actions, zeros, rewards, discounts
    flat = np.array(record.observations)[kept]
    return Entries(flat, first_step + steps, slots, *(column[kept] for column in columns))


class Recorder:
    """Plays a policy in any number of episodes at once, and records them."""

    def __init__(self, environment: Any, inputs: actors.Inputs, policy: sampling.Policy):
        self._inputs, self._policy = inputs, policy
        self._roles = roles_of(environment, inputs.count)
        self._has_units = protocols.declared(environment).roles is not None
        self._finished: list[Record] = []
        self.steps = 0

    def act(self, records: Sequence[Record]) -> Sequence[Any]:
        """Returns the action for each episode's latest observation."""
        inputs, team_spec = self._inputs, self._inputs.team_spec
        flat = inputs.flatten(*(record.observation for record in records))
        if not team_spec.is_plural:
            chosen = self._policy.act(flat, self._roles)
        else:
            each = [team_spec.alive(record.observation) for record in records]
            alive = np.concatenate(each)
            acted = self._policy.act(flat[alive], np.tile(self._roles, len(records))[alive])
            chosen = np.zeros((len(flat), *acted.shape[1:]), acted.dtype)
            chosen[alive] = acted
            for record, flags in zip(records, each):
                record.alive.append(flags)
        chosen = chosen.reshape(len(records), inputs.count, *chosen.shape[1:])
        for record, own, numbers in zip(records, flat.reshape(*chosen.shape[:2], -1), chosen):
            record.observations.append(own)
            record.actions.append(numbers)
        if inputs.scale:
            return list(map(team_spec.action, inputs.scale.bounded(chosen)))
        return list(map(team_spec.from_indices, chosen))

    def observe(self, record: Record, timestep: dm_env.TimeStep, environment: Any) -> bool:
        """Records a timestep, and returns whether the episode is over."""
        record.observation = timestep.observation
        record.rewards.append(0.0 if timestep.reward is None else timestep.reward)
        record.discounts.append(1.0 if timestep.discount is None else timestep.discount)
        if self._has_units:
            record.parents.append(np.array(environment.parents))
        self.steps += 1
        if is_over := timestep.last():
            record.observations.append(self._inputs.flatten(timestep.observation))
            self._finished.append(record)
        return is_over

    def take(self) -> Entries:
        """Returns the finished episodes, one after another, and starts afresh."""
        parts, steps, count = [], 0, 0
        for record in self._finished:
            parts.append(entries_of(record, steps, count))
            steps, count = steps + len(record.observations), count + len(parts[-1].observations)
        entries = Entries(*map(np.concatenate, zip(*parts)))
        self._finished, self.steps = [], 0
        replay.check_finite(
            observation=entries.observations, reward=entries.rewards, discount=entries.discounts
        )
        acts = entries.acts
        entries.log_probabilities[acts] = self._policy.log_probabilities(
            entries.observations[acts], self._roles[entries.slots[acts]], entries.actions[acts]
        )
        return entries


class Collector:
    """A worker. Its episodes depend on the request alone, so any process may take any request."""

    def __init__(
        self,
        make_environment: Callable[..., dm_env.Environment],
        config: config_lib.RolloutConfig,
        as_fighter: Callable[[dict[str, Any]], Any],
        scheme: str,
    ):
        self._vector = vector.Vector(
            make_environment, lambda each: as_bodies(each, config.features)
        )
        self._config, self._as_fighter, self._scheme = config, as_fighter, scheme

    def __call__(self, request: Request) -> Trajectories:
        """Plays as many whole episodes as should add up to `steps_per_batch`, several at once."""
        config, copies = self._config, self._vector
        length = request.episode_length or config.steps_per_batch
        wanted = int(np.clip(round(config.steps_per_batch / length), 1, config.environments))
        copies.open(request.seed, wanted)
        for pool in filter(None, map(league.pool_of, copies.sources)):
            pool.lend(self._as_fighter(request.graph), request.past or request.graph)
        meetings: list[tuple[int, float]] = []
        for source in copies.sources if request.standings else ():
            source.set_standings(request.standings)
        for source in copies.sources:
            normalising.resume(source, request.statistics)
        spec = acme.make_environment_spec(copies.environments[0])
        inputs = actors.Inputs(spec, config.identities, self._scheme)
        seed = seeding.derive(request.seed, "policy")
        policy = sampling.Policy(request.graph, inputs, request.epsilon, seed)
        recorder, episodes = Recorder(copies.environments[0], inputs, policy), []
        playing = {copy: Record(copies.reset(copy)) for copy in range(len(copies.environments))}
        while playing:
            active, records = list(playing), list(playing.values())
            timesteps = copies.step(active, recorder.act(records))
            for copy, record, timestep in zip(active, records, timesteps):
                if recorder.observe(record, timestep, copies.environments[copy]):
                    episodes.append(_judged(record, copies.environments[copy]))
                    meetings += copies.sources[copy].meetings if request.standings else ()
                    del playing[copy]
                    if recorder.steps + len(playing) * length / 2 < config.steps_per_batch:
                        playing[copy] = Record(copies.reset(copy))
        steps = recorder.steps
        found = list(map(normalising.statistics_of, copies.sources))
        added: Any = {x: sum(each[x] - y for each in found) for x, y in request.statistics.items()}
        return Trajectories(recorder.take(), episodes, steps, meetings, added)

    def close(self) -> None:
        self._vector.close()


def _judged(record: Record, environment: Any) -> scores.Episode:
    """Returns an episode's result. A fleet's is its seat's return, and not the units' rewards."""
    is_fleet = bool(record.parents)
    total = environment.episode_return if is_fleet else np.sum(record.rewards, 0, np.float64)
    return scores.score_episode({"episode_return": total}, environment)
