"""Presents a seat's varying set of units as bodies."""

from typing import TYPE_CHECKING, Any

import dm_env
import numpy as np
import tree
from dm_env import specs

from mrl.environments import batch
from mrl.interfaces import bodies

if TYPE_CHECKING:
    import acme


def spec_of(units: Any) -> "acme.specs.EnvironmentSpec":
    """Returns the specs of all slots for a game's `units`, such as Halite's `Fleet`."""
    rows = specs.Array((units.size,), np.float32)
    return bodies.spec_of(len(units.roles), rows, specs.DiscreteArray(units.num_actions))


class Fleets:
    """Presents the turns of many seats of a game that has `units`, so that each unit is a body.

    Each role has a fixed number of slots. Units are assigned to slots afresh at every turn, and
    `Turns.parents` links the slots of a seat's consecutive turns.

    Args:
        units: The game's `units`, in the variant of a feature set.
        num_streams: The number of seats, over all games. They are numbered from 0.
    """

    def __init__(self, units: Any, num_streams: int):
        self._units, self._surveys = units, None
        self._orders = np.zeros((num_streams, len(units.roles)), np.int64)

    def observe(self, streams: np.ndarray, turns: batch.Turns) -> batch.Turns:
        """Returns the `turns` of K `streams` with the units' observations, rewards and parents."""
        kinds, seat_rewards, discounts, observation = turns.timestep
        survey, shape = self._units.survey(observation), (len(streams), self._orders.shape[1])
        if self._surveys is None:
            self._surveys = batch.rows_of(survey, np.zeros(len(self._orders), np.int64))
        parents, rewards = np.full(shape, -1), np.zeros(shape, np.float32)
        if (later := kinds != batch.FIRST).any():
            before, orders = (
                batch.rows_of(self._surveys, streams[later]),
                self._orders[streams[later]],
            )
            after = survey if later.all() else batch.rows_of(survey, later)
            parents[later], rewards[later] = self._units.credit(
                before, orders, after, kinds[later] == batch.LAST, seat_rewards[later]
            )
        for stored, new in zip(tree.flatten(self._surveys), tree.flatten(survey)):
            stored[streams] = new
        discounts = np.repeat(discounts[:, None], shape[1], 1)
        timestep = dm_env.TimeStep(kinds, rewards, discounts, survey.bodies)
        return turns._replace(timestep=timestep, parents=parents)

    def actions(self, streams: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """Returns the seats' actions for the `orders` [K, N] of their units."""
        survey = batch.rows_of(self._surveys, streams)
        self._orders[streams] = orders = self._units.reconcile(survey, orders)
        return self._units.action(survey, orders)
