"""A seat's ships and shipyards as bodies: what each sees, and what each has earned.

Three house rules keep a fleet in order. It has at most `SHIPS` ships and `YARDS` shipyards. With no
shipyard, its richest ship converts. And an order that would put two of its ships on one cell is
dropped. Halite is in the observation's units of 500.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from mrl.environments.games.halite import bearings, rules, windows
from mrl.interfaces import bodies

SHIPS, YARDS = 20, 3
RADIUS = 3
_PLANES = [
    rules.HALITE,
    rules.OWN_SHIPS,
    rules.OWN_YARDS,
    *range(rules.OTHER_SHIPS, rules.OWN_BANK),
]
_FACTS = 17
_STEPS = np.array([(0, 0), (-1, 0), (0, 1), (1, 0), (0, -1), (0, 0)])  # Of each order.
_MINED_SHARE = 0.5  # Of halite's worth is paid when it is mined, and the rest when it is banked.
_YARD_SPACING = 5


class Survey(NamedTuple):
    """The ships' slots come first, and then the shipyards'. A free slot has zeros."""

    bodies: bodies.Bodies
    places: np.ndarray  # [N, 2]
    cargo: np.ndarray  # [N]


class Fleet:
    """The `units` of Halite."""

    roles = np.repeat([rules.SHIPS, rules.YARDS], [SHIPS, YARDS])
    are_pooled = False
    num_actions = rules.ORDERS

    def __init__(self, config: Any, has_bearings: bool = False):
        """If it `has_bearings`, those replace all of a unit's window but its own cell."""
        self._config, self._has_bearings = config, has_bearings
        self._radius = 0 if has_bearings else RADIUS
        self._window = (2 * self._radius + 1) ** 2 * len(_PLANES)
        self.size = self._window + bearings.SIZE * has_bearings + _FACTS
        self._side, self._steps = config.size, config.episodeSteps - 1
        self._spawn_cost, self._convert_cost = config.spawnCost / 500, config.convertCost / 500

    @functools.cached_property
    def feature_sets(self) -> dict[str, "Fleet"]:
        """What a unit can be shown: a window of the board, or where each of its moves leads."""
        return {"default": self, "bearings": Fleet(self._config, has_bearings=True)}

    def survey(self, observation: Any) -> Survey:
        """Takes the seat's `OLT`. A unit sees its window, and facts of itself and its fleet."""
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
            left = float(round((1 - planes[0, 0, rules.PROGRESS]) * self._steps))
            rows[alive, self._window : -_FACTS] = bearings.of(planes, places[alive], left)
        masks[alive, 0] = 1  # Also once the game is over.
        cargo = planes[places[:, 0], places[:, 1], rules.OWN_CARGO] * (alive & (self.roles == 0))
        home = self._way_home(places, alive)
        rows[:, -_FACTS:] = self._facts(planes, cargo, home, alive) * alive[:, None]
        self._restrict(masks, cargo, np.abs(home).sum(1), alive)
        return Survey(bodies.Bodies(rows, masks, alive), places, cargo)

    def reconcile(self, survey: Survey, orders: Any) -> np.ndarray:
        """Returns the orders [N], less those that would sink a ship of its own."""
        orders = np.where(survey.bodies.alive, orders, 0)
        room = SHIPS - survey.bodies.alive[:SHIPS].sum()
        orders[SHIPS:] *= orders[SHIPS:].cumsum() <= room
        orders[np.flatnonzero(orders == rules.CONVERT)[1:]] = 0
        while True:
            cells, fills = self._destinations(survey, orders)
            # Those that stay have the first claim to a cell, then movers, and new ships last.
            claims = np.flatnonzero(fills)[np.argsort(orders[fills] > 0, kind="stable")]
            _, firsts = np.unique(cells[claims], return_index=True)
            if len(firsts) == len(claims):
                return orders
            orders[np.delete(claims, firsts)] = 0

    def action(self, survey: Survey, orders: np.ndarray) -> np.ndarray:
        """Returns the seat's grid of orders."""
        grid, alive = np.zeros((2, self._side, self._side), np.int32), survey.bodies.alive
        grid[(self.roles[alive], *survey.places[alive].T)] = orders[alive]
        return grid

    def orders(self, survey: Survey, action: np.ndarray) -> np.ndarray:
        """The reverse of `action`. A shipyard takes any order but a spawn for none."""
        orders = np.asarray(action)[(self.roles, *survey.places.T)] * survey.bodies.alive
        return np.where((self.roles == rules.YARDS) & (orders != rules.SPAWN), 0, orders)

    def credit(
        self, before: Survey, orders: np.ndarray, after: Survey, is_last: bool, reward: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns each slot's parent in `before`, and the rewards of those.

        A ship is paid for what it mines and banks, and a shipyard pays for a spawn. What a unit
        begets is its future too, so over a game the rewards add up to the change in the bank,
        and the seat's own `reward` is not needed.
        """
        cells, fills = self._destinations(before, orders)
        makers = np.full((2, self._side**2), -1)
        makers[0, cells[fills]] = np.flatnonzero(fills)
        founds = before.bodies.alive & ((self.roles == 1) | (orders == rules.CONVERT))
        makers[1, cells[founds]] = np.flatnonzero(founds)
        now = after.places @ [self._side, 1]
        parents = np.where(after.bodies.alive, makers[self.roles, now], -1)
        kept, has_heir = np.zeros(len(orders)), np.zeros(len(orders), bool)
        ships = np.flatnonzero(parents[:SHIPS] >= 0)
        kept[parents[ships]], has_heir[parents[ships]] = after.cargo[ships], True
        is_home = has_heir & np.isin(cells, now[SHIPS:][after.bodies.alive[SHIPS:]])
        converts, spawns = orders == rules.CONVERT, (self.roles == 1) & (orders == rules.SPAWN)
        rewards = before.cargo * (is_home | converts) + _MINED_SHARE * (
            kept * (not is_last) - before.cargo
        )
        rewards -= self._convert_cost * converts + self._spawn_cost * spawns
        return parents, rewards.astype(np.float32)

    def _destinations(self, survey: Survey, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the cell where each unit's order leads, and whether that puts a ship there."""
        is_ship = self.roles == rules.SHIPS
        cells = ((survey.places + _STEPS[orders * is_ship]) % self._side) @ [self._side, 1]
        fills = np.where(is_ship, orders != rules.CONVERT, orders == rules.SPAWN)
        return cells, fills & survey.bodies.alive

    def _way_home(self, places: np.ndarray, alive: np.ndarray) -> np.ndarray:
        """Returns the offset of each unit's nearest shipyard, [N, 2]; 0 if there is none."""
        yards, half = places[SHIPS:][alive[SHIPS:]], self._side // 2
        if len(yards) == 0:
            return np.zeros_like(places)
        offsets = (yards - places[:, None] + half) % self._side - half
        return offsets[np.arange(len(places)), np.abs(offsets).sum(2).argmin(1)]

    def _facts(
        self, planes: np.ndarray, cargo: np.ndarray, home: np.ndarray, alive: np.ndarray
    ) -> np.ndarray:
        bank, _, progress = planes[0, 0, rules.OWN_BANK :]
        distance, left = np.abs(home).sum(1), (1 - progress) * self._steps
        facts = np.empty((len(cargo), _FACTS))
        facts[:, 0], facts[:, 1], facts[:, 2] = np.minimum(cargo, 4), distance / 10, distance == 0
        facts[:, 3:5], facts[:, 5:7] = home > 0, home < 0
        facts[:, 7:11] = facts[:, 3:7] * np.minimum(cargo, 2)[:, None]
        facts[:, 11] = np.exp(-np.maximum(left - distance, 0) / 8)
        counts = alive[:SHIPS].sum() / 10, alive[SHIPS:].sum() / 2
        facts[:, 12:] = progress, min(bank, 1), *counts, 4 * planes[..., rules.HALITE].mean()
        return facts

    def _restrict(
        self, masks: np.ndarray, cargo: np.ndarray, distance: np.ndarray, alive: np.ndarray
    ) -> None:
        yards, able = alive[SHIPS:].sum(), masks[:, rules.CONVERT] > 0
        masks[:, rules.CONVERT] *= (0 < yards < YARDS) & (distance >= _YARD_SPACING)
        masks[SHIPS:, rules.SPAWN] *= not alive[:SHIPS].all()
        if yards == 0 and able.any():
            masks[np.where(able, cargo, -1).argmax()] = np.arange(self.num_actions) == rules.CONVERT
