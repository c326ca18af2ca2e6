"""Presents a seat's ships and shipyards as bodies, each with an observation and a reward.

Three restrictions are added to the game's rules. A fleet has at most `SHIPS` ships and `YARDS`
shipyards. If it has no shipyard, the ship with the most cargo must convert. An order that would put
two of the fleet's ships on one cell is dropped.

Halite is measured in units of 500, as in the observation. N is the number of slots.
"""

import functools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mrl.environments.games.halite import bearings, rules, windows
from mrl.interfaces import bodies

if TYPE_CHECKING:
    from mrl import interfaces
    from mrl.environments.games import halite

SHIPS, YARDS = 20, 3
RADIUS = 3
_PLANES = [
    rules.HALITE,
    rules.OWN_SHIPS,
    rules.OWN_YARDS,
    *range(rules.OTHER_SHIPS, rules.OWN_BANK),
]
_NUM_SCALARS = 17  # The number of scalar features at the end of a unit's observation.
_OFFSETS = np.array([(0, 0), (-1, 0), (0, 1), (1, 0), (0, -1), (0, 0)])  # Indexed by order.
_MINED_SHARE = 0.5  # The fraction of halite that is rewarded on mining. Banking pays the rest.
_YARD_SPACING = 5  # The least distance between a new shipyard and the fleet's others.


class Survey(NamedTuple):
    """A fleet at one step. Ships' slots come before shipyards', and an empty slot holds zeros.

    Attributes:
        bodies: The observation and legal orders of each slot, and whether it holds a unit.
        places: The row and column of each unit, [N, 2].
        cargo: The halite that each unit carries, [N].
    """

    bodies: bodies.Bodies
    places: np.ndarray
    cargo: np.ndarray


class Fleet:
    """Converts between a Halite seat and its units: observations, orders and rewards."""

    roles = np.repeat([rules.SHIPS, rules.YARDS], [SHIPS, YARDS])
    are_pooled = False
    num_actions = rules.ORDERS

    def __init__(self, config: "halite.HaliteConfig", has_bearings: bool = False):
        """Describes the units of a game.

        Args:
            config: The game's settings.
            has_bearings: Whether a unit observes its own cell and the features of `bearings`, in
                place of a window of the board.
        """
        self._config, self._has_bearings = config, has_bearings
        self._radius = 0 if has_bearings else RADIUS
        self._window = (2 * self._radius + 1) ** 2 * len(_PLANES)
        self.size = self._window + bearings.SIZE * has_bearings + _NUM_SCALARS
        self._side, self._max_moves = config.size, config.episodeSteps - 1
        self._spawn_cost, self._convert_cost = config.spawnCost / 500, config.convertCost / 500

    @functools.cached_property
    def feature_sets(self) -> dict[str, "Fleet"]:
        """The fleets by feature set: `default` shows a window, and `bearings` describes moves."""
        return {"default": self, "bearings": Fleet(self._config, has_bearings=True)}

    def survey(self, observation: "interfaces.OLT") -> Survey:
        """Returns the units in a seat's observation. Each sees a window and scalar features."""
        planes, count = observation.observation, len(self.roles)
        rows = np.zeros((count, self.size), np.float32)
        masks = np.zeros((count, self.num_actions), np.float32)
        places, alive = np.zeros((count, 2), np.int64), np.zeros(count, bool)
        found = windows.around_units(planes, self._radius)
        for layer, (first, room) in enumerate(((0, SHIPS), (SHIPS, YARDS))):
            down, across, seen = (part[:room] for part in found[layer])
            at = slice(first, first + len(down))
            rows[at, : self._window] = seen[..., _PLANES].reshape(len(down), self._window)
            masks[at] = observation.legal_actions[layer, down, across]
            places[at, 0], places[at, 1], alive[at] = down, across, True
        if self._has_bearings:
            left = float(round((1 - planes[0, 0, rules.PROGRESS]) * self._max_moves))
            rows[alive, self._window : -_NUM_SCALARS] = bearings.of(planes, places[alive], left)
        masks[alive, 0] = 1  # Doing nothing stays legal when the game is over.
        cargo = planes[places[:, 0], places[:, 1], rules.OWN_CARGO] * (alive & (self.roles == 0))
        home = self._offsets_to_yard(places, alive)
        rows[:, -_NUM_SCALARS:] = self._scalar_features(planes, cargo, home, alive) * alive[:, None]
        self._restrict_masks(masks, cargo, np.abs(home).sum(1), alive)
        return Survey(bodies.Bodies(rows, masks, alive), places, cargo)

    def reconcile(self, survey: Survey, orders: np.ndarray) -> np.ndarray:
        """Returns the orders, [N], with those that break the fleet's restrictions set to 0.

        It drops spawns beyond `SHIPS`, all conversions but the first, and orders that would make
        two of the fleet's ships collide.
        """
        orders = np.where(survey.bodies.alive, orders, 0)
        room = SHIPS - survey.bodies.alive[:SHIPS].sum()
        orders[SHIPS:] *= orders[SHIPS:].cumsum() <= room
        orders[np.flatnonzero(orders == rules.CONVERT)[1:]] = 0
        while True:
            cells, leaves_ship = self._destinations(survey, orders)
            # Ships that stay have priority for a cell, then ships that move, and then new ships.
            claims = np.flatnonzero(leaves_ship)[np.argsort(orders[leaves_ship] > 0, kind="stable")]
            _, firsts = np.unique(cells[claims], return_index=True)
            if len(firsts) == len(claims):
                return orders
            orders[np.delete(claims, firsts)] = 0

    def action(self, survey: Survey, orders: np.ndarray) -> np.ndarray:
        """Returns the seat's action, a grid [2, size, size], for the units' orders [N]."""
        grid, alive = np.zeros((2, self._side, self._side), np.int32), survey.bodies.alive
        grid[(self.roles[alive], *survey.places[alive].T)] = orders[alive]
        return grid

    def orders(self, survey: Survey, action: np.ndarray) -> np.ndarray:
        """Returns the units' orders, [N], in a seat's action. A shipyard's order is SPAWN or 0."""
        orders = np.asarray(action)[(self.roles, *survey.places.T)] * survey.bodies.alive
        return np.where((self.roles == rules.YARDS) & (orders != rules.SPAWN), 0, orders)

    def credit(
        self, before: Survey, orders: np.ndarray, after: Survey, is_last: bool, reward: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Links the slots of two consecutive steps, and assigns the step's rewards to the units.

        A ship is rewarded for the halite that it mines and banks, and a unit pays for its
        conversion or spawn. A unit's return includes the returns of the units that it creates, so
        over a game the rewards add up to the change in the bank.

        Args:
            before: The fleet before the step.
            orders: The orders that were played, [N].
            after: The fleet after the step.
            is_last: Whether the game has ended, which makes unbanked cargo worthless.
            reward: The seat's reward, which is not needed here.

        Returns:
            For each slot of `after`, the slot in `before` of the same unit or its creator, or -1;
            and the reward of each slot of `before`. Both have shape [N].
        """
        cells, leaves_ship = self._destinations(before, orders)
        origins = np.full((2, self._side**2), -1)
        origins[0, cells[leaves_ship]] = np.flatnonzero(leaves_ship)
        leaves_yard = before.bodies.alive & ((self.roles == 1) | (orders == rules.CONVERT))
        origins[1, cells[leaves_yard]] = np.flatnonzero(leaves_yard)
        now = after.places @ [self._side, 1]
        parents = np.where(after.bodies.alive, origins[self.roles, now], -1)
        kept, survives = np.zeros(len(orders)), np.zeros(len(orders), bool)
        ships = np.flatnonzero(parents[:SHIPS] >= 0)
        kept[parents[ships]], survives[parents[ships]] = after.cargo[ships], True
        is_home = survives & np.isin(cells, now[SHIPS:][after.bodies.alive[SHIPS:]])
        converts, spawns = orders == rules.CONVERT, (self.roles == 1) & (orders == rules.SPAWN)
        rewards = before.cargo * (is_home | converts) + _MINED_SHARE * (
            kept * (not is_last) - before.cargo
        )
        rewards -= self._convert_cost * converts + self._spawn_cost * spawns
        return parents, rewards.astype(np.float32)

    def _destinations(self, survey: Survey, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the cell where each unit's order leads, and whether that puts a ship there."""
        is_ship = self.roles == rules.SHIPS
        cells = ((survey.places + _OFFSETS[orders * is_ship]) % self._side) @ [self._side, 1]
        leaves_ship = np.where(is_ship, orders != rules.CONVERT, orders == rules.SPAWN)
        return cells, leaves_ship & survey.bodies.alive

    def _offsets_to_yard(self, places: np.ndarray, alive: np.ndarray) -> np.ndarray:
        """Returns the offset of each unit's nearest shipyard, [N, 2]; 0 if there is none."""
        yards, half = places[SHIPS:][alive[SHIPS:]], self._side // 2
        if len(yards) == 0:
            return np.zeros_like(places)
        offsets = (yards - places[:, None] + half) % self._side - half
        return offsets[np.arange(len(places)), np.abs(offsets).sum(2).argmin(1)]

    def _scalar_features(
        self, planes: np.ndarray, cargo: np.ndarray, home: np.ndarray, alive: np.ndarray
    ) -> np.ndarray:
        """Returns the scalar features of each slot, [N, _NUM_SCALARS].

        They are the cargo; the distance and direction to the nearest shipyard; that direction times
        the cargo; the urgency of returning; the game's progress; the bank; the numbers of ships and
        shipyards; and the board's mean halite.
        """
        bank, _, progress = planes[0, 0, rules.OWN_BANK :]
        distance, left = np.abs(home).sum(1), (1 - progress) * self._max_moves
        scalars = np.empty((len(cargo), _NUM_SCALARS))
        scalars[:, 0] = np.minimum(cargo, 4)
        scalars[:, 1], scalars[:, 2] = distance / 10, distance == 0
        scalars[:, 3:5], scalars[:, 5:7] = home > 0, home < 0
        scalars[:, 7:11] = scalars[:, 3:7] * np.minimum(cargo, 2)[:, None]
        scalars[:, 11] = np.exp(-np.maximum(left - distance, 0) / 8)
        counts = alive[:SHIPS].sum() / 10, alive[SHIPS:].sum() / 2
        scalars[:, 12:] = progress, min(bank, 1), *counts, 4 * planes[..., rules.HALITE].mean()
        return scalars

    def _restrict_masks(
        self, masks: np.ndarray, cargo: np.ndarray, distance: np.ndarray, alive: np.ndarray
    ) -> None:
        """Applies the fleet's restrictions on conversions and spawns to `masks`, in place."""
        yards, can_convert = alive[SHIPS:].sum(), masks[:, rules.CONVERT] > 0
        masks[:, rules.CONVERT] *= (0 < yards < YARDS) & (distance >= _YARD_SPACING)
        masks[SHIPS:, rules.SPAWN] *= not alive[:SHIPS].all()
        if yards == 0 and can_convert.any():
            richest = np.where(can_convert, cargo, -1).argmax()
            masks[richest] = np.arange(self.num_actions) == rules.CONVERT
