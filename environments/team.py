"""The environment in which all seats of a game are the bodies of one team."""

from typing import Any

import dm_env
import numpy as np

from mrl import interfaces
from mrl.base import errors
from mrl.environments import all_seats, plural
from mrl.interfaces import bodies


class Team(plural.SpecEnvironment):
    """Presents the seats of a cooperative game as the bodies of one agent.

    Each body receives the reward of its seat, and has its own discount, so it can terminate before
    the other bodies do.
    """

    def __init__(self, table: interfaces.Table, seed: int, first_episode: int = 0):
        self._table, self._all_seats = table, all_seats.AllSeats(table, seed, first_episode)
        self.name, spec = table.seating.name, table.seating.spec
        self.always_ends = table.always_ends
        self.spec = bodies.spec_of(table.num_seats, spec.observations.observation, spec.actions)

    def reset(self) -> dm_env.TimeStep:
        return self._as_bodies(self._all_seats.reset())

    def step(self, action: Any) -> dm_env.TimeStep:
        return self._as_bodies(self._all_seats.step(action))

    def render(self) -> str:
        return self._table.render()

    def episode(self) -> Any:
        return self._table.episode()

    def close(self) -> None:
        self._all_seats.close()

    def _as_bodies(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        """Converts a timestep of `AllSeats` to `Bodies`. A seat with a legal action is alive."""
        observations, masks, _ = timestep.observation
        alive = masks.reshape(len(masks), -1).any(1)
        if timestep.first() and not (alive.all() or self._table.has_latecomers):
            raise errors.UsageError(f"a team moves at once, which the seats of {self.name} don't")
        for seat in np.flatnonzero(~alive).tolist():
            if (mask := self._table.last_mask(seat)) is not None:
                masks[seat] = mask
        masks = masks[:, : self.spec.observations.legal_actions.shape[1]]
        timestep = timestep._replace(observation=bodies.Bodies(observations, masks, alive))
        return timestep if timestep.first() else timestep._replace(discount=self._table.discounts())
