"""Adapters that turn functions and Acme actors into fighters, and fighters into actors."""

import hashlib
import inspect
import marshal
import pathlib
import warnings
from collections.abc import Callable
from typing import Any, TypeAlias

import acme
import dm_env
import numpy as np

from mrl import interfaces
from mrl.base import errors, lazy, seeding
from mrl.fighters.structs import Struct, structify
from mrl.interfaces import seating as seating_lib
from mrl.interfaces import wrapper

#: Anything that `as_fighter` accepts.
Player: TypeAlias = interfaces.Fighter | acme.Actor | Callable[..., Any] | str


def _takes_configuration(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind(None, None)
    except TypeError:
        return False
    return True


def source_version(code: Any) -> str:
    """Returns a hash of the file that defines a function or class, or else of its bytecode."""
    code = getattr(code, "func", code)  # Unwraps a `functools.partial`.
    try:
        content = pathlib.Path(inspect.getfile(code)).read_bytes()
    except (OSError, TypeError):
        content = marshal.dumps(getattr(code, "__code__", None))
    return hashlib.sha256(content).hexdigest()[:16]


class FunctionFighter(interfaces.Fighter):
    """A fighter that calls `agent(observation)` or `agent(observation, configuration)`.

    In Kaggle's games the arguments and the action have Kaggle's format. In other games the function
    gets the environment's observation and an empty configuration. The global random generators are
    seeded for each call.
    """

    def __init__(self, function: Callable[..., Any]):
        self.name = getattr(function, "__name__", type(function).__name__)
        self.version = source_version(function)
        self._function = function
        self._arity = 2 if _takes_configuration(function) else 1

    def refusal(self, seating: interfaces.Seating) -> str | None:
        return seating.bot_refusal

    def act(self, views: interfaces.Views) -> list[Any]:
        actions = []
        for index, seed in enumerate(views.seeds.tolist()):
            with seeding.global_generators(seed):
                actions.append(self._call(views, index))
        return actions

    def _call(self, views: interfaces.Views, index: int) -> Any:
        if not views.seating.kaggle:
            return self._function(*(views.observation(index), Struct())[: self._arity])
        action = self._function(*map(structify, views.kaggle_uncopied(index)[: self._arity]))
        return views.from_kaggle(index, int(action) if isinstance(action, np.integer) else action)


class ActorFighter(interfaces.Fighter):
    """A fighter that passes its seat's timesteps to an Acme actor, and plays the actor's actions.

    It never calls `update`, so the actor does not learn.
    """

    def __init__(self, actor: acme.Actor):
        self.name = type(actor).__name__
        self._actor = actor
        self.oracle = getattr(actor, "oracle", False) is True
        self._action: Any = None
        self._last_score = 0.0

    def enter(self) -> "ActorFighter":
        return ActorFighter(self._actor)

    def act(self, views: interfaces.Views) -> list[Any]:
        observation = views.observation(0)
        if self._action is None:
            self._actor.observe_first(dm_env.restart(observation))
        else:
            timestep = dm_env.transition(self._reward(views), observation)
            self._actor.observe(self._action, next_timestep=timestep)
        self._action = self._actor.select_action(observation)
        return [self._action]

    def end(self, views: interfaces.Views) -> None:
        if self._action is not None:
            timestep = dm_env.termination(self._reward(views), views.observation(0))
            self._actor.observe(self._action, next_timestep=timestep)

    def actor(self, environment: dm_env.Environment, seed: int) -> acme.Actor:
        return self._actor

    def _reward(self, views: interfaces.Views) -> np.float32:
        """Returns the change in the seat's score since the previous call."""
        previous, self._last_score = self._last_score, float(views.scores[0])
        return np.float32(self._last_score - previous)


class PerGameActorFighter(ActorFighter):
    """A fighter that builds a new actor for each seat of each game.

    At the seat's first move it calls `make(seating, seed)`, which returns the actor.
    """

    def __init__(self, name: str, make: Callable[[interfaces.Seating, int], acme.Actor]):
        self.name, self._make = name, make
        self._action, self._last_score = None, 0.0

    def enter(self) -> "PerGameActorFighter":
        return PerGameActorFighter(self.name, self._make)

    def act(self, views: interfaces.Views) -> list[Any]:
        if self._action is None:
            self._actor = self._make(views.seating, int(views.seeds[0]))
        return super().act(views)


def named(fighter: interfaces.Fighter, name: str) -> interfaces.Fighter:
    """Sets a fighter's name in place, and returns the fighter."""
    object.__setattr__(fighter, "name", name)  # Most fighters are frozen dataclasses.
    return fighter


def warn_of_fault(fighter: interfaces.Fighter) -> bool:
    """Warns of a fault in the fighter's latest move, and returns whether there was a fault.

    Only the arena records tracebacks. Elsewhere, without this warning, a broken bot would look like
    a weak bot.
    """
    if fighter.fault:
        cause = fighter.fault.message.strip().rpartition("\n")[2]
        warnings.warn(f"{fighter.name} forfeits with {fighter.fault.status}: {cause}", stacklevel=1)
    return bool(fighter.fault)


def as_fighter(player: Player) -> interfaces.Fighter:
    """Converts a player to a fighter.

    Args:
        player: An Acme actor, a function `agent(observation)` or
            `agent(observation, configuration)`, a name that `agents.fighter` takes, or a fighter,
            which is returned unchanged.

    Raises:
        UsageError: If `player` is none of these.
    """
    if isinstance(player, interfaces.Fighter):
        return player
    if isinstance(player, acme.Actor):
        return ActorFighter(player)
    if callable(player):
        return FunctionFighter(player)
    if isinstance(player, str):
        return lazy.PROVIDERS["fighter"](player)
    raise errors.UsageError(f"{player!r} is no fighter, name, function or actor")


class _ObservationViews(interfaces.Views):
    """Presents a single observation of a one-player environment as `Views`."""

    def __init__(self, seating: interfaces.Seating, observation: Any, seed: int):
        super().__init__(seating, np.zeros(1, np.int64), np.array([seed], np.uint64))
        self._observation = observation

    def observation(self, index: int) -> Any:
        return self._observation


class PassiveActor(acme.Actor):
    """A base class for actors that do not learn. A subclass implements only `select_action`."""

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        pass

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        pass

    def update(self, wait: bool = False) -> None:
        pass


class _FighterActor(PassiveActor):
    """An Acme actor that asks a fighter for each action."""

    def __init__(self, fighter: interfaces.Fighter, environment: dm_env.Environment, seed: int):
        self._fighter = self._episode_fighter = fighter
        self._environment = environment
        self._seating = interfaces.Seating.of(environment)
        self.oracle = fighter.is_oracle(self._seating)
        self._is_seated = seating_lib.table_of(environment) is not None
        self._seed = seed
        self.counts: dict[str, int] = {}  # Has `faults` once the fighter fails in this episode.

    def select_action(self, observation: Any) -> Any:
        action = self._episode_fighter.act(self._views(observation))[0]
        if warn_of_fault(self._episode_fighter):
            self.counts = {"faults": 1}
        return action

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._episode_fighter.leave()
        self._episode_fighter, self.counts = self._fighter.enter(), {}

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        if next_timestep.last():
            self._episode_fighter.end(self._views(next_timestep.observation))
            self._episode_fighter.leave()

    def _views(self, observation: Any) -> interfaces.Views:
        self._seed = seeding.derive(self._seed, 0)
        if self._is_seated:
            return self._environment.view(self._seed)
        return _ObservationViews(self._seating, observation, self._seed)


class _MaskedActor(PassiveActor):
    """Adds the environment's legal-action masks to the observations that an actor gets."""

    def __init__(self, actor: acme.Actor, masked: wrapper.Masked):
        self._actor, self._masked = actor, masked
        self.oracle = getattr(actor, "oracle", False)

    def select_action(self, observation: Any) -> Any:
        return self._actor.select_action(self._masked.seen(observation))

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._actor.observe_first(self._masked.masked(timestep))

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        self._actor.observe(action, self._masked.masked(next_timestep))


def as_actor(
    player: Player, environment: dm_env.Environment, seed: int | None = None
) -> acme.Actor:
    """Returns an Acme actor that plays a one-seat environment with a fighter's moves.

    Args:
        player: A fighter, a Kaggle-style function or an Acme actor.
        environment: The environment that the actor will be run in. The actor may read the game's
            state from this object, so do not run it in another copy.
        seed: Seed of the fighter's random choices. By default a new seed is drawn.

    Raises:
        UsageError: If the fighter cannot play this environment.
    """
    fighter, seed = as_fighter(player), seeding.resolve(seed)
    if fighter.reads_masks and wrapper.hides_masks(environment):
        masked = wrapper.Masked(environment)
        return _MaskedActor(as_actor(fighter, masked, seed), masked)
    fighter.check(interfaces.Seating.of(environment))
    return fighter.actor(environment, seed) or _FighterActor(fighter, environment, seed)
