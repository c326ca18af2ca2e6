"""The environment in which the caller plays every seat of a game."""

import functools
from typing import Any

import dm_env
import numpy as np
import tree

from mrl import interfaces
from mrl.base import seeding
from mrl.environments import plural
from mrl.interfaces import bodies

_ONE, _ZERO = np.float32(1), np.float32(0)


class AllSeats(plural.SpecEnvironment):
    """An environment whose observations, actions and rewards have the seats on a leading axis.

    A seat that is not to act has no legal action, and its entry in the joint action is ignored. An
    illegal action forfeits the game.
    """

    def __init__(self, table: interfaces.Table, seed: int, first_episode: int = 0):
        self.table = table
        self.name = table.seating.name
        self.num_seats = table.num_seats
        self._seed = seed
        self._episode = first_episode
        self._running = False

    def reset(self) -> dm_env.TimeStep:
        self.table.start(seeding.derive(self._seed, self._episode))
        self._episode += 1
        self._running = True
        return dm_env.restart(self.table.look())

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._running:
            return self.reset()
        rewards, observation, over = self.table.play_and_look(action)
        rewards = rewards.astype(np.float32)
        if over:
            self._running = False
            discount = _ONE if self.table.was_cut_short() else _ZERO
            return dm_env.TimeStep(dm_env.StepType.LAST, rewards, discount, observation)
        return dm_env.TimeStep(dm_env.StepType.MID, rewards, _ONE, observation)

    def snapshot(self) -> tuple[Any, int, bool]:
        """Returns a token with the position and the episode count, for `restore`."""
        return self.table.snapshot(), self._episode, self._running

    def restore(self, token: tuple[Any, int, bool]) -> None:
        position, self._episode, self._running = token
        self.table.restore(position)

    def close(self) -> None:
        self.table.close()

    def render(self) -> str:
        return self.table.render()

    @functools.cached_property
    def spec(self) -> Any:
        """One seat's specs with a leading axis for the seats, except for the shared discount."""
        one = self.table.seating.spec
        stacked = tree.map_structure(lambda spec: bodies.stacked(spec, self.num_seats), one)
        return stacked._replace(discounts=one.discounts)
