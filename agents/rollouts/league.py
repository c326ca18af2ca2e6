"""The opponent `self`: a pool of the learner's past versions."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import acme
import dm_env
import tree

from mrl import interfaces
from mrl.base import copying, errors, protocols, seeding
from mrl.inference import frozen
from mrl.interfaces import seating as seating_lib

_MAX_VERSIONS = 16
_STEPS_PER_VERSION = 2000


class Archive:
    """Frozen graphs from evenly spaced moments of a run, and the latest.

    Every agent keeps its past versions in one. A worker's request carries two of them.
    """

    def __init__(self) -> None:
        self.latest: dict[str, Any] = {}
        self._kept: list[dict[str, Any]] = []
        self._offered, self._stride = 0, 1

    def offer(self, graph: frozen.SavedGraph) -> None:
        """Makes a graph the latest, and keeps it if its turn has come."""
        self.latest = graph
        if self._offered % self._stride == 0:
            self._kept.append(graph)
        if len(self._kept) > _MAX_VERSIONS:
            self._kept, self._stride = self._kept[::2], 2 * self._stride
        self._offered += 1

    def begin(self, graph: frozen.SavedGraph) -> None:
        """Starts again with one version, and forgets all others."""
        self.latest, self._kept, self._offered, self._stride = graph, [graph], 1, 1

    def draw(self, seed: int) -> frozen.SavedGraph:
        """Returns one of the kept versions, uniformly."""
        return self._kept[seeding.derive(seed, "version") % len(self._kept)]

    def save(self) -> dict[str, Any]:
        counts = {"offered": self._offered, "stride": self._stride}
        return {"latest": self.latest, "kept": list(self._kept), **counts}

    def restore(self, state: dict[str, Any]) -> None:
        self.latest, self._kept = state["latest"], list(state["kept"])
        self._offered, self._stride = state["offered"], state["stride"]


class PastVersions(copying.Shared, interfaces.Fighter):
    """The opponent `self`. Each seat plays the latest version or, as often, an archived one."""

    name = "self"
    is_learner = True

    def __init__(self) -> None:
        self.archive = Archive()
        self.template: Any = None  # A fighter, whose `graph` each version replaces.

    def lend(self, latest: Any, past: frozen.SavedGraph) -> None:
        """Sets a worker's versions: the latest one's fighter, and one past version's graph."""
        self.template, self.archive = latest, Archive()
        self.archive.offer(past)
        self.archive.latest = latest.graph

    def refusal(self, seating: interfaces.Seating) -> str | None:
        return None if seating.is_known else "it needs a game with native rules, or an encoding"

    def enter(self) -> interfaces.Fighter:
        if self.template is None:
            raise errors.UsageError("self is an opponent for training, and no fighter of its own")
        return _Version(self)

    def act(self, views: interfaces.Views) -> Any:
        return self.enter().act(views)


def check_unstacked(environment: dm_env.Environment, who: str) -> None:
    """Refuses stacked frames, since a fighter is shown a game's own observations."""
    if table := seating_lib.table_of(environment):
        specs = table.seating.spec.observations, environment.observation_spec()
        if any(own.shape != seen.shape for own, seen in zip(*map(tree.flatten, specs))):
            raise errors.UsageError(f"{who} takes a game's own observations: drop frame_stack")


def is_self(fighter: interfaces.Fighter) -> bool:
    """Returns whether a fighter is the opponent `self`."""
    return isinstance(fighter, PastVersions)


def pool_in(opponents: Iterable[interfaces.Fighter]) -> PastVersions | None:
    """Returns the opponent `self`, if it is among the opponents."""
    return next((each for each in opponents if isinstance(each, PastVersions)), None)


def pool_of(environment: dm_env.Environment) -> PastVersions | None:
    """Returns an environment's opponent `self`, if it has one."""
    return pool_in(protocols.declared(environment).opponents)


def standings_of(environment: dm_env.Environment) -> list[float]:
    """Returns the learner's score against each opponent, if those scores decide whom it meets."""
    return list(environment.standings if protocols.offers(environment, protocols.InLeague) else ())


class _Version(interfaces.Fighter):
    name = "self"

    def __init__(self, pool: PastVersions):
        self._pool = pool
        self._fighter: Any = None

    def act(self, views: interfaces.Views) -> Any:
        if self._fighter is None:
            seed, archive = int(views.seeds[0]), self._pool.archive
            graph = archive.draw(seed) if seed % 2 else archive.latest
            self._fighter = dataclasses.replace(self._pool.template, graph=graph).enter()
        return self._fighter.act(views)


class SelfPlaying(interfaces.Agent):
    """An agent that learns in one seat, and hands versions of itself to its opponents' pool."""

    def __init__(self, agent: interfaces.Agent, pool: PastVersions):
        self._agent, self._archive = agent, pool.archive
        self._steps = 0
        self.oracle, self.learner = agent.oracle, agent.learner
        pool.template = agent.fighter()
        self._archive.offer(pool.template.graph)

    def select_action(self, observation: Any) -> Any:
        return self._agent.select_action(observation)

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._agent.observe_first(timestep)

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        self._agent.observe(action, next_timestep)
        self._steps += 1
        if self._steps % _STEPS_PER_VERSION == 0:
            self._archive.offer(vars(self.fighter())["graph"])

    def update(self, wait: bool = False) -> None:
        self._agent.update(wait)

    def fighter(self) -> interfaces.Fighter:
        return self._agent.fighter()

    def diagnostics(self) -> dict[str, float]:
        return self._agent.diagnostics()

    def evaluator(self, environment: dm_env.Environment | None, seed: int) -> acme.Actor:
        return self._agent.evaluator(environment, seed)

    def save(self) -> dict[str, Any]:
        state = self._agent.save()
        state["training"]["league"] = {"archive": self._archive.save(), "steps": self._steps}
        return state

    def restore(self, state: dict[str, Any]) -> None:
        self._agent.restore(state)
        self._archive.begin(vars(self.fighter())["graph"])
        if "league" in state.get("training", ()):
            self._archive.restore(state["training"]["league"]["archive"])
            self._steps = state["training"]["league"]["steps"]
