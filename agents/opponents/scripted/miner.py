"""Scripted fighters for Halite. `SimpleMiner`'s kernels are here, and `Miner`'s in `tactics`."""

import dataclasses
from typing import Any

import numpy as np

from mrl import interfaces
from mrl.agents.opponents.scripted import specialist, tactics
from mrl.base import settings
from mrl.environments.games import torus
from mrl.environments.games.halite import rules
from mrl.environments.games.halite.charts import FAR
from mrl.environments.games.halite.slots import reached
from mrl.kernels.jit import njit

SHIPS_A_YARD = 8  # The number of ships for each shipyard that the fleet aims at.
NOBODY = -1

# The *chart* is an array with one of these records for each cell, which is filled while planning.
_CHART = np.dtype(
    (
        np.record,
        [
            ("threat", np.float64),  # The least cargo of an enemy that can be here next.
            ("home", np.int32),  # The cell of the seat's nearest shipyard.
            ("way_home", np.int32),  # The distance to that shipyard.
            ("row", np.int32),
            ("column", np.int32),
            ("claimed", np.int32),  # Whether a ship is on its way to mine here.
            ("holder", np.int32),  # The seat's ship for which the cell is reserved.
            ("waiting", np.int32),  # Whether the seat has a ship here that has no order yet.
        ],
    )
)


@njit
def apart(chart: np.ndarray, one: int, other: int, side: int) -> int:
    """Returns the distance between two cells."""
    down = torus.gap(chart[one].row, chart[other].row, side)
    return down + torus.gap(chart[one].column, chart[other].column, side)


@njit
def add_yard(state: Any, chart: np.ndarray, yard: int) -> None:
    """Makes a shipyard the `home` of every cell to which it is closer than the current one."""
    for cell in range(len(chart)):
        way = apart(chart, cell, yard, state.side)
        if way < chart[cell].way_home:
            chart[cell].home, chart[cell].way_home = yard, way


@njit
def survey(state: Any, seat: int, chart: np.ndarray) -> int:
    """Fills the chart for a seat, and returns the number of the seat's shipyards."""
    for cell in range(len(chart)):
        spot = chart[cell]
        spot.row, spot.column = divmod(cell, state.side)
        spot.threat, spot.home, spot.way_home, spot.claimed = np.inf, cell, FAR, False
        spot.holder = NOBODY
        spot.waiting = state.ship_at[cell] >= 0 and state.ship_owner[state.ship_at[cell]] == seat
    for i in range(state.ships):
        for order in range(rules.CONVERT if state.ship_owner[i] != seat else 0):
            spot = chart[reached(state.ship_cell[i], order, state.side)]
            spot.threat = min(spot.threat, state.cargo[i])
    yards = 0
    for i in range(state.yards):
        if state.yard_owner[i] == seat:
            add_yard(state, chart, state.yard_cell[i])
            yards += 1
        else:
            chart[state.yard_cell[i]].threat = -1.0
    return yards


@njit
def choose_goal(state: Any, ship: int, chart: np.ndarray) -> int:
    """Returns the cell to mine, or the shipyard, that earns a ship the most halite per step."""
    here, cargo, left = state.ship_cell[ship], state.cargo[ship], state.max_moves - state.step
    way_home = chart[here].way_home
    if way_home < FAR and cargo > 0 and (left <= way_home + 6 or chart[here].threat <= cargo):
        return chart[here].home
    goal, best = chart[here].home, 0.2 * cargo / (way_home + 1)
    share = 1 - (1 - state.collect_rate) ** 3  # The fraction of a cell mined in three steps.
    for cell in range(len(chart)):
        if state.halite[cell] > 0 and not chart[cell].claimed and chart[cell].threat > cargo:
            steps = (
                apart(chart, here, cell, state.side)
                + 3
                + 0.3 * min(chart[cell].way_home, state.side)
            )
            rate = state.halite[cell] * share / steps
            if rate > best:
                goal, best = cell, rate
    chart[goal].claimed = True
    return goal


@njit
def choose_order(state: Any, ship: int, goal: int, chart: np.ndarray) -> int:
    """Returns the move towards a goal that best avoids the seat's other ships and enemy threats.

    A ship takes the cell of a ship that has no order yet only if the two can swap cells, so that
    every ship has somewhere to go.
    """
    here, cargo, best, lowest = state.ship_cell[ship], state.cargo[ship], 0, np.inf
    is_last = state.step + 1 >= state.max_moves
    for order in range(rules.CONVERT):
        cell = reached(here, order, state.side)
        cost = apart(chart, cell, goal, state.side) + 100.0 * (chart[cell].threat <= cargo)
        if chart[cell].holder != NOBODY and chart[cell].holder != ship:
            cost += 0.0 if is_last and cell == goal else 1000.0  # At the very end all may dock.
        elif chart[cell].waiting:
            cost += 0.6 if chart[here].holder == NOBODY else 1000.0
        if cost < lowest:
            best, lowest = order, cost
    return best


@njit
def most_laden(state: Any, chart: np.ndarray) -> int:
    """Returns the ship with the most cargo among those that have no order yet."""
    found = -1
    for i in range(state.ships):
        if chart[state.ship_cell[i]].waiting and (found < 0 or state.cargo[i] > state.cargo[found]):
            found = i
    return found


@njit
def command(state: Any, seat: int, orders: np.ndarray, chart: np.ndarray, max_ships: int) -> None:
    """Writes a seat's `orders` [2, size, size]: for the ships by falling cargo, then the spawns."""
    yards, bank, left = survey(state, seat, chart), state.banks[seat], state.max_moves - state.step
    fleet, halite = 0, 0.0
    for cell in range(len(chart)):
        fleet, halite = fleet + chart[cell].waiting, halite + state.halite[cell]
    wants_yard = yards == 0 or (fleet >= SHIPS_A_YARD * (yards + 1) - 3 and left > 100)
    for _ in range(fleet):
        ship = most_laden(state, chart)
        here, cargo = state.ship_cell[ship], state.cargo[ship]
        spot = chart[here]
        spot.waiting = False
        # The last ship may convert only if the bank can then pay for a new ship.
        funds = bank + cargo - state.convert_cost - state.spawn_cost * (fleet == 1)
        settles = wants_yard and spot.way_home >= 6 and left > 20
        cashes_in = left == 1 and cargo > state.convert_cost and fleet > 1 and spot.way_home > 1
        if (
            funds >= 0
            and state.yard_at[here] < 0
            and spot.threat == np.inf
            and (settles or cashes_in)
        ):
            order, wants_yard, fleet = rules.CONVERT, False, fleet - 1
            bank += min(cargo - state.convert_cost, 0.0)
            add_yard(state, chart, here)
        else:
            order = choose_order(state, ship, choose_goal(state, ship, chart), chart)
            there = chart[reached(here, order, state.side)]
            there.holder = ship
            if there.waiting:
                spot.holder = state.ship_at[reached(here, order, state.side)]
        orders[rules.SHIPS, spot.row, spot.column] = order
    # A new ship pays for itself if enough time remains, and enough halite for all seats' ships.
    pays = halite * left > 25 * state.spawn_cost * (state.ships + 60)
    for i in range(state.yards):
        spot = chart[state.yard_cell[i]]
        wanted = fleet == 0 or (pays and fleet < max_ships and left > 120)
        if (
            state.yard_owner[i] == seat
            and wanted
            and spot.holder == NOBODY
            and bank >= state.spawn_cost
        ):
            orders[rules.YARDS, spot.row, spot.column] = rules.SPAWN
            bank, fleet = bank - state.spawn_cost, fleet + 1


@njit
def command_each(
    states: np.ndarray, seats: np.ndarray, out: np.ndarray, chart: np.ndarray, max_ships: int
) -> None:
    for i in range(len(states)):
        command(states[i], seats[i], out[i], chart, max_ships)


@dataclasses.dataclass(frozen=True)
class SimpleMiner(specialist.Specialist):
    """Sends each ship where it earns the most per step, and builds units while they pay off.

    This fighter neither defends nor hunts, and sees danger only one step ahead.

    Attributes:
        max_ships: The number of ships at which the fleet stops spawning.
    """

    name, game = "simple_miner", "halite"

    max_ships: int = settings.bounded(16, 1)

    def act(self, views: interfaces.Views) -> np.ndarray:
        chart = np.empty(views.seating.spec.actions.shape[-1] ** 2, _CHART)
        return self._run(command_each, views, chart, self.max_ships)


@dataclasses.dataclass(frozen=True)
class Miner(specialist.Specialist):
    """Mines as `SimpleMiner` does, and also defends its shipyards and hunts ships with cargo.

    Attributes:
        max_ships: The number of ships at which the fleet stops spawning, except for one more to
            defend a shipyard.
    """

    name, game, version = "miner", "halite", "2"

    max_ships: int = settings.bounded(30, 1)

    def act(self, views: interfaces.Views) -> np.ndarray:
        orders = np.zeros((len(views), *views.seating.spec.actions.shape), np.int8)
        tactics.command_each(views.states, views.seats, orders, self.max_ships)
        return orders
