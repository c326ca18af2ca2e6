"""Functions and Acme actors as fighters, and fighters as actors."""

import hashlib
import inspect
import marshal
import pathlib
import warnings
from collections.abc import Callable
from typing import Any

import acme
import dm_env
import numpy as np

from mrl import interfaces
from mrl.base import errors, seeding
from mrl.fighters.structs import Struct, structify
from mrl.interfaces import fighter as fighter_lib
from mrl.interfaces import wrapper


def _takes_configuration(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind(None, None)
    except TypeError:
        return False
    return True


def source_version(code: Any) -> str:
    """Returns a hash of the file that defines a function or class, or else of its bytecode."""
    code = getattr(code, "func", code)  # A partial.
    try:
        content = pathlib.Path(inspect.getfile(code)).read_bytes()
    except (OSError, TypeError):
        content = marshal.dumps(getattr(code, "__code__", None))
    return hashlib.sha256(content).hexdigest()[:16]


class FunctionFighter(interfaces.Fighter):
    """Calls `agent(observation)` or `agent(observation, configuration)`.

    In Kaggle's games the arguments and the action have Kaggle's form. Elsewhere the observation is
    the environment's own and the configuration is empty. The global generators are
    seeded for each call.
    """

    def __init__(self, function: Callable[..., Any]):
        self.name = getattr(function, "__name__", type(function).__name__)
        self.version = source_version(function)
        self._function = function
        self._arity = 2 if _takes_configuration(function) else 1

    def act(self, views: interfaces.Views) -> list[Any]:
        actions = []
        for index, seed in enumerate(views.seeds.tolist()):
            with seeding.global_generators(seed):
                actions.append(self._call(views, index))
        return actions

    def _call(self, views: interfaces.Views, index: int) -> Any:
        if not views.seating.kaggle:
            return self._function(*(views.observation(index), Struct())[: self._arity])
        action = self._function(*map(structify, views.kaggle(index)[: self._arity]))
        return views.from_kaggle(index, int(action) if isinstance(action, np.integer) else action)


class ActorFighter(interfaces.Fighter):
    """Shows an actor its seat's timesteps. It never calls `update`, so the actor does not learn."""

    def __init__(self, actor: acme.Actor):
        self.name = type(actor).__name__
        self._actor = actor
        self.oracle = getattr(actor, "oracle", False) is True
        self._action: Any = None
        self._paid = 0.0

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
        paid, self._paid = self._paid, float(views.scores[0])
        return np.float32(self._paid - paid)


class Following(ActorFighter):
    """One seat of one game, for an actor that is made, with a seed, at that seat's first move."""

    def __init__(self, name: str, make: Callable[[interfaces.Seating, int], acme.Actor]):
        self.name, self._make = name, make
        self._action, self._paid = None, 0.0

    def enter(self) -> "Following":
        return Following(self.name, self._make)

    def act(self, views: interfaces.Views) -> list[Any]:
        if self._action is None:
            self._actor = self._make(views.seating, int(views.seeds[0]))
        return super().act(views)


def named(fighter: interfaces.Fighter, name: str) -> interfaces.Fighter:
    object.__setattr__(fighter, "name", name)  # Most are frozen dataclasses.
    return fighter


def warn_of_fault(fighter: interfaces.Fighter) -> bool:
    """Warns of a fault in the fighter's latest move, and returns whether there was one.

    Outside the arena nothing keeps tracebacks, and a broken bot must not pass for a weak one.
    """
    if fighter.fault:
        cause = fighter.fault.message.strip().rpartition("\n")[2]
        warnings.warn(f"{fighter.name} forfeits with {fighter.fault.status}: {cause}", stacklevel=1)
    return bool(fighter.fault)


def as_fighter(player: Any) -> interfaces.Fighter:
    """Returns a fighter for a fighter, an actor or a function."""
    if isinstance(player, interfaces.Fighter):
        return player
    if isinstance(player, acme.Actor):
        return ActorFighter(player)
    if callable(player):
        return FunctionFighter(player)
    hint = f"; use agents.fighter({player!r})" if isinstance(player, str) else ""
    raise errors.UsageError(f"{player!r} is no fighter, function or actor{hint}")


class _ObservationViews(interfaces.Views):
    """The one observation of a one-player environment."""

    def __init__(self, seating: interfaces.Seating, observation: Any, seed: int):
        super().__init__(seating, np.zeros(1, np.int64), np.array([seed], np.uint64))
        self._observation = observation

    def observation(self, index: int) -> Any:
        return self._observation


class PassiveActor(acme.Actor):
    """The base of actors that learn nothing."""

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        pass

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        pass

    def update(self, wait: bool = False) -> None:
        pass


class _FighterActor(PassiveActor):
    def __init__(self, fighter: interfaces.Fighter, environment: dm_env.Environment, seed: int):
        self._fighter = self._playing = fighter
        self._environment = environment
        self._seating = interfaces.Seating.of(environment)
        self.oracle = fighter.is_oracle(self._seating)
        self._is_seated = fighter_lib.table_of(environment) is not None
        self._seed = seed
        self.counts: dict[str, int] = {}  # Has `faults` once the fighter fails in this episode.

    def select_action(self, observation: Any) -> Any:
        action = self._playing.act(self._views(observation))[0]
        if warn_of_fault(self._playing):
            self.counts = {"faults": 1}
        return action

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._playing.leave()
        self._playing, self.counts = self._fighter.enter(), {}

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        if next_timestep.last():
            self._playing.end(self._views(next_timestep.observation))
            self._playing.leave()

    def _views(self, observation: Any) -> interfaces.Views:
        self._seed = seeding.derive(self._seed, 0)
        if self._is_seated:
            return self._environment.view(self._seed)
        return _ObservationViews(self._seating, observation, self._seed)


class _MaskedActor(PassiveActor):
    """Shows an actor the masks that its environment's observations leave out."""

    def __init__(self, actor: acme.Actor, masked: wrapper.Masked):
        self._actor, self._masked = actor, masked
        self.oracle = getattr(actor, "oracle", False)

    def select_action(self, observation: Any) -> Any:
        return self._actor.select_action(self._masked.seen(observation))

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._actor.observe_first(self._masked.masked(timestep))

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        self._actor.observe(action, self._masked.masked(next_timestep))


def as_actor(player: Any, environment: dm_env.Environment, seed: int | None = None) -> acme.Actor:
    """Returns an actor by which a fighter, or a function, plays a one-seat environment."""
    fighter, seed = as_fighter(player), seeding.resolve(seed)
    if fighter.reads_masks and wrapper.hides_masks(environment):
        masked = wrapper.Masked(environment)
        return _MaskedActor(as_actor(fighter, masked, seed), masked)
    fighter.check(interfaces.Seating.of(environment))
    return fighter.actor(environment, seed) or _FighterActor(fighter, environment, seed)
