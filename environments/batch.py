"""The interface of a batch of environments, and its two `dm_env` forms.

Shapes: B copies of an environment, and K seats that are reported at one step.
"""

import abc
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import acme
import dm_env
import numpy as np
import tree

from mrl.base import errors
from mrl.environments import plural
from mrl.interfaces import actions as actions_lib
from mrl.interfaces import bodies
from mrl.interfaces import observation as observation_lib
from mrl.runs import scores

FIRST, MID, LAST = map(int, dm_env.StepType)
NONE = np.zeros(0, np.int64)


class Turns(NamedTuple):
    """The K seats of the caller that are to act or whose episode has ended, by copy and seat.

    Attributes:
        copies: The copy of each, [K].
        seats: Its seat in that copy, [K].
        timestep: Its timestep, with a leading axis of K in every array. A reward covers all that
            has happened since the seat's previous turn. A first step has reward 0 and discount 1.
        parents: Where bodies are units: for each slot, the previous turn's slot of the same unit or
            of its creator, or -1; [K, N].
    """

    copies: np.ndarray
    seats: np.ndarray
    timestep: dm_env.TimeStep
    parents: np.ndarray | None = None


@dataclasses.dataclass
class Results:
    """The episodes that have ended, as each copy's main seat saw them.

    Attributes:
        episodes: Their scores.
        lengths: Their numbers of steps.
        meetings: For each opponent in them, its index in the pool and the score against it.
    """

    episodes: list[scores.Episode] = dataclasses.field(default_factory=list)
    lengths: list[int] = dataclasses.field(default_factory=list)
    meetings: list[tuple[int, float]] = dataclasses.field(default_factory=list)


class Batch(abc.ABC):
    """B copies of an environment, any of which can be advanced in one call.

    Attributes:
        size: B.
        spec: The specs of one seat in one copy.
        num_seats: A bound on the seats in `Turns`.
        environments: The objects that keep a league's standings or a normaliser's statistics.
        can_idle: Whether a call may leave out some copies.
        results: The episodes that have ended. The caller takes them by replacing this attribute.
    """

    num_seats = 1
    can_idle = True

    def __init__(self, size: int, spec: acme.specs.EnvironmentSpec, environments: Sequence[Any]):
        self.size, self.spec, self.environments = size, spec, environments
        self.results = Results()
        #: The seat in each copy whose episodes count as results.
        self.main_seats = np.zeros(size, np.int64)

    @abc.abstractmethod
    def advance(
        self, starting: np.ndarray, copies: np.ndarray, seats: np.ndarray, actions: Any
    ) -> Turns:
        """Starts an episode in some copies, plays one step in others, and reports on both.

        Args:
            starting: The copies that start their next episode, in ascending order.
            copies: The copy of each action, in the order of the `Turns` that asked for them.
            seats: The seat of each action.
            actions: The actions, with a leading axis like `copies`.
        """

    def player_indices(self, turns: Turns) -> np.ndarray:
        """Returns the seat in its game of each of K turns, even where `num_seats` is 1."""
        return turns.seats

    def unreported_rewards(self) -> np.ndarray:
        """Returns the rewards [B, num_seats] that seats have earned since their latest turns."""
        return np.zeros((self.size, self.num_seats))

    def lineups(self) -> np.ndarray | None:
        """Returns the opponents that each copy has drawn for its episode, if it draws any."""
        return None

    def repeat_lineups(self, lineups: Any, where: np.ndarray) -> None:  # noqa: B027
        """Gives the opponents from `lineups()` to the next episode of the copies `where` [B]."""

    def save(self) -> dict[str, Any] | None:
        """Returns the state of a batch that cannot idle, in plain values, if that is known."""
        return None

    def restore(self, state: dict[str, Any]) -> None:
        """Restores what `save` returned."""
        raise NotImplementedError

    def close(self) -> None:
        for environment in self.environments:
            environment.close()


def map_leaves(function: Callable[[Any, Any], Any], spec: Any, values: Any) -> Any:
    """Returns `function(leaf, value)` for each leaf of a spec, in the spec's structure."""
    if isinstance(spec, dm_env.specs.Array):
        return function(spec, values)
    parts = tree.flatten_up_to(spec, values, check_types=False)
    return tree.unflatten_as(spec, list(map(function, tree.flatten(spec), parts)))


def rows_of(nest: Any, rows: Any) -> Any:
    """Indexes the leading axis of every array in a nest."""
    if isinstance(nest, np.ndarray):
        return nest[rows]
    return tree.map_structure(lambda array: array[rows], nest)


class Vector(plural.SpecEnvironment):
    """B copies of an environment as one `dm_env` environment with a leading batch axis.

    Every array of a timestep has that axis, `step_type` included, so `timestep.last()` is bool [B].
    Each copy follows `dm_env`'s protocol by itself: its last step holds the episode's final
    observation, and the next call ignores its action and gives the first step of a new episode,
    with reward 0 and discount 1.

    Attributes:
        num_envs: B.
        single_spec: The specs of one copy.
    """

    def __init__(self, batch: Batch):
        self._batch, self.num_envs, self.single_spec = batch, batch.size, batch.spec
        self.spec = tree.map_structure(lambda spec: bodies.stacked(spec, batch.size), batch.spec)
        self._is_over = np.ones(batch.size, bool)

    def reset(self) -> dm_env.TimeStep:
        """Starts a new episode in every copy."""
        return self._advance(np.arange(self.num_envs), NONE, None)

    def step(self, action: Any) -> dm_env.TimeStep:
        """Plays one step in every copy.

        Args:
            action: One action for each copy, stacked on a leading axis.
        """
        if self._is_over.all():
            return self.reset()
        going = np.flatnonzero(~self._is_over)
        actions = map_leaves(_checked, self.spec.actions, action)
        return self._advance(np.flatnonzero(self._is_over), going, rows_of(actions, going))

    def close(self) -> None:
        self._batch.close()

    def _advance(self, starting: np.ndarray, going: np.ndarray, actions: Any) -> dm_env.TimeStep:
        batch = self._batch
        timestep = batch.advance(starting, going, batch.main_seats[going], actions).timestep
        self._is_over, batch.results = timestep.step_type == LAST, Results()
        return timestep


def _checked(spec: dm_env.specs.Array, action: Any) -> np.ndarray:
    if spec.dtype == object:
        action = np.fromiter(action, object)
    action = np.asarray(action)
    is_whole = spec.dtype.kind in "iu"
    if action.shape != spec.shape or (is_whole and action.dtype.kind not in "iu"):
        raise errors.UsageError(
            f"the vector takes {spec.dtype} actions of shape {spec.shape}, "
            f"not {action.dtype} of shape {action.shape}"
        )
    return action


class FirstCopy(plural.SpecEnvironment):
    """The first copy of a ready-made batch as an ordinary environment, for tests and for play.

    Attributes:
        batch: The whole batch, from which PPO and QMIX collect.
    """

    def __init__(self, name: str, batch: Batch):
        self.name, self.batch, self.spec = name, batch, batch.spec
        self._vector, self._choices = Vector(batch), actions_lib.Choices.of(batch.spec.actions)
        self._latest: Any = None

    def reset(self) -> dm_env.TimeStep:
        self._latest = self._vector.reset()
        return dm_env.restart(rows_of(self._latest.observation, 0))

    def step(self, action: Any) -> dm_env.TimeStep:
        if self._latest is None or self._latest.step_type[0] == LAST:
            return self.reset()
        layout, seen = actions_lib.Layout(self.spec.actions), self._latest.observation
        actions = np.tile(layout.pack(action), (self.batch.size, 1))
        if self._choices and observation_lib.is_masked(seen):  # The others need legal actions.
            others = self._choices.action(seen.legal_actions.argmax(1))
            actions[1:] = layout.pack(others, (self.batch.size,))[1:]
        self._latest = self._vector.step(layout.unpack(actions))
        kind, *rest = rows_of(self._latest, 0)
        return dm_env.TimeStep(dm_env.StepType(kind), *rest)

    def close(self) -> None:
        self.batch.close()
