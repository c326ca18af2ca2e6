"""A one-player environment as a `Table`, so that it can be played by hand and analysed."""

import functools
from collections.abc import Callable
from typing import Any

import acme
import dm_env
import numpy as np

from mrl import interfaces
from mrl.base import errors, protocols
from mrl.interfaces import moves
from mrl.interfaces import observation as observation_lib


class SoloViews(interfaces.Views):
    """What the one seat of a `SoloTable` sees.

    Attributes:
        actor: The actor that has followed the episode, or `None`.
    """

    def __init__(self, table: "SoloTable", seed: int):
        super().__init__(table.seating, np.zeros(1, np.int64), np.array([seed], np.uint64))
        self._table, self.actor = table, table.actor

    def observation(self, index: int) -> Any:
        return self._table.observe(0)

    @functools.cached_property
    def legal(self) -> np.ndarray:
        mask = protocols.declared(self._table.environment).current_mask
        return np.asarray(mask())[None] > 0 if mask else super().legal

    @functools.cached_property
    def scores(self) -> np.ndarray:
        return self._table.scores()

    def text(self, index: int) -> str:
        declared = protocols.declared(self._table.environment)
        return declared.render() if declared.hides_nothing and declared.render else super().text(0)


class SoloTable(interfaces.Table):
    """A table of one seat, which makes a new environment for each game.

    Args:
        make: Returns an environment, given the keyword `seed`.
        follower: A fighter whose actor, if it has one, is shown every step. That lets a run
            normalise observations as in its training, and keep its own model in step.
    """

    num_seats = 1

    def __init__(
        self, make: Callable[..., dm_env.Environment], follower: interfaces.Fighter | None = None
    ):
        self._make, self._follower = make, follower
        self.environment = make(seed=0)
        self.seating = interfaces.Seating.of(self.environment)
        self.actor: acme.Actor | None = None

    def start(self, seed: int) -> None:
        self.close()
        self.environment = self._make(seed=seed)
        self.actor = self._follower and self._follower.actor(self.environment, seed)
        self._timestep, self._score, self._has_forfeited = self.environment.reset(), 0.0, False
        if self.actor:
            self.actor.observe_first(self._timestep)

    def acting(self) -> list[int]:
        return [] if self._has_forfeited or self._timestep.last() else [0]

    def play(self, actions: Any) -> None:
        checker = moves.Moves(spec := self.seating.spec.actions)
        if not checker.fits(checker.read(actions[0])):
            self._has_forfeited = True
            return
        action = np.asarray(actions[0], spec.dtype)[()]
        self._timestep = self.environment.step(action)
        combine = protocols.declared(self.environment).combine_returns or np.mean
        self._score += float(combine(np.atleast_1d(self._timestep.reward)))
        if self.actor:
            self.actor.observe(action, self._timestep)

    def observe(self, seat: int) -> observation_lib.OLT:
        return self._timestep.observation

    def view(self, seat: int, seed: int) -> SoloViews:
        return SoloViews(self, seed)

    def scores(self) -> np.ndarray:
        return np.array([self._score])

    def forfeits(self) -> np.ndarray:
        return np.array([self._has_forfeited])

    def render(self) -> str:
        return self.view(0, 0).text(0)

    def snapshot(self) -> Any:
        raise errors.UsageError(f"{self.seating.name} is rewound only by playing it again")

    def restore(self, token: Any) -> None:
        self.snapshot()

    def close(self) -> None:
        self.environment.close()
